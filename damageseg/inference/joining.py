"""One layer from the outlines of many files, in which a building across their borders is one polygon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from damageseg.formats.grids import WGS84, Grid
from damageseg.formats.outlines import Outlines
from damageseg.inference.tracing import polygons_in

REACH = (
    0.3  # pixels. Files on different grids never meet exactly, while a gap between roofs is a whole pixel.
)


class FileOutlines(NamedTuple):
    name: str
    grid: Grid
    polygons: np.ndarray  # in the grid's CRS


def join_files(files: Sequence[FileOutlines]) -> Outlines:
    """In the files' CRS, or in WGS 84 where they differ. `source` is the first file that shows a building."""
    files = sorted(files, key=lambda file: file.name)
    crs = files[0].grid.crs if all(file.grid.crs == files[0].grid.crs for file in files) else WGS84
    polygons = np.concatenate(
        [Outlines(file.polygons, crs=file.grid.crs).to_crs(crs).geometries for file in files]
    )
    owners = np.repeat(np.arange(len(files)), [len(file.polygons) for file in files])
    if len(files) > 1 and len(polygons):
        pixel_areas = [grid.footprint_in(crs).area / (grid.width * grid.height) for _, grid, _ in files]
        polygons, owners = _joined(polygons, owners, REACH * np.sqrt(pixel_areas)[owners])
    polygons, rows = shapely.get_parts(polygons, return_index=True)
    layer = Outlines(polygons, {}, crs)
    names = np.array([file.name for file in files], object)
    return layer.with_columns({"area_m2": layer.areas().round(3), "source": names[owners[rows]]})


def _joined(polygons: np.ndarray, owners: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = shapely.STRtree(polygons).query(polygons, "dwithin", reach)
    first, second = pairs[:, owners[pairs[0]] != owners[pairs[1]]]
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(polygons),) * 2)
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
