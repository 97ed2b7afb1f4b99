"""Choosing a few items that stand for many."""

import heapq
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
    # A gain only falls as more is covered, so a stale one is a bound: only the leader's is worked out again.
    queue = [(-np.inf, index, -1) for index in range(len(candidates))]  # -gain, candidate, chosen by then
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, index, then = heapq.heappop(queue)
        if then == len(chosen):
            chosen.append(index)
            covered = np.maximum(covered, likeness[index])
        else:
            gain = np.maximum(likeness[index] - covered, 0).sum() * weights[index]
            heapq.heappush(queue, (-gain, index, len(chosen)))
    return [candidates[index] for index in chosen]
