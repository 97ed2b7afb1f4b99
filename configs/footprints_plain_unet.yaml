base: [shared/localisation.yaml]
model:
  architecture: plain_unet
