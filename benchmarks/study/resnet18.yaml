base: resnet_3cls.yaml
model: {encoder: resnet18}
