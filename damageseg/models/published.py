"""A published model's settings, as the fields of a `Backbone`: from timm's tables, or from its own files."""

import json
import logging
from pathlib import Path
from typing import Any

from damageseg.models import hub

log = logging.getLogger(__name__)

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# In transformers these hide patches at random, take one size only, or want BGR or twice-scaled pixels.
UNSUITED = ("vit_mae", "hiera", "mobilevit", "mobilevitv2", "efficientnet")


def from_timm_name(name: str, pretrained: bool) -> tuple[dict[str, Any], str]:
    """Also gives the hub repository of its weights."""
    import timm

    if not timm.is_model(name):
        raise ValueError("it is no timm name, YOLO name, hub id or folder with a config.json")
    known: Any = timm.models.get_pretrained_cfg(name)
    if pretrained and not (known and known.hf_hub_id):
        raise ValueError("timm lists no weights for it on the Hugging Face hub")
    known = known or timm.models.PretrainedCfg()
    return _timm_settings(name, {}, known.to_dict()), known.hf_hub_id or name


def _timm_settings(name: str, arguments: dict[str, Any], training: dict[str, Any]) -> dict[str, Any]:
    fixed = training.get("fixed_input_size", False)
    config = {"architecture": name, "arguments": arguments, "fixed_input_size": fixed}
    return {
        "library": "timm",
        "name": name,
        "config": config,
        "mean": list(training["mean"]),
        "std": list(training["std"]),
        "side": training["input_size"][-1],
    }


def from_files(source: str | Path) -> dict[str, Any]:
    config = read_json(source, "config.json")
    if "pretrained_cfg" in config:
        return _timm_settings(config["architecture"], config.get("model_args", {}), config["pretrained_cfg"])
    from transformers import CONFIG_MAPPING

    if config.get("model_type") not in CONFIG_MAPPING or "vision_config" in config:
        raise ValueError("it has no config.json of an image model that timm or transformers can build")
    if config["model_type"] in UNSUITED:
        raise ValueError(f"transformers' {config['model_type']} is not supported, though timm's is")
    unwanted = {"architectures", "auto_map", "id2label", "label2id", "dtype", "torch_dtype"}
    preprocessor = read_json(source, "preprocessor_config.json")
    if not preprocessor:
        log.info("%s has no preprocessor_config.json, so ImageNet's colour statistics are used.", source)
    if preprocessor.get("do_normalize") is False:
        preprocessor |= {"image_mean": [0.0] * 3, "image_std": [1.0] * 3}
    crop = preprocessor.get("do_center_crop", True) and preprocessor.get("crop_size")
    size = crop or preprocessor.get("size") or config.get("image_size", 224)
    sides = size.values() if isinstance(size, dict) else size if isinstance(size, list) else [size]
    return {
        "library": "transformers",
        "name": config["model_type"] if isinstance(source, Path) else source,
        "config": {
            **{key: value for key, value in config.items() if key not in unwanted and key[:1] != "_"},
            # The classifier goes unused, but its size must match the weights.
            **({"num_labels": len(config["id2label"])} if "id2label" in config else {}),
        },
        "mean": preprocessor.get("image_mean", IMAGENET_MEAN),
        "std": preprocessor.get("image_std", IMAGENET_STD),
        "side": min(filter(None, sides)),
    }


def read_json(source: str | Path, filename: str) -> dict[str, Any]:
    path = hub.find_file(source, filename)
    return json.loads(path.read_bytes()) if path else {}
