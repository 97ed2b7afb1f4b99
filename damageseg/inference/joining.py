"""One layer from the outlines of many files, in which a building across their borders is one polygon."""

import logging
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from damageseg.formats.geo.grids import WGS84, Grid
from damageseg.formats.geo.outlines import Outlines
from damageseg.inference.counts import LEAST_AREA
from damageseg.inference.tracing import polygons_in

log = logging.getLogger(__name__)

REACH = 0.3  # pixels. Files on two grids never meet exactly, while a gap between roofs is a whole pixel.
SAME_PLACE = 0.8  # the IoU of two files' ground, past which they are two dates and not neighbours


class FileOutlines(NamedTuple):
    name: str
    grid: Grid
    polygons: np.ndarray  # in the grid's CRS


def join_files(files: Sequence[FileOutlines], dates_apart: bool = False) -> Outlines:
    """In the files' CRS, or in WGS 84 where they differ. `source` is the first file that shows a building.

    With `dates_apart`, files of one place each keep their own polygons.
    """
    files = sorted(files, key=lambda file: file.name)
    crs = files[0].grid.crs if all(file.grid.crs == files[0].grid.crs for file in files) else WGS84
    polygons = np.concatenate(
        [Outlines(file.polygons, crs=file.grid.crs).to_crs(crs).geometries for file in files]
    )
    owners = np.repeat(np.arange(len(files)), [len(file.polygons) for file in files])
    if len(files) > 1 and len(polygons):
        places = np.array([file.grid.footprint_in(crs) for file in files])
        pixel = np.sqrt(shapely.area(places) / [file.grid.width * file.grid.height for file in files])
        dates = turns(places, SAME_PLACE) if dates_apart else np.zeros(len(files), int)
        if dates.any():
            log.warning(
                "Files that show the same place as another: %d, such as %s. Each keeps its own polygons, so "
                "the totals count those buildings again. Filter the layer by `source`.",
                *(np.count_nonzero(dates), files[dates.argmax()].name),
            )
        polygons, owners = _joined(polygons, owners, REACH * pixel[owners], dates[owners])
    polygons, rows = shapely.get_parts(polygons, return_index=True)
    layer = Outlines(polygons, {}, crs)
    names = np.array([file.name for file in files], object)
    areas = layer.areas().round(3)
    return layer.with_columns({"area_m2": areas, "source": names[owners[rows]]})[areas >= LEAST_AREA]


def turns(places: np.ndarray, iou: float) -> np.ndarray:
    """Number the places from 0, so that no two that overlap by more than this have one number."""
    index, numbers = shapely.STRtree(places), np.zeros(len(places), int)
    for at, place in enumerate(places):
        near = index.query(place)
        earlier = near[near < at]
        shared = shapely.area(shapely.intersection(places[earlier], place))
        taken = numbers[earlier[shared > iou * (shapely.area(places[earlier]) + place.area - shared)]]
        numbers[at] = next(number for number in count() if number not in taken)
    return numbers


def _joined(
    polygons: np.ndarray, owners: np.ndarray, reach: np.ndarray, dates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    first, second = pairs = shapely.STRtree(polygons).query(polygons, "dwithin", reach)
    pairs = pairs[:, (owners[first] != owners[second]) & (dates[first] == dates[second])]
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(polygons),) * 2)
    _, labels = connected_components(links, directed=False)
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    joined = [
        polygons[group[0]] if len(group) == 1 else _closed(polygons[group], reach[group].max())
        for group in groups
    ]
    return np.array(joined, object), owners[[group[0] for group in groups]]


def _closed(pieces: np.ndarray, reach: float) -> shapely.MultiPolygon:
    grown = shapely.union_all(shapely.buffer(pieces, reach, join_style="mitre"))
    whole = grown.buffer(-reach, join_style="mitre").simplify(reach / 2, preserve_topology=False)
    return shapely.multipolygons(polygons_in(whole))
