"""The class scheme of photos that are sorted into folders. It has no background."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from damageseg.classes import IGNORE, Scheme, SchemeClass, label_key
from damageseg.errors import UserError
from damageseg.formats.colors import distinct_colors
from damageseg.formats.schemes import IGNORED, PRESET_ROLES, listed, with_damage

INTACT = ("intact", "undamaged", "nodamage", "no-damage", "notdamaged", "not-damaged")  # as `label_key`s


def folder_scheme(labels: Collection[str]) -> Scheme:
    """Of two classes, an intact one makes the other damage. Presets tell it only if they know every class."""
    spellings = {label_key(label): label for label in sorted(labels)}
    ignore = tuple(spellings.pop(key) for key in IGNORED if key in spellings)
    if not 2 <= len(spellings) < IGNORE:
        raise UserError(
            f"A classifier needs 2 to {IGNORE - 1} classes, each a folder of photos, but the data has "
            f"{len(spellings)}: {listed(list(spellings.values())[:20])}. Name their parent in --data.root."
        )
    intact = [key for key in sorted(spellings) if key in INTACT]
    others = sorted(spellings.keys() - intact)
    damage = others if len(intact) == len(others) == 1 else []
    if PRESET_ROLES.keys() >= set(others):  # beside `debris`, an unknown `collapsed` would count as sound
        damage = damage or [key for key in others if PRESET_ROLES[key] == "damage"]
    classes = (
        SchemeClass(spellings[key], color, role="damage" if key in damage else None)
        for key, color in zip(intact + others, distinct_colors([None] * len(spellings)), strict=True)
    )
    return Scheme(tuple(classes), ignore)


def scene_damage(scheme: Scheme, damage: Sequence[str]) -> Scheme:
    """`with_damage`, for classes that exclude each other. Only damage has a role among them."""
    scheme = with_damage(scheme, damage)
    if len(scheme.ids("damage")) == len(scheme):
        raise UserError(
            f"All of {listed(scheme.names)} count as damage, so every photo would rank the same. "
            "Name only the worse of them in --data.damage."
        )
    classes = (entry if entry.role == "damage" else replace(entry, role=None) for entry in scheme.classes)
    return replace(scheme, classes=tuple(classes))
