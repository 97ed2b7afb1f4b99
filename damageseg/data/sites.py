"""Graded buildings with the pixels around them: an xBD tile, or one place in a team's own imagery."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from damageseg.data.items import Group
from damageseg.files import digest
from damageseg.formats.geo.buildings import Building, Scene, array_reader
from damageseg.inference.crops import Crop, Framing

TURNS = 8  # four right angles, each also mirrored


@dataclass(frozen=True)
class Site:
    name: str
    digest: str
    disaster: str
    split: str | None  # test or hold, where the dataset says so
    buildings: list[Building]
    resolution: float
    content: Any  # a key for what `decode` gives
    decode: Callable[[], np.ndarray]  # [after and perhaps before, h, w, 4]: RGB, and whether it has data
    nbytes: int  # of what `decode` gives
    square: str | None = None  # of the Earth, whatever imagery shows it


def stacked(*images: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """From each image's RGB and `valid`, to what `Site.decode` gives."""
    return np.stack([np.dstack(image) for image in images])


def scene_of(pixels: np.ndarray, resolution: float) -> Scene:
    after, *before = (array_reader(image[..., :3], image[..., 3]) for image in pixels)
    return Scene(after, before[0] if before else None, resolution)


@dataclass(eq=False)
class SiteGroup(Group):
    site: Site
    framing: Framing
    turns: bool  # whether views are turned and mirrored
    outlines: str  # their digest

    @classmethod
    def of(cls, site: Site, labels: np.ndarray, framing: Framing, turns: bool) -> "SiteGroup":
        outlines = digest([[ring.round(2).tolist() for ring in each.rings] for each in site.buildings])
        grades = digest(outlines, labels.tolist())
        return cls(site.name, site.digest, grades, labels, site.disaster, site, framing, turns, outlines)

    @property
    def place(self) -> str:
        return self.site.square or self.digest

    def pixels_key(self) -> Any:
        return self.site.content

    def items_key(self) -> Any:
        return self.outlines, self.site.resolution, asdict(self.framing), self.turns

    def decode(self) -> np.ndarray:
        return self.site.decode()

    def cut(self, pixels: np.ndarray, item: int, view: int | None) -> Crop:
        rng = None if view is None else np.random.default_rng([view, item])
        crop = self.framing.crop(scene_of(pixels, self.site.resolution), self.site.buildings[item], rng)
        if view is None or not self.turns:
            return crop
        mirrored, angle = divmod((item + 3 * view) % TURNS, 4)  # a building's first views all differ
        images, outline = np.rot90(crop.images, angle, (1, 2)), np.rot90(crop.outline, angle)
        return (
            Crop(images[:, ::-1].copy(), outline[::-1].copy())
            if mirrored
            else Crop(images.copy(), outline.copy())
        )
