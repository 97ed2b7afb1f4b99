"""Felzenszwalb and Huttenlocher's graph segmentation."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numba
import numpy as np

LEVELS = 256
LEVEL_SHIFT = 49
TOP_LEVEL = int(np.float64(4).view(np.int64)) >> LEVEL_SHIFT


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy")


def felzenszwalb(pixels: np.ndarray, scale: float, sigma: float, min_size: int) -> np.ndarray:
    height, width, _ = pixels.shape
    radius = int(4 * sigma + 0.5)
    bell = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1) ** 2)
    colors = np.empty((height * width, 3))
    padded = np.pad(pixels, ((radius, radius), (radius, radius), (0, 0)), "symmetric")
    _blur(padded.reshape(len(padded), -1), bell / bell.sum(), colors.reshape(height, -1))
    steps = np.array([1, width, width + 1, width - 1], np.uint32)
    levels = np.zeros((height * width, 4), np.uint8)
    _levels(colors, width, levels)
    edges = np.empty(levels.size, np.uint32)
    starts = _group(levels.ravel(), edges)
    del levels
    parent = np.full(height * width, -1, np.int32)
    limit = np.full(height * width, scale / 255, np.float32)
    for start, stop in pairwise(starts[1:]):
        if start < stop:
            live = _live(edges[start:stop], steps, parent)
            costs = _costs(live, steps, colors)
            _grow(live, costs, np.argsort(costs), steps, parent, limit, scale / 255)
    regions = np.empty(height * width, np.int32)
    sizes = _number(parent, regions)
    live = _borders(regions.reshape(height, width), sizes < min_size, edges)
    order = np.argsort(_costs(live, steps, colors), kind="stable")
    parent = -sizes
    _absorb(live[order], steps, regions, parent, min_size)
    final = np.empty_like(parent)
    _number(parent, final)
    return final[regions].reshape(height, width)


@compiled
def _blur(padded: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    r = len(weights) // 2
    rows = np.empty((len(weights), padded.shape[1]))
    line = np.empty(padded.shape[1])
    for y in range(len(padded)):
        row, source = rows[y % len(rows)], padded[y]
        for i in range(len(row)):
            row[i] = source[i] / 255
        if y < 2 * r:
            continue
        middle = rows[(y - r) % len(rows)]
        for i in range(len(line)):
            line[i] = middle[i] * weights[r]
        for k in range(r):
            _add_pair(line, rows[(y - 2 * r + k) % len(rows)], rows[(y - k) % len(rows)], weights[k])
        target, middle = out[y - 2 * r], line[3 * r :]
        for i in range(len(target)):
            target[i] = middle[i] * weights[r]
        for k in range(r):
            _add_pair(target, line[3 * k :], line[3 * (2 * r - k) :], weights[k])


@compiled
def _add_pair(total: np.ndarray, one: np.ndarray, other: np.ndarray, weight: float) -> None:
    for i in range(len(total)):
        total[i] += (one[i] + other[i]) * weight


@compiled
def _squared(one: np.ndarray, i: int, other: np.ndarray, j: int) -> float:
    return (one[i, 0] - other[j, 0]) ** 2 + (one[i, 1] - other[j, 1]) ** 2 + (one[i, 2] - other[j, 2]) ** 2


@compiled
def _levels(colors: np.ndarray, width: int, levels: np.ndarray) -> None:
    height = len(colors) // width
    for y in range(height):
        for direction, (dy, dx) in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
            if y + dy < height:
                first = y * width + (dx < 0)
                here, there, out = colors[first:], colors[first + dy * width + dx :], levels[first:]
                for x in range(width - abs(dx)):
                    bits = np.float64(_squared(here, x, there, x)).view(np.int64)
                    out[x, direction] = max((bits >> LEVEL_SHIFT) - TOP_LEVEL + LEVELS, 1 + (bits > 0))


@compiled
def _group(levels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    starts = np.zeros(LEVELS + 1, np.uint64)
    for level in levels:
        starts[1:][level] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    for edge in range(len(levels)):
        edges[free[levels[edge]]] = edge
        free[levels[edge]] += 1
    return starts


@compiled
def _root(parent: np.ndarray, node: int) -> int:
    root = np.uint32(node)
    while parent[root] >= 0:
        root = np.uint32(parent[root])
    if root != node:
        parent[node] = root
    return root


@compiled
def _join(parent: np.ndarray, a: int, b: int) -> int:
    large, small = (a, b) if parent[a] <= parent[b] else (b, a)
    parent[large] += parent[small]
    parent[small] = large
    return large


@compiled
def _ends(edge: int, steps: np.ndarray) -> tuple[Any, Any]:
    return np.uint32(edge >> 2), np.uint32((edge >> 2) + steps[edge & 3])


@compiled
def _live(edges: np.ndarray, steps: np.ndarray, parent: np.ndarray) -> np.ndarray:
    count = 0
    for edge in edges:
        p, q = _ends(edge, steps)
        edges[count] = edge
        count += _root(parent, p) != _root(parent, q)
    return edges[:count]


@compiled
def _costs(edges: np.ndarray, steps: np.ndarray, colors: np.ndarray) -> np.ndarray:
    costs = np.empty(len(edges))
    for i in range(len(edges)):
        p, q = _ends(edges[i], steps)
        costs[i] = np.sqrt(_squared(colors, p, colors, q))
    return costs


@compiled
def _grow(
    edges: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
    parent: np.ndarray,
    limit: np.ndarray,
    scale: float,
) -> None:
    for i in order:
        p, q = _ends(edges[i], steps)
        a, b = _root(parent, p), _root(parent, q)
        if a != b and costs[i] < min(limit[a], limit[b]):
            root = _join(parent, a, b)
            limit[root] = costs[i] + scale / -parent[root]


@compiled
def _number(parent: np.ndarray, regions: np.ndarray) -> np.ndarray:
    regions[:] = -1
    sizes: list[np.int32] = []
    for node in range(len(parent)):
        root = _root(parent, node)
        if regions[root] < 0:
            regions[root] = len(sizes)
            sizes.append(np.int32(-parent[root]))
        regions[node] = regions[root]
    return np.array(sizes)


@compiled
def _borders(regions: np.ndarray, small: np.ndarray, edges: np.ndarray) -> np.ndarray:
    height, width = regions.shape
    count = 0
    for direction, (dy, dx) in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
        for y in range(height - dy):
            for x in range(dx < 0, width - (dx > 0)):
                a, b = regions[y, x], regions[y + dy, x + dx]
                if a != b and (small[a] or small[b]):
                    edges[count] = 4 * (y * width + x) + direction
                    count += 1
    return edges[:count]


@compiled
def _absorb(
    edges: np.ndarray, steps: np.ndarray, regions: np.ndarray, parent: np.ndarray, min_size: int
) -> None:
    for edge in edges:
        p, q = _ends(edge, steps)
        a, b = _root(parent, regions[p]), _root(parent, regions[q])
        if a != b and min(-parent[a], -parent[b]) < min_size:
            _join(parent, a, b)
