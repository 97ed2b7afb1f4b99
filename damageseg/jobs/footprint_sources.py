"""What `--footprints` names, for `grade` and `pick`: a layer of outlines, or a run that finds them."""

import logging
from functools import partial
from pathlib import Path

from damageseg.errors import UserError, counted
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.areas import Finder
from damageseg.formats.geo.outlines import Outlines, read_outlines
from damageseg.inference.mapping import find_buildings
from damageseg.jobs.loading import load_segmenter
from damageseg.runs.bundle import is_bundle
from damageseg.runs.folder import MARKER

log = logging.getLogger(__name__)


def is_model(footprints: str) -> bool:
    path = Path(footprints)
    return (path / MARKER).is_file() or path.suffix == ".ckpt" or is_bundle(path)


def load_finder(footprints: str) -> Finder:
    segmenter = load_segmenter(Path(footprints), None, None, None)
    if segmenter.settings.zoom is None:  # a model of street photos
        raise UserError(
            f"--footprints {footprints} does not find buildings from above. Give a layer of outlines, "
            "or a run from `damageseg fit --config footprints_fast.yaml`."
        )
    return partial(find_buildings, segmenter)


def open_footprints(footprints: str, pair: ImagePair) -> Outlines | Finder:
    if is_model(footprints):
        if not pair.before:
            raise UserError(
                "A footprint run needs the imagery from before the event, because destroyed buildings are "
                "gone from the later one. Give it with --before, or give --footprints a layer of outlines."
            )
        return load_finder(footprints)
    outlines = read_outlines(footprints, near=pair.after.grid)
    if not len(outlines):
        raise UserError("--footprints holds no outlines. Give a layer of buildings.")
    if outlines.repaired:
        log.info("Repaired %s.", counted(outlines.repaired, "invalid outline"))
    return outlines


def check_before(needs_before: bool, has_before: bool, run: Path) -> None:
    if needs_before and not has_before:
        raise UserError(
            f"{run} compares with the imagery from before the event. Give it with --before, "
            "or name a run that was fitted with --data.use_before false."
        )
