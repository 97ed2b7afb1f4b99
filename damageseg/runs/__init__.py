"""What users store: run folders, bundles and configs. No torch."""
