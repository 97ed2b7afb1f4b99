base: [shared/large.yaml]
model:
  encoder: swinv2_large_window12to24_192to384.ms_in22k_ft_in1k
  options:
    frozen_stages: 1
data:
  window: 384
  stride: 256
