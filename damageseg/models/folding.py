"""Removing from a network what only training needs."""

from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from damageseg.models.layers import LoneNorm


def fold_for_inference(network: nn.Module) -> None:
    """Change an eval network in place. A module with a `fold` method is left to do its own part.

    A batch norm is folded only where it is known to follow the convolution declared before it: in a
    pre-activation block, for one, it does not.
    """
    from timm.models import FeatureListNet
    from timm.models.resnet import BasicBlock, Bottleneck

    for module in list(network.modules()):
        if callable(fold := getattr(module, "fold", None)):
            fold()
        elif type(module) in (nn.Sequential, FeatureListNet, BasicBlock, Bottleneck):
            fold_pairs(module)
        for name, child in module.named_children():
            if isinstance(child, nn.Dropout | nn.Dropout2d):
                setattr(module, name, nn.Identity())
    network.eval().requires_grad_(False)


def fold_pairs(module: nn.Module) -> None:
    for names in pairwise([name for name, _ in module.named_children()]):
        fold_pair(module, *names)


def fold_pair(module: nn.Module, conv_name: str, norm_name: str) -> None:
    conv, norm = getattr(module, conv_name), getattr(module, norm_name)
    if type(conv) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, LoneNorm):
        setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
        setattr(module, norm_name, nn.Identity())
