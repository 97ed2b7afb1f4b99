"""How far two images of one place lie apart, told from their edges, which outlast changes of light."""

from collections.abc import Iterable, Sequence
from itertools import islice

import cv2
import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from damageseg.formats.geo.buildings import Building, Reader

WINDOW = 256
MAX_WINDOWS = 16
MIN_VALID = 32**2  # pixels that a window needs in both images
MIN_PROMINENCE = 6.5  # standard deviations by which a match stands out; unrelated images rarely pass 6


def measure_shift(
    after: Reader, before: Reader, centres: Iterable[np.ndarray], reach: int
) -> np.ndarray | None:
    """Where a thing lies in `before` less where it lies in `after`, as x and y. None if nothing matches."""
    surfaces = (_match(after, before, centre, reach) for centre in centres)
    found = list(islice((surface for surface in surfaces if surface is not None), MAX_WINDOWS))
    if not found:
        return None
    total = np.sum(found, axis=0)
    total -= cv2.GaussianBlur(total, (0, 0), 3)  # ploughed fields and street grids match at any shift
    y, x = map(int, np.unravel_index(total.argmax(), total.shape))
    if total[y, x] <= MIN_PROMINENCE * total.std() or not 0 < min(x, y) <= max(x, y) < 2 * reach:
        return None
    return np.array([x + _summit(*total[y, x - 1 : x + 2]), y + _summit(*total[y - 1 : y + 2, x])]) - reach


def outline_fit(read: Reader, buildings: Sequence[Building], move: np.ndarray) -> float:
    """How well the image's edges run along the outlines, once these are moved by x and y."""
    total = 0.0
    for building in buildings:
        left, top = corner = np.floor(building.bounds[0] + move).astype(int) - 4
        width, height = np.minimum(np.ptp(building.bounds, axis=0).astype(int) + 10, WINDOW)
        rings = [(ring + move - corner - 0.5).round().astype(np.int32) for ring in building.rings]
        drawn = cv2.fillPoly(np.zeros((height, width, 3), np.uint8), rings, (255, 255, 255))
        wanted = _edges(drawn, np.ones((height, width), bool))
        seen = _edges(*read(slice(top, top + height), slice(left, left + width)))
        total += float((wanted * seen).sum() / max((wanted**2).sum(), 1))
    return total


def drawing(shapes: np.ndarray) -> Reader:
    """Shapes in pixels as an image, white on black, that can be matched like any other."""
    index = shapely.STRtree(shapes)

    def read(rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        near = shapes[index.query(shapely.box(columns.start, rows.start, columns.stop, rows.stop))]
        size, corner = (rows.stop - rows.start, columns.stop - columns.start), (columns.start, rows.start)
        drawn = rasterize(near, size, transform=Affine.translation(*corner), default_value=255, dtype="uint8")
        return cv2.cvtColor(drawn, cv2.COLOR_GRAY2RGB), np.ones(size, bool)

    return read


def _match(after: Reader, before: Reader, centre: np.ndarray, reach: int) -> np.ndarray | None:
    left, top = np.round(centre - WINDOW / 2).astype(int).tolist()
    later = after(slice(top, top + WINDOW), slice(left, left + WINDOW))
    earlier = before(slice(top - reach, top + WINDOW + reach), slice(left - reach, left + WINDOW + reach))
    if (later[1] & earlier[1][reach:-reach, reach:-reach]).sum() < MIN_VALID:
        return None
    return cv2.matchTemplate(_edges(*earlier), _edges(*later), cv2.TM_CCORR)


def _edges(rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """[h, w, 2]: each edge's doubled angle, so that it is the same whichever side is the brighter."""
    grey = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    inside = cv2.erode(valid.astype(np.uint8), np.ones((5, 5), np.uint8))  # nodata's border is no edge
    strength = (across**2 + down**2) * inside
    typical = strength.sum() / np.float32(inside.sum() or 1)
    weight = inside / (strength + typical + 1)  # strong edges count alike
    return np.dstack([(across**2 - down**2) * weight, 2 * across * down * weight])


def _summit(low: float, peak: float, high: float) -> float:
    """Where the parabola through three neighbours is highest, from the middle one."""
    return (high - low) / (2 * (2 * peak - low - high))
