"""Imagery from after and before an event, and building outlines, brought onto one grid."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from damageseg.errors import UserError
from damageseg.formats.blocks import by_blocks
from damageseg.formats.buildings import Building, Scene
from damageseg.formats.grids import WGS84, Grid, applied, moved, reprojected
from damageseg.formats.imagery import Imagery
from damageseg.formats.outlines import Outlines
from damageseg.formats.shifts import WINDOW, measure_shift, outline_fit

log = logging.getLogger(__name__)

MAX_SHIFT = 25  # metres
NEAR_DEGREES = 0.001  # more than that, up to 75° of latitude
MATCHING_RESOLUTION = 1.0  # finer detail does not outlast a disaster
TRIED_PLACES, FITTED_OUTLINES = 64, 200
METRES_A_DEGREE = 111_320

Sources = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class Placed:
    scene: Scene
    grid: Grid  # where the scene's pixels lie in the later imagery
    shapes: np.ndarray  # the outlines in the scene's pixels; empty where they are outside the later imagery
    note: str  # how the images were aligned


@dataclass(frozen=True)
class ImagePair:
    after: Imagery
    before: Imagery | None

    @classmethod
    def open(cls, after: Sources, before: Sources | None) -> "ImagePair":
        pair = cls(Imagery.open(after), Imagery.open(before) if before else None)
        if pair.before and not overlaps(pair.after, [file.grid for file in pair.before.files]):
            raise UserError(
                f"{_where(pair.after)} and the earlier {_where(pair.before)} do not overlap. "
                "Give imagery of one place, and check each file's CRS."
            )
        return pair

    def place(self, outlines: Outlines, resolution: float | None = None, *, found: bool = False) -> Placed:
        """Outlines stay where they are, and the image that fits them worse is moved.

        Those that were `found` in the earlier image need no test of which that is.
        """
        grid = self.after.grid.resampled(resolution or self.after.grid.resolution)
        near = _within(self.after, shapely.point_on_surface(outlines.geometries), outlines.crs, NEAR_DEGREES)
        shapes = np.full(len(outlines), shapely.Polygon())
        shapes[near] = grid.to_pixels(reprojected(outlines.geometries[near], outlines.crs, grid.crs))
        grids, note = self._align(grid, shapes[shapely.area(shapes) > 0], found)
        files = shapely.STRtree(grids[0].to_pixels(self.after.footprints(grid.crs)))
        inside, _ = files.query(shapely.point_on_surface(shapes), "intersects")
        if len(outlines) and not len(inside):
            raise UserError(
                f"None of the {len(outlines):,} outlines overlaps {_where(self.after)}. "
                "Give outlines of that place, and check the CRS of both."
            )
        shapes[np.setdiff1d(np.arange(len(shapes)), inside)] = shapely.Polygon()
        after = by_blocks(partial(self.after.read, grids[0]))
        before = by_blocks(partial(self.before.read, grids[1])) if self.before else None
        return Placed(Scene(after, before, grid.resolution), grids[0], shapes, note)

    def _align(self, grid: Grid, shapes: np.ndarray, found: bool) -> tuple[tuple[Grid, Grid], str]:
        """The grids on which to read the later and the earlier image."""
        if not self.before or not len(shapes):
            return (grid, grid), ""
        coarse = grid.resampled(max(MATCHING_RESOLUTION, self.after.grid.resolution))
        scale = np.array([grid.width / coarse.width, grid.height / coarse.height])
        shapes = np.random.default_rng(0).permutation(shapes)
        cells = shapely.bounds(shapes)[:, :2] / scale // WINDOW
        centres = (
            cells[np.sort(np.unique(cells, axis=0, return_index=True)[1])][:TRIED_PLACES] + 0.5
        ) * WINDOW
        after, before = partial(self.after.read, coarse), partial(self.before.read, coarse)
        shift = measure_shift(after, before, centres, math.ceil(MAX_SHIFT / coarse.resolution) + 1)
        if shift is None:
            note = (
                f"The two images could not be matched within {MAX_SHIFT} m, so each stays where its file "
                "places it. Check in QGIS that they line up."
            )
            log.warning("%s", note)
            return (grid, grid), note

        move, moves_after = np.round(shift * scale).astype(int), found  # whole pixels need no blurring
        if not found:  # judged in the earlier image, where the buildings stand
            sample = [Building.from_shape(shape) for shape in shapes[:FITTED_OUTLINES]]
            fit = partial(outline_fit, partial(self.before.read, grid), sample)
            moves_after = fit(0 * move) > fit(move)
        x, y = move.tolist()
        outcome = (
            f"The {'later' if moves_after else 'earlier'} one was moved to match the other and the outlines."
        )
        note = f"Shift: the earlier image lies {_distance(coarse, shift)} of the later one. "
        note += outcome if x or y else "That is under a pixel, so neither was moved."
        log.info("%s", note)
        return ((_offset(grid, -x, -y), grid) if moves_after else (grid, _offset(grid, x, y))), note


def overlaps(imagery: Imagery, grids: Sequence[Grid]) -> bool:
    """Sharing only a border is not enough."""
    inner = (grid.window(slice(1, grid.height - 1), slice(1, grid.width - 1)) for grid in grids)
    return bool(_within(imagery, np.array([grid.footprint_in(WGS84) for grid in inner]), WGS84).any())


def _offset(grid: Grid, x: int, y: int) -> Grid:
    return grid.window(slice(y, y + grid.height), slice(x, x + grid.width))


def _within(imagery: Imagery, shapes: np.ndarray, crs: CRS, degrees: float = 0) -> np.ndarray:
    """Which shapes lie this near one of its files. Degrees hold any place, where a projection does not."""
    files, shapes = (
        shapely.transform(each, partial(_unwrapped, imagery))
        for each in (imagery.footprints(WGS84), reprojected(shapes, crs, WGS84))
    )
    return np.isin(np.arange(len(shapes)), shapely.STRtree(files).query(shapes, "dwithin", degrees)[0])


def _unwrapped(imagery: Imagery, degrees: np.ndarray) -> np.ndarray:
    """Longitudes from the imagery's own, so that it stays whole on the date line."""
    return np.column_stack([(degrees[:, 0] - _centre(imagery.grid)[0, 0] + 180) % 360 - 180, degrees[:, 1]])


def _centre(grid: Grid, move: np.ndarray | int = 0) -> np.ndarray:
    return moved(applied(grid.transform, grid.corners.mean(0, keepdims=True) + move), grid.crs, WGS84)


def _distance(grid: Grid, shift: np.ndarray) -> str:
    (start,), (end,) = _centre(grid), _centre(grid, shift)
    east, north = ((end - start + 180) % 360 - 180) * METRES_A_DEGREE * (math.cos(math.radians(start[1])), 1)
    across, up = "east" if east >= 0 else "west", "north" if north >= 0 else "south"
    return f"{math.hypot(east, north):.1f} m away, {abs(east):.1f} m {across} and {abs(north):.1f} m {up}"


def _where(imagery: Imagery) -> str:
    longitude, latitude = _centre(imagery.grid)[0]
    others = f" with {len(imagery.files) - 1} more files" if len(imagery.files) > 1 else ""
    return f"{imagery.files[0].shown}{others} (around latitude {latitude:.4f}, longitude {longitude:.4f})"
