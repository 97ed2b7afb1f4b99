# The recommended recipe: frozen DINOv2 tokens in and around each outline, after and before. See docs/grades.md.
task: grades
trainer:
  max_epochs: 15
model:
  standardise: true
  penalty: 0.5
  intact: 0.1
  keep: last
  lr: 2.0e-2
  weight_decay: 0
  schedule: cosine
data:
  classes: grades4
  embedder: facebook/dinov2-small
  token_depths: [0.5]
  side: 168
  span: 64
  context: 3
  use_before: true
  turns: true
  views: 2
  balance: weights
  val_share: 0.1
  batch_size: 64
  device_batch: 64
