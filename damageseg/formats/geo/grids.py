"""Pixels on the ground. Sizes are true metres, whatever the units and the distortion of the CRS."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import rasterio.warp
import shapely
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS

from damageseg.errors import UserError

WGS84, EQUAL_AREA = CRS.from_epsg(4326), CRS.from_epsg(6933)
EQUATOR_RADIUS, ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # of WGS 84
METRES_A_DEGREE = 111_320
EDGE_POINTS = 8  # straight edges bend in another CRS
ALIGNED_PIXELS = 0.01
SAME_SIZE = 0.02  # pixels this close to the size wanted are not worth the blur of resampling


def moved(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """[n, 2] points, east before north, in another CRS."""
    if source == target or not len(points):
        return points
    try:
        result = np.column_stack(rasterio.warp.transform(source, target, points[:, 0], points[:, 1]))
        if not np.isfinite(result).all():
            raise ValueError("they lie outside its area")
    except (CPLE_BaseError, ValueError) as error:
        raise UserError(
            f"Coordinates near ({points[0, 0]:.8g}, {points[0, 1]:.8g}) in {crs_name(source)} have no place "
            f"in {crs_name(target)}: {error}. Check that each file declares the CRS that it is really in."
        ) from error
    return result


def reprojected(geometry: Any, source: CRS, target: CRS) -> Any:
    """A shapely geometry, or an array of them, in another CRS."""
    if source == target:
        return geometry
    return shapely.transform(geometry, lambda points: moved(points, source, target))


def applied(transform: Affine, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(tuple(transform), (3, 3))
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def crs_name(crs: CRS) -> str:
    authority = crs.to_authority()
    return ":".join(authority) if authority else crs.to_wkt().split('"')[1]


def is_on_earth(crs: CRS | None) -> bool:
    return bool(crs and (crs.is_geographic or crs.is_projected) and "Undefined geo" not in crs.to_wkt())


@dataclass(frozen=True)
class Grid:
    crs: CRS
    transform: Affine  # from (column, row), where pixel (0, 0) spans 0..1, to the CRS
    width: int
    height: int

    @cached_property
    def pixel_size(self) -> tuple[float, float]:
        """Metres across and down a pixel, at the centre."""
        pixels = np.array([[0, 0], [1, 0], [0, 1]]) + np.array([self.width, self.height]) / 2
        degrees = moved(applied(self.transform, pixels), self.crs, WGS84)
        if not abs(degrees[0, 1]) <= 90:
            raise UserError(f"A latitude of {degrees[0, 1]:.8g} is not on Earth. Declare the true CRS.")
        latitude = math.radians(degrees[0, 1])
        flattened = 1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        radii = np.array([math.cos(latitude), (1 - ECCENTRICITY_SQUARED) / flattened]) / math.sqrt(flattened)
        steps = np.radians((degrees[1:] - degrees[0] + 180) % 360 - 180) * radii * EQUATOR_RADIUS
        across, down = np.hypot(*steps.T).tolist()
        if not (across > 0 and down > 0):
            raise UserError("Its pixels have no size on the ground. Declare the true CRS and pixel size.")
        return across, down

    @property
    def is_placed(self) -> bool:
        return is_on_earth(self.crs) and not self.transform.is_identity

    @property
    def profile(self) -> dict[str, Any]:
        """As rasterio's writers take it."""
        return {"crs": self.crs, "transform": self.transform, "width": self.width, "height": self.height}

    @property
    def resolution(self) -> float:
        """Metres a pixel: the side of a square of its area."""
        return math.sqrt(math.prod(self.pixel_size))

    @property
    def corners(self) -> np.ndarray:  # [4, 2] pixels
        return np.array([[0, 0], [self.width, 0], [self.width, self.height], [0, self.height]], float)

    @property
    def footprint(self) -> shapely.Polygon:
        return shapely.Polygon(applied(self.transform, self.corners))

    def footprint_in(self, crs: CRS) -> shapely.Polygon:
        outline = self.footprint
        if crs == self.crs:
            return outline
        return reprojected(outline.segmentize(outline.length / 4 / EDGE_POINTS), self.crs, crs)

    def resampled(self, metres: float) -> "Grid":
        """The same ground in square pixels of this size, as nearly as whole pixels allow."""
        across, down = self.pixel_size
        if max(abs(across / metres - 1), abs(down / metres - 1)) < SAME_SIZE:
            return self
        width, height = (
            max(round(self.width * across / metres), 1),
            max(round(self.height * down / metres), 1),
        )
        scale = Affine.scale(self.width / width, self.height / height)
        return Grid(self.crs, self.transform @ scale, width, height)

    def window(self, rows: slice, columns: slice) -> "Grid":
        """A part of it. Negative and large bounds lie beyond its edges."""
        top, left = rows.start or 0, columns.start or 0
        bottom = self.height if rows.stop is None else rows.stop
        right = self.width if columns.stop is None else columns.stop
        transform = self.transform @ Affine.translation(left, top)
        return Grid(self.crs, transform, int(right - left), int(bottom - top))

    def around(self, geometry: Any, *, clip: bool = True) -> tuple[slice, slice]:
        """The rows and columns that hold a geometry, or an array of them, in its CRS."""
        bounds = shapely.total_bounds(self.to_pixels(geometry)).reshape(2, 2)
        bounds = np.array([np.floor(bounds[0] + ALIGNED_PIXELS), np.ceil(bounds[1] - ALIGNED_PIXELS)])
        if clip:
            bounds = bounds.clip(0, (self.width, self.height))
        (left, top), (right, bottom) = bounds.astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def to_pixels(self, geometry: Any) -> Any:
        return shapely.transform(geometry, lambda points: applied(~self.transform, points))

    def from_pixels(self, geometry: Any) -> Any:
        return shapely.transform(geometry, lambda points: applied(self.transform, points))

    def pixels_in(self, other: "Grid", pixels: np.ndarray) -> np.ndarray:
        """Where [n, 2] of its pixel coordinates lie on another grid."""
        return applied(~other.transform, moved(applied(self.transform, pixels), self.crs, other.crs))

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """Its first column and row on another grid, if its pixels are pixels of that grid."""
        if self.crs != other.crs:
            return None
        shifts = self.pixels_in(other, self.corners) - self.corners
        left, top = shifts[0].round().astype(int).tolist()
        return (left, top) if np.abs(shifts - (left, top)).max() < ALIGNED_PIXELS else None


def touching_groups(shapes: np.ndarray, reach: float | np.ndarray) -> list[np.ndarray]:
    """The positions of the shapes in each set that hangs together."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", reach)
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(shapes), len(shapes)))
    _, labels = csgraph.connected_components(links, directed=False)
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
