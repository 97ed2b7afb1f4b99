"""Towns whose roofs show their grades by colour, as xBD tiles or as GeoTIFFs with a layer."""

import json

import numpy as np
import yaml
from PIL import Image
from tiny_models import save_backbone

GRADES = ("no-damage", "minor-damage", "major-damage", "destroyed")
ROOFS = dict(zip(GRADES, [(40, 60, 220), (40, 200, 60), (220, 200, 40), (220, 40, 40)], strict=True))
SIDE, PITCH, ROOF = 128, 32, 16
DEGREES = 0.5 / 111_320  # half a metre, on the equator
TILES = {"train": ["kherson-flood"] * 3 + ["izium-fire"] * 3, "test": ["kherson-flood", "sumy-storm"]}


def town(seed, side=SIDE):
    """An image from after and from before, and each building's box and grade."""
    rng = np.random.default_rng(seed)
    after, before = rng.integers(90, 130, (2, side, side, 3), np.uint8)
    corners = [(x, y) for y in range(8, side, PITCH) for x in range(8, side, PITCH)]
    grades = rng.permutation(np.resize([GRADES[0], *GRADES], len(corners))).tolist()
    for (x, y), grade in zip(corners, grades, strict=True):
        after[y : y + ROOF, x : x + ROOF], before[y : y + ROOF, x : x + ROOF] = ROOFS[grade], ROOFS[GRADES[0]]
    return after, before, [(x, y, x + ROOF, y + ROOF) for x, y in corners], grades


def write_xbd(root, tiles=TILES, swapped=False):
    """The first building of each tile is unclassified. Swapped, only the earlier image tells the grades."""
    import shapely

    numbered = enumerate((split, disaster) for split, disasters in tiles.items() for disaster in disasters)
    for number, (split, disaster) in numbered:
        *images, boxes, grades = town(number)
        features = {"xy": [], "lng_lat": []}
        for uid, (box, grade) in enumerate(zip(boxes, ["un-classified", *grades[1:]], strict=True)):
            properties = {"feature_type": "building", "subtype": grade, "uid": f"{number}-{uid}"}
            degrees = np.multiply(box, DEGREES) * (1, -1, 1, -1) + (number, 0, number, 0)
            for key, bounds in {"xy": box, "lng_lat": degrees}.items():
                features[key].append({"properties": properties, "wkt": shapely.box(*bounds).wkt})
        for phase, image in zip(("pre", "post") if swapped else ("post", "pre"), images, strict=True):
            name = f"{disaster}_{number:08}_{phase}_disaster"
            for folder in ("images", "labels"):
                (root / split / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / split / "images" / f"{name}.png")
            content = {"features": features, "metadata": {"width": SIDE, "height": SIDE}}
            (root / split / "labels" / f"{name}.json").write_text(json.dumps(content))
    return root


def write_grades_config(folder):
    """grades_fast.yaml in miniature. Returns its path."""
    config = {
        "base": "grades_fast.yaml",
        "trainer": {"max_epochs": 2, "accelerator": "cpu", "precision": "32-true"},
        "model": {"lr": 0.3, "penalty": 0.1},
        "data": {"embedder": str(save_backbone(folder / "dinov2", "dinov2")), "side": 56, "span": 32},
    }
    (path := folder / "tiny_grades.yaml").write_text(yaml.safe_dump(config))
    return path
