"""What every dataset format is read into."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from damageseg.errors import UserError
from damageseg.formats.masks import MaskFile
from damageseg.formats.shapes import Shape

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Sample:
    """A photo with its labels. Readers leave the digests, and a size that their format lacks, unset."""

    name: str  # posix path within the dataset's image folder; two splits or datasets may share one
    photo: Path
    size: tuple[int, int] = (0, 0)  # upright width, height
    shapes: tuple[Shape, ...] = field(default=(), compare=False, repr=False)  # in file order
    mask: MaskFile | None = field(default=None, compare=False, repr=False)
    split: str | None = None  # as the dataset declares it
    digest: str = ""
    label_digest: str = ""
    resolution: float | None = None  # metres a pixel, for imagery from above
    nodata: Literal["declared", "black"] | None = None  # how to tell the pixels that show no ground
    is_vacant: bool = False  # its labels say that it shows only background
    original: str = field(default="", compare=False)  # the digest of the photo that it is our copy of
    aspect: float = 1.0  # a pixel's height on the ground over its width

    @property
    def is_empty(self) -> bool:
        return not self.shapes and self.mask is None and not self.is_vacant


@dataclass
class Dataset:
    samples: list[Sample] = field(default_factory=list)
    colors: dict[str, str | None] = field(default_factory=dict)  # every label it declares, used or not
    skipped: Counter[str] = field(default_factory=Counter)  # by what they are, in the plural
    problems: list[str] = field(default_factory=list)  # photos that cannot be used
    flaws: list[str] = field(default_factory=list)  # worth mending, but no reason to stop
    lists_val: bool = False  # it has a list of validation photos, even an empty one
    lone_subset: bool = False  # its one split is only the subset name of a CVAT task
    model_labelled: bool = False
    damage: list[str] = field(default_factory=list)  # the labels that it says mean damage

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Around the reading of one photo, so that all bad ones are listed at once."""
        try:
            yield
        except UserError as error:
            self.problems.append(str(error))
