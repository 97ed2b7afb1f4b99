"""Removing from a network what only training needs."""

from torch import nn


def fold_for_inference(network: nn.Module) -> None:
    for module in list(network.modules()):
        if hasattr(module, "fold"):
            module.fold()
