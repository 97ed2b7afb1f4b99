# Needs the `yolo` extra. ultralytics and its weights are under the AGPL-3.0.
base: [shared/paper.yaml]
model:
  encoder: yolo11x-seg
  lr: 1.0e-4
  weight_decay: 1.0e-2
  options:
    activation: silu
    convolutions: 2
    dropout: 0.6
data:
  batch_size: 28
  device_batch: 7
