base: [grades_dinov2.yaml, shared/grades_frozen.yaml]
data:
  embedder: facebook/dinov2-small
  device_batch: 24
