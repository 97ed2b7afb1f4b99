"""Pasting regions of rare damage from other training photos onto buildings."""

from collections.abc import Sequence

import cv2
import numpy as np

from damageseg.classes import Scheme
from damageseg.data.cache import load
from damageseg.data.entries import Entry
from damageseg.errors import UserError

MIN_AREA = 32
MIN_ON_BUILDING = 0.8
TRIES = 8


class CopyPaste:
    def __init__(self, entries: Sequence[Entry], scheme: Scheme, window: int, chance: float) -> None:
        self.entries, self.chance = entries, chance
        self.hosts = scheme.ids("structure") or [0]  # close-ups of a wall have no structure class
        donors = []  # entry, class, left, top, width, height, area
        for index, entry in enumerate(entries):
            mask = load(entry.mask)
            for damage in scheme.ids("damage"):
                stats = cv2.connectedComponentsWithStats((mask == damage).view(np.uint8))[2][1:]
                fitting = stats[(stats[:, 4] >= MIN_AREA) & (stats[:, 2:4].max(1) <= window // 2)]
                donors += [(index, damage, *region) for region in fitting.tolist()]
        if not donors:
            raise UserError(
                "--data.copy_paste found no damage region that fits in half a window. "
                "Give a class the role `damage`, or set it to 0."
            )
        self.donors = np.array(donors)
        # Each class brings the same area, so that rare ones are pasted most, for their size.
        weights = 1 / np.bincount(self.donors[:, 1], self.donors[:, 6])[self.donors[:, 1]]
        self.cumulative = weights.cumsum() / weights.sum()

    def __call__(self, pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> None:
        if rng.random() >= self.chance:
            return
        index, damage, left, top, width, height, _ = self.donors[
            self.cumulative[:-1].searchsorted(rng.random())
        ]
        box = np.s_[top : top + height, left : left + width]
        region = load(self.entries[index].mask)[box] == damage
        for _ in range(TRIES):
            y, x = rng.integers(np.subtract(mask.shape, region.shape) + 1)
            target = np.s_[y : y + height, x : x + width]
            pasted = region & np.isin(mask[target], self.hosts)
            if pasted.sum() >= MIN_ON_BUILDING * region.sum():
                pixels[target][pasted] = load(self.entries[index].pixels)[box][pasted]
                mask[target][pasted] = damage
                return
