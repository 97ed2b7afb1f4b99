"""A photo as a graph: each pixel has an edge to four neighbours, which costs their difference in colour.

Edge `4 * pixel + direction` is a number and nothing more. Its ends and cost are worked out when needed.
"""

from itertools import pairwise

import numpy as np

from damageseg.inference.compiled import compiled

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # rows down, columns right

# A band is named by the leading bits of the squared cost as a float, and so spans about 4 % in cost.
BANDS, BAND_SHIFT = 256, 49
BAND_OFFSET = (int(np.float64(4).view(np.int64)) >> BAND_SHIFT) - BANDS
NO_EDGE, FREE_EDGE = 0, 1  # bands of their own: off the photo, and of no cost


def blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """[h, w, 3] uint8 -> [h * w, 3] float64 in 0..1."""
    height, width, _ = pixels.shape
    radius = int(4 * sigma + 0.5)
    bell = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1) ** 2)
    padded = np.pad(np.ascontiguousarray(pixels), ((radius, radius), (radius, radius), (0, 0)), "symmetric")
    colors = np.empty((height * width, 3))
    _blur(padded.reshape(len(padded), -1), bell / bell.sum(), colors.reshape(height, -1))
    return colors


def cost_bands(colors: np.ndarray, width: int) -> list[np.ndarray]:
    """All edges, in bands of rising cost, each in reading order."""
    bands = np.full((len(colors), len(DIRECTIONS)), NO_EDGE, np.uint8)
    _assign_bands(colors, width, bands)
    edges = np.empty(bands.size, np.uint32)
    starts = _counting_sort(bands.ravel(), edges)
    free, *others = (edges[start:stop] for start, stop in pairwise(starts[FREE_EDGE:].tolist()))
    # Free edges need no order, and a blank sky has so many that sorting them at once would double the memory.
    return [band for band in (*np.array_split(free, 32), *others) if len(band)]


def edge_steps(width: int) -> np.ndarray:
    return np.array([down * width + right for down, right in DIRECTIONS], np.uint32)


@compiled
def edge_ends(edge: int, steps: np.ndarray) -> tuple[np.uint32, np.uint32]:
    # Unsigned, so that indexing with them skips the check for negative indices.
    return np.uint32(edge >> 2), np.uint32((edge >> 2) + steps[edge & 3])


@compiled
def edge_costs(edges: np.ndarray, steps: np.ndarray, colors: np.ndarray) -> np.ndarray:
    costs = np.empty(len(edges))
    for i in range(len(edges)):
        p, q = edge_ends(edges[i], steps)
        costs[i] = np.sqrt(_squared_cost(colors, p, colors, q))
    return costs


@compiled
def _blur(padded: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Down, then across, summing in SciPy's order so that every bit agrees. Works a row at a time."""
    taps, radius = len(weights), len(weights) // 2
    recent, line = np.empty((taps, padded.shape[1])), np.empty(padded.shape[1])
    for y in range(len(padded)):
        row, source = recent[y % taps], padded[y]
        for i in range(len(row)):
            row[i] = source[i] / 255
        top = y + 1 - taps
        if top < 0:
            continue
        _scale(line, recent[(top + radius) % taps], weights[radius])
        for k in range(radius):
            _add_pair(line, recent[(top + k) % taps], recent[(y - k) % taps], weights[k])
        _scale(out[top], line[3 * radius :], weights[radius])
        for k in range(radius):
            _add_pair(out[top], line[3 * k :], line[3 * (2 * radius - k) :], weights[k])


@compiled
def _scale(out: np.ndarray, values: np.ndarray, weight: float) -> None:
    for i in range(len(out)):
        out[i] = values[i] * weight


@compiled
def _add_pair(out: np.ndarray, one: np.ndarray, other: np.ndarray, weight: float) -> None:
    for i in range(len(out)):
        out[i] += (one[i] + other[i]) * weight


@compiled
def _squared_cost(one: np.ndarray, i: int, other: np.ndarray, j: int) -> float:
    return (one[i, 0] - other[j, 0]) ** 2 + (one[i, 1] - other[j, 1]) ** 2 + (one[i, 2] - other[j, 2]) ** 2


@compiled
def _assign_bands(colors: np.ndarray, width: int, bands: np.ndarray) -> None:
    for row_start in range(0, len(colors), width):
        for direction, (down, right) in enumerate(DIRECTIONS):
            if row_start + down * width < len(colors):
                first = row_start + (right < 0)
                here, there, out = colors[first:], colors[first + down * width + right :], bands[first:]
                for x in range(width - abs(right)):
                    bits = np.float64(_squared_cost(here, x, there, x)).view(np.int64)
                    out[x, direction] = max((bits >> BAND_SHIFT) - BAND_OFFSET, FREE_EDGE + (bits > 0))


@compiled
def _counting_sort(bands: np.ndarray, edges: np.ndarray) -> np.ndarray:
    counts = np.zeros(BANDS + 1, np.uint32)
    for band in bands:
        counts[band] += 1
    starts = np.cumsum(counts) - counts
    free = starts.copy()
    for edge in range(len(bands)):
        edges[free[bands[edge]]] = edge
        free[bands[edge]] += 1
    return starts
