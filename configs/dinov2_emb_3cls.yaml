base: [dinov2_3cls.yaml, shared/embeddings.yaml]
