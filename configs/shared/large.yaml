# The paper's optimiser settings for SwinV2-L. It gives none for ConvNeXt-L, which borrows them.
base: [shared/paper.yaml]
model:
  lr: 3.0e-5
  weight_decay: 1.0e-3
data:
  batch_size: 4
  device_batch: 1
