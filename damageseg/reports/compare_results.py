"""Reading the results that `compare` ranks, and finding which of them can be held against each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from damageseg.errors import UserError
from damageseg.files import read_versioned
from damageseg.inference.scores import METRICS_FORMAT
from damageseg.reports.compare_scores import HEADLINES
from damageseg.runs.folder import MARKER

METRICS = "metrics.json"
SUPERPIXELS = "superpixels"
# The entries of a run's `model` that make an effect, with their values when it is off.
EFFECTS: dict[str, dict[str, object]] = {
    "scene and position": {"embedder": None, "position": False},
    "scene embedding": {"embedder": None},
    "position": {"position": False},
    "copy-paste": {"copy_paste": 0},
    "rare windows": {"rare_windows": 0},
    "weights from data": {"class_weights": "scheme"},
    "earlier image": {"before": False},
    "balancing": {"balance": "none"},
}


@dataclass(frozen=True)
class Benchmark:
    """What was scored. Results are ranked together only where all of it is the same."""

    task: str
    classes: tuple[str, ...]
    photos: tuple[str, ...]
    labels: str


@dataclass(frozen=True, eq=False)
class Result:
    """One run, with or without superpixels."""

    run: str
    superpixels: bool
    benchmark: Benchmark
    split: str
    confusions: np.ndarray  # [photos, classes, classes]
    seconds: float
    device: str
    model: dict[str, Any]
    parameters: dict[str, int]
    disasters: dict[str, np.ndarray]  # each one's confusion matrix

    @property
    def name(self) -> str:
        return f"{self.run} + {SUPERPIXELS}" if self.superpixels else self.run


def read_groups(paths: Sequence[Path]) -> tuple[list[list[Result]], list[str]]:
    """The results by benchmark, largest group first, and why any folder was skipped."""
    folders = {folder.resolve(): folder for path in paths for folder in _folders(path)}
    groups: dict[Benchmark, list[Result]] = defaultdict(list)
    skipped = []
    for folder, name in zip(folders.values(), _short_names(list(folders)), strict=True):
        try:
            for result in _read(folder, name):
                groups[result.benchmark].append(result)
        except UserError as error:
            skipped.append(str(error))
    return sorted(groups.values(), key=len, reverse=True), skipped


def _folders(path: Path) -> list[Path]:
    if path.name == METRICS:
        return [path.parent]
    if (path / METRICS).exists():
        return [path]
    return sorted({file.parent for name in (METRICS, MARKER) for file in path.glob(f"*/{name}")}) or [path]


def _short_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with only as many parents as tell it from the others."""
    endings = [["/".join(path.parts[-n:]) for n in range(1, len(path.parts) + 1)] for path in folders]
    uses = Counter(ending for options in endings for ending in options)
    return [next(ending for ending in options if uses[ending] == 1) for options in endings]


def _read(folder: Path, name: str) -> list[Result]:
    path = folder / METRICS
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    if (folder / MARKER).exists() and not path.exists():
        raise UserError(f"{folder} is not finished. Resume it with `damageseg fit --ckpt_path`.")
    if not path.exists():
        raise UserError(f"{folder} has no {METRICS}, nor folders that have one.")
    metrics = read_versioned(path, METRICS_FORMAT)
    try:
        if metrics["task"] not in HEADLINES:
            raise UserError(f"{path} is of the task {metrics['task']!r}, which `compare` does not rank.")
        variants = metrics.get("variants") or {"plain": metrics}
        return [_result(name, variant == SUPERPIXELS, metrics | own) for variant, own in variants.items()]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is damaged ({error!r}). Score the run again with `damageseg validate --out`."
        ) from error


def _result(run: str, superpixels: bool, metrics: dict[str, Any]) -> Result:
    headline = HEADLINES[metrics["task"]]
    photos, classes = tuple(sorted(metrics[headline.unit])), tuple(metrics["classes"])
    confusions = np.array([metrics[headline.unit][photo] for photo in photos], float)
    if confusions.shape[1:] != (len(classes),) * 2 or not (confusions.min() >= 0 and confusions.any()):
        raise ValueError(f"the {headline.unit} do not hold a count for each pair of classes")
    stated = np.array([metrics["classes"][name]["f1"] for name in classes], float)
    if not np.allclose(stated, headline.by_class(confusions.sum(0))["f1"], atol=1e-4, equal_nan=True):
        raise ValueError("its classes do not match its counts, as happens when keys are sorted")
    model = dict(metrics["model"])
    return Result(
        run=run,
        superpixels=superpixels,
        benchmark=Benchmark(metrics["task"], classes, photos, str(metrics["labels"])),
        split=str(metrics["split"]),
        confusions=confusions,
        seconds=float(metrics[f"seconds_per_{headline.item}"]),
        device=str(metrics["device"]),
        parameters={part: int(count) for part, count in model.pop("parameters").items()},
        model=model,
        disasters={
            name: np.reshape(scores["confusion"], confusions.shape[1:]).astype(float)
            for name, scores in metrics.get("disasters", {}).items()
        },
    )


def pairs(results: Sequence[Result]) -> Iterator[tuple[str, Result, Result]]:
    """Each effect's name, with a result that lacks it and one that differs in that alone."""
    plain_runs = {result.run for result in results if not result.superpixels}
    for without, other in permutations(results, 2):
        changed = {
            key for key in without.model | other.model if without.model.get(key) != other.model.get(key)
        }
        if without.superpixels != other.superpixels:
            if other.superpixels and not changed and _same_weights(without, other, results):
                yield SUPERPIXELS, without, other
        elif not (without.superpixels and {without.run, other.run} <= plain_runs):  # count two runs once
            for effect, off in EFFECTS.items():
                if changed == off.keys() and all(without.model.get(key) == off[key] for key in off):
                    yield effect, without, other


def _same_weights(plain: Result, refined: Result, results: Sequence[Result]) -> bool:
    """A run holds both variants. `validate --out` holds one, and pairs with another such folder."""
    return plain.run == refined.run or sum(result.run in (plain.run, refined.run) for result in results) == 2
