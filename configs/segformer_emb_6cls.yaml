base: [segformer_6cls.yaml, shared/embeddings.yaml]
