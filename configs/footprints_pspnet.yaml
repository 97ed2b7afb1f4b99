base: [shared/segfvg.yaml]
model:
  architecture: pspnet
