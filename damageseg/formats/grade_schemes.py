"""Scales of damage grades. A grade's id is its position, from the lightest to the worst."""

from pathlib import Path

from damageseg.classes import Scheme, SchemeClass
from damageseg.errors import UserError
from damageseg.formats.scheme_file import read_scheme

BLUE, YELLOW, ORANGE, RED = "#4575b4", "#fee090", "#f46d43", "#a50026"  # apart without colour vision too
NONE = ("no-damage", "no damage", "undamaged", "none")
MINOR = ("minor-damage", "minor damage", "minor")
MAJOR = ("major-damage", "major damage", "major")
UNGRADED = ("un-classified", "unclassified", "not-assessed", "not assessed")

GRADE_PRESETS = {
    "grades4": Scheme(
        (
            SchemeClass("no-damage", BLUE, NONE),
            SchemeClass("minor-damage", YELLOW, MINOR, "damage"),
            SchemeClass("major-damage", ORANGE, MAJOR, "damage"),
            SchemeClass("destroyed", RED, role="damage"),
        ),
        UNGRADED,
    ),
    # The paper proposes three levels because minor damage is so hard to tell from none.
    "grades3": Scheme(
        (
            SchemeClass("none-or-minor", BLUE, ("none or minor", *NONE, *MINOR)),
            SchemeClass("major-damage", ORANGE, MAJOR, "damage"),
            SchemeClass("destroyed", RED, role="damage"),
        ),
        UNGRADED,
    ),
}


def grade_scheme(spec: str) -> Scheme:
    """`spec` is a preset or a classes file."""
    if spec.lower() in GRADE_PRESETS:
        return GRADE_PRESETS[spec.lower()]
    if (path := Path(spec).expanduser()).is_file():
        return read_scheme(path)
    raise UserError(
        f"--data.classes {spec} is not a file. Give one that lists the grades from the lightest to the "
        f"worst, or {' or '.join(GRADE_PRESETS)}."
    )
