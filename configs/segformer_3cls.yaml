base: [shared/segformer.yaml]
data:
  classes: war3
