"""All that a predictions folder knows, as its tables and pages see it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from damageseg.classes import Scheme
from damageseg.formats.groups import Groups
from damageseg.formats.locations import Location
from damageseg.reports.records import Record


@dataclass(frozen=True)
class Results:
    folder: Path
    scheme: Scheme
    identity: dict[str, Any]
    records: list[Record]
    skipped: dict[str, str]  # the cause, by photo name
    groups: Groups | None
    locations: dict[str, Location] | None

    @property
    def ranking_class(self) -> int | None:
        """The class whose share ranks photos under a scheme that has no damage class."""
        if self.scheme.ids("damage"):
            return None
        others = (at for at, entry in enumerate(self.scheme.classes) if at and entry.role is None)
        return next(others, len(self.scheme) - 1)

    def ranking_share(self, record: Record) -> float | None:
        if self.ranking_class is None:
            return self.scheme.damage_share(record.pixels)
        return record.shares[self.ranking_class]

    @cached_property
    def ranked(self) -> list[Record]:
        """Worst first, and photos that are not assessed last."""
        return sorted(self.records, key=lambda record: (descending(self.ranking_share(record)), record.name))


def descending(share: float | None) -> float:
    return 1 if share is None else -share
