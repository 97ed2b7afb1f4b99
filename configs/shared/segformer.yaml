base: [shared/paper.yaml]
trainer:
  max_epochs: 25
model:
  architecture: segformer
  encoder: nvidia/segformer-b5-finetuned-ade-640-640
  lr: 5.0e-6
  weight_decay: 3.0e-5
data:
  batch_size: 3
  device_batch: 1
