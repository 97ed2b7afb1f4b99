# Tell each window what its whole photo shows, and where in the photo it lies.
model:
  position: true
data:
  embedder: convnext_large_mlp.clip_laion2b_augreg_ft_in12k_384
