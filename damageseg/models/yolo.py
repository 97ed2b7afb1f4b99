"""The first layers of a YOLO as an encoder. ultralytics is under the AGPL, so only this file imports it."""

import copy
import os
import re
import sys
import warnings
from contextlib import chdir
from functools import cache
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from damageseg.errors import require
from damageseg.files import cache_folder
from damageseg.models.backbones import Backbone
from damageseg.models.encoders import Encoder, check_side
from damageseg.models.folding import fold_pairs

RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
LAYERS = (1, 3, 5, 7)
SETTINGS = {
    "YOLO_OFFLINE": "true",  # no DNS probe, and so no analytics
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",  # checkpoints and stored layer lists may name only known layers
}


@cache
def ultralytics_tasks() -> ModuleType:
    """Import `ultralytics.nn.tasks`, then undo what that does to the process."""
    require("yolo", "ultralytics")
    replaced = [(torch, "save"), (Image, "open"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [(owner, name, getattr(owner, name)) for owner, name in [*replaced, (sys, "excepthook")]]
    environment, threads = dict(os.environ), cv2.getNumThreads()
    os.environ.update(SETTINGS, YOLO_CONFIG_DIR=str(cache_folder()))
    try:
        with warnings.catch_warnings(), np.printoptions():
            from ultralytics.nn import tasks
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        cv2.setNumThreads(threads)
        torch.set_printoptions(profile="default")
    return tasks


def yolo_settings(name: str) -> dict[str, Any]:
    tasks = ultralytics_tasks()
    with chdir(cache_folder()):  # it would first take a user's own config of that name
        whole = tasks.yaml_model_load(f"{name}.yaml")
    sizes = {key: whole[key] for key in ("scale", "scales", "activation") if key in whole}
    config = {**sizes, "backbone": whole["backbone"][: LAYERS[-1] + 1], "head": []}
    raw_pixels = {"mean": [0.0] * 3, "std": [1.0] * 3}
    return {"library": "ultralytics", "name": name, "config": config, "side": 640, **raw_pixels}


class YoloEncoder(Encoder):
    settings = staticmethod(yolo_settings)

    def __init__(self, backbone: Backbone, side: int) -> None:
        super().__init__(backbone)
        self.layers, _ = ultralytics_tasks().parse_model(copy.deepcopy(backbone.config), 3, verbose=False)
        for module in self.layers.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps, module.momentum = 1e-3, 0.03  # what ultralytics trains with
        with torch.no_grad():
            maps = self.eval()(torch.zeros(1, 3, 64, 64))
        self.train()
        self.channels = [found.shape[1] for found in maps]
        self.strides = [64 // found.shape[2] for found in maps]
        check_side(side, self.strides[-1])
        if backbone.origin:
            with backbone.origin.loading():
                self.layers.load_state_dict(_trained(backbone.name)[: len(self.layers)].state_dict())

    def maps(self, image: Tensor) -> list[Tensor]:
        maps = []
        for index, layer in enumerate(self.layers):
            image = layer(image)
            if index in LAYERS:
                maps.append(image)
        return maps

    def fold(self) -> None:
        for module in list(self.layers.modules()):
            if type(module) is ultralytics_tasks().Conv:
                fold_pairs(module)


def _trained(name: str) -> nn.Sequential:
    published = f"{name}u" if re.fullmatch("yolov5.", name) else name  # the releases have only the updated v5
    path = cache_folder() / "yolo" / f"{published}.pt"
    if not path.is_file():
        path.parent.mkdir(exist_ok=True)
        try:
            torch.hub.download_url_to_file(f"{RELEASE}/{path.name}", str(path))
        except OSError as error:
            raise OSError(f"{path} is missing, and {RELEASE}/{path.name} gave: {error}") from error
    checkpoint, _ = ultralytics_tasks().torch_safe_load(str(path), safe_only=True)
    return (checkpoint.get("ema") or checkpoint["model"]).model
