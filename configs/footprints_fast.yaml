# Buildings from above, in minutes on a laptop: a light decoder on frozen DINOv2 tokens. See docs/footprints.md.
task: footprints
trainer:
  max_epochs: 2
model:
  architecture: tokens
  encoder: null
  dice: 0.5
  gap_weight: 3.0
  lr: 3.0e-3
  weight_decay: 5.0e-2
  schedule: cosine
data:
  classes: buildings
  embedder: facebook/dinov2-small # with a GPU, try facebook/dinov2-base or facebook/dinov2-large
  token_depths: [0.75, 1.0]
  finest: 0.07
  coarsest: 0.3
  window: 224
  stride: 200
  batch_size: 8
  device_batch: 8
