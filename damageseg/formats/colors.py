"""Colours for classes that were given none."""

import colorsys
import itertools
from collections.abc import Iterator, Sequence

from PIL import ImageColor

from damageseg.formats.presets import BLUE, GREEN, GREY, ORANGE, PURPLE, RED

GOLDEN_TURN = 0.381966  # hues this far apart never bunch up


def parse_color(value: object) -> str | None:
    try:
        return "#" + bytes(ImageColor.getrgb(value)[:3]).hex() if isinstance(value, str) else None
    except ValueError:
        return None


def distinct_colors(wanted: Sequence[str | None]) -> list[str]:
    """Keep each colour at its first use, and fill the gaps. The first class is the background."""
    taken = set(wanted) | {GREY}
    spare = (color for color in _spare_colors() if color not in taken)
    colors: list[str] = []
    for color in wanted:
        if not colors and not color and GREY not in wanted:
            color = GREY
        colors.append(color if color and color not in colors else next(spare))
    return colors


def _spare_colors() -> Iterator[str]:
    yield from (RED, BLUE, GREEN, ORANGE, PURPLE)
    for step in itertools.count():
        rgb = colorsys.hsv_to_rgb((0.5 + step * GOLDEN_TURN) % 1, 0.8, (0.95, 0.75, 0.55)[step % 3])
        yield "#" + bytes(round(255 * channel) for channel in rgb).hex()
