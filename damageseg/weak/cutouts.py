"""SAM's answers as shapes, so that they are painted by the same rules as drawn ones."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from damageseg.formats.shapes import Box, Polygon, Shape

LEVELS_A_LOGIT = 8
MAX_SKEW = 0.01  # the cosine of a box's corner, after its coordinates were rounded


@dataclass(frozen=True, eq=False)
class Cutout(Shape):
    """Where a coarse map of logits is above 0, within a shape."""

    levels: Image.Image  # the logits in 8 bits, since they are enlarged to the photo's size
    scale: float  # its cells to a pixel
    within: Shape
    is_certain: bool  # a person drew it, so where SAM finds nothing in it, it stays filled

    @classmethod
    def of(cls, within: Shape, logits: np.ndarray, scale: float, is_certain: bool = False) -> "Cutout":
        levels = np.clip(logits * LEVELS_A_LOGIT + 128, 0, 255).astype(np.uint8)
        return cls(within.label, within.z_order, Image.fromarray(levels), scale, within, is_certain)

    @property
    def box(self) -> Box:
        return self.within.box

    @property
    def area(self) -> float:
        return self.within.area

    def covers(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """For the centres of whole pixels."""
        edges = np.array([xs[0] - 0.5, ys[0] - 0.5, xs[-1] + 0.5, ys[-1] + 0.5]) * self.scale
        part = tuple(np.minimum(edges, self.levels.size * 2).tolist())
        enlarged = self.levels.resize((len(xs), len(ys)), Image.Resampling.BILINEAR, part)
        inside = self.within.covers(xs, ys)
        found = inside & (np.asarray(enlarged) >= 128)
        return inside if self.is_certain and not found.any() else found


def is_box(shape: Shape) -> bool:
    """By its right angles, since some formats store a box as a polygon."""
    if not isinstance(shape, Polygon) or len(shape.parts) != 1:
        return False
    edges = shape.parts[0] - np.roll(shape.parts[0], 1, 0)
    edges = edges[edges.any(1)]  # the first corner may be repeated at the end
    edges = edges / np.hypot(*edges.T)[:, None]
    return len(edges) == 4 and bool((abs((edges * np.roll(edges, 1, 0)).sum(1)) <= MAX_SKEW).all())
