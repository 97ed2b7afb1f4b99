base: [shared/paper.yaml]
trainer:
  max_epochs: 15
model:
  encoder: resnet50.a1_in1k
  lr: 3.0e-4
  weight_decay: 1.0e-2
data:
  window: 224
  stride: 180
  batch_size: 96
  device_batch: 32
