base: [shared/segfvg.yaml]
model:
  architecture: smp_segformer
  encoder: mit_b3
