base: [shared/dinov2.yaml]
data:
  classes: war6
