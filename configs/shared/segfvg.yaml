# The SegFVG paper's recipe for buildings from above. See docs/footprints.md.
task: footprints
trainer:
  max_steps: 8400
model:
  encoder: resnet101.a1_in1k
  dice: 1.0
  lr: 1.0e-4
  weight_decay: 0.0 # which makes AdamW plain Adam
  schedule: constant
data:
  classes: buildings
  window: 256
  stride: 224
  batch_size: 32
  device_batch: 16
