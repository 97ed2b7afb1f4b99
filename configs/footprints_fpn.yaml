base: [shared/segfvg.yaml]
model:
  architecture: fpn
