base: footprints_unet.yaml
trainer: {max_steps: 12000}
model: {encoder: densenet201}
