"""The tables and the page that cover a folder of ranked photos."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from damageseg.formats.locations import Location
from damageseg.inference.verdict import Verdict
from damageseg.reports.buildings import rank_buildings
from damageseg.reports.pages import write_page
from damageseg.reports.results import Results
from damageseg.reports.summary import write_points
from damageseg.reports.tables import write_csv


def _header(results: Results) -> list[str]:
    return [
        *("photo", "damage_probability", "class"),
        *(f"probability_{name}" for name in results.scheme.names),
        *(["building"] if results.groups else []),
        *(Location._fields if results.locations is not None else []),
    ]


def _rows(results: Results) -> Iterator[list[Any]]:
    for record in results.ranked:
        verdict = Verdict(record.pixels, results.scheme)
        yield [
            *(record.name, verdict.damage_probability, verdict.name, *verdict.chances),
            *([results.groups.building[record.name]] if results.groups else []),
            *(results.locations[record.name] if results.locations is not None else []),
        ]


def write_summary(path: Path, results: Results) -> None:
    write_csv(path, _header(results), _rows(results))


def write_geojson(path: Path, results: Results) -> None:
    write_points(path, _header(results), _rows(results))


def write_buildings(path: Path, results: Results) -> None:
    assert results.groups
    groups = results.groups
    header = ["building", "rank", "score", "photos", "worst_photo"]
    header += [f"survey_{column}" if column.casefold() in header else column for column in groups.columns]
    rows = (
        [
            *(building.name, rank, building.score, len(building.records), building.records[0].name),
            *groups.details.get(building.name, [None] * len(groups.columns)),
        ]
        for rank, building in enumerate(rank_buildings(results), 1)
    )
    write_csv(path, header, rows)


def write_report(path: Path, results: Results) -> None:
    photos = [
        {
            "name": record.name,
            "files": record.files,
            "score": results.ranking_share(record),
            "verdict": Verdict(record.pixels, results.scheme),
        }
        for record in results.ranked
    ]
    write_page(path, "scenes.html", results=results, photos=photos, buildings=rank_buildings(results))
