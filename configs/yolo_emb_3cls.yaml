base: [yolo_3cls.yaml, shared/embeddings.yaml]
