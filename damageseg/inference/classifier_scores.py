"""A classifier's scores, from one confusion matrix for each tile or photo."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from damageseg.inference.scores import METRICS_FORMAT, class_scores, defined_mean


def accuracy(confusion: np.ndarray) -> np.ndarray:
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum((-2, -1))


def macro_f1(confusion: np.ndarray) -> np.ndarray:
    """Over the classes that are true or predicted anywhere."""
    return defined_mean(class_scores(confusion)["f1"])


def weighted_f1(confusion: np.ndarray) -> np.ndarray:
    true = confusion.sum(-1)
    return np.nansum(class_scores(confusion)["f1"] * true, -1) / true.sum(-1)


HEADLINE_SCORES = {"macro_f1": macro_f1, "weighted_f1": weighted_f1, "accuracy": accuracy}


def classifier_scores(confusion: np.ndarray, names: list[str]) -> dict[str, Any]:
    scores = {name: class_scores(confusion)[name] for name in ("f1", "precision", "recall")}
    classes = {
        name: {score: None if np.isnan(each[index]) else float(each[index]) for score, each in scores.items()}
        | {"count": int(confusion[index].sum())}
        for index, name in enumerate(names)
    }
    headline = {name: float(score(confusion)) for name, score in HEADLINE_SCORES.items()}
    return headline | {"classes": classes, "confusion": confusion.tolist()}


def summarise_groups(
    groups: Mapping[str, tuple[str | None, np.ndarray]], names: list[str], unit: str, subset: str
) -> dict[str, Any]:
    """The content of metrics.json, from each group's subset and confusion matrix, by its digest."""
    pooled: dict[str, Any] = {}
    for name, confusion in groups.values():
        if name:
            pooled[name] = pooled.get(name, 0) + confusion
    return {
        "format": METRICS_FORMAT,
        **classifier_scores(np.sum([confusion for _, confusion in groups.values()], 0), names),
        f"{subset}s": {name: classifier_scores(pooled[name], names) for name in sorted(pooled)},
        unit: {key: confusion.tolist() for key, (_, confusion) in sorted(groups.items())},
    }
