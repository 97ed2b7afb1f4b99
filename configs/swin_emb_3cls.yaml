base: [swin_3cls.yaml, shared/embeddings.yaml]
