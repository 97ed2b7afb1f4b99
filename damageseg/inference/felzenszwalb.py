"""Felzenszwalb and Huttenlocher's graph segmentation (2004), with scikit-image's arithmetic.

Regions grow along edges in order of cost, and then each small one joins its nearest neighbour. Most edges
lie inside a region by the time their turn comes, so they are taken in bands, and only the rest are sorted.

Equal costs cannot change the growth, since a merge leaves a region open to more edges of the same cost.
They can change which neighbour a small region joins. Here the first edge by direction and position wins,
as in scikit-image if its sort were stable; its own choice varies with the processor.
"""

import numpy as np

from damageseg.inference.compiled import compiled
from damageseg.inference.pixel_graph import DIRECTIONS, blurred, cost_bands, edge_costs, edge_ends, edge_steps

# A region takes edges that cost less than its limit, which scikit-image rounds to float32.
REGION = np.dtype([("area", np.uint32), ("limit", np.float32)])
BATCH = 512


def felzenszwalb(pixels: np.ndarray, scale: float, sigma: float, min_size: int) -> np.ndarray:
    """[h, w, 3] uint8 -> [h, w] int32 region ids, numbered from 0 in reading order."""
    height, width, _ = pixels.shape
    colors, steps = blurred(pixels, sigma), edge_steps(width)
    ids, sizes = _grow_regions(colors, width, scale / 255)

    borders = _borders(ids.reshape(height, width), sizes < min_size)
    borders = borders[np.argsort(edge_costs(borders, steps, colors), kind="stable")]
    parent, regions = _singletons(len(sizes), 0)
    regions["area"] = sizes
    _absorb(borders, steps, ids, parent, regions, min_size)
    return _number(parent, regions)[0][ids].reshape(height, width)


def _grow_regions(colors: np.ndarray, width: int, scale: float) -> tuple[np.ndarray, np.ndarray]:
    bands, steps = cost_bands(colors, width), edge_steps(width)
    parent, regions = _singletons(len(colors), scale)
    for band in bands:
        edges = _crossing(band, steps, parent)
        costs = edge_costs(edges, steps, colors)
        _grow(edges, costs, np.argsort(costs), steps, parent, regions, scale)
    return _number(parent, regions)


def _singletons(count: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """A union-find forest. A root is its own parent, and holds the record of its region."""
    return np.arange(count, dtype=np.uint32), np.full(count, np.array((1, limit), REGION))


@compiled
def _root(parent: np.ndarray, node: np.uint32) -> np.uint32:
    root = parent[node]
    while parent[root] != root:
        root = parent[root]
    return root


@compiled
def _join(parent: np.ndarray, regions: np.ndarray, a: np.uint32, b: np.uint32) -> np.uint32:
    root = a if regions[a].area >= regions[b].area else b
    regions[root].area = regions[a].area + regions[b].area
    parent[a] = parent[b] = root
    return root


@compiled
def _crossing(edges: np.ndarray, steps: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Drop, in place, nearly all edges that lie inside one region, and shorten the paths to the roots."""
    apart = np.empty(len(edges), np.bool_)
    for i in range(len(edges)):  # a fixed climb has no branch to mispredict, so cache misses overlap
        p, q = edge_ends(edges[i], steps)
        a, b = parent[parent[parent[p]]], parent[parent[parent[q]]]
        parent[p], parent[q] = a, b
        apart[i] = a != b
    count = 0
    for i in range(len(edges)):
        edges[count] = edges[i]
        count += apart[i]
    return edges[:count]


@compiled
def _grow(
    edges: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
    parent: np.ndarray,
    regions: np.ndarray,
    scale: float,
) -> None:
    ends, hopeful = np.empty((BATCH, 2), np.uint32), np.empty(BATCH, np.bool_)
    for start in range(0, len(order), BATCH):
        batch = order[start : start + BATCH]
        cheapest = costs[batch[0]]  # a region that refuses this cost never grows again
        # Two passes without branches bring the batch's regions into the cache.
        for i in range(len(batch)):
            p, q = edge_ends(edges[batch[i]], steps)
            ends[i, 0], ends[i, 1] = parent[p], parent[q]
        for i in range(len(batch)):
            a, b = parent[ends[i, 0]], parent[ends[i, 1]]
            ends[i, 0], ends[i, 1] = a, b
            hopeful[i] = (a != b) & (cheapest < min(regions[a].limit, regions[b].limit))
        for i in range(len(batch)):
            if hopeful[i]:
                a, b, cost = _root(parent, ends[i, 0]), _root(parent, ends[i, 1]), costs[batch[i]]
                if a != b and cost < min(regions[a].limit, regions[b].limit):
                    root = _join(parent, regions, a, b)
                    regions[a].limit = regions[b].limit = np.inf  # only a root may rule an edge out
                    regions[root].limit = cost + scale / regions[root].area


@compiled
def _number(parent: np.ndarray, regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's region id, and each region's size."""
    ids, sizes, count = np.full(len(parent), -1, np.int32), np.empty(len(parent), np.uint32), 0
    for node in range(len(parent)):
        root = _root(parent, np.uint32(node))
        if ids[root] < 0:
            ids[root], sizes[count] = count, regions[root].area
            count += 1
        ids[node] = ids[root]
    return ids, sizes[:count].copy()


@compiled
def _borders(ids: np.ndarray, small: np.ndarray) -> np.ndarray:
    """The edges that leave a small region, by direction and then by position."""
    height, width = ids.shape
    edges, count = np.empty(len(DIRECTIONS) * ids.size, np.uint32), 0
    for direction, (down, right) in enumerate(DIRECTIONS):
        for y in range(height - down):
            for x in range(right < 0, width - (right > 0)):
                a, b = ids[y, x], ids[y + down, x + right]
                if a != b and (small[a] or small[b]):
                    edges[count] = len(DIRECTIONS) * (y * width + x) + direction
                    count += 1
    return edges[:count]


@compiled
def _absorb(
    edges: np.ndarray,
    steps: np.ndarray,
    ids: np.ndarray,
    parent: np.ndarray,
    regions: np.ndarray,
    min_size: int,
) -> None:
    for edge in edges:
        p, q = edge_ends(edge, steps)
        a, b = _root(parent, np.uint32(ids[p])), _root(parent, np.uint32(ids[q]))
        if a != b and min(regions[a].area, regions[b].area) < min_size:
            _join(parent, regions, a, b)
