# The localisation paper's networks start untrained. Its text gives no recipe, so they take SegFVG's,
# with a higher rate, and half of the loss from cross-entropy.
base: [shared/segfvg.yaml]
model:
  encoder: null
  dice: 0.5
  lr: 1.0e-3
