base: [convnext_6cls.yaml, shared/embeddings.yaml]
