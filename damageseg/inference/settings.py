"""How a photo meets a model: at what scale, in which windows, and with what refinement."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from damageseg.errors import UserError
from damageseg.formats.photos import MAX_PIXELS, Photo, Size, read_resized, resize, scaled_size
from damageseg.formats.sample import Sample

LARGE_SIDE = 4096
MAX_ENLARGED_WINDOWS = 16  # along the long side, so that enlarging a thin strip stays cheap
SAME_SCALE = 0.02  # resampling by less than this would only blur


@dataclass(frozen=True)
class Settings:
    window: int
    stride: int
    min_side: int  # the least that the network takes: photos are enlarged to it, and tiles padded
    max_side: int  # larger photos are scaled down; 0 keeps native resolution
    superpixels: bool = False
    multiple: int = 1  # sides are brought to it, so that no token covers part of a patch
    # For tiles, which are seen from above and keep their scale on the ground:
    resolution: float | None = None  # the metres a pixel that the network learned, if its tiles said
    zoom: float | None = None  # for a tile that states no resolution: as for most of the training tiles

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

    @property
    def usual_resolution(self) -> float | None:
        """Of the training tiles as they came."""
        return self.resolution * self.zoom if self.resolution and self.zoom else None

    def working_size(self, size: Size, resolution: float | None = None) -> Size:
        """The size at which the network sees a photo of this full size, and these metres a pixel."""
        if self.zoom:
            zoom = resolution / self.resolution if resolution and self.resolution else self.zoom
            width, height = size if abs(zoom - 1) < SAME_SCALE else (round(side * zoom) or 1 for side in size)
            return scaled_size((width, height), self.max_side)
        width, height = scaled_size(size, self.max_side)
        scale = max(self.min_side / min(width, height), 1)
        limit = max(width, height, MAX_ENLARGED_WINDOWS * self.min_side)
        width, height = (
            round(min(side * scale, limit) / self.multiple) * self.multiple for side in (width, height)
        )
        return width, height

    def padded(self, side: int) -> int:
        """The least side from this one up that the network takes."""
        return math.ceil(max(side, min(self.min_side, self.window)) / self.multiple) * self.multiple

    def pad(self, windows: np.ndarray) -> np.ndarray:
        """Mirror [n, h, w, ...] out to the right and below, to sides that the network takes."""
        more = [
            (0, self.padded(side) - side if axis in (1, 2) else 0) for axis, side in enumerate(windows.shape)
        ]
        return np.pad(windows, more, "symmetric")

    def size_of(self, sample: Sample) -> Size:
        """Its working size. Pixels that are oblong on the ground, as in degrees, are made square."""
        stretch = 1 if abs(sample.aspect - 1) < SAME_SCALE else math.sqrt(sample.aspect)
        squared = round(sample.size[0] / stretch) or 1, round(sample.size[1] * stretch) or 1
        return self.working_size(squared, sample.resolution)

    def read(self, source: str | Path | np.ndarray | Sample) -> Photo:
        """The upright photo at its working size."""
        known = self.size_of(source) if isinstance(source, Sample) else None
        source = source.photo if isinstance(source, Sample) else source

        def resized(size: Size) -> Size:
            if math.prod(wanted := known or self.working_size(size)) > MAX_PIXELS:
                raise UserError(
                    f"{source if isinstance(source, str | Path) else 'The array'} would be over "
                    f"{MAX_PIXELS // 10**6} megapixels at the run's scale. Cut it into smaller tiles, "
                    "or use a run with a coarser --data.resolution."
                )
            return wanted

        if not isinstance(source, np.ndarray):
            return read_resized(Path(source), resized)
        photo = Photo.from_array(source)
        return Photo(resize(photo.pixels, resized(photo.size)), photo.size)

    def describe(self) -> str:
        scale = f"at most {self.max_side} px on the long side" if self.max_side else "native resolution"
        if self.zoom and self.zoom != 1 and not self.max_side:
            scale = f"{self.zoom:.2g} times the photo's own, as for the training tiles"
        return (
            f"Scale: {scale} (--max_side N; 0 is native). "
            f"Superpixels: {'on' if self.superpixels else 'off'} "
            f"(--superpixels {'false' if self.superpixels else 'true'})."
        )
