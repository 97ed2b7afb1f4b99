base: [dinov2_6cls.yaml, shared/embeddings.yaml]
