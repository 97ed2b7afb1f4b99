"""One contract over timm, transformers and ultralytics: feature maps with their channels and strides."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from damageseg.errors import UserError
from damageseg.models.backbones import Backbone, NoRandomWeights, Normalise

PAPER_BLOCKS, PAPER_DEPTH = (1, 7, 12, 20), 24
MOST_MAPS = 5
AFTER_THE_MAPS = ("layernorm.", "post_layernorm.", "norm.", "head.")  # in transformers' models


class Encoder(nn.Module):
    """Pixels [N,3,H,W] in 0..1 to maps [N,channels[i],H/strides[i],W/strides[i]], shallow to deep."""

    channels: list[int]
    strides: list[int]

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.normalise = Normalise(backbone)

    @staticmethod
    def settings(name: str) -> dict[str, Any]:
        """For one in `families.FAMILIES`: the fields of its `Backbone` that differ from the defaults."""
        return {}

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.maps(self.normalise(pixels))

    def maps(self, image: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def freeze(self, stages: int) -> None:
        """Stop training everything that makes the first `stages` maps."""
        raise UserError("frozen_stages needs a timm encoder. Set it to 0 under model.options.")

    def recompute(self) -> None:
        """Save memory by making activations again in the backward pass, if the encoder can."""


class WindowError(UserError):
    """`build_encoder` words it, since it knows the option that set the side."""

    def __init__(self, multiple: int) -> None:
        self.multiple = multiple


def window_mistake(
    name: str, side: int, step: int, steps: int = 2, option: str = "--data.window"
) -> UserError:
    return UserError(
        f"{name} cannot take a side of {side} px: it needs a multiple of {step}, from "
        f"{steps * step} up. Try {option} {max(steps, round(side / step)) * step}."
    )


def check_side(side: int, stride: int) -> None:
    """Batch norm cannot train on a map of one cell, hence two at least."""
    if side % stride or side < 2 * stride:
        raise WindowError(stride)


def pick_blocks(depth: int) -> list[int]:
    """The paper's four blocks of a plain ViT, counted from 0, in proportion to its depth."""
    if depth < len(PAPER_BLOCKS):
        raise UserError(f"--model.encoder has {depth} blocks. Choose one with {len(PAPER_BLOCKS)} or more.")
    return [max(i, round((block + 1) * depth / PAPER_DEPTH) - 1) for i, block in enumerate(PAPER_BLOCKS)]


def any_size(model: nn.Module) -> dict[str, bool]:
    """The arguments with which a transformers model takes images of any size."""
    must_ask = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    return {"interpolate_pos_encoding": True} if must_ask else {}


def freeze_unused(model: Any) -> None:
    """Distributed training refuses trainable parameters that get no gradient."""
    for name, parameter in model.named_parameters():
        own = name.removeprefix(f"{model.base_model_prefix}.")
        if own.endswith("mask_token") or own.startswith(AFTER_THE_MAPS):
            parameter.requires_grad_(False)


class TimmEncoder(Encoder):
    def __init__(self, backbone: Backbone, side: int) -> None:
        super().__init__(backbone)
        try:
            with torch.device("meta"), NoRandomWeights():
                stages = replace(backbone, origin=None).timm_model(features_only=True).feature_info.info
        except (RuntimeError, AttributeError, AssertionError) as error:
            raise UserError(
                f"--model.encoder {backbone.name} gives no feature maps ({error}). Choose another."
            ) from error
        is_plain = len({stage["reduction"] for stage in stages}) == 1
        chosen = pick_blocks(len(stages)) if is_plain else list(range(len(stages)))[-MOST_MAPS:]
        self.strides = [stages[index]["reduction"] for index in chosen]
        self.channels = [stages[index]["num_chs"] for index in chosen]
        self.stage_names = [stages[index]["module"] for index in chosen]
        check_side(side, self.strides[-1])
        self.model = backbone.timm_model(side, features_only=True, out_indices=chosen)
        self.channels_last = getattr(self.model, "output_fmt", None) == "NHWC"

    def maps(self, image: Tensor) -> list[Tensor]:
        maps = self.model(image)
        return [found.permute(0, 3, 1, 2) for found in maps] if self.channels_last else maps

    def recompute(self) -> None:
        getattr(self.model, "model", self.model).set_grad_checkpointing()

    def freeze(self, stages: int) -> None:
        # timm wraps some models and flattens others, so that `layers.0` becomes `layers_0`.
        last = self.stage_names[stages - 1].replace(".", "_")
        for name, module in self.model.named_modules():
            if name.removeprefix("model.").replace(".", "_") == last:
                module.requires_grad_(False)
                return
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)


class VitEncoder(Encoder):
    """A plain ViT from transformers, without the blocks after the last one that is read."""

    def __init__(self, backbone: Backbone, side: int, blocks: list[int] | None = None) -> None:
        from transformers import MODEL_MAPPING

        super().__init__(backbone)
        config = backbone.transformers_config()
        if not isinstance(getattr(config, "patch_size", None), int):
            raise UserError(f"--model.encoder {backbone.name} is no image backbone. Choose another.")
        self.blocks = blocks or pick_blocks(config.num_hidden_layers)
        self.strides = [config.patch_size] * len(self.blocks)
        self.channels = [config.hidden_size] * len(self.blocks)
        check_side(side, config.patch_size)
        stages = dict.fromkeys(("out_features", "out_indices") if hasattr(config, "stage_names") else ())
        depth = self.blocks[-1] + 1
        self.model = backbone.transformers_model(MODEL_MAPPING, num_hidden_layers=depth, **stages)
        self.arguments = any_size(self.model)
        freeze_unused(self.model)

    def maps(self, image: Tensor) -> list[Tensor]:
        rows, columns = (length // self.strides[0] for length in image.shape[2:])
        states = self.model(image, output_hidden_states=True, **self.arguments).hidden_states
        # The first state is the patch embedding; class and register tokens come before the patches.
        tokens = [states[block + 1][:, -rows * columns :] for block in self.blocks]  # [N,rows*columns,C]
        return [found.unflatten(1, (rows, columns)).permute(0, 3, 1, 2) for found in tokens]


class StagedEncoder(Encoder):
    """The stages of a transformers ResNet, ConvNeXt, Swin and the like."""

    def __init__(self, backbone: Backbone, side: int) -> None:
        from transformers import MODEL_FOR_BACKBONE_MAPPING

        super().__init__(backbone)
        config = backbone.transformers_config()
        if type(config) not in MODEL_FOR_BACKBONE_MAPPING:
            raise UserError(f"--model.encoder {backbone.name} gives no feature maps. Choose another.")
        stages = [name for name in config.stage_names if name != "stem"]
        self.strides = [4 * 2**index for index in range(len(stages))]
        check_side(side, self.strides[-1])
        self.model = backbone.transformers_model(
            MODEL_FOR_BACKBONE_MAPPING, out_features=stages, out_indices=None
        )
        self.channels = list(self.model.channels)
        freeze_unused(self.model)

    def maps(self, image: Tensor) -> list[Tensor]:
        return list(self.model(image).feature_maps)


class SegformerEncoder(Encoder):
    """SegFormer with its decode head, up to the classifier: one map."""

    def __init__(self, backbone: Backbone, side: int) -> None:
        from transformers import MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING

        super().__init__(backbone)
        check_side(side, 32)
        self.model = backbone.transformers_model(MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING)
        self.model.decode_head.classifier = nn.Identity()
        self.strides = [self.model.config.strides[0]]
        self.channels = [self.model.config.decoder_hidden_size]

    def maps(self, image: Tensor) -> list[Tensor]:
        return [self.model(image).logits]
