"""LightningModules, the loss and callbacks."""
