base: [shared/convnext.yaml]
data:
  classes: war3
