"""The class scheme: which labels make which class, and what counts as damage."""

import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

IGNORE = 255
MIN_ASSESSED_SHARE = 0.01

Role = Literal["structure", "damage"]


def label_key(label: str) -> str:
    """Labels match whatever their case and spacing, and however a system encodes their accents."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


@dataclass(frozen=True)
class SchemeClass:
    name: str
    color: str  # "#rrggbb"
    labels: tuple[str, ...] = ()  # dataset labels merged into it, besides its own name
    role: Role | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class Scheme:
    """A class's id is its position, and the first is the background."""

    classes: tuple[SchemeClass, ...]
    ignore: tuple[str, ...] = ()
    smaller_on_top: bool = False  # within a z_order, paint by area and not by class order

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def palette(self) -> np.ndarray:  # [classes, 3] uint8
        return np.array([list(bytes.fromhex(entry.color[1:])) for entry in self.classes], np.uint8)

    @cached_property
    def label_ids(self) -> dict[str, int]:
        """Class id, or IGNORE, by `label_key`."""
        ids = {label_key(entry.name): index for index, entry in enumerate(self.classes)}
        ids |= {label_key(label): index for index, entry in enumerate(self.classes) for label in entry.labels}
        return ids | {label_key(label): IGNORE for label in self.ignore}

    def ids(self, role: Role) -> list[int]:
        return [index for index, entry in enumerate(self.classes) if entry.role == role]

    def damage_share(self, pixels: Sequence[float] | np.ndarray) -> float | None:
        """Damage over structure and damage, from pixels per class; None where it cannot be assessed."""
        counts = np.asarray(pixels, float)
        damage, structure = self.ids("damage"), self.ids("structure")
        assessed = counts[damage + structure].sum() if structure else counts.sum()
        if not damage or not assessed or assessed < MIN_ASSESSED_SHARE * counts.sum():
            return None
        return float(counts[damage].sum() / assessed)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, in the layout of a classes.yaml file."""
        classes = [asdict(entry) | {"labels": list(entry.labels)} for entry in self.classes]
        return {"classes": classes, "ignore": list(self.ignore), "smaller_on_top": self.smaller_on_top}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Scheme":
        classes = (SchemeClass(**entry | {"labels": tuple(entry["labels"])}) for entry in stored["classes"])
        return cls(tuple(classes), tuple(stored["ignore"]), stored["smaller_on_top"])
