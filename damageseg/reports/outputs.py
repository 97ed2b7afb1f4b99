"""The files that cover a whole predictions folder, and rewriting them without losing a user's edits."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from damageseg.files import file_digest, read_versioned, write_json
from damageseg.reports.records import FORMAT, RECORDS
from damageseg.reports.results import Results

log = logging.getLogger(__name__)

REPORT = "report.html"


class Output(NamedTuple):
    name: str
    write: str  # module:function, which takes the path and the Results
    wanted: Callable[[Results], bool] = lambda results: True


def write_layer(path: Path, results: Results) -> None:
    layer = results.layer  # which stops where the geo extra is missing
    from damageseg.formats.geo.outlines import write_outlines

    write_outlines(path, layer)


OUTPUTS = (
    Output("summary.csv", "damageseg.reports.summary:write_summary"),
    Output("annotations.xml", "damageseg.reports.summary:write_cvat", lambda results: results.has_photos),
    Output("buildings.gpkg", "damageseg.reports.outputs:write_layer", lambda results: bool(results.maps)),
    Output("buildings.geojson", "damageseg.reports.outputs:write_layer", lambda results: bool(results.maps)),
    Output(
        "buildings.csv",
        "damageseg.reports.buildings:write_buildings",
        lambda results: results.groups is not None,
    ),
    Output(
        "photos.geojson",
        "damageseg.reports.summary:write_geojson",
        lambda results: results.locations is not None,
    ),
    Output(REPORT, "damageseg.reports.report:write_report"),
)


def write_outputs(results: Results, outputs: Sequence[Output]) -> None:
    ledger = results.folder / RECORDS / "outputs.json"
    written = read_versioned(ledger, FORMAT)["digests"] if ledger.exists() else {}
    for output in outputs:
        path, staged = results.folder / output.name, results.folder / RECORDS / output.name
        ours = written.get(output.name, [])
        if output.wanted(results):
            resolve_name(output.write)(staged, results)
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
