base: [shared/resnet.yaml]
data:
  classes: war3
