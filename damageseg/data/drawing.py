"""Choices that look at the classes: the groups that validate, and two ways to balance training."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from damageseg.data.items import Group
from damageseg.formats.sample import SPLITS

TRIES = 200
FEW = 10  # a subset with fewer items of a class counts for less, since their labels may be wrong


def assign_splits(
    declared: Mapping[Group, str | None], earlier: Mapping[str, str], share: float, seed: int, testing: bool
) -> dict[str, list[Group]]:
    """As the dataset says, else as the earlier run had it, else by a draw.

    Where there is no test split, testing takes all that the run has not met.
    """
    chosen = {group: split or earlier.get(group.place) for group, split in declared.items()}
    new = [group for group, split in chosen.items() if split is None]
    if testing and "test" not in chosen.values():
        chosen |= dict.fromkeys(new, "test")
    elif "val" not in chosen.values():
        # What an earlier run trained on never validates, so a lone new group has to.
        lone = new if "train" in chosen.values() else []
        chosen |= dict.fromkeys(draw_groups(new, share, seed) or lone, "val")
    return {name: [group for group in chosen if (chosen[group] or "train") == name] for name in SPLITS}


def draw_groups(groups: Sequence[Group], share: float, seed: int) -> list[Group]:
    """Whole groups, as near to `share` of each class in each subset as chance finds, and never all groups.

    One tile can hold most of a class or all of a disaster, and a plain draw would leave training without it.
    """
    if len(groups) < 2:
        return []
    found = [Counter((group.subset or "", label) for label in group.labels.tolist()) for group in groups]
    kinds = sorted(set().union(*found))
    counts = np.array([[each[kind] for kind in kinds] for each in found])
    shares = counts / counts.sum(0)  # [groups, kinds]
    rng, draws = np.random.default_rng(seed % 2**32), []
    for _ in range(TRIES):
        order = rng.permutation(len(groups))[:-1]
        misses = ((shares[order].cumsum(0) - share) ** 2).sum(1)  # of each number of groups
        draws.append((misses.min(), order[: misses.argmin() + 1]))
    return [groups[index] for index in min(draws, key=lambda draw: draw[0])[1]]


def balancing_weights(labels: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Every class weighs the same, and within a class every subset does, more or less."""
    _, cells, counts = np.unique([labels, subsets], axis=1, return_inverse=True, return_counts=True)
    weights = 1 / (counts[cells] + FEW)
    return weights / np.bincount(labels, weights)[labels]


def undersample(labels: np.ndarray, seed: int) -> np.ndarray:
    """Positions of as many items of each class as the rarest has."""
    classes, counts = np.unique(labels, return_counts=True)
    order = np.random.default_rng(seed % 2**32).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == each][: counts.min()] for each in classes]))
