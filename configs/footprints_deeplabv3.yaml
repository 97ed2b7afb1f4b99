base: [shared/segfvg.yaml]
model:
  architecture: deeplabv3
data:
  device_batch: 8
