base: [yolo_6cls.yaml, shared/embeddings.yaml]
