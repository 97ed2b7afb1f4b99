base: [segformer_3cls.yaml, shared/embeddings.yaml]
