base: [shared/segfvg.yaml]
model:
  architecture: pan
