base: [shared/grades.yaml]
trainer:
  max_epochs: 2
model:
  encoder: facebook/dinov2-small
  lr: 1.0e-5
data:
  side: 518
  span: 518
  batch_size: 8
  device_batch: 4
