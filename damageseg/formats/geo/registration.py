"""How far the roofs in each of two images lie from their outlines."""

import logging
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from damageseg.formats.geo.grids import METRES_A_DEGREE, WGS84, Grid, applied, moved
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.matching import MAX_SHIFT, Matcher

log = logging.getLogger(__name__)

MATCHING_RESOLUTION = 1.0  # finer detail does not outlast a disaster
NAMED_FILES = 5


@dataclass(frozen=True)
class Offsets:
    """For each later file, how far off it and the earlier imagery show the ground there."""

    files: shapely.STRtree  # their footprints in pixels
    values: np.ndarray  # [files, later and earlier, x and y]

    def window(self, image: int, rows: slice, columns: slice) -> tuple[slice, slice]:
        """Where the later (0) or the earlier (1) image shows this ground."""
        middle = shapely.Point((columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2)
        x, y = self.values[self.files.query_nearest(middle).min(), image].tolist()
        return slice(rows.start + y, rows.stop + y), slice(columns.start + x, columns.stop + x)

    def file_of(self, shapes: np.ndarray) -> np.ndarray:
        """The first that holds each shape's middle, or else the nearest."""
        first = np.full(len(shapes), len(self.values) - 1)
        np.minimum.at(first, *self.files.query_nearest(shapely.point_on_surface(shapes)))
        return first


def register(
    after: Imagery, before: Imagery, grid: Grid, shapes: np.ndarray, found: bool, offsets: Offsets
) -> str:
    """Fill in the offsets, and say what they are."""
    shapes = np.random.default_rng(0).permutation(shapes)
    matcher = Matcher(before, grid, grid.resampled(max(MATCHING_RESOLUTION, after.grid.resolution)), found)
    if (whole := matcher.shift(partial(after.read, matcher.coarse), shapes)) is None:
        note = (
            f"The two images could not be matched within {MAX_SHIFT} m, so each stays where its file "
            "places it. Check in QGIS that they line up."
        )
    else:
        offsets.values[:] = matcher.offsets(whole, shapes)
        note = f"Shift: the earlier image lies {_distance(grid, whole)} of the later one. "
        note += _outcome(grid, offsets.values[0])

    strays, files = [], offsets.file_of(shapes)
    for at in np.unique(files) if len(after.files) > 1 else ():  # each pass of a satellite has its own error
        file, own = after.files[at], shapes[files == at]
        shift = matcher.shift(partial(after.only([file]).read, matcher.coarse), own)
        if shift is not None and (whole is None or matcher.differ(shift, whole)):
            offsets.values[at] = matcher.offsets(shift, own)
            strays.append(f"{file.name} ({np.hypot(*shift) * grid.resolution:.1f} m)")
    if strays:
        more = f" and {len(strays) - NAMED_FILES} more" if len(strays) > NAMED_FILES else ""
        note += f" Aligned by a shift of their own: {', '.join(strays[:NAMED_FILES])}{more}."
    log.log(logging.WARNING if whole is None else logging.INFO, "%s", note)
    return note


def _outcome(grid: Grid, offsets: np.ndarray) -> str:
    if not offsets.any():
        return "That is under a pixel, so neither was moved."
    done = (
        f"The {'later' if offsets[0].any() else 'earlier'} one was moved to match the other and the outlines"
    )
    if offsets.any(1).all():
        done = f"Both were moved, as the later one's roofs lie {_distance(grid, offsets[0])} of the outlines"
    return f"{done}. The files are unchanged, so QGIS shows the shift."


def centre_of(grid: Grid, move: np.ndarray | int = 0) -> np.ndarray:
    """The longitude and latitude of its centre, moved by x and y pixels."""
    return moved(applied(grid.transform, grid.corners.mean(0, keepdims=True) + move), grid.crs, WGS84)[0]


def _distance(grid: Grid, shift: np.ndarray) -> str:
    start, end = centre_of(grid), centre_of(grid, shift)
    east, north = ((end - start + 180) % 360 - 180) * METRES_A_DEGREE * (math.cos(math.radians(start[1])), 1)
    across, up = "east" if east >= 0 else "west", "north" if north >= 0 else "south"
    return f"{math.hypot(east, north):.1f} m away, {abs(east):.1f} m {across} and {abs(north):.1f} m {up}"
