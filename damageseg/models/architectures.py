"""Networks by name, and from the descriptions that runs store."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from damageseg.errors import UserError, require
from damageseg.models.backbones import Backbone, NoRandomWeights
from damageseg.models.encoders import window_mistake
from damageseg.models.families import build_encoder, find_encoder
from damageseg.models.fused import ACTIVATIONS, Context, FusedSegFormer, FusedUNet, Style
from damageseg.models.network import Network
from damageseg.models.plain import Fcn, PlainUNet
from damageseg.models.token_decoder import TokenDecoder

FORMAT = 1


@dataclass(frozen=True)
class Plan:
    """What every builder is told. Its keyword-only parameters are the architecture's options."""

    backbone: Backbone | None
    classes: int
    context_width: int
    window: int
    position: bool


def _fused(
    network_class: type[FusedUNet | FusedSegFormer],
    plan: Plan,
    *,
    activation: str = "gelu",
    dropout: float = 0.5,
    convolutions: int = 1,
    frozen_stages: int = 0,
    input_side: int | None = None,
    recompute: bool = False,
) -> Network:
    _check("activation", activation, activation in list(ACTIVATIONS), f"one of {', '.join(ACTIVATIONS)}")
    _check("dropout", dropout, isinstance(dropout, int | float) and 0 <= dropout < 1, "from 0 to below 1")
    _check("convolutions", convolutions, type(convolutions) is int and convolutions in (1, 2), "1 or 2")
    _check("frozen_stages", frozen_stages, type(frozen_stages) is int and 0 <= frozen_stages <= 4, "0 to 4")
    _check("input_side", input_side, input_side is None or type(input_side) is int, "whole pixels, or null")
    if plan.backbone is None:
        raise UserError("This --model.architecture needs a --model.encoder, such as resnet50.")
    _check("recompute", recompute, isinstance(recompute, bool), "true or false")
    if input_side:
        encoder = build_encoder(plan.backbone, input_side, "model.options.input_side")
    else:
        encoder = build_encoder(plan.backbone, plan.window)
    if network_class is FusedUNet and len(encoder.channels) < 4:
        raise UserError(
            f"A unet needs four feature maps, and {plan.backbone.name} gives {len(encoder.channels)}. "
            "Choose another --model.encoder, or --model.architecture segformer."
        )
    if frozen_stages:
        encoder.freeze(frozen_stages)
    if recompute:
        encoder.recompute()
    context = Context(encoder.channels[-1], plan.context_width, plan.position)
    network = network_class(encoder, context, plan.classes, Style(activation, dropout, convolutions))
    network.input_side = input_side
    return network


def _tokens(plan: Plan, *, width: int = 96, detail: int = 24, dropout: float = 0.3) -> Network:
    _check("width", width, type(width) is int and width > 0, "a number of channels")
    _check("detail", detail, type(detail) is int and detail > 0, "a number of channels")
    _check("dropout", dropout, isinstance(dropout, int | float) and 0 <= dropout < 1, "from 0 to below 1")
    if plan.backbone or plan.position or not plan.context_width:
        raise UserError(
            "The tokens architecture takes a --data.embedder, and no --model.encoder or --model.position."
        )
    return TokenDecoder(plan.context_width, plan.classes, width, detail, dropout)


def _smp(kind: str, least_cells: int, plan: Plan) -> Network:
    require("geo", "segmentation_models_pytorch")
    from damageseg.models.smp import SmpNetwork

    _check_pixels_only(kind, plan, 32, least_cells)
    if plan.backbone is None:
        raise UserError("This --model.architecture needs a --model.encoder, such as resnet50.")
    return SmpNetwork(kind, plan.backbone, plan.classes, plan.window)


def _plain(network_class: type[Fcn | PlainUNet], stride: int, plan: Plan, *, width: int = 64) -> Network:
    _check("width", width, type(width) is int and width > 0, "a number of channels")
    _check_pixels_only(network_class.__name__, plan, stride, 2)
    if plan.backbone:
        raise UserError("This --model.architecture has its own encoder. Pass --model.encoder null.")
    return network_class(plan.classes, width)


def _check_pixels_only(name: str, plan: Plan, stride: int, least_cells: int) -> None:
    if plan.context_width or plan.position:
        raise UserError(f"{name} takes no --data.embedder or --model.position. Leave them out.")
    if plan.window % stride or plan.window < least_cells * stride:
        raise window_mistake(name, plan.window, stride, least_cells)


ARCHITECTURES: dict[str, Callable[..., Network]] = {
    "unet": partial(_fused, FusedUNet),
    "segformer": partial(_fused, FusedSegFormer),
    "tokens": _tokens,
    "smp_unet": partial(_smp, "Unet", 2),
    "pspnet": partial(_smp, "PSPNet", 2),
    "fpn": partial(_smp, "FPN", 2),
    "deeplabv3": partial(_smp, "DeepLabV3", 2),
    "pan": partial(_smp, "PAN", 4),  # it halves its deepest map three more times
    "smp_segformer": partial(_smp, "Segformer", 2),
    "fcn": partial(_plain, Fcn, 2),
    "plain_unet": partial(_plain, PlainUNet, 16),
}


def build_network(
    architecture: str,
    *,
    classes: int,
    context_width: int,
    window: int,
    encoder: str | None,
    pretrained: bool,
    position: bool,
    **options: Any,
) -> Network:
    """A network to train. A `context_width` of 0 means no scene embedding."""
    options = _with_defaults(architecture, options)
    backbone = find_encoder(encoder, pretrained) if encoder else None
    return _assemble(architecture, Plan(backbone, classes, context_width, window, position), options)


def restore_network(description: dict[str, Any]) -> Network:
    """The network that `describe()` described, blank and ready for `load_state_dict`."""
    if description["format"] > FORMAT:
        raise UserError("This run's network comes from a newer damageseg. Upgrade damageseg.")
    architecture = description["architecture"]
    options = _with_defaults(architecture, description["options"])
    sizes = {key: description[key] for key in ("classes", "context_width", "window", "position")}
    with NoRandomWeights():
        backbone = Backbone(**description["backbone"]) if description["backbone"] else None
        return _assemble(architecture, Plan(backbone, **sizes), options)


def _assemble(architecture: str, plan: Plan, options: dict[str, Any]) -> Network:
    network = ARCHITECTURES[architecture](plan, **options)
    network.description = {
        "format": FORMAT,
        "architecture": architecture,
        **vars(plan),
        "backbone": plan.backbone.describe() if plan.backbone else None,
        "options": options,
    }
    return network


def _with_defaults(architecture: str, options: dict[str, Any]) -> dict[str, Any]:
    """Defaults are stored too, so that changing one later cannot change a trained network."""
    if architecture not in ARCHITECTURES:
        raise UserError(
            f"--model.architecture {architecture} is unknown. Choose from: {', '.join(ARCHITECTURES)}."
        )
    parameters = inspect.signature(ARCHITECTURES[architecture]).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    if unknown := sorted(set(options) - set(defaults)):
        raise UserError(
            f"--model.options: {architecture} has no option {', '.join(unknown)}. "
            f"Its options are: {', '.join(defaults) or 'none'}."
        )
    return {**defaults, **options}


def _check(option: str, value: object, is_valid: bool, wanted: str) -> None:
    if not is_valid:
        raise UserError(f"--model.options: {option} is {value!r}, but must be {wanted}.")
