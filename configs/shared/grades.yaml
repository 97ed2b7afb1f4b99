# What the paper's building classifiers share: a fixed crop at the centroid, from after the event alone.
task: grades
model:
  weight_decay: 0.05
  schedule: cosine
data:
  classes: grades4
  context: 0
  jitter: 100
  use_before: false
  val_share: 0.2
