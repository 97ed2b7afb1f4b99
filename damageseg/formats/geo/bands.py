"""Which bands of a raster are its colours, and how their values become 8 bits."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from damageseg.errors import UserError

Limits = tuple[float, float]  # the values that become 0 and 255

RGB = ("red", "green", "blue")
UNNAMED = {"undefined", "gray", "grey"}
INVISIBLE = ("nir", "infrared", "swir", "rededge", "red edge", "thermal")
DISPLAY_RANGES = (1, 255, 65535)
BRIGHT = 0.4  # of its range, which the brightest pixels of any picture made for display pass
PERCENTILES = (1, 99)


@dataclass(frozen=True)
class Bands:
    colors: tuple[int, ...]  # the numbers of red, green and blue, or of one grey or palette band
    dtype: str
    alpha: int | None = None
    masked: bool = False  # by a nodata value or a mask band
    palette: bytes | None = None  # RGBA rows

    @classmethod
    def of(cls, dataset: DatasetReader, shown: str) -> "Bands":
        kinds = dict(zip(dataset.indexes, (kind.name for kind in dataset.colorinterp), strict=True))
        alpha = next((band for band, kind in kinds.items() if kind == "alpha"), None)
        texts = dict(zip(dataset.indexes, dataset.descriptions, strict=True))
        colors = _colors(kinds, {band: (text or "").strip().lower() for band, text in texts.items()})
        if colors is None or "complex" in dataset.dtypes[colors[0] - 1]:
            listed = ", ".join(texts[band] or kind for band, kind in kinds.items()) or "none"
            raise UserError(
                f"{shown} does not say which of its {len(kinds)} bands ({listed}) are red, green and blue. "
                "Name them, for example with: rio edit-info --colorinterp blue,green,red,undefined FILE"
            )
        flags = {flag for band in colors for flag in dataset.mask_flag_enums[band - 1]}
        palette = None
        if dataset.colorinterp[colors[0] - 1] == ColorInterp.palette:
            palette = np.array(list(dataset.colormap(colors[0]).values()), np.uint8).tobytes()
        masked = flags != {MaskFlags.all_valid} and MaskFlags.alpha not in flags
        return cls(colors, dataset.dtypes[colors[0] - 1], alpha, masked, palette)

    @property
    def needs_limits(self) -> bool:
        return self.dtype != "uint8" and self.palette is None

    def values(
        self, dataset: DatasetReader, window: Window | None = None, shape: tuple[int, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The colour bands [bands, h, w] as they are stored, and where they hold data."""
        bands, out_shape = list(self.colors), shape and (len(self.colors), *shape)
        values = dataset.read(bands, window=window, out_shape=out_shape)
        valid = np.isfinite(values).all(0) if values.dtype.kind == "f" else np.ones(values.shape[1:], bool)
        if self.masked:  # a shadow may touch the nodata value in one band, but not in all
            valid &= dataset.read_masks(bands, window=window, out_shape=out_shape).any(0)
        if self.alpha:  # any value but 0, because GDAL also calls a fourth band of near infrared alpha
            valid &= dataset.read(self.alpha, window=window, out_shape=shape) > 0
        return values, valid

    def planes(self, values: np.ndarray, valid: np.ndarray, limits: Limits | None) -> list[np.ndarray]:
        """Red, green, blue and opacity as uint8, all 0 where there is no data."""
        if self.palette:
            *colors, opacity = (
                np.frombuffer(self.palette, np.uint8).reshape(-1, 4).T.take(values[0], 1, mode="clip")
            )
            values, valid = np.array(colors), valid & (opacity > 0)
        elif limits:
            low, high = limits
            scaled = (np.where(valid, values, 0).astype(np.float32) - low) * (255 / (high - low))
            values = scaled.clip(0, 255).round().astype(np.uint8)
        return [*(values * valid)] * (3 // len(values)) + [valid * np.uint8(255)]


def _colors(kinds: dict[int, str], texts: dict[int, str]) -> tuple[int, ...] | None:
    # Descriptions come first: someone wrote them, while GDAL calls any three 8-bit bands RGB.
    for names in (texts, kinds):
        bands = {name: band for band, name in reversed(names.items())}
        if bands.keys() >= set(RGB):
            colors = tuple(bands[name] for name in RGB)
            break
    else:
        colors = tuple(band for band, kind in kinds.items() if kind != "alpha")
        if len(colors) == 1:
            return colors
        if len(colors) != 3 or not {kinds[band] for band in colors} <= UNNAMED:
            return None
    return None if any(word in texts[band] for band in colors for word in INVISIBLE) else colors


def find_limits(values: np.ndarray) -> Limits:
    """From a sample of an imagery's values. All colours share the limits, so that hues stay as they are."""
    if not values.size:
        return 0, 1
    low, high = np.percentile(values, PERCENTILES).tolist()
    for full in DISPLAY_RANGES:
        if low >= 0 and high > BRIGHT * full and values.max() <= full:
            return 0, full
    return (low, high) if high > low else (low - 1, low + 1)
