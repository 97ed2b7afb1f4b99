"""The score of the xView2 challenge, as DIUx-xView/xView2_scoring defines it: over pixels, pooled."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

from damageseg.classes import Scheme, label_key
from damageseg.formats.geo.xbd import Building, Tile
from damageseg.formats.photos import photo_size
from damageseg.inference.scores import class_scores, confusion_matrix

SUBTYPES = ("no-damage", "minor-damage", "major-damage", "destroyed")  # levels 1 to 4; 0 is no building
LOCALISATION_WEIGHT, EPSILON = 0.3, 1e-6


def levels_of(scheme: Scheme) -> np.ndarray | None:
    """The level of each grade, or None unless the scheme is xBD's four."""
    ids = [scheme.label_ids.get(label_key(subtype)) for subtype in SUBTYPES]
    return np.argsort(np.array(ids)) + 1 if len(scheme) == 4 and set(ids) == {0, 1, 2, 3} else None


def tile_pixels(tile: Tile, shapes: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`count_pixels` for the shapes that were found, with their levels: 0 for one that was not assessed."""
    size = photo_size(tile.after)[::-1]  # type: ignore[arg-type]
    painted = rasterize(zip(shapes, levels + 1, strict=True), size, dtype="uint8")
    standing = tile.buildings_before if "pre" in tile.files.labels else tile.buildings
    return count_pixels(
        painted, np.maximum(painted, 1) - 1, _target(standing, size), _target(tile.buildings, size)
    )


def _target(buildings: Iterable[Building], size: tuple[int, int]) -> np.ndarray:
    """As the challenge's baseline paints: corners cut to whole pixels, and unclassified as no damage."""
    target = np.zeros(size, np.uint8)
    for building in buildings:
        level = SUBTYPES.index(building.subtype) + 1 if building.subtype in SUBTYPES else 1
        if len(corners := shapely.get_coordinates(building.polygon).astype(np.int32)):
            cv2.fillPoly(target, [corners], [level])
    return target


def count_pixels(
    found: np.ndarray, levels: np.ndarray, true_buildings: np.ndarray, true_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One tile's confusion matrices, of localisation and of damage."""
    graded = true_levels > 0
    return (
        confusion_matrix(true_buildings > 0, found > 0, 2),
        confusion_matrix(true_levels[graded], (levels * (found > 0))[graded], len(SUBTYPES) + 1),
    )


def xview2_scores(tiles: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Under the official scorer's keys. A level that no tile has scores 0, as it does there."""
    (localisation,), damages = (
        np.nan_to_num(class_scores(np.sum(confusions, axis=0))["f1"][1:]).tolist()
        for confusions in zip(*tiles, strict=True)
    )
    damage = len(damages) / sum(1 / (f1 + EPSILON) for f1 in damages)
    return {
        "score": LOCALISATION_WEIGHT * localisation + (1 - LOCALISATION_WEIGHT) * damage,
        "localization_f1": localisation,
        "damage_f1": damage,
    } | {f"damage_f1_{name.replace('-', '_')}": f1 for name, f1 in zip(SUBTYPES, damages, strict=True)}
