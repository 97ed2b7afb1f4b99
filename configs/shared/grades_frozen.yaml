# Only the head learns, so each building's features are embedded once for each of its jittered views.
trainer:
  max_epochs: 10
model:
  encoder: null
  lr: 1.0e-3
data:
  views: 10
  batch_size: 24
