"""All that a predictions folder knows, as its tables and pages see it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from damageseg.classes import Scheme
from damageseg.errors import require
from damageseg.formats.groups import Groups
from damageseg.formats.locations import Location
from damageseg.reports.records import Record

if TYPE_CHECKING:
    from damageseg.formats.geo.outlines import Outlines


@dataclass(frozen=True)
class Results:
    folder: Path
    scheme: Scheme
    identity: dict[str, Any]
    records: list[Record]
    skipped: dict[str, str]  # the cause, by photo name
    groups: Groups | None
    locations: dict[str, Location] | None

    @cached_property
    def maps(self) -> list[Record]:
        """The records of georeferenced inputs."""
        return sorted((record for record in self.records if record.ground), key=lambda record: record.name)

    @property
    def has_photos(self) -> bool:
        """False where every input is georeferenced."""
        return len(self.maps) < max(len(self.records), 1)

    @cached_property
    def layer(self) -> "Outlines":
        """The buildings in `maps`."""
        require("geo", "rasterio", "shapely", "pyogrio")
        from damageseg.reports.map_files import read_layer

        return read_layer(self.folder, self.maps)

    @cached_property
    def building_areas(self) -> dict[str, list[float]]:
        """By input. A building that lies in several counts in the first."""
        areas = defaultdict(list)
        for name, area in zip(
            self.layer.columns["source"], self.layer.columns["area_m2"].tolist(), strict=True
        ):
            areas[name].append(area)
        return {record.name: areas[record.name] for record in self.maps}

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
        return None if record.is_blank else record.shares[self.ranking_class]

    @cached_property
    def ranked(self) -> list[Record]:
        """Worst first, and photos that are not assessed last."""
        return sorted(self.records, key=lambda record: (descending(self.ranking_share(record)), record.name))


def descending(share: float | None) -> float:
    return 1 if share is None else -share
