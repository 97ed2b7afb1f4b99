"""Dividing georeferenced files into sheets of work, whose windows lie on one lattice wherever files touch."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from damageseg.errors import UserError
from damageseg.formats.geo.bands import Limits
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.mosaics import Reader
from damageseg.formats.geo.rasters import Raster, shared_limits
from damageseg.inference.joining import turns
from damageseg.inference.settings import Settings
from damageseg.inference.windows import origins

TOO_COARSE = 7  # times the pixel of the run's imagery. By 10, calling everything a building scores better.
ALIKE = 1.05  # resolutions within this ratio share a lattice
SHEET_SIDE = 4096  # pixels. Files smaller than this go together, or most of their windows would run twice.


def fine_enough(file: Raster, settings: Settings) -> Raster:
    """A run that enlarged its own tiles has learned from imagery as coarse as they were."""
    learned = max(settings.resolution or 0, settings.usual_resolution or 0)
    if learned and file.grid.resolution > TOO_COARSE * learned:
        raise UserError(
            f"{file.shown} has {file.grid.resolution:.3g} m a pixel, too coarse for a footprint model that "
            f"learned from {learned:.3g} m. Use finer imagery, or train a run on imagery like it."
        )
    return file


def working_resolution(file: Raster, settings: Settings) -> float:
    return settings.resolution or file.grid.resolution / (settings.zoom or 1)


class Region:
    """Touching files, seen as one picture. Where the borders between them lie changes no window."""

    def __init__(self, unscaled: Imagery, settings: Settings) -> None:
        self.files, self.window = unscaled.files, settings.window
        self.grid = unscaled.grid.resampled(working_resolution(self.files[0], settings))
        self.lattice = [
            origins(side, self.window, settings.stride) for side in (self.grid.width, self.grid.height)
        ]
        self.areas = self.grid.to_pixels(unscaled.footprints(self.grid.crs))
        self.index = shapely.STRtree(self.areas)
        self.unreadable: set[int] = set()

    @cached_property
    def limits(self) -> dict[str, Limits]:
        """It is scaled by its own values, whatever lies elsewhere."""
        return shared_limits([file for at, file in enumerate(self.files) if at not in self.unreadable])

    def origins_over(self, starts: list[int], low: float, high: float) -> list[int]:
        return starts[bisect_right(starts, low - self.window) : bisect_left(starts, high)]

    def windows(self, *members: int) -> tuple[list[int], list[int]]:
        """The x and y origins of the windows over files, and over the pixel beyond that resampling uses."""
        left, top, right, bottom = shapely.total_bounds(self.areas[list(members)])
        xs, ys = self.lattice
        return self.origins_over(xs, left - 1, right + 1), self.origins_over(ys, top - 1, bottom + 1)

    def span(self, xs: list[int], ys: list[int]) -> tuple[slice, slice]:
        """The rows and columns that these windows cover."""
        right, bottom = (
            min(xs[-1] + self.window, self.grid.width),
            min(ys[-1] + self.window, self.grid.height),
        )
        return slice(ys[0], bottom), slice(xs[0], right)

    def neighbours(self, at: int) -> list[int]:
        """The other files that a file's windows see."""
        rows, columns = self.span(*self.windows(at))
        seen = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
        return sorted(set(self.index.query(seen).tolist()) - {at})

    def sheets(self) -> list["Sheet"]:
        """Files that overlap, as two dates of one place do, go apart: each is seen in its own pixels."""
        cells = defaultdict(list)
        for at, turn in enumerate(turns(shapely.buffer(self.areas, -0.5), iou=0)):
            cells[(*np.array(self.areas[at].centroid.coords[0]) // SHEET_SIDE, turn)].append(at)
        return [Sheet(self, members) for members in cells.values()]


@dataclass(frozen=True)
class Sheet:
    region: Region
    members: list[int]  # positions in the region's files

    @cached_property
    def area(self) -> float:
        """In the network's pixels, and so a measure of its work."""
        return shapely.area(self.region.areas[self.members]).sum()

    @cached_property
    def corners(self) -> set[tuple[int, int]]:
        return {corner for at in self.members for corner in product(*self.region.windows(at))}

    def open(self) -> Imagery:
        """Its own files, over their neighbours. They stay open only as long as the result lives."""
        region = self.region
        around = {other for at in self.members for other in region.neighbours(at)}
        others = sorted(around - {*self.members} - region.unreadable)
        return Imagery([region.files[at] for at in (*self.members, *others)], Reader(region.limits))

    def open_each(self) -> list[Imagery]:
        imagery = self.open()
        return [imagery.only([self.region.files[at]]) for at in self.members]


def plan(files: Sequence[Raster], settings: Settings) -> list[Sheet]:
    parts = _alike_parts(Imagery(files, Reader({})), settings) if files else ()
    return [sheet for part in parts for sheet in Region(part, settings).sheets()]


def _alike_parts(imagery: Imagery, settings: Settings) -> Iterator[Imagery]:
    for part in imagery.parts():
        metres = np.array([working_resolution(file, settings) for file in part.files])
        is_alike = metres <= ALIKE * metres.min()
        if is_alike.all():
            yield part
            continue
        for chosen in (is_alike, ~is_alike):
            yield from _alike_parts(part.only([part.files[at] for at in np.flatnonzero(chosen)]), settings)
