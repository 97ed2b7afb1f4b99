base: [shared/large.yaml]
model:
  encoder: vit_large_patch14_reg4_dinov2.lvd142m
  lr: 2.0e-5
  options:
    input_side: 518 # windows are shrunk to this, in training and in prediction
    recompute: true # weights and optimiser alone take 5 GB; false is quicker on a GPU with over 8 GB
    convolutions: 2
    dropout: 0.6
