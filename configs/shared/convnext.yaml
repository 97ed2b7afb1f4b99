base: [shared/large.yaml]
model:
  encoder: convnext_large.fb_in22k_ft_in1k
  options:
    dropout: 0.6
