import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import points_in_poly

from damageseg.classes import IGNORE, Scheme, SchemeClass
from damageseg.formats.brush import Brush
from damageseg.formats.paint import paint
from damageseg.formats.sample import Sample
from damageseg.formats.shapes import Ellipse, Polygon

CLASSES = tuple(SchemeClass(name, "#000000") for name in ("none", "a", "b"))
FULL = (24, 16)
sizes = st.tuples(st.integers(1, 50), st.integers(1, 50))
seeds = st.integers(0, 2**32 - 1)


def painted(*shapes, size=None, **options):
    return paint(Sample("p", Path("p"), FULL, shapes), Scheme(CLASSES, ("unsure",), **options), size)


def centres(size):
    return np.meshgrid(*((np.arange(n) + 0.5) * full / n for n, full in zip(size, FULL, strict=True)))


@given(seeds, st.integers(3, 12), sizes)
def test_a_polygon_covers_the_pixels_whose_centres_it_holds(seed, corners, size):
    points = np.random.default_rng(seed).uniform(-5, 30, (corners, 2))
    x, y = centres(size)
    expected = points_in_poly(np.column_stack([x.ravel(), y.ravel()]), points).reshape(x.shape)
    assert (painted(Polygon.through("a", 0, points), size=size) == expected).all()


def test_an_outline_of_thousands_of_points_is_filled():
    turn = np.linspace(0, 2 * np.pi, 5000)
    x, y = centres(FULL)
    circle = Polygon.through("a", 0, np.column_stack([12 + 7 * np.cos(turn), 8 + 7 * np.sin(turn)]))
    assert (painted(circle) == (np.hypot(x - 12, y - 8) < 7)).all()


@given(seeds, sizes)
def test_boxes_and_ellipses_turn_about_their_centres(seed, size):
    cx, cy, rx, ry, degrees = np.random.default_rng(seed).uniform(0.1, [24, 16, 15, 15, 360])
    x, y = centres(size)
    own = ((x - cx) + 1j * (y - cy)) * np.exp(-1j * math.radians(degrees))
    u, v = own.real / rx, own.imag / ry
    assert (painted(Ellipse("a", 0, cx, cy, rx, ry, degrees), size=size) == (u**2 + v**2 < 1)).all()
    turned = Polygon.rectangle("a", 0, (cx - rx, cy - ry, cx + rx, cy + ry), degrees)
    assert (painted(turned, size=size) == (np.maximum(abs(u), abs(v)) < 1)).all()


def test_rotation_is_clockwise_on_screen():
    mask = painted(Polygon.rectangle("a", 0, (4, 7, 20, 9), 45))
    assert mask[12, 16] and not mask[3, 16]


@given(
    arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))), st.integers(-4, 20), sizes, st.booleans()
)
def test_a_brush_paints_its_bitmap_at_any_size(bitmap, offset, size, by_column):
    runs, state = [0], False
    for value in bitmap.ravel("F" if by_column else "C"):
        if value != state:
            runs, state = [*runs, 0], value
        runs[-1] += 1
    height, width = bitmap.shape
    full = np.zeros((50, 50), bool)
    full[13 : 13 + height, 10 + offset : 10 + offset + width] = bitmap
    x, y = centres(size)
    brush = Brush("a", 0, np.array(runs), offset, 3, width, height, by_column)
    for shape in (brush, brush.trimmed()):
        assert (painted(shape, size=size) == full[10 + y.astype(int), 10 + x.astype(int)]).all()
    if bitmap.any():
        rows, columns = np.nonzero(bitmap)
        tight = (offset + columns.min(), 3 + rows.min(), offset + columns.max() + 1, 4 + rows.max())
        assert brush.trimmed().box == tight


@pytest.mark.parametrize(
    ("large", "small", "smaller_on_top", "winner"),
    [
        (("b", 0), ("a", 0), False, 2),
        (("b", 0), ("a", 1), False, 1),
        (("b", 0), ("a", 0), True, 1),
        (("b", 0), ("a", -1), True, 2),
        (("unsure", 0), ("b", 0), False, IGNORE),
    ],
)
def test_paint_order(large, small, smaller_on_top, winner):
    shapes = Polygon.rectangle(*large, (0, 0, 9, 9)), Polygon.rectangle(*small, (0, 0, 3, 3))
    for order in (shapes, shapes[::-1]):
        assert painted(*order, smaller_on_top=smaller_on_top)[1, 1] == winner
