base: [shared/grades.yaml]
trainer:
  max_epochs: 5
model:
  encoder: deit_tiny_distilled_patch16_224.fb_in1k
  lr: 1.0e-5
data:
  side: 224
  span: 224
  batch_size: 24
  device_batch: 24
