"""How a photo meets a detector: whole, and scaled up or down to one long side."""

from dataclasses import dataclass
from typing import Self

from damageseg.errors import UserError
from damageseg.formats.photos import Size
from damageseg.inference.settings import Settings

LONGEST_SIDE = 2048  # attention over a whole photo needs gigabytes beyond it


@dataclass(frozen=True)
class WholePhoto(Settings):
    @classmethod
    def at(cls, max_side: int) -> Self:
        return cls(window=1, stride=1, min_side=1, max_side=max_side)

    def override(
        self, max_side: int | None = None, stride: int | None = None, superpixels: bool | None = None
    ) -> Self:
        if stride is not None or superpixels:
            raise UserError("--stride and --superpixels are for masks. Leave them out for a detector.")
        if (max_side or 0) > LONGEST_SIDE:
            raise UserError(f"--max_side is {max_side}, but a detector takes at most {LONGEST_SIDE}.")
        return super().override(max_side)

    def working_size(self, size: Size, resolution: float | None = None) -> Size:
        scale = (self.max_side or min(max(size), LONGEST_SIDE)) / max(size)
        width, height = (max(round(side * scale), 1) for side in size)
        return width, height

    def describe(self) -> str:
        scale = f"{self.max_side} px" if self.max_side else f"native resolution, up to {LONGEST_SIDE} px"
        return f"Scale: {scale} on the long side (--max_side N; 0 is native)."
