"""`damageseg pick` on imagery and outlines: the buildings most worth grading next."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from damageseg.data.grade_sources import FINEST_RESOLUTION
from damageseg.data.layer_sites import column_texts
from damageseg.errors import UserError, counted, quoted
from damageseg.files import read_yaml
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.areas import Area, imagery_area
from damageseg.formats.geo.buildings import Building, Scene
from damageseg.formats.geo.grids import WGS84, reprojected
from damageseg.formats.geo.outlines import Outlines, read_outlines, write_outlines
from damageseg.formats.grade_schemes import grade_scheme
from damageseg.inference.coverage import choose_covering
from damageseg.inference.crops import Framing, crop_batches
from damageseg.inference.grading import describe_visible
from damageseg.jobs.footprint_sources import check_before, open_footprints
from damageseg.jobs.readable_imagery import on_readable
from damageseg.models.embedder import load_embedder
from damageseg.models.features import Extractor, Features
from damageseg.models.grader import Grader
from damageseg.models.runtime import Runtime
from damageseg.progress import bars
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

POOL, POOL_A_PICK = 2000, 5  # a random sample of a city holds its variety, at a fixed cost
PATCHES_ACROSS, SPAN_METRES, CONTEXT, BATCH = 8, 32, 3, 32


def pick_buildings(
    after: Sequence[Path],
    before: Sequence[Path],
    footprints: str,
    clouds: Path | None,
    run: Run | None,
    labelled: Sequence[Path],
    classes: str | None,
    embedder: str,
    n: int,
    out: Path,
) -> int:
    def pick(pair: ImagePair, skipped: list[str]) -> None:
        source = open_footprints(footprints, pair)
        grader = Grader.load(run) if run else None
        scheme = grader.scheme if grader else grade_scheme(classes or "grades4")
        if run and grader:
            check_before(grader.needs_before, pair.before is not None, run.folder)
        extract, framing = (grader.extract, grader.framing) if grader else _untrained(embedder, pair)
        resolution = grader.resolution if grader else max(pair.after.grid.resolution, FINEST_RESOLUTION)
        area = imagery_area(pair, source, resolution, clouds)
        fitted, column = _layers_of(run)
        layers = map(Path.resolve, [*fitted, *labelled])
        held = {layer: _graded_in(layer, column, area.outlines) for layer in layers}
        taken = np.any([np.zeros(len(area.shapes), bool), *held.values()], axis=0)
        chosen = _choose(area, taken, n, extract, framing, grader)
        write_outlines(out, area.outlines[chosen].with_columns({column: np.full(len(chosen), None)}))
        roots = [*(layer for layer, rows in held.items() if rows.any()), out]
        log.info(
            "Picked %d of %s (already graded: %d) into %s.\n"
            "In QGIS, fill its `%s` column with: %s. Where you cannot tell, %s. Then:\n  damageseg fit %s",
            *(len(chosen), counted(len(taken), "building"), taken.sum(), out),
            *(column, ", ".join(scheme.names)),
            f"write {scheme.ignore[0]}"
            if scheme.ignore
            else "leave it empty",  # an empty one is picked again
            quoted(*_fit_flags(run, roots, after, before), *(["--data.classes", classes] if classes else [])),
        )

    return on_readable(after, before, pick)


def _choose(
    area: Area, taken: np.ndarray, n: int, extract: Extractor, framing: Framing, grader: Grader | None
) -> np.ndarray:
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(shapely.area(area.shapes) > 0))
    size = max(POOL, POOL_A_PICK * n)
    rows = np.concatenate([shuffled[~taken[shuffled]][:size], shuffled[taken[shuffled]][:size]])

    def describe(scene: Scene, buildings: Sequence[Building]) -> np.ndarray:
        return np.concatenate([extract(*batch) for batch in crop_batches(framing, scene, buildings, BATCH)])

    with bars() as display:
        advance = partial(display.advance, display.add_task("Comparing", total=len(rows)))
        width = Features(extract.features.embedder).width(1 + framing.before)
        vectors, reasons = describe_visible(area, rows, describe, width, framing.before, advance)
    seen = ~reasons.astype(bool)
    rows, vectors = rows[seen], vectors[seen]
    if not (candidates := np.flatnonzero(~taken[rows]).tolist()):
        raise UserError(
            f"No building is left to pick: {counted(taken.sum(), 'is', 'are')} graded, and any others are "
            "outside the imagery, on nodata or under cloud."
        )
    worth = 1.01 - grader.head.probabilities(vectors).max(1) if grader else None
    return rows[choose_covering(vectors, candidates, taken[rows], n, worth)]


def _fit_flags(
    run: Run | None, roots: list[Path], after: Sequence[Path], before: Sequence[Path]
) -> list[object]:
    flags: list[object] = ["--init_from", run.folder] if run else ["--config", "grades_fast.yaml"]
    flags += ["--data.root", roots[0], *(word for root in roots[1:] for word in ("--data.root+", root))]
    for option, paths in (("--data.after", after), ("--data.before", before)):
        flags += [option, paths[0] if len(paths) == 1 else "THEIR_FOLDER"] if paths else []
    return flags


def _untrained(name: str, pair: ImagePair) -> tuple[Extractor, Framing]:
    embedder = load_embedder(name, [0.5])
    side = PATCHES_ACROSS * embedder.patch
    framing = Framing(side, SPAN_METRES, CONTEXT, 0, pair.before is not None, resolution=1)
    return Extractor(Features(embedder), Runtime.best(), BATCH), framing


def _layers_of(run: Run | None) -> tuple[list[Path], str]:
    """The layers that it was fitted on, where they still are, and the column that holds their grades."""
    if not run:
        return [], "grade"
    data = read_yaml(run.config)["data"]
    roots = map(Path, np.atleast_1d(data["root"]).tolist())
    return [path for path in roots if path.is_file() and path.suffix.lower() != ".zip"], data["grade_column"]


def _graded_in(path: Path, column: str, outlines: Outlines) -> np.ndarray:
    """Which outlines this layer holds: with a grade, or at all in a batch that is not filled in yet."""
    layer = read_outlines(path).to_crs(WGS84)
    filled = list(map(bool, column_texts(layer, column) or ()))
    done = layer[np.array(filled)] if any(filled) else layer
    points = reprojected(shapely.point_on_surface(outlines.geometries), outlines.crs, WGS84)
    return np.isin(np.arange(len(points)), shapely.STRtree(done.geometries).query(points, "intersects")[0])
