base: resnet_emb_3cls.yaml
data: {copy_paste: 0.5}
