"""The outputs with an entry for each photo: summary.csv, photos.geojson and annotations.xml."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from damageseg.files import write_json
from damageseg.formats.cvat_writer import write_annotations
from damageseg.formats.locations import Location
from damageseg.reports.records import Record
from damageseg.reports.results import Results
from damageseg.reports.tables import write_csv

MAP_COLUMNS = ("buildings", "building_area_m2", "resolution", "seen_at")


def summary_header(results: Results) -> list[str]:
    names = results.scheme.names
    return [
        *("photo", "damage_share"),
        *(f"share_{name}" for name in names),
        *(f"regions_{names[at]}" for at in results.scheme.ids("damage")),
        *("uncertainty", "width", "height", "mask"),
        *(MAP_COLUMNS if results.maps else []),
        *(["building"] if results.groups else []),
        *(Location._fields if results.locations is not None else []),
    ]


def summary_row(results: Results, record: Record) -> list[Any]:
    return [
        *(record.name, results.scheme.damage_share(record.pixels)),
        *(None if record.is_blank else share for share in record.shares),
        *(record.regions[at] for at in results.scheme.ids("damage")),
        *(None if record.is_blank else record.uncertainty, record.width, record.height, record.files.mask),
        *(_map_cells(results, record) if results.maps else []),
        *([results.groups.building[record.name]] if results.groups else []),
        *(results.locations[record.name] if results.locations is not None else []),
    ]


def _map_cells(results: Results, record: Record) -> list[Any]:
    if record.ground is None:
        return [None] * len(MAP_COLUMNS)
    areas = results.building_areas[record.name]
    return [len(areas), sum(areas), record.ground.resolution, record.ground.seen_at]


def write_summary(path: Path, results: Results) -> None:
    write_csv(path, summary_header(results), (summary_row(results, record) for record in results.ranked))


def write_geojson(path: Path, results: Results) -> None:
    write_points(path, summary_header(results), (summary_row(results, record) for record in results.ranked))


def write_points(path: Path, header: list[str], cells: Iterable[list[Any]]) -> None:
    """A summary's rows as points. A photo without a position has no feature."""
    rows = (dict(zip(header, row, strict=True)) for row in cells)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": row,
        }
        for row in rows
        if row["latitude"] is not None
    ]
    write_json(path, {"type": "FeatureCollection", "features": features})


def write_cvat(path: Path, results: Results) -> None:
    records = {record.name: record for record in results.records if not record.ground}
    sizes = {name: (record.width, record.height) for name, record in records.items()}
    write_annotations(path, results.scheme, sizes, lambda name: records[name].shapes(results.folder))
