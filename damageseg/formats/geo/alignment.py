"""Imagery from after and before an event, and building outlines, brought onto one grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from damageseg.errors import UserError, counted
from damageseg.formats.geo.blocks import by_blocks
from damageseg.formats.geo.buildings import Reader, Scene
from damageseg.formats.geo.grids import WGS84, Grid, reprojected
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.geo.rasters import Raster
from damageseg.formats.geo.registration import Offsets, centre_of, register

NEAR_DEGREES = 0.001  # more than the largest shift, up to 75° of latitude

Move = Callable[[slice, slice], tuple[slice, slice]]  # from rows and columns to others
Sources = Path | str | Sequence[Path | str | Raster]


@dataclass(frozen=True)
class Placed:
    scene: Scene
    in_later: Move  # to where the later files, and their cloud masks, put a window of the scene
    shapes: np.ndarray  # the outlines in the scene's pixels; empty where they are outside the later imagery
    note: str  # how the images were aligned


@dataclass(frozen=True)
class ImagePair:
    after: Imagery
    before: Imagery | None

    @classmethod
    def open(cls, after: Sources, before: Sources | None) -> "ImagePair":
        pair = cls(Imagery.open(after), Imagery.open(before) if before else None)
        if not pair.before:
            return pair
        later = _files_of(pair.after)
        if twice := [shown for path, shown in _files_of(pair.before).items() if path in later]:
            raise UserError(
                f"{twice[0]} is given as imagery from both after and before the event, which would show no "
                "damage. Name the files one by one, or keep each date in a folder of its own."
            )
        if not _overlaps(pair.after, [file.grid for file in pair.before.files]):
            raise UserError(
                f"{_where(pair.after)} and the earlier {_where(pair.before)} do not overlap. "
                "Give imagery of one place, and check each file's CRS."
            )
        return pair

    def place(self, outlines: Outlines, resolution: float | None = None, *, found: bool = False) -> Placed:
        """Outlines stay where they are, and the images move to them. `found` ones come from the earlier."""
        grid = self.after.grid.resampled(resolution or self.after.grid.resolution)
        near = _within(self.after, shapely.point_on_surface(outlines.geometries), outlines.crs, NEAR_DEGREES)
        shapes = np.full(len(outlines), shapely.Polygon())
        shapes[near] = grid.to_pixels(reprojected(outlines.geometries[near], outlines.crs, grid.crs))
        files, note = shapely.STRtree(grid.to_pixels(self.after.footprints(grid.crs))), ""
        offsets = Offsets(files, np.zeros((len(self.after.files), 2, 2), int))
        drawn = np.flatnonzero(shapely.area(shapes) > 0)
        if self.before and len(drawn):
            note = register(self.after, self.before, grid, shapes[drawn], found, offsets)
        middles = shapely.get_coordinates(shapely.point_on_surface(shapes[drawn]))
        middles += offsets.values[offsets.file_of(shapes[drawn]), 0]
        inside = drawn[files.query(shapely.points(middles), "intersects")[0]]
        if len(outlines) and not len(inside):
            raise UserError(
                f"None of the {len(outlines):,} outlines overlaps {_where(self.after)}. "
                "Give outlines of that place, and check the CRS of both."
            )
        shapes[np.setdiff1d(np.arange(len(shapes)), inside)] = shapely.Polygon()
        in_later, in_earlier = partial(offsets.window, 0), partial(offsets.window, 1)
        before = _reader(self.before, grid, in_earlier) if self.before else None
        scene = Scene(_reader(self.after, grid, in_later), before, grid.resolution)
        return Placed(scene, in_later, shapes, note)


def _reader(imagery: Imagery, grid: Grid, move: Move) -> Reader:
    read = by_blocks(partial(imagery.read, grid))
    return lambda rows, columns: read(*move(rows, columns))


def _files_of(imagery: Imagery) -> dict[Path, str]:
    return {Path(file.path).resolve(): file.shown for file in imagery.files}


def _overlaps(imagery: Imagery, grids: Sequence[Grid]) -> bool:
    """Sharing only a border is not enough."""
    inner = (grid.window(slice(1, grid.height - 1), slice(1, grid.width - 1)) for grid in grids)
    return bool(_within(imagery, np.array([grid.footprint_in(WGS84) for grid in inner]), WGS84).any())


def _within(imagery: Imagery, shapes: np.ndarray, crs: CRS, degrees: float = 0) -> np.ndarray:
    """Which shapes lie this near one of its files. Degrees hold any place, where a projection does not."""
    files, shapes = (
        shapely.transform(each, partial(_unwrapped, imagery))
        for each in (imagery.footprints(WGS84), reprojected(shapes, crs, WGS84))
    )
    return np.isin(np.arange(len(shapes)), shapely.STRtree(files).query(shapes, "dwithin", degrees)[0])


def _unwrapped(imagery: Imagery, degrees: np.ndarray) -> np.ndarray:
    """Longitudes from the imagery's own, so that it stays whole on the date line."""
    return np.column_stack([(degrees[:, 0] - centre_of(imagery.grid)[0] + 180) % 360 - 180, degrees[:, 1]])


def _where(imagery: Imagery) -> str:
    longitude, latitude = centre_of(imagery.grid)
    others = f" with {counted(len(imagery.files) - 1, 'more file')}" if len(imagery.files) > 1 else ""
    return f"{imagery.files[0].shown}{others} (around latitude {latitude:.4f}, longitude {longitude:.4f})"
