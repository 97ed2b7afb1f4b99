base: [swin_6cls.yaml, shared/embeddings.yaml]
