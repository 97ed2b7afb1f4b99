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

PAPER_CASES = {"scenes": 2, "walls": 8}  # each takes over a minute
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
    """Each case's `xy` and processor `seconds`. They are kept in `store`."""
    from damageseg.models.runtime import Runtime
    from damageseg.runs.folder import Run
    from damageseg.weak.points import PointFinder, PointSettings

    finder = PointFinder(Run.open(run), (), PointSettings(saliency=saliency), Runtime.best())
    for case in cases:
        if not (path := store / f"{digest(finder.fingerprint, case.name)}.json").exists():
            start = time.process_time()
            xy = finder.find(Photo.from_array(case.pixels)).xy
            write_json(path, {"xy": xy.tolist(), "seconds": time.process_time() - start})
        yield json.loads(path.read_text())


def score(cases: list[Case], found: list[dict]) -> Row:
    pointed = [(case, each) for case, each in zip(cases, found, strict=True) if each["xy"]]
    hits = [case.truth[int(y), int(x)] for case, each in pointed for x, y in each["xy"]]
    return {
        "With points": f"{len(pointed)} of {len(cases)}",
        "On target": f"{np.mean(hits):.0%}",
        "By chance": f"{np.mean([case.truth.mean() for case, _ in pointed]):.0%}",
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
            scores = score(chosen, list(find_points(run, saliency, chosen, store)))
            yield {"Pictures": "joined" if dataset == "scenes" else "spalling", "Saliency": saliency} | scores
