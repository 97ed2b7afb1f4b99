"""From imagery and outlines to tiles with masks."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from rasterio.features import rasterize
from scipy.spatial import KDTree

from damageseg.classes import IGNORE
from damageseg.errors import UserError, counted
from damageseg.formats.geo.grids import METRES_A_DEGREE, WGS84, Grid, reprojected, touching_groups
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.nodata import black_fill

log = logging.getLogger(__name__)

MIN_REACH = 150  # metres
NEIGHBOURS, STRAYS_TOGETHER = 10, 3
TOUCHING_DEGREES = 2e-7  # 2 cm: rounded coordinates leave such gaps between the parts of one building
EDGE_DEGREES = 0.01  # a longer edge would bend in another CRS
MAX_TILES = 1_000_000


def merged(outlines: Outlines) -> Outlines:
    """One shape for each set of touching polygons."""
    parts = shapely.get_parts(outlines.geometries[shapely.area(outlines.geometries) > 0])
    groups = touching_groups(reprojected(parts, outlines.crs, WGS84), TOUCHING_DEGREES)
    shapes = [parts[group[0]] if len(group) == 1 else shapely.union_all(parts[group]) for group in groups]
    return Outlines(np.array(shapes, object), crs=outlines.crs)


def extent(outlines: Outlines) -> Outlines:
    """The land that they map: their box without strays, and of that only what lies near one of them.

    Elsewhere there may be buildings that nobody drew, which would be learned as empty land.
    """
    drawn = outlines[shapely.area(outlines.geometries) > 0]
    bounds = shapely.bounds(drawn.to_crs(WGS84).geometries)
    metres = METRES_A_DEGREE * np.array([math.cos(math.radians(np.median(bounds[:, 1]))), 1] * 2)
    bounds, last = bounds * metres, min(NEIGHBOURS, len(drawn) // 2)
    centres = (bounds[:, :2] + bounds[:, 2:]) / 2
    few, many = KDTree(centres).query(centres, [min(STRAYS_TOGETHER, last) + 1, last + 1])[0].T
    reach = max(MIN_REACH, 3 * np.median(many))  # farms lie farther apart than a town's houses

    box = shapely.box(*shapely.total_bounds(drawn.geometries[few <= reach]))
    box = reprojected(box.segmentize(box.length / 256), drawn.crs, WGS84)
    cells = np.unique(np.floor(bounds / reach), axis=0) + np.array([-1, -1, 2, 2])
    mapped = box & shapely.union_all(shapely.box(*(cells * reach / metres).T))
    if strays := int((~shapely.intersects(box, shapely.points(centres / metres[:2]))).sum()):
        log.info("Left out %s far from all others. --aoi says what is mapped.", counted(strays, "outline"))
    if (share := 1 - mapped.area / box.area) > 0.01:
        log.info(
            "Left out %.0f%% of the outlines' extent, far from any. --aoi says what is mapped.", 100 * share
        )
    return Outlines(np.array([mapped]))


def on_earth(outlines: Outlines) -> shapely.Geometry:
    """All of them as one WGS 84 shape."""
    shapes = outlines.to_crs(WGS84).geometries
    return shapely.union_all(shapes[shapely.area(shapes) > 0])


@dataclass(frozen=True)
class Site:
    """Touching imagery within the mapped area. Shapes are in the grid's CRS."""

    imagery: Imagery
    grid: Grid
    mapped: shapely.Geometry
    buildings: shapely.STRtree

    def tiles(self, size: int) -> Iterator[tuple[int, int, Grid]]:
        """The row, the column and the grid of each tile that has mapped imagery."""
        if self.grid.width * self.grid.height > MAX_TILES * size**2:
            raise UserError(
                f"The area is {self.grid.width:,} × {self.grid.height:,} pixels, over the limit of "
                f"{MAX_TILES:,} tiles. Give a smaller --aoi, or a coarser --resolution."
            )
        files = shapely.STRtree(self.imagery.footprints(self.grid.crs))
        for row, rows in enumerate(_spans(self.grid.height, size)):
            for column, columns in enumerate(_spans(self.grid.width, size)):
                grid = self.grid.window(rows, columns)
                inner = grid.from_pixels(shapely.box(0.5, 0.5, grid.width - 0.5, grid.height - 0.5))
                if self.mapped.intersects(inner) and files.query(inner, "intersects").size:
                    yield row, column, grid

    def buildings_in(self, grid: Grid) -> np.ndarray:
        return self.buildings.geometries[self.buildings.query(grid.footprint, "intersects")]

    def cut(self, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """RGB, where it shows ground, and the mask: 1 for a building and IGNORE where nothing is known."""
        pixels, valid = self.imagery.read(grid)
        valid &= ~black_fill(pixels)
        known = valid if self.mapped.covers(grid.footprint) else valid & _burned([self.mapped], grid)
        return pixels, valid, np.where(known, _burned(list(self.buildings_in(grid)), grid), np.uint8(IGNORE))


def find_sites(imagery: Imagery, buildings: Outlines, aoi: Outlines, metres: float | None) -> list[Site]:
    """`metres` is the size of a pixel; by default that of the finest imagery."""
    index, area = shapely.STRtree(buildings.to_crs(WGS84).geometries), on_earth(aoi)
    found = []
    for part in imagery.parts():
        # Shapes are chosen in WGS 84, because a far one has no place in a local CRS.
        near = shapely.envelope(part.grid.footprint_in(WGS84))
        mapped = shapely.intersection(area, near.buffer(0.02 * math.sqrt(near.area)))
        if mapped.area:
            mapped = shapely.make_valid(reprojected(mapped.segmentize(EDGE_DEGREES), WGS84, part.grid.crs))
            grid = part.grid.window(*part.grid.around(mapped))
            if grid.width and grid.height:
                shapely.prepare(mapped)
                shapes = buildings[index.query(near)].to_crs(grid.crs).geometries
                found.append((part, grid, mapped, shapely.STRtree(shapes)))
    metres = metres or min((grid.resolution for _, grid, *_ in found), default=1)
    return [Site(part, grid.resampled(metres), mapped, shapes) for part, grid, mapped, shapes in found]


def _spans(length: int, size: int) -> list[slice]:
    """A rest of under a quarter of a tile joins the last one."""
    starts = range(0, max(length - size // 4, 0) + 1, size)
    return [slice(*span) for span in pairwise([*starts, length])]


def _burned(shapes: list[shapely.Geometry], grid: Grid) -> np.ndarray:
    """[h, w] bool: the pixels whose centres lie in a shape."""
    if not shapes:
        return np.zeros((grid.height, grid.width), bool)
    return rasterize(shapes, (grid.height, grid.width), transform=grid.transform, dtype="uint8") > 0
