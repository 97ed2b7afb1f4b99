"""Simplifying outlines that follow pixels' edges.

Plain Douglas-Peucker keeps the corners that stick out most, and so moves whole walls across rows of pixels.
"""

import numpy as np
import shapely

LEEWAY = 0.7  # pixels by which a wall may leave a pixel's edge
OUTERMOST_LEEWAY = 0.45  # at the tip of a bulge, where every shortcut would take area away


def straightened(polygons: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Square corners stay, and so do those on the border of the picture, to meet the next file's."""
    kind, corners, (ring_starts, polygon_starts) = shapely.to_ragged_array(polygons)
    firsts, lasts = ring_starts[:-1], ring_starts[1:] - 1  # a ring's last corner repeats its first
    following, preceding = np.arange(len(corners)) + 1, np.arange(len(corners)) - 1
    following[lasts], preceding[firsts] = firsts + 1, lasts - 1
    edges = corners[following] - corners
    headings = np.sign(edges)
    turns_back = (headings[preceding] * headings[following]).sum(1) < 0
    is_step = (np.abs(edges).sum(1) == 1) & ~turns_back  # of the stair that a slanted wall makes
    stays = ~(is_step | is_step[preceding]) | ((corners == 0) | (corners == size)).any(1)

    # Each corner gives two points: half a pixel before and after it, unless it stays.
    ways = np.stack([headings[preceding], headings], 1)
    points = (corners[:, None] + ways * [[-0.5], [0.5]] * ~stays[:, None, None]).reshape(-1, 2)
    outermost, on_step = (np.stack([each[preceding], each], 1).ravel() for each in (turns_back, is_step))
    kept = np.stack([stays, np.zeros_like(stays)], 1).ravel()
    kept[2 * firsts] = kept[2 * lasts] = kept[2 * lasts + 1] = True
    slack = ways.reshape(-1, 2) * np.where(outermost, OUTERMOST_LEEWAY, LEEWAY)[:, None]
    _keep_needed(kept, points, slack, on_wall=outermost | on_step)
    kept[2 * lasts + 1] = False  # it lies past the ring's end
    offsets = np.append(0, np.cumsum(kept))[2 * ring_starts]
    return shapely.from_ragged_array(kind, points[kept], (offsets, polygon_starts))


def _keep_needed(kept: np.ndarray, points: np.ndarray, slack: np.ndarray, on_wall: np.ndarray) -> None:
    """Split chords, in all rings at once, at their farthest point. Points `on_wall` are chosen first.

    A point's `slack` runs along its edge, and is as long as a chord may pass to either side of that edge.
    """
    undecided = np.flatnonzero(~kept)
    while len(undecided):
        ends = np.flatnonzero(kept)
        chord = np.searchsorted(ends, undecided)
        start = points[ends[chord - 1]]
        along, aside = points[ends[chord]] - start, points[undecided] - start
        distance = np.abs(along[:, 0] * aside[:, 1] - along[:, 1] * aside[:, 0])  # times the chord's length
        is_loop = ~along.any(1)
        distance[is_loop] = np.hypot(*aside[is_loop].T)
        splits = np.isin(chord, chord[distance > (along * slack[undecided]).sum(1)], kind="table")
        undecided, chord, distance = undecided[splits], chord[splits], distance[splits]
        best = np.lexsort((distance, on_wall[undecided], chord))[np.flatnonzero(np.diff(chord, append=-1))]
        kept[undecided[best]] = True
        undecided = np.delete(undecided, best)
