"""`clean` on `aerial`, after a fifth of its training buildings are deleted and as many false ones added."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from shapely.affinity import translate

from benchmarks.harness import DAMAGESEG, Bench, Row

SHARE, SEED, VOTERS = 0.2, 0, 4
CHEAP = ("--data.views", 1, "--trainer.max_epochs", 4)


def corrupt(source: Path, out: Path) -> Path:
    """The same validation tiles, and training masks with wrong buildings. False ones copy real shapes."""
    shutil.copytree(source, out, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("masks"))
    out.chmod(0o755)
    (out / "images").chmod(0o755)
    (out / "masks").mkdir()
    train = (source / "train.txt").read_text().split()
    tiles = []
    for name in train:
        with rasterio.open(source / "masks" / name) as file:
            tiles.append(shapely.box(*file.bounds))
    area, random = shapely.union_all(tiles), np.random.default_rng(SEED)
    shapes = shapely.get_parts(shapely.from_geojson((source / "footprints.geojson").read_text()))
    real = shapely.make_valid(shapes[shapely.intersects(shapes, area)])
    chosen = random.permutation(real)
    deleted, kept = np.split(chosen, [round(SHARE * len(real))])
    built, false = shapely.union_all(real), []
    while len(false) < len(deleted):
        shape = random.choice(real)
        target = random.uniform(area.bounds[:2], area.bounds[2:])
        shape = translate(shape, *(target - shape.centroid.coords[0]))
        if area.contains(shape.centroid) and shape.intersection(built).area < shape.area / 4:
            false.append(shape)
    for path in (source / "masks").iterdir():
        with rasterio.open(path) as file:
            mask, profile = file.read(1), file.profile
        if path.name in train:
            gone, stays, added = (
                rasterize(list(some), mask.shape, transform=profile["transform"]) > 0
                for some in (deleted, kept, false)
            )
            mask[gone & ~stays], mask[added] = 0, 1
        with rasterio.open(out / "masks" / path.name, "w", **profile) as file:
            file.write(mask, 1)
    return out


def rows(bench: Bench) -> Iterator[Row]:
    source = bench.data / "aerial"
    noisy = corrupt(source, bench.fresh("noisy-aerial"))
    fit = (*DAMAGESEG, "fit", "--config", "footprints_fast.yaml", "--data.root", noisy, *CHEAP)
    runs = [bench.once(f"voter-{seed}", *fit, "--seed_everything", seed)[0] for seed in range(VOTERS)]
    gold = ("--gold", source / "train.txt")
    out, _ = bench.once("cleaned-aerial", *DAMAGESEG, "clean", noisy, "--runs", *runs, *gold)
    scores = json.loads((out / "gold.json").read_text())
    for version, masks in (("before", "Corrupted"), ("after", "After `clean`")):
        found = scores[version]["classes"]["building"]
        names = {"IoU": "iou", "Precision": "precision", "Recall": "recall"}
        yield {"Training masks": masks} | {name: f"{found[key]:.3f}" for name, key in names.items()}
