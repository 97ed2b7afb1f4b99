base: resnet_emb_3cls.yaml
model: {encoder: resnet18}
data: {copy_paste: 0.5}
