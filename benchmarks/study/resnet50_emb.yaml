base: resnet_emb_3cls.yaml
