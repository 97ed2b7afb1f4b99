base: resnet_3cls.yaml
