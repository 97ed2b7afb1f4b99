"""From a mask's pixels to polygons that rasterise back onto it, a band of rows at a time."""

import numpy as np
import shapely
from rasterio import Affine, features

from damageseg.formats.photos import Size

TOLERANCE = 0.6  # pixels. Under half a pixel's diagonal, so that no shape collapses.
OVERHANG = 3  # pixels


def trace(found: np.ndarray, top: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The finished polygons of a boolean band, and the pieces that may go on in another, for `mend`.

    Pixels that meet only at a corner belong to two polygons.
    """
    shapes = features.shapes(found.view(np.uint8), found, transform=Affine.translation(0, top))
    polygons = np.array([shapely.geometry.shape(shape) for shape, _ in shapes], object)
    _, tops, _, bottoms = shapely.bounds(polygons).T
    is_cut = (tops == top) | (bottoms == top + len(found))
    return _simplified(polygons[~is_cut], size), polygons[is_cut]


def mend(pieces: np.ndarray, size: Size) -> np.ndarray:
    joined = polygons_in(shapely.disjoint_subset_union_all(pieces))
    return _simplified(shapely.simplify(joined, 0, preserve_topology=False), size)


def polygons_in(geometries: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(geometries)
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def _simplified(polygons: np.ndarray, size: Size) -> np.ndarray:
    """An edge on the border stays exactly there, to meet the next file's: it overhangs, and is cut back."""
    if not len(polygons):
        return polygons
    kind, corners, offsets = shapely.to_ragged_array(polygons)
    corners += OVERHANG * ((corners == size).astype(int) - (corners == 0))
    sloped = shapely.from_ragged_array(kind, _without_steps(corners, offsets[0]), offsets)
    # This kind of simplifying also repairs, and its time does not grow with the square of a polygon's holes.
    simple, frame = shapely.simplify(sloped, TOLERANCE, preserve_topology=False), shapely.box(0, 0, *size)
    overhangs = ~shapely.covers(frame, simple)
    simple[overhangs] = shapely.intersection(simple[overhangs], frame)
    return polygons_in(simple)


def _without_steps(corners: np.ndarray, ring_starts: np.ndarray) -> np.ndarray:
    """A slanted wall is a stair of one-pixel steps. Go through their middles, and keep the true corners."""
    firsts, lasts = ring_starts[:-1], ring_starts[1:] - 1  # a ring's last corner repeats its first
    following, preceding = np.arange(len(corners)) + 1, np.arange(len(corners)) - 1
    following[lasts], preceding[firsts] = firsts + 1, lasts - 1
    edges = corners[following] - corners
    is_step = (np.abs(edges).sum(1) == 1) & ((edges[preceding] * edges[following]).sum(1) > 0)
    halves = edges * is_step[:, None] / 2
    return corners + np.where(is_step[:, None], halves, -halves[preceding])
