"""The course of `damageseg grade`, for a team's own imagery and for xBD."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from damageseg.errors import UserError, bullets, counted
from damageseg.files import write_json
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.areas import Area, imagery_area, tile_area
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.geo.xbd import Tile, find_tiles
from damageseg.formats.written import new_dataset
from damageseg.inference.grading import Grades, describe_visible
from damageseg.inference.xview2 import levels_of, tile_pixels, xview2_scores
from damageseg.jobs.footprint_sources import check_before, is_model, load_finder, open_footprints
from damageseg.jobs.readable_imagery import on_readable
from damageseg.models.grader import Grader
from damageseg.progress import bars, progress
from damageseg.reports.claim import writing
from damageseg.reports.grade_files import reason_counts, write_grade_files
from damageseg.reports.grade_report import write_grade_report
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

SCORES_FORMAT = 1


def grade_imagery(
    after: list[Path],
    footprints: str | None,
    before: Sequence[Path],
    clouds: Path | None,
    run: Run,
    out: Path,
) -> int:
    if not footprints:
        raise UserError("--footprints is missing. Give a layer of building outlines, or a footprint run.")

    def grade(pair: ImagePair, skipped: list[str]) -> None:
        source, grader = open_footprints(footprints, pair), Grader.load(run)
        check_before(grader.needs_before, bool(before), run.folder)
        area = imagery_area(pair, source, grader.resolution, clouds)
        if skipped:
            note = f"These files could not be used, and count as missing imagery: {', '.join(skipped)}."
            area = replace(area, notes=[note, *area.notes])
        with bars() as display:
            bar = display.add_task("Grading", total=len(area.shapes))
            grades = _graded(area, grader, partial(display.advance, bar))
        _write(out, [area], area.outlines, grades)

    return on_readable(after, before, grade)


def xbd_tiles(
    after: list[Path], footprints: str | None, before: Sequence[Path], clouds: Path | None
) -> list[Tile]:
    """There are none unless AFTER is one xBD folder or zip."""
    tiles = find_tiles(after[0]) if after[0].is_dir() or after[0].suffix.lower() == ".zip" else []
    if len(after) == 1 and not (before or clouds or (footprints and not is_model(footprints))):
        return tiles
    if any(tile.is_labelled for tile in tiles):
        raise UserError(
            f"{after[0]} is xBD, which brings its own earlier images and outlines. Give it alone, "
            "with no --before or --clouds, and with --footprints only for a footprint run."
        )
    return []


def grade_tiles(tiles: list[Tile], footprints: str | None, run: Run, out: Path) -> int:
    grader, finder = Grader.load(run), load_finder(footprints) if footprints else None
    levels = levels_of(grader.scheme)
    areas, parts, skipped, pixels = [], [], [], defaultdict(list)
    for tile in progress(tiles, "Grading tiles"):
        try:
            _check_tile(tile, grader.needs_before, finds=finder is not None)
            area = tile_area(tile, finder, grader.resolution)
            grades = _graded(area, grader)
            if finder and tile.is_labelled and levels is not None:
                found = np.append(levels, 0)[grades.ids]
                pixels[tile.split or "all"].append(tile_pixels(tile, area.shapes, found))
        except UserError as error:
            skipped.append(f"{tile.name}: {error}")
            continue
        areas.append(area)
        parts.append(grades)
    if not areas:
        raise UserError(f"No tile can be graded:{bullets(skipped[:5])}")
    layers = [area.outlines for area in areas]
    columns = {name: np.concatenate([each.columns[name] for each in layers]) for name in layers[0].columns}
    outlines = Outlines(np.concatenate([each.geometries for each in layers]), columns)
    joined = (np.concatenate([getattr(part, key) for part in parts]) for key in ("probabilities", "reasons"))
    _write(out, areas, outlines, Grades(grader.scheme, *joined))
    if pixels:
        _write_scores(out / "xview2.json", {split: xview2_scores(each) for split, each in pixels.items()})
    elif finder:
        log.info("There is no xView2 score, which needs labels and a run with xBD's four grades.")
    if skipped:
        log.warning("Skipped %d:%s", len(skipped), bullets(skipped))
    return int(bool(skipped))


def _check_tile(tile: Tile, compares: bool, finds: bool) -> None:
    if not tile.after:
        raise UserError("it has no post_disaster image.")
    if (compares or finds) and not tile.before:
        raise UserError("the run needs the earlier image, but it has no pre_disaster image.")
    if not finds and not tile.is_labelled:
        raise UserError("it has no labels to take outlines from. Give --footprints a footprint run.")


def _graded(area: Area, grader: Grader, advance: Callable[[], object] = lambda: None) -> Grades:
    rows, width = np.arange(len(area.shapes)), len(grader.scheme)
    return Grades(grader.scheme, *describe_visible(area, rows, grader, width, grader.needs_before, advance))


def _write(out: Path, areas: Sequence[Area], outlines: Outlines, grades: Grades) -> None:
    with (
        writing(out),
        new_dataset(out) as folder,
    ):  # all or nothing, so that the same --out can be tried again
        write_grade_files(folder, outlines, grades)
        write_grade_report(folder / "report.html", areas, outlines, grades)
    counts = ", ".join(f"{count:,} {name}" for name, count in zip(grades.names, grades.counts, strict=True))
    log.info("%s: %s.", counted(len(outlines), "building"), counts)
    if reasons := reason_counts(grades):
        log.warning("Not assessed:%s", bullets(f"{count:,}: {reason}" for reason, count in reasons))
    log.info("Open %s, or %s in QGIS.", out / "report.html", out / "buildings.gpkg")


def _write_scores(path: Path, splits: dict[str, dict[str, float]]) -> None:
    write_json(path, {"format": SCORES_FORMAT} | splits)
    for split, scores in splits.items():
        figures = (scores[key] for key in ("score", "localization_f1", "damage_f1"))
        log.info("xView2 score of %s tiles: %.3f (localisation F1 %.3f, damage F1 %.3f).", split, *figures)
