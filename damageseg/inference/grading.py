"""Going through an area's buildings, a few neighbours at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.geo.areas import Area
from damageseg.formats.geo.blocks import spatial_order
from damageseg.formats.geo.buildings import Building, Scene
from damageseg.inference.assessment import obstacle

NOT_ASSESSED, OUTSIDE, NO_OUTLINE = "not assessed", "outside the imagery", "no outline"
BATCH = 64

Describe = Callable[[Scene, Sequence[Building]], np.ndarray]  # -> [buildings, values]


def describe_visible(
    area: Area,
    rows: np.ndarray,
    describe: Describe,
    width: int,
    needs_before: bool,
    advance: Callable[[], object] = lambda: None,
) -> tuple[np.ndarray, np.ndarray]:
    """For these rows, values [rows, width], and why each could not be seen: then its values are NaN."""
    values, reasons = np.full((len(rows), width), np.nan, np.float32), np.full(len(rows), None)
    if not len(rows):
        return values, reasons
    scene = area.open()

    def visible() -> Iterator[tuple[int, Building]]:
        for at in spatial_order(area.shapes[rows]):
            advance()
            if not area.shapes[rows[at]].area:
                reasons[at] = OUTSIDE if area.outlines.geometries[rows[at]].area else NO_OUTLINE
                continue
            building = area.building(rows[at])
            reasons[at] = obstacle(scene, building, needs_before, area.clouds)
            if not reasons[at]:
                yield at, building

    waiting = visible()
    while batch := dict(islice(waiting, BATCH)):
        values[list(batch)] = describe(scene, list(batch.values()))
    return values, reasons


@dataclass(frozen=True)
class Grades:
    """A row for every building."""

    scheme: Scheme
    probabilities: np.ndarray  # [buildings, grades], NaN where it was not assessed
    reasons: np.ndarray  # why it was not, else None

    @cached_property
    def assessed(self) -> np.ndarray:
        return ~self.reasons.astype(bool)

    @cached_property
    def ids(self) -> np.ndarray:
        """Positions in `names`."""
        return np.where(self.assessed, self.probabilities.argmax(1), len(self.scheme))

    @property
    def names(self) -> list[str]:
        return [*self.scheme.names, NOT_ASSESSED]

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(1).astype(float).round(4)

    @property
    def counts(self) -> list[int]:
        return np.bincount(self.ids, minlength=len(self.names)).tolist()

    @property
    def columns(self) -> dict[str, np.ndarray]:
        grade = np.array(self.names, object)[self.ids]
        return {"grade": grade, "confidence": self.confidence, "reason": self.reasons}

    def worst(self, count: int) -> np.ndarray:
        """Damaged buildings, by grade and then by confidence."""
        rows = np.flatnonzero(self.assessed & (self.ids > 0))
        return rows[np.lexsort([-self.confidence[rows], -self.ids[rows]])][:count]

    def least_certain(self, count: int) -> np.ndarray:
        rows = np.flatnonzero(self.assessed)
        return rows[np.argsort(self.confidence[rows], kind="stable")][:count]
