# A detector that draws boxes, with the class names as its text prompts. See docs/boxes.md.
task: boxes
trainer:
  max_epochs: 30
  gradient_clip_val: 0.1
model:
  detector: IDEA-Research/grounding-dino-tiny # on a CPU, take facebook/detr-resnet-50
  lr: 1.0e-4
  weight_decay: 1.0e-4
  schedule: cosine
data:
  max_side: 800
  batch_size: 4
  device_batch: 4
