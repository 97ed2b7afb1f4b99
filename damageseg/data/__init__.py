"""LightningDataModules, the cache and augmentations."""
