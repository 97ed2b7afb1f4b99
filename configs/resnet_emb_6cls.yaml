base: [resnet_6cls.yaml, shared/embeddings.yaml]
