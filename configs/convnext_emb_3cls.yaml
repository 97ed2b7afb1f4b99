base: [convnext_3cls.yaml, shared/embeddings.yaml]
