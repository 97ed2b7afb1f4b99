base: [shared/resnet.yaml]
model:
  lr: 5.0e-4
data:
  classes: war6
