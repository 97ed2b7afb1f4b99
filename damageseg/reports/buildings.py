"""Buildings ranked by their photos, so that a close-up of one window does not outrank a collapse."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.groups import Groups, read_groups
from damageseg.reports.records import Record
from damageseg.reports.results import Results, descending
from damageseg.reports.tables import write_csv

log = logging.getLogger(__name__)

# A building covers this much of a photo that shows it whole. More is a close-up, and less a glimpse.
WHOLE_VIEW = (0.05, 0.85)
PARTIAL_VIEW_WEIGHT = 0.25


@dataclass(frozen=True)
class Building:
    name: str
    records: list[Record]  # worst first
    whole_views: int
    score: float | None  # None where no photo is assessed


def group_photos(group_by: str, names: list[str], skipped: dict[str, str]) -> Groups:
    groups = read_groups(group_by, [*names, *skipped])
    if alone := [name for name in groups.alone if name not in skipped]:
        log.warning("Photos of no known building, each listed alone: %d, such as %s.", len(alone), alone[0])
    return groups


def is_whole_view(record: Record, scheme: Scheme) -> bool:
    if not scheme.ids("structure"):  # nothing says where the building ends
        return True
    shares = record.shares
    covered = sum(shares[at] for at in scheme.ids("structure") + scheme.ids("damage"))
    return WHOLE_VIEW[0] <= covered <= WHOLE_VIEW[1]


def rank_buildings(results: Results) -> list[Building]:
    if not results.groups:
        return []
    members = defaultdict(list)
    for record in results.ranked:
        members[results.groups.building[record.name]].append(record)
    buildings = [_assess(name, records, results) for name, records in members.items()]
    return sorted(buildings, key=lambda building: (descending(building.score), building.name))


def _assess(name: str, records: list[Record], results: Results) -> Building:
    """A weighted mean of shares. What is missing from one whole view counts as unseen, not as damaged."""
    views = [
        (1 if is_whole_view(record, results.scheme) else PARTIAL_VIEW_WEIGHT, share)
        for record in records
        if (share := results.ranking_share(record)) is not None
    ]
    seen = sum(weight for weight, _ in views)
    score = sum(weight * share for weight, share in views) / max(seen, 1) if views else None
    return Building(name, records, sum(weight == 1 for weight, _ in views), score)


def write_buildings(path: Path, results: Results) -> None:
    assert results.groups
    scheme, groups = results.scheme, results.groups
    header = ["building", "rank", "score", "photos", "whole_views", "damage_share", "worst_photo"]
    header += [f"share_{name}" for name in scheme.names]
    header += [f"survey_{column}" if column.casefold() in header else column for column in groups.columns]
    rows = []
    for rank, building in enumerate(rank_buildings(results), 1):
        shares = np.mean([record.shares for record in building.records], axis=0).tolist()
        assessed = building.score is not None
        rows.append(
            [
                *(building.name, rank if assessed else None, building.score),
                *(len(building.records), building.whole_views, scheme.damage_share(shares)),
                building.records[0].name if assessed else None,
                *shares,
                *groups.details.get(building.name, [None] * len(groups.columns)),
            ]
        )
    write_csv(path, header, rows)
