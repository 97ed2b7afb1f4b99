"""One class scheme for masks whose prompts come from drawn boxes, a detector and a classifier."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from damageseg.classes import IGNORE, Scheme, SchemeClass, label_key
from damageseg.errors import UserError
from damageseg.formats.colors import distinct_colors
from damageseg.formats.presets import GREY, RED
from damageseg.formats.schemes import listed, with_damage

BLANK = Scheme((SchemeClass("Background", GREY),), smaller_on_top=True)


def known_to(scheme: Scheme, labels: Iterable[str]) -> list[str]:
    return [label for label in labels if scheme.label_ids.get(label_key(label), IGNORE) != IGNORE]


def check_damage(damage: Sequence[str], schemes: Sequence[Scheme]) -> None:
    """`--damage` serves the classifier, the boxes and the true masks, each of which has its own names."""
    if unknown := [label for label in damage if not any(known_to(each, [label]) for each in schemes)]:
        names = dict.fromkeys(name for each in schemes for name in each.names)
        raise UserError(f"--damage {unknown[0]!r} is no class here. Choose from {listed(names)}.")


def namesake(scheme: Scheme, entry: SchemeClass) -> int | None:
    ids = (scheme.label_ids.get(label_key(label)) for label in (entry.name, *entry.labels))
    return next((found for found in ids if found not in (None, 0, IGNORE)), None)


def extended(scheme: Scheme, entries: Iterable[SchemeClass]) -> tuple[Scheme, list[str]]:
    """The scheme with those classes added that it lacks, and the name that each of them has in it."""
    classes, names = list(scheme.classes), []
    for entry in entries:
        if (found := namesake(scheme, entry)) is not None:
            classes[found] = replace(classes[found], role=classes[found].role or entry.role)
        elif label_key(entry.name) in scheme.label_ids:
            raise UserError(
                f"A model finds {entry.name!r}, which --classes takes for background or ignores. "
                "Give it a class of its own."
            )
        else:
            free = tuple(label for label in entry.labels if label_key(label) not in scheme.label_ids)
            classes.append(replace(entry, labels=free))
        names.append(classes[-1 if found is None else found].name)
    colors = distinct_colors([entry.color for entry in classes])
    classes = [replace(entry, color=color) for entry, color in zip(classes, colors, strict=True)]
    return replace(scheme, classes=tuple(classes)), names


def with_points(scheme: Scheme, damage_names: Sequence[str]) -> tuple[Scheme, dict[str, str]]:
    """The scheme, and the class that a photo's points are painted in, by the classifier's name for it."""
    entries = [SchemeClass(name, RED, role="damage") for name in damage_names]
    damage, is_new = scheme.ids("damage"), all(namesake(scheme, entry) is None for entry in entries)
    if is_new and len(damage) == 1:
        return scheme, dict.fromkeys(damage_names, scheme.names[damage[0]])
    if is_new and len(scheme) > 1 and not damage:
        raise UserError(
            f"It is unclear which class of the boxes means damage, as the classifier's {damage_names[0]!r} "
            f"does. Name it with --damage, from {listed(scheme.names[1:])}."
        )
    scheme, names = extended(scheme, entries)
    return scheme, dict(zip(damage_names, names, strict=True))


def with_known_damage(scheme: Scheme, damage: Sequence[str]) -> Scheme:
    return with_damage(scheme, known_to(scheme, damage))
