"""Photos whose damage is a red patch, sorted into folders, and a tiny classifier of them."""

import numpy as np
import yaml
from command_line import cli
from PIL import Image
from tiny_models import save_backbone

RED = (230, 30, 30)


def scene(seed, box=None, size=(96, 64)):
    """Grey noise, with the (left, top, right, bottom) box in red."""
    pixels = np.random.default_rng(seed).integers(100, 140, (*size[::-1], 3), np.uint8)
    if box:
        pixels[box[1] : box[3], box[0] : box[2]] = RED
    return pixels


def save_scene(path, seed, damaged=False):
    left, top = np.random.default_rng(seed).integers(0, (56, 32)).tolist()
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(seed, (left, top, left + 40, top + 32) if damaged else None)).save(path)
    return path


def write_scenes(root, names=("intact", "collapsed"), each=8, first_seed=0):
    """The second class has the patch."""
    for number in range(2 * each):
        save_scene(root / names[number % 2] / f"house_{number}.png", first_seed + number, damaged=number % 2)
    return root


def write_scenes_config(folder):
    """scenes.yaml in miniature. Returns its path."""
    config = {
        "base": "scenes.yaml",
        "trainer": {"max_epochs": 1, "accelerator": "cpu", "precision": "32-true"},
        "model": {"lr": 0.01},
        "data": {"embedder": str(save_backbone(folder / "dinov2", "dinov2")), "side": 84, "tuned_blocks": 2},
    }
    (path := folder / "tiny_scenes.yaml").write_text(yaml.safe_dump(config))
    return path


def fit_scenes(folder, *flags, names=("intact", "collapsed")):
    """Returns folder/run, which is trained on folder/sorted."""
    data = write_scenes(folder / "sorted", names)
    cli("fit", "--config", write_scenes_config(folder), "--data.root", data, "--out", folder / "run", *flags)
    return folder / "run"
