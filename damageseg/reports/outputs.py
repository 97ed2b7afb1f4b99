"""The files that cover a whole predictions folder, and rewriting them without losing a user's edits."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from damageseg.files import file_digest, read_versioned, write_json
from damageseg.reports.buildings import write_buildings
from damageseg.reports.records import FORMAT, RECORDS
from damageseg.reports.report import write_report
from damageseg.reports.results import Results
from damageseg.reports.summary import write_cvat, write_geojson, write_summary

log = logging.getLogger(__name__)

REPORT = "report.html"


class Output(NamedTuple):
    name: str
    write: Callable[[Path, Results], None]
    wanted: Callable[[Results], bool] = lambda results: True


def write_layer(path: Path, results: Results) -> None:
    layer = results.layer  # which stops where the geo extra is missing
    from damageseg.formats.outlines import write_outlines

    write_outlines(path, layer)


OUTPUTS = (
    Output("summary.csv", write_summary),
    Output("annotations.xml", write_cvat, lambda results: len(results.maps) < max(len(results.records), 1)),
    Output("buildings.gpkg", write_layer, lambda results: bool(results.maps)),
    Output("buildings.geojson", write_layer, lambda results: bool(results.maps)),
    Output("buildings.csv", write_buildings, lambda results: results.groups is not None),
    Output("photos.geojson", write_geojson, lambda results: results.locations is not None),
    Output(REPORT, write_report),
)


def write_outputs(results: Results) -> None:
    ledger = results.folder / RECORDS / "outputs.json"
    written = read_versioned(ledger, FORMAT)["digests"] if ledger.exists() else {}
    for output in OUTPUTS:
        path, staged = results.folder / output.name, results.folder / RECORDS / output.name
        ours = written.get(output.name, [])
        if output.wanted(results):
            output.write(staged, results)
            current = keep_if_edited(path, ours)
            # Until the new file has its name, either version is ours.
            written[output.name] = [*filter(None, [current]), file_digest(staged)]
            write_json(ledger, {"format": FORMAT, "digests": written})
            staged.replace(path)
        else:
            staged.unlink(missing_ok=True)
            if ours and keep_if_edited(path, ours):
                path.unlink()
                log.info("Removed %s, which an earlier call asked for and this one does not.", path)


def keep_if_edited(path: Path, written: list[str]) -> str | None:
    """Move the file aside unless it has one of the `written` digests. Return the digest if it stays."""
    if not path.exists():
        return None
    if (current := file_digest(path)) in written:
        return current
    copy = 1
    while (kept := path.with_stem(f"{path.stem}.edited-{copy}")).exists():
        copy += 1
    path.rename(kept)
    log.warning("%s was edited after it was written. Your version is now %s.", path, kept.name)
    return None
