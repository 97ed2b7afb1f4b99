"""Splits by place: held-out tiles form compact blocks, and the tiles around them are in no split."""

import math
from collections.abc import Mapping

import numpy as np
import shapely
from scipy.spatial import KDTree

BLOCK_TILES = 64  # larger blocks lose fewer tiles to their borders; more blocks show more kinds of place
TRIES = 32
NEAR = 0.1  # of a tile's side


def split_by_place(
    footprints: np.ndarray, buildings: np.ndarray, shares: Mapping[str, float], seed: int
) -> list[str | None]:
    """Each tile's split, from its WGS 84 outline and its count of buildings.

    A split is left out if a gap around it would leave no building to train on.
    """
    reach = NEAR * np.sqrt(np.median(shapely.area(footprints)))
    first, second = shapely.STRtree(footprints).query(footprints, "dwithin", reach)
    centres = shapely.get_coordinates(shapely.centroid(footprints))
    centres[:, 0] *= math.cos(math.radians(centres[:, 1].mean()))
    splits, random = np.full(len(footprints), "train", object), np.random.default_rng(seed % 2**32)

    def border(held: np.ndarray) -> np.ndarray:
        return (
            np.bincount(second[held[first]], minlength=len(held)).astype(bool) & ~held & (splits == "train")
        )

    def cost(held: np.ndarray) -> tuple[bool, float]:
        """Both sides need buildings; then few tiles should be lost, and the buildings fairly shared."""
        rest, lost = (splits == "train") & ~held, border(held)
        unfair = abs(buildings[held].sum() / buildings.sum() - held.mean())
        return not buildings[rest & ~lost].any(), lost.mean() + unfair

    for split, share in shares.items():
        free = np.flatnonzero(splits == "train")
        count = min(math.ceil(share * len(splits)), len(free) - 1)
        if count < 1:
            continue
        draws = (_blocks(centres, free, buildings, count, random) for _ in range(TRIES))
        held = min(draws, key=cost)
        if not cost(held)[0]:
            splits[border(held)] = None
            splits[held] = split
    return splits.tolist()


def _blocks(
    centres: np.ndarray, free: np.ndarray, buildings: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """The `count` free tiles that are nearest to a few built-up ones."""
    built = free[buildings[free] > 0] if buildings[free].any() else free
    seeds = random.choice(built, min(math.ceil(count / BLOCK_TILES), len(built)), replace=False)
    distances, _ = KDTree(centres[seeds]).query(centres[free], p=8)  # nearly square blocks
    held = np.zeros(len(centres), bool)
    held[free[np.argsort(distances, kind="stable")[:count]]] = True
    return held
