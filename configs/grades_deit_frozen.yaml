base: [grades_deit.yaml, shared/grades_frozen.yaml]
data:
  embedder: deit_tiny_distilled_patch16_224.fb_in1k
