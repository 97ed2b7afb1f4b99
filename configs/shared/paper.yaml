# What the paper's street-photo models share, unless a family says otherwise.
task: segmentation
trainer:
  max_epochs: 20
model:
  architecture: unet
  pretrained: true
data:
  window: 640
  stride: 160
