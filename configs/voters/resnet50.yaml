base: footprints_unet.yaml
trainer: {max_steps: 12000}
model: {encoder: resnet50.a1_in1k}
