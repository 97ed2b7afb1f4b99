base: [shared/swin.yaml]
data:
  classes: war3
