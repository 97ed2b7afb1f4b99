"""From a mask's pixels to polygons that rasterise back onto it, a band of rows at a time."""

import numpy as np
import shapely
from rasterio import Affine, features

from damageseg.formats.photos import Size
from damageseg.inference.straightening import straightened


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
    if not len(polygons):
        return polygons
    simple = straightened(polygons, size)
    return np.where(shapely.is_valid(simple), simple, polygons)
