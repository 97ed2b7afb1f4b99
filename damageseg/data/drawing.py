"""Random draws that look at the classes: the groups that validate, and a balanced training set."""

from collections.abc import Sequence

import numpy as np

from damageseg.data.items import Group

TRIES = 200


def draw_groups(groups: Sequence[Group], share: float, seed: int) -> list[Group]:
    """Whole groups that hold as near to `share` of every class as chance finds, and never all of them.

    One tile can hold most of a class, and a plain draw would then leave training without it.
    """
    if len(groups) < 2:
        return []
    classes = max(group.labels.max() for group in groups) + 1
    counts = np.array([np.bincount(group.labels, minlength=classes) for group in groups])
    shares = counts[:, counts.any(0)] / counts.sum(0)[counts.any(0)]  # [groups, classes]
    rng, draws = np.random.default_rng(seed % 2**32), []
    for _ in range(TRIES):
        order = rng.permutation(len(groups))[:-1]
        misses = ((shares[order].cumsum(0) - share) ** 2).sum(1)  # of each number of groups
        draws.append((misses.min(), order[: misses.argmin() + 1]))
    return [groups[index] for index in min(draws, key=lambda draw: draw[0])[1]]


def undersample(labels: np.ndarray, seed: int) -> np.ndarray:
    """Positions of as many items of each class as the rarest has."""
    classes, counts = np.unique(labels, return_counts=True)
    order = np.random.default_rng(seed % 2**32).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == each][: counts.min()] for each in classes]))
