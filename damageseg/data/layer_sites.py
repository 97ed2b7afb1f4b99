"""A team's own imagery, with layers of graded outlines, as sites."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mode

import numpy as np
import shapely
from scipy.spatial import KDTree

from damageseg.data.cache import cache_need, cached, load
from damageseg.data.sites import Site, stacked
from damageseg.errors import UserError
from damageseg.files import digest, file_digest
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.buildings import Building
from damageseg.formats.geo.grids import METRES_A_DEGREE, WGS84
from damageseg.formats.geo.outlines import Outlines, read_outlines
from damageseg.inference.assessment import obstacle
from damageseg.inference.crops import Framing

SAME_BUILDING = 1e-6  # degrees: about 10 cm, which is more than a file format rounds away
SQUARE = " m square "  # between its size and its digest, in the name by which runs know a place


def read_graded(layers: Sequence[Path], column: str, skipped: Counter[str]) -> Outlines:
    """The graded buildings, with a `grade` and a `disaster`. Where two layers grade one, the later wins."""
    rows = []
    for layer in layers:
        outlines = read_outlines(layer).to_crs(WGS84)
        if (grades := column_texts(outlines, column)) is None:
            raise UserError(
                f"{layer} has no column called {column}. Name the one that holds the grades with "
                f"--data.grade_column. It has: {', '.join(outlines.columns) or 'none'}."
            )
        disasters = column_texts(outlines, "disaster") or [""] * len(outlines)
        for row in zip(outlines.geometries, grades, disasters, strict=True):
            if row[1] and row[0].area:
                rows.append(row)
            else:
                skipped["with no outline" if row[1] else "not graded yet"] += 1
    if not rows and skipped["with no outline"]:
        raise UserError(f"{layers[0]} has its grades on points or lines. Grade the buildings' outlines.")
    if not rows:
        raise UserError(f"No building in {layers[0]} has a {column} yet. Fill some in, and save the layer.")
    shapes, *columns = (np.array(each, object) for each in zip(*rows, strict=True))
    regraded = KDTree(shapely.bounds(shapes)).query_pairs(SAME_BUILDING, np.inf, output_type="ndarray")[:, 0]
    graded = Outlines(shapes, dict(zip(("grade", "disaster"), columns, strict=True)))
    return graded[np.delete(np.arange(len(rows)), regraded)]


def column_texts(outlines: Outlines, column: str) -> list[str] | None:
    """A column, whatever the case of its name."""
    names = sorted((name for name in outlines.columns if name.lower() == column.lower()), key=column.__ne__)
    if not names:
        return None
    return [_text(value) for value in outlines.columns[names[0]].tolist()]


def _text(value: object) -> str:
    """2.0 is 2. Nulls are empty, also where copying in QGIS has made them the word NULL."""
    text = f"{value:g}" if isinstance(value, float) else str(value).strip()
    return "" if value is None or text.lower() in ("nan", "null") else text


def layer_sites(
    graded: Outlines, pair: ImagePair, framing: Framing, place_size: float, skipped: Counter[str]
) -> Iterator[Site]:
    """One for each square of the Earth that holds buildings, so that more grades change no earlier split."""
    placed, squares = pair.place(graded, framing.resolution), defaultdict(list)
    for row, centre in enumerate(shapely.get_coordinates(shapely.centroid(graded.geometries))):
        if placed.shapes[row].is_empty:
            skipped["outside the imagery"] += 1
        else:
            squares[_square(centre, place_size)].append(row)
    grades = graded.columns["grade"]
    drawn = {
        square: [Building.from_shape(placed.shapes[row], grades[row]) for row in rows]
        for square, rows in sorted(squares.items())
    }
    reaches = (_reach(buildings, framing, placed.scene.resolution) for buildings in drawn.values())
    area = sum(int(np.prod(end - corner)) for corner, end in reaches)
    cache_need(4 * area * (1 + framing.before), "Use fewer buildings or a coarser --data.resolution")
    first = Path(pair.after.files[0].path)
    imagery = file_digest(first)  # keeps the digests in metrics.json from telling where a square is
    for number, (square, buildings) in enumerate(drawn.items(), 1):
        hidden = [obstacle(placed.scene, building, framing.before) for building in buildings]
        skipped.update(filter(None, hidden))
        if seen := [building for building, why in zip(buildings, hidden, strict=True) if not why]:
            corner, end = _reach(seen, framing, placed.scene.resolution)
            columns, rows = map(slice, corner.tolist(), end.tolist())
            pixels = stacked(*(read(rows, columns) for read in framing.readers(placed.scene)))
            content = file_digest(pixels.tobytes()), pixels.shape
            path = cached("groups", content, pixels.view)
            moved = [replace(each, rings=tuple(ring - corner for ring in each.rings)) for each in seen]
            disaster = mode(graded.columns["disaster"][squares[square]]) or first.stem
            place = f"{place_size:g}{SQUARE}{digest(square)}"
            yield Site(
                f"place-{number}",
                digest(imagery, place),
                disaster,
                None,
                moved,
                placed.scene.resolution,
                content,
                partial(load, path),
                pixels.nbytes,
                place,
            )


def check_place_size(place_size: float, earlier_places: Iterable[str]) -> None:
    sizes = {place.partition(SQUARE)[0] for place in earlier_places if SQUARE in place}
    if others := sizes - {f"{place_size:g}"}:
        raise UserError(
            f"The run was split into squares of --data.place_size {others.pop()}, and squares of "
            f"{place_size:g} would mix its training and validation. Leave it out."
        )


def _square(point: np.ndarray, metres: float) -> tuple[int, int]:
    (longitude, latitude), degrees = point, metres / METRES_A_DEGREE
    row = math.floor(latitude / degrees)
    return row, math.floor(longitude * math.cos(math.radians(row * degrees)) / degrees)


def _reach(buildings: list[Building], framing: Framing, resolution: float) -> tuple[np.ndarray, np.ndarray]:
    """The x and y at which the pixels that the buildings' crops can reach start, and end."""
    windows = np.array([framing.window(building, resolution) for building in buildings])
    return windows[:, :2].min(0) - 1, (windows[:, :2] + windows[:, 2:]).max(0) + 1
