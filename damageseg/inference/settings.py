"""How a photo meets a model: at what scale, in which windows, and with what refinement."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from damageseg.errors import UserError
from damageseg.formats.photos import Photo, Size, read_resized, resize, scaled_size

LARGE_SIDE = 4096
MAX_ENLARGED_WINDOWS = 16  # along the long side, so that enlarging a thin strip stays cheap


@dataclass(frozen=True)
class Settings:
    window: int
    stride: int
    min_side: int  # photos with a shorter side are enlarged
    max_side: int  # larger photos are scaled down; 0 keeps native resolution
    superpixels: bool = False
    multiple: int = 1  # sides are rounded to it, so that no token covers part of a patch

    def __post_init__(self) -> None:
        if self.window < 1 or self.stride < 1:
            raise UserError(f"The window ({self.window}) and the stride ({self.stride}) must be positive.")
        if self.max_side < 0:
            raise UserError(f"max_side is {self.max_side}. Give pixels, or 0 for native resolution.")

    def override(
        self, max_side: int | None = None, stride: int | None = None, superpixels: bool | None = None
    ) -> Self:
        return replace(
            self,
            max_side=self.max_side if max_side is None else max_side,
            stride=self.stride if stride is None else stride,
            superpixels=self.superpixels if superpixels is None else superpixels,
        )

    @property
    def is_large(self) -> bool:
        """Whether photos may be so large that only one should be in hand at a time."""
        return not 0 < self.max_side <= LARGE_SIDE

    def working_size(self, size: Size) -> Size:
        """The size at which the network sees a photo of this full size."""
        width, height = scaled_size(size, self.max_side)
        scale = max(self.min_side / min(width, height), 1)
        limit = max(width, height, MAX_ENLARGED_WINDOWS * self.min_side)
        width, height = (
            round(min(side * scale, limit) / self.multiple) * self.multiple for side in (width, height)
        )
        return width, height

    def read(self, source: str | Path | np.ndarray) -> Photo:
        """The upright photo at its working size."""
        if not isinstance(source, np.ndarray):
            return read_resized(Path(source), self.working_size)
        photo = Photo.from_array(source)
        return Photo(resize(photo.pixels, self.working_size(photo.size)), photo.size)

    def describe(self) -> str:
        scale = f"at most {self.max_side} px on the long side" if self.max_side else "native resolution"
        return (
            f"Scale: {scale} (--max_side N; 0 is native). "
            f"Superpixels: {'on' if self.superpixels else 'off'} "
            f"(--superpixels {'false' if self.superpixels else 'true'})."
        )
