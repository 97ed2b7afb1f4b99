"""Choosing a few items that stand for many."""

from collections.abc import Sequence

import numpy as np

MAX_WITNESSES = 1000  # items whose coverage is counted; keeps the cost linear in a large folder


def choose_covering(
    vectors: np.ndarray,
    candidates: Sequence[int],
    taken: np.ndarray,
    count: int,
    worth: np.ndarray | None = None,
) -> list[int]:
    """Greedily, the candidates that bring all items nearest to a chosen or `taken` one, times their worth.

    Unlike choosing the farthest item each time, this prefers typical items to oddities.
    """
    centred = vectors - vectors.mean(0)
    units = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    witnesses = units[np.unique(np.linspace(0, len(units) - 1, MAX_WITNESSES).round().astype(int))]
    covered = (units[taken] @ witnesses.T).max(0, initial=-1)
    likeness = units[list(candidates)] @ witnesses.T  # [candidates, witnesses]
    weights = np.ones(len(candidates)) if worth is None else worth[list(candidates)]
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(likeness - covered, 0).sum(1) * weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return [candidates[index] for index in chosen]
