"""The layers and tables of `damageseg grade`."""

from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from damageseg.formats.geo.grids import WGS84, reprojected
from damageseg.formats.geo.outlines import Outlines, write_outlines
from damageseg.inference.grading import Grades
from damageseg.reports.tables import write_csv


def write_grade_files(out: Path, outlines: Outlines, grades: Grades) -> None:
    graded = outlines.with_columns(grades.columns)
    for name in ("buildings.gpkg", "buildings.geojson"):
        write_outlines(out / name, graded)
    longitude, latitude = places(outlines).T
    own = {
        "number": np.arange(len(outlines)) + 1,
        **grades.columns,
        "longitude": longitude,
        "latitude": latitude,
    } | {
        f"p_{name}": chances
        for name, chances in zip(grades.scheme.names, grades.probabilities.T, strict=True)
    }
    columns = own | outlines.with_columns(own).columns  # its own come first
    write_csv(out / "summary.csv", list(columns), zip(*map(_cells, columns.values()), strict=True))
    write_csv(out / "counts.csv", ("grade", "buildings"), zip(grades.names, grades.counts, strict=True))


def places(outlines: Outlines) -> np.ndarray:
    """The longitude and latitude of a point in each, or NaN."""
    points = reprojected(shapely.point_on_surface(outlines.geometries), outlines.crs, WGS84)
    return shapely.bounds(points)[:, :2]


def reason_counts(grades: Grades) -> list[tuple[str, int]]:
    return Counter(grades.reasons[~grades.assessed]).most_common()


def _cells(column: np.ndarray) -> list[object]:
    """Plain values, with None for each kind of null."""
    values = (value.tolist() if isinstance(value, np.ndarray) else value for value in column.tolist())
    # As text, a list is kept from running as a formula like any other.
    return [str(value) if isinstance(value, list) else None if value != value else value for value in values]
