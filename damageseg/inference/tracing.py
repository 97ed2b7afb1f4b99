"""From a mask's pixels to polygons that rasterise back onto it, a band of rows at a time."""

import numpy as np
import shapely
from rasterio import Affine, features

from damageseg.formats.photos import Size
from damageseg.inference.straightening import straightened

HELD_CORNERS = 100_000


def trace(found: np.ndarray, top: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The finished polygons of a boolean band, and the pieces that may go on in another, for a `Mender`.

    Pixels that meet only at a corner belong to two polygons.
    """
    shapes = features.shapes(found.view(np.uint8), found, transform=Affine.translation(0, top))
    polygons = np.array([shapely.geometry.shape(shape) for shape, _ in shapes], object)
    _, tops, _, bottoms = shapely.bounds(polygons).T
    is_cut = (tops == top) | (bottoms == top + len(found))
    return _simplified(polygons[~is_cut], size), polygons[is_cut]


class Mender:
    """Joins the pieces that bands cut, often enough that few are held, and seldom enough to stay linear."""

    def __init__(self, size: Size) -> None:
        self.size, self.pieces, self.limit = size, np.empty(0, object), HELD_CORNERS

    def add(self, pieces: np.ndarray, bottom: int) -> np.ndarray:
        """Take the pieces of the band that ends at this row, and return some finished polygons."""
        self.pieces = np.concatenate([self.pieces, pieces])
        is_last = bottom == self.size[1]
        if not is_last and shapely.get_num_coordinates(self.pieces).sum() < self.limit:
            return pieces[:0]
        joined = polygons_in(shapely.disjoint_subset_union_all(self.pieces))
        goes_on = (shapely.bounds(joined)[:, 3] == bottom) & (not is_last)
        self.pieces = joined[goes_on]
        self.limit = HELD_CORNERS + 2 * shapely.get_num_coordinates(self.pieces).sum()
        return _simplified(shapely.simplify(joined[~goes_on], 0, preserve_topology=False), self.size)


def polygons_in(geometries: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(geometries)
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def _simplified(polygons: np.ndarray, size: Size) -> np.ndarray:
    if not len(polygons):
        return polygons
    simple = straightened(polygons, size)
    return np.where(shapely.is_valid(simple), simple, polygons)
