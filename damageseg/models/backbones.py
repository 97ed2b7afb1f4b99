"""A `Backbone` is a model's recipe, in plain values. Encoders, embedders and detectors are built from it."""

import inspect
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from damageseg.errors import UserError
from damageseg.models import hub, published
from damageseg.models.published import IMAGENET_MEAN, IMAGENET_STD

MIT_NAME = re.compile(r"mit_b[0-5]")  # SegFormer's encoders, as segmentation-models-pytorch has them


@dataclass(frozen=True)
class Origin:
    """Where a backbone came from. It may hold a local path, so it is never stored."""

    name: str
    option: str
    source: str | Path

    @contextmanager
    def loading(self) -> Iterator[None]:
        """The hub, its HTTP client and three model libraries share no error type, so this takes any."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            raise UserError(
                f"{self.option} {self.name} cannot be loaded: {cause}. Check the name and the connection, "
                f"or set {self.option} to another model or to a folder that holds a downloaded one."
            ) from error


@dataclass(frozen=True)
class Backbone:
    library: str  # timm, transformers, ultralytics or smp
    name: str
    config: dict[str, Any]
    mean: list[float]
    std: list[float]
    side: int  # of the images that it was trained on
    origin: Origin | None = None  # of its pretrained weights; None leaves it untrained

    def describe(self) -> dict[str, Any]:
        """`Backbone(**description)` is the same backbone, untrained."""
        return json.loads(json.dumps({key: value for key, value in vars(self).items() if key != "origin"}))

    def timm_arguments(self, side: int | None = None) -> dict[str, Any]:
        """For `timm.create_model`, with the file that it is to load if it is told `pretrained`."""
        arguments = dict(self.config["arguments"])
        if self.config["fixed_input_size"]:
            arguments["img_size"] = side or self.side
        if self.origin:
            with self.origin.loading():
                file = str(hub.find_weights(self.origin.source))
            arguments["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
        return arguments

    def timm_model(self, side: int | None = None, **arguments: Any) -> Any:
        import timm

        arguments = self.timm_arguments(side) | arguments
        if self.origin is None:
            return timm.create_model(self.config["architecture"], **arguments)
        with self.origin.loading(), no_load_reports("timm"), NoRandomWeights():
            return timm.create_model(self.config["architecture"], pretrained=True, **arguments)

    def transformers_config(self, **changes: Any) -> Any:
        from transformers import AutoConfig

        return AutoConfig.for_model(**{**self.config, **changes})

    def transformers_model(self, classes: Any, **changes: Any) -> Any:
        """`classes` is one of transformers' mappings from configs to models, such as `MODEL_MAPPING`."""
        from transformers.utils import logging as messages

        config = self.transformers_config(**changes)
        model_class = classes[type(config)]
        # Checkpoints seldom hold the optional pooling layer, which would then be random.
        has_pooler = "add_pooling_layer" in inspect.signature(model_class.__init__).parameters
        arguments = {"add_pooling_layer": False} if has_pooler else {}
        if self.origin is None:
            return model_class(config, **arguments)
        bars = messages.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
        try:
            with self.origin.loading(), no_load_reports("transformers"):
                folder = hub.find_weights(self.origin.source).parent
                model, report = model_class.from_pretrained(
                    folder, config=config, dtype=torch.float32, output_loading_info=True, **arguments
                )
                if missing := sorted(report["missing_keys"]):
                    raise ValueError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
        finally:
            messages.set_tqdm_hook(bars)
        return model.train()


def find_backbone(name: str, option: str, pretrained: bool = True) -> Backbone:
    """Look up a local folder, a hub id or a timm name. Errors name `option`."""
    folder = Path(name).expanduser()
    origin = Origin(name, option, folder if (folder / "config.json").is_file() else name)
    with origin.loading():
        if isinstance(origin.source, Path) or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            settings = published.from_files(origin.source)
        elif MIT_NAME.fullmatch(name):
            settings = {"library": "smp", "name": name, "config": {}, "side": 224}
            settings |= {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}
            origin = Origin(name, option, f"smp-hub/{name}.imagenet")
        else:
            settings, repository = published.from_timm_name(name, pretrained)
            origin = Origin(name, option, repository)
    return Backbone(**settings, origin=origin if pretrained else None)


@contextmanager
def no_load_reports(library: str) -> Iterator[None]:
    """Hide load reports about the heads and late blocks that are left out on purpose."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


class NoRandomWeights(TorchFunctionMode):
    """Inside it, weights start as zeros: drawing them takes seconds, and stored ones replace them.

    The meta device would be quicker still, but loses the buffers that models compute and do not store.
    """

    DRAWS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "trunc_normal_", "erfinv_"})

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") not in self.DRAWS:
            return func(*args, **kwargs)
        with torch.no_grad():
            return (args[0] if args else kwargs["tensor"]).zero_()


class Normalise(nn.Module):
    """From pixels in 0..1 to what a backbone was trained on."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(backbone.mean).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(backbone.std).view(3, 1, 1), persistent=False)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return ((pixels - self.mean) / self.std).to(self.mean.dtype)
