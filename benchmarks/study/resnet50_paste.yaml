base: resnet_3cls.yaml
data: {copy_paste: 0.5}
