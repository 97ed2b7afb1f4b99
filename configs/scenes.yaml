# A class for each photo, learned from one folder a class: DINOv2 with its last blocks tuned. See docs/scenes.md.
task: scenes
trainer:
  max_epochs: 4
model:
  keep: last
  lr: 3.0e-5
  weight_decay: 0.05
  schedule: cosine
data:
  classes: auto
  embedder: facebook/dinov2-small
  tuned_blocks: 3
  side: 224
  balance: weights
  batch_size: 32
  device_batch: 32
