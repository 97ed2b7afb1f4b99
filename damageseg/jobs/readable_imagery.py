"""For `grade` and `pick`: an imagery file that cannot be read costs only its own buildings."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from damageseg.errors import UserError, bullets
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.imagery import find_imagery
from damageseg.formats.geo.rasters import Raster, Unreadable

log = logging.getLogger(__name__)


def on_readable(
    after: Sequence[Path], before: Sequence[Path], work: Callable[[ImagePair, list[str]], None]
) -> int:
    """Do `work` with the imagery and the names of the files left out. Returns the exit status.

    Damage among a file's pixels shows only when they are read, and then the work starts over without it.
    """
    causes: dict[str, str] = {}  # by the file's name
    given = {"after": after, "before": before}
    dates = {date: _open_each(date, paths, causes) for date, paths in given.items() if paths}
    while all(dates.values()):
        try:
            work(ImagePair.open(dates["after"], dates.get("before")), list(causes))
        except UserError as error:
            if isinstance(error, Unreadable) and _leave_out(error, dates, causes):
                continue
            skipped = f"\nSkipped {len(causes)}:{bullets(causes.values())}" if causes else ""
            raise UserError(f"{error}{skipped}") from error
        if causes:
            log.warning("Skipped %d:%s", len(causes), bullets(causes.values()))
        return int(bool(causes))
    date = next(date for date, files in dates.items() if not files)
    raise UserError(f"No imagery from {date} the event can be used:{bullets(causes.values())}")


def _open_each(date: str, paths: Sequence[Path], causes: dict[str, str]) -> list[Raster]:
    files = []
    for file in find_imagery(paths):
        try:
            files.append(Raster.open(file.name, file.path))
        except UserError as error:
            causes[f"{file.name} ({date})"] = str(error)
    return files


def _leave_out(error: Unreadable, dates: dict[str, list[Raster]], causes: dict[str, str]) -> bool:
    """False where the error is of another file, such as a cloud mask."""
    for date, files in dates.items():
        for at, file in enumerate(files):
            if file.shown == error.shown:
                causes[f"{files.pop(at).name} ({date})"] = str(error)
                return True
    return False
