"""report.html of `damageseg grade`: one file that needs no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from damageseg.formats.geo.areas import Area
from damageseg.formats.geo.buildings import Building, Scene
from damageseg.formats.geo.grids import METRES_A_DEGREE, WGS84, reprojected
from damageseg.formats.geo.outlines import Outlines
from damageseg.inference.crops import Framing
from damageseg.inference.grading import Grades
from damageseg.reports.grade_files import reason_counts
from damageseg.reports.pages import data_url, write_page

SHOWN = 24
CROP_SIDE, CROP_METRES, CROP_CONTEXT = 224, 36, 1.8
STEP = 0.1  # metres to which the map's corners are rounded
GREY = "#9a9ca3"
# A symbol's corners and how far its sides are drawn in. They tell the grades apart without colour vision.
DOT, RING, LIGHTER_TO_WORST = (24, 1), (24, 1), ((6, 1), (5, 0.55), (5, 1), (3, 1), (4, 1), (4, 0.38))


def write_grade_report(path: Path, areas: Sequence[Area], outlines: Outlines, grades: Grades) -> None:
    starts = np.cumsum([0, *(len(area.shapes) for area in areas)])
    galleries = {"worst": grades.worst(SHOWN).tolist(), "unsure": grades.least_certain(SHOWN).tolist()}
    shown = np.unique(np.concatenate(list(galleries.values()))).astype(int)
    cards: dict[int, dict[str, Any]] = {}
    for area, start, stop in zip(areas, starts, starts[1:], strict=False):
        if rows := shown[(start <= shown) & (shown < stop)].tolist():
            scene = area.open()
            cards |= {row: _card(row, outlines, grades, scene, area.building(row - start)) for row in rows}
    maps = [_map(area, int(start)) for area, start in zip(areas, starts, strict=False)]
    reasons = dict(reason_counts(grades))
    content = {
        "grades": _legend(grades),
        "areas": list(filter(None, maps)),
        "ids": grades.ids.tolist(),
        "percents": np.nan_to_num(grades.confidence * 100).round().astype(int).tolist(),
        "reasons": {int(row): grades.reasons[row] for row in np.flatnonzero(~grades.assessed)},
        "step": STEP,
        "metresADegree": METRES_A_DEGREE,
    }
    notes = [note for area in areas for note in area.notes]
    values = {"galleries": galleries, "cards": cards, "reasons": reasons, "notes": notes}
    write_page(path, "grades.html", content=content, **values)


def _legend(grades: Grades) -> list[dict[str, Any]]:
    damaged = len(grades.scheme) - 1
    symbols = [DOT, *(LIGHTER_TO_WORST[at % len(LIGHTER_TO_WORST)] for at in range(-damaged, 0)), RING]
    colors = [*(entry.color for entry in grades.scheme.classes), GREY]
    return [
        {"name": name, "count": count, "color": color, "corners": corners, "waist": waist}
        for name, count, color, (corners, waist) in zip(
            grades.names, grades.counts, colors, symbols, strict=True
        )
    ]


def _map(area: Area, start: int) -> dict[str, Any] | None:
    """Each building's outer rings as steps east and south, the first from the area's origin."""
    shapes = reprojected(area.outlines.geometries, area.outlines.crs, WGS84)
    seen = shapes[(shapely.area(area.shapes) > 0) & (shapely.area(shapes) > 0)]
    if not len(seen):
        return None
    origin = shapely.get_coordinates(seen[0])[0]
    scale = METRES_A_DEGREE / STEP * np.array([np.cos(np.radians(origin[1])), -1])
    flat = shapely.transform(shapes, lambda degrees: ((degrees - origin + 180) % 360 - 180) * scale)
    parts, rows = shapely.get_parts(shapely.simplify(flat, 3), return_index=True)
    rings: list[list[list[int]]] = [[] for _ in shapes]
    for row, ring in zip(rows, shapely.get_exterior_ring(parts), strict=True):
        if len(corners := shapely.get_coordinates(ring)[:-1].round().astype(int)):
            rings[row].append(np.diff(corners, axis=0, prepend=0).ravel().tolist())
    bounds = shapely.total_bounds(flat[shapely.area(area.shapes) > 0]) * STEP
    return {
        "name": area.name,
        "start": start,
        "origin": origin.tolist(),
        "bounds": bounds.tolist(),
        "rings": rings,
    }


def _card(row: int, outlines: Outlines, grades: Grades, scene: Scene, building: Building) -> dict[str, Any]:
    framing = Framing(CROP_SIDE, CROP_METRES, CROP_CONTEXT, 0, scene.before is not None, resolution=1)
    images, outline = framing.crop(scene, building)
    around = cv2.findContours(
        cv2.dilate(outline, np.ones((7, 7))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    pictures = {}
    for when, image in zip(("After", "Before"), images, strict=False):
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        cv2.drawContours(bgr, around, -1, (0, 255, 255), 1, cv2.LINE_AA)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
        pictures[when] = data_url("jpeg", jpeg.data)
    second = int(np.argsort(grades.probabilities[row])[-2:][0])
    texts = (column[row] for column in outlines.columns.values())
    return {
        "pictures": dict(reversed(pictures.items())),
        "second": (grades.names[second], float(grades.probabilities[row, second])),
        "label": next((text for text in texts if isinstance(text, str) and text), ""),
    }
