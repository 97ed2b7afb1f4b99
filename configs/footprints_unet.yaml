base: [shared/segfvg.yaml]
model:
  architecture: smp_unet
