# The recommended recipe: a light decoder on frozen DINOv2 tokens, which are embedded once. See docs/fast.md.
task: segmentation
trainer:
  max_epochs: 3
model:
  architecture: tokens
  encoder: null
  lr: 3.0e-3
  weight_decay: 5.0e-2
  schedule: cosine
data:
  embedder: facebook/dinov2-small # with a GPU, try facebook/dinov2-base or facebook/dinov2-large
  token_depths: [0.5, 0.75]
  class_weights: data
  min_side: 336
  max_side: 560
  window: 224
  stride: 200
  batch_size: 8
  device_batch: 8
