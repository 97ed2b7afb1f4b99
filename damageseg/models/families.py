"""Which encoder a name means."""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from damageseg.errors import UserError
from damageseg.models.backbones import IMAGENET_MEAN, IMAGENET_STD, Backbone, Origin, find_backbone
from damageseg.models.encoders import (
    Encoder,
    SegformerEncoder,
    StagedEncoder,
    TimmEncoder,
    VitEncoder,
    WindowError,
    window_mistake,
)

OPTION = "--model.encoder"
# Beyond timm and transformers. Under the key that runs store: a pattern of its names, and its class.
FAMILIES = {
    "ultralytics": (r"yolov?\d+[nsmlx](-seg)?", "damageseg.models.yolo:YoloEncoder"),
}


def find_encoder(name: str, pretrained: bool = True) -> Backbone:
    for library, (names, encoder) in FAMILIES.items():
        if re.fullmatch(names, name) and not Path(name, "config.json").is_file():
            origin = Origin(name, OPTION, name)
            usual = Backbone(
                library, name, {}, IMAGENET_MEAN, IMAGENET_STD, 224, origin if pretrained else None
            )
            with origin.loading():
                return replace(usual, **resolve_name(encoder).settings(name))
    return find_backbone(name, OPTION, pretrained)


def build_encoder(backbone: Backbone, side: int, option: str = "--data.window") -> Encoder:
    """An encoder for square inputs of `side` pixels, which `option` sets."""
    try:
        if backbone.library in FAMILIES:
            with backbone.origin.loading() if backbone.origin else nullcontext():
                return resolve_name(FAMILIES[backbone.library][1])(backbone, side)
        if backbone.library == "timm":
            return TimmEncoder(backbone, side)
        if backbone.library == "smp":
            raise UserError(f"{OPTION} {backbone.name} is for footprints_*.yaml. Choose another.")
        if backbone.library != "transformers":
            raise UserError(f"This run's encoder, {backbone.name}, needs the damageseg that trained it.")
        if backbone.config["model_type"] == "segformer":
            return SegformerEncoder(backbone, side)
        if "hidden_sizes" in backbone.config or "depths" in backbone.config:
            return StagedEncoder(backbone, side)
        return VitEncoder(backbone, side)
    except WindowError as error:
        raise window_mistake(backbone.name, side, error.multiple, option=option) from None
