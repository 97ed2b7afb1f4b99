"""A classes.yaml file, checked so that a slip in it cannot become a wrong model."""

import math
from pathlib import Path
from typing import Any

import yaml

from damageseg.classes import IGNORE, Scheme, SchemeClass, label_key
from damageseg.errors import UserError
from damageseg.files import check_format, read_yaml, write_text
from damageseg.formats.colors import distinct_colors, parse_color
from damageseg.formats.names import NOT_TEXT

FORMAT = 1
EXAMPLE = '{name: Crack, labels: [crack, fissure], color: "#d50000", role: damage, weight: 2}'


def write_scheme(path: Path, scheme: Scheme) -> None:
    write_text(path, yaml.safe_dump(scheme.to_dict(), sort_keys=False, allow_unicode=True))


def read_scheme(path: Path) -> Scheme:
    content = read_yaml(path)
    try:
        fields = _fields(content, ("classes", "ignore", "smaller_on_top", "format"), "the file")
        check_format({"format": FORMAT} | fields, FORMAT, path)
        return _scheme(fields)
    except ValueError as error:
        raise UserError(
            f"{path}: {error}. Under `classes:`, each class is written like - {EXAMPLE}"
        ) from error


def _fields(content: Any, known: tuple[str, ...], what: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise ValueError(f"{what} must have keys such as `{known[0]}:`")
    fields = {str(key).lower().replace("colour", "color"): value for key, value in content.items()}
    if strays := [key for key in fields if key not in known]:
        raise ValueError(f"{what} has the unknown key {strays[0]!r}; the keys are {', '.join(known)}")
    return fields


def _labels(value: Any, what: str) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [] if value is None else [value]
    if not all(type(item) in (str, int) and label_key(str(item)) for item in values):
        raise ValueError(f"{what} must be text; put quotes around words such as no, on or null")
    if any(NOT_TEXT.search(str(item)) for item in values):
        raise ValueError(f"{what} must be on one line, with no control characters")
    return tuple(map(str, values))


def _scheme(fields: dict[str, Any]) -> Scheme:
    entries = fields.get("classes")
    if not isinstance(entries, list) or not 2 <= len(entries) <= IGNORE:
        raise ValueError(f"`classes` must list 2 to {IGNORE} classes, the background first")
    classes = [_class(entry, f"class {number}") for number, entry in enumerate(entries, 1)]
    ignore = _labels(fields.get("ignore"), "`ignore`")
    owners: dict[str, int] = {}
    for owner, labels in enumerate([*((entry["name"], *entry["labels"]) for entry in classes), ignore]):
        for label in labels:
            if owners.setdefault(label_key(label), owner) != owner:
                raise ValueError(f"{label!r} appears in two places, but a label can belong to only one")
    if not isinstance(smaller_on_top := fields.get("smaller_on_top", False), bool):
        raise ValueError("`smaller_on_top` must be true or false")
    given = [entry["color"] for entry in classes]
    if shared := [color for color in given if color and given.count(color) > 1]:
        raise ValueError(f"two classes have the colour {shared[0]}")
    for entry, color in zip(classes, distinct_colors(given), strict=True):
        entry["color"] = color
    return Scheme(tuple(SchemeClass(**entry) for entry in classes), ignore, smaller_on_top)


def _class(entry: Any, what: str) -> dict[str, Any]:
    if isinstance(entry, str) and entry.startswith("name:"):
        raise ValueError(f"{what} needs a plain space after `name:`")
    entry = {"name": entry} if isinstance(entry, str) else entry
    fields = _fields(entry, ("name", "labels", "color", "role", "weight"), what)
    if len(names := _labels(fields.get("name"), f"the name of {what}")) != 1:
        raise ValueError(f"{what} needs one name")
    what = f"class {names[0]!r}"
    color = parse_color(fields.get("color"))
    if "color" in fields and color is None:
        raise ValueError(f'the colour of {what} must be like "#d50000", with the quotes')
    role = fields.get("role")
    if (role := role.lower() if isinstance(role, str) else role) not in (None, "structure", "damage"):
        raise ValueError(f"the role of {what} must be structure or damage")
    try:
        weight = float(fields.get("weight", 1))
    except (TypeError, ValueError, OverflowError):
        weight = math.nan
    if not 0 < weight < math.inf:
        raise ValueError(f"the weight of {what} must be a number above 0, such as 1.5")
    labels = _labels(fields.get("labels"), f"the labels of {what}")
    return {"name": names[0], "labels": labels, "color": color, "role": role, "weight": weight}
