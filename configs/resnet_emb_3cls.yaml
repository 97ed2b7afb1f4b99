base: [resnet_3cls.yaml, shared/embeddings.yaml]
