"""The SegFVG paper's networks, from segmentation-models-pytorch."""

from contextlib import nullcontext
from typing import Any

import segmentation_models_pytorch as smp
from safetensors.torch import load_file
from torch import Tensor, nn

from damageseg.errors import UserError
from damageseg.models import hub
from damageseg.models.backbones import Backbone, Normalise, no_load_reports
from damageseg.models.folding import fold_pair, fold_pairs
from damageseg.models.layers import LoneNorm
from damageseg.models.network import Network


class Sum(nn.Module):
    """FPN's merge, without stacking the maps first."""

    def forward(self, maps: list[Tensor]) -> Tensor:
        return sum(maps[1:], maps[0])


class AnyPool(nn.AdaptiveAvgPool2d):
    """Apple's GPUs cannot pool to a size that does not divide the map's, as PSPNet does."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.cpu() if x.is_mps else x).to(x.device)


class SmpNetwork(Network):
    def __init__(self, kind: str, backbone: Backbone, classes: int, window: int) -> None:
        super().__init__()
        model = _create(kind, backbone, classes, window)
        self.normalise = Normalise(backbone)
        self.encoder, self.decoder, self.head = model.encoder, model.decoder, model.segmentation_head
        for module in list(self.decoder.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.BatchNorm2d):
                    setattr(module, name, LoneNorm(child.num_features))
                elif kind == "PSPNet" and isinstance(child, nn.AdaptiveAvgPool2d):
                    setattr(module, name, AnyPool(child.output_size))

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        return self.head(self.decoder(self.encoder(self.normalise(pixels))))

    def fold(self) -> None:
        if hasattr(self.decoder, "merge"):
            self.decoder.merge = Sum()
        for module in list(self.decoder.modules()):
            if isinstance(module, nn.Sequential):
                fold_pairs(module)
            elif hasattr(module, "bn"):  # DeepLabV3's last block, and PAN's
                fold_pair(module, "conv", "bn")


def _create(kind: str, backbone: Backbone, classes: int, window: int) -> Any:
    origin = backbone.origin
    if backbone.library == "smp":
        name, arguments = backbone.name, {}
    elif backbone.library == "timm":
        name, arguments = f"tu-{backbone.config['architecture']}", backbone.timm_arguments(window)
    else:
        raise UserError(
            f"This architecture cannot take --model.encoder {backbone.name}. "
            "Name a timm model, such as resnet50.a1_in1k, or one of mit_b0 to mit_b5."
        )
    weights = True if origin and backbone.library == "timm" else None
    with origin.loading() if origin else nullcontext(), no_load_reports("timm"):
        try:
            model = smp.create_model(kind, name, weights, classes=classes, **arguments)
        except (ValueError, TypeError, RuntimeError, AssertionError, IndexError) as error:
            cause = str(error).partition("\n")[0] or "it cannot be dilated"
            raise UserError(
                f"--model.encoder {backbone.name} does not suit {kind} ({cause}). "
                "Choose a convolutional one, such as resnet50.a1_in1k."
            ) from error
        if origin and backbone.library == "smp":
            model.encoder.load_state_dict(load_file(hub.find_weights(origin.source)))
    return model
