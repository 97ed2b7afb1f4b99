"""Point prompts: where they land and what they cost, by default and with the paper's settings."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Bench, Row
from benchmarks.scenes import fit_classifier, spalling_mask
from damageseg.files import digest, write_json
from damageseg.formats.photos import Photo, read_photo, resize
from damageseg.formats.shapes import Polygon
from damageseg.inference.scores import class_scores, confusion_matrix
from damageseg.weak.cutouts import Cutout

PAPER_CASES = {"scenes": 2, "walls": 8}  # each takes over a minute
MASK_COLUMNS = ("Mask IoU", "Uncut")
HEIGHT = 224  # of the joined pictures


class Case(NamedTuple):
    name: str
    pixels: np.ndarray
    truth: np.ndarray  # where points should land


def joined_cases(split: Path) -> Iterator[Case]:
    """Each collapsed photo beside an intact one, as equal halves: first on the left, then on the right."""
    folders = (sorted((split / name).iterdir()) for name in ("collapsed", "intact"))
    for paths in zip(*folders, strict=False):
        halves = [resize(read_photo(path).pixels, (HEIGHT * 4 // 3, HEIGHT)) for path in paths]
        truths = [np.full(halves[0].shape[:2], value) for value in (True, False)]
        for side, step in (("left", 1), ("right", -1)):
            yield Case(f"{paths[0].name} {side}", np.hstack(halves[::step]), np.hstack(truths[::step]))


def spalling_cases(walls: Path, split: str) -> Iterator[Case]:
    for name in (walls / f"{split}.txt").read_text().split():
        if (truth := spalling_mask(walls, name)).any():
            yield Case(name, read_photo(walls / "images" / name).pixels, truth)


def find_points(run: Path, saliency: str, cases: list[Case], store: Path) -> Iterator[dict]:
    """Each case's `xy`, `margin` and processor `seconds`. They are kept in `store`."""
    from damageseg.models.runtime import Runtime
    from damageseg.runs.folder import Run
    from damageseg.weak.points import PointFinder, PointSettings

    finder = PointFinder(Run.open(run), (), PointSettings(saliency=saliency), Runtime.best())
    for case in cases:
        if not (path := store / f"{digest(finder.fingerprint, saliency, case.name)}.json").exists():
            start = time.process_time()
            points = finder.find(Photo.from_array(case.pixels))
            seconds = time.process_time() - start
            write_json(path, {"xy": points.xy.tolist(), "margin": points.margin.tolist(), "seconds": seconds})
        yield json.loads(path.read_text())


def mask_ious(pointed: list[tuple[Case, dict]]) -> Row:
    """Of SAM's masks from the points, pooled over the pictures."""
    from damageseg.models.runtime import Runtime
    from damageseg.models.sam import Sam
    from damageseg.weak.points import Points

    sam, confusions = Sam("facebook/sam-vit-base", Runtime.best()), np.zeros((2, 2, 2))
    for case, each in pointed:
        size, points = case.truth.shape[::-1], Points(np.array(each["xy"]), "", np.array(each["margin"]))
        answers = sam.answer(sam.encode(case.pixels, HEIGHT), size, points.xy)
        for at, logits in enumerate([points.joined(answers.logits, answers.covered), answers.logits.max(0)]):
            cutout = Cutout.of(Polygon.rectangle("", 0, (0, 0, *size)), logits, answers.scale)
            mask = cutout.covers(*(np.arange(side) + 0.5 for side in size))
            confusions[at] += confusion_matrix(case.truth, mask, 2)
    return dict(
        zip(MASK_COLUMNS, (f"{iou:.2f}" for iou in class_scores(confusions)["iou"][:, 1]), strict=True)
    )


def score(cases: list[Case], found: list[dict], has_masks: bool) -> Row:
    pointed = [(case, each) for case, each in zip(cases, found, strict=True) if each["xy"]]
    hits = [case.truth[int(y), int(x)] for case, each in pointed for x, y in each["xy"]]
    return {
        "With points": f"{len(pointed)} of {len(cases)}",
        "On target": f"{np.mean(hits):.0%}",
        "By chance": f"{np.mean([case.truth.mean() for case, _ in pointed]):.0%}",
        **(mask_ious(pointed) if has_masks else dict.fromkeys(MASK_COLUMNS, "")),
        "Core-seconds a photo": f"{np.mean([each['seconds'] for _, each in pointed]):.1f}",
    }


def rows(bench: Bench) -> Iterator[Row]:
    datasets = {
        "scenes": list(joined_cases(bench.data / "scenes" / "val")),
        "walls": list(spalling_cases(bench.data / "walls", "val")),
    }
    for dataset, cases in datasets.items():
        run, store = fit_classifier(bench, dataset)[0], bench.work / "points"
        found = list(find_points(run, "fast", cases, store))
        pointed = [case for case, each in zip(cases, found, strict=True) if each["xy"]]
        some = [pointed[at] for at in np.linspace(0, len(pointed) - 1, PAPER_CASES[dataset], dtype=int)]
        for saliency, chosen in (("fast", cases), ("fast", some), ("paper", some)):
            scores = score(chosen, list(find_points(run, saliency, chosen, store)), dataset == "walls")
            yield {"Pictures": "joined" if dataset == "scenes" else "spalling", "Saliency": saliency} | scores
