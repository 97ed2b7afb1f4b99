base: resnet_emb_3cls.yaml
model: {encoder: resnet18}
