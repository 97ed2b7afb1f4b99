"""From what `--data.classes` says, and the labels of a dataset, to a class scheme."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from damageseg.classes import IGNORE, Role, Scheme, SchemeClass, label_key
from damageseg.errors import UserError
from damageseg.formats.colors import distinct_colors, parse_color
from damageseg.formats.mask_values import value_label
from damageseg.formats.names import NOT_TEXT
from damageseg.formats.presets import PRESETS
from damageseg.formats.scheme_file import read_scheme

# As `label_key`s. Where a dataset has several names for the background, the first here is the one.
BACKGROUNDS = (
    "background",
    "bg",
    "undesignated",
    "other",
    "unlabelled",
    "unlabeled",
    label_key(value_label(0)),
)
IGNORED = ("ignore", "ignored", "void")
PRESET_ROLES: dict[str, Role | None] = {
    key: preset.classes[index].role for preset in PRESETS.values() for key, index in preset.label_ids.items()
}


def is_auto(spec: str | Scheme) -> bool:
    return isinstance(spec, str) and spec.lower() == "auto"


def resolve_scheme(spec: str, labels: Mapping[str, str | None], damage: Sequence[str] = ()) -> Scheme:
    """`spec` is a preset, `auto` or a file. Only `auto` uses `labels`, each with its colour."""
    if is_auto(spec):
        scheme = _auto(labels)
    elif spec.lower() in PRESETS:
        scheme = PRESETS[spec.lower()]
    elif (path := Path(spec).expanduser()).is_file():
        scheme = read_scheme(path)
    else:
        raise UserError(
            f"The class scheme {spec!r} is not a file. Give one, or {', '.join(PRESETS)} or auto."
        )
    return with_damage(scheme, damage)


def _auto(labels: Mapping[str, str | None]) -> Scheme:
    if odd := [label for label in labels if NOT_TEXT.search(label)]:
        raise UserError(f"The label {odd[0]!r} holds a control character. Rename it in the dataset.")
    # Sorted, so that class ids do not depend on which photo or dataset comes first.
    spellings = {label_key(label): label for label in sorted(labels, reverse=True)}
    ignore = tuple(spellings.pop(key) for key in IGNORED if key in spellings)
    background = next((spellings.pop(key) for key in BACKGROUNDS if key in spellings), "Background")
    names = [spellings[key] for key in sorted(spellings, key=_numbers_by_value)]
    if not 1 <= len(names) < IGNORE:
        raise UserError(
            f"The dataset has {len(names)} labels besides the background; `auto` takes 1 to {IGNORE - 1}. "
            + ("Merge some in a classes file." if names else "Draw regions, not only lines.")
        )
    colors = distinct_colors([None, *(parse_color(labels[name]) for name in names)])
    classes = (
        SchemeClass(name.strip(), color, role=PRESET_ROLES.get(label_key(name)))
        for name, color in zip([background, *names], colors, strict=True)
    )
    first, *rest = classes
    if background == value_label(0):
        first = replace(first, name="Background", labels=(background,))
    return Scheme((first, *rest), ignore, smaller_on_top=True)


def _numbers_by_value(key: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), key), key


def with_damage(scheme: Scheme, damage: Sequence[str]) -> Scheme:
    """Where labels are named as damage, their classes are the damage classes."""
    if not damage:
        return scheme
    ids = [scheme.label_ids.get(label_key(label), IGNORE) for label in damage]
    if IGNORE in ids:
        raise UserError(
            f"The damage label {damage[ids.index(IGNORE)]!r} is in no class. "
            f"Choose from {listed(scheme.names)}."
        )
    classes = (
        replace(entry, role="damage" if index in ids else None if entry.role == "damage" else entry.role)
        for index, entry in enumerate(scheme.classes)
    )
    return replace(scheme, classes=tuple(classes))


def unknown_labels(scheme: Scheme, labels: Iterable[str]) -> list[str]:
    return sorted(label for label in labels if label_key(label) not in scheme.label_ids)


def spelled_as(scheme: Scheme, uses: Mapping[str, int]) -> Scheme:
    """Put the dataset's own label first in each class, as CVAT imports only exact spellings."""
    classes = []
    for index, entry in enumerate(scheme.classes):
        if own := [label for label in uses if scheme.label_ids.get(label_key(label)) == index]:
            first = max(own, key=lambda label: (label_key(label) == label_key(entry.name), uses[label]))
            rest = (label for label in entry.labels if label_key(label) != label_key(first))
            entry = replace(entry, labels=(first, *rest))
        classes.append(entry)
    return replace(scheme, classes=tuple(classes))


def listed(labels: Iterable[str]) -> str:
    return ", ".join(map(repr, labels))
