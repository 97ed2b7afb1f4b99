"""Positions and times. They are kept apart from the records, and only while they are asked for."""

from collections.abc import Sequence
from pathlib import Path

from damageseg.files import read_versioned, write_json
from damageseg.formats.locations import Location, read_location
from damageseg.reports.records import FORMAT, RECORDS

STORE = f"{RECORDS}/locations.json"


def gather_locations(folder: Path, names: Sequence[str], paths: dict[str, Path]) -> dict[str, Location]:
    """From the photos at hand, and as an earlier call stored them for the others."""
    stored = read_versioned(folder / STORE, FORMAT)["photos"] if (folder / STORE).exists() else {}
    locations = {
        name: read_location(paths[name]) if name in paths else Location(*stored.get(name, ()))
        for name in names
    }
    write_json(folder / STORE, {"format": FORMAT, "photos": locations})
    return locations


def forget_locations(folder: Path) -> None:
    (folder / STORE).unlink(missing_ok=True)
