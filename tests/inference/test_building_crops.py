import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from damageseg.data.sites import Site, SiteGroup, stacked
from damageseg.formats.geo.buildings import Building, Scene, array_reader
from damageseg.inference.crops import Framing

# Each pixel holds its own column and row.
PLACES = np.dstack([*np.meshgrid(range(250), range(250)), np.full((250, 250), 255)]).astype(np.uint8)
PAPER = Framing(side=60, span=60, context=0, jitter=30, before=False, resolution=0.5)
FITTED = Framing(side=64, span=16, context=2, jitter=0, before=False, resolution=0.5)
ELL = shapely.box(0, 0, 30, 20) - shapely.box(10, 0, 30, 12)


def corner_of(shape, pixels=PLACES, valid=None, rng=None):
    crop = PAPER.crop(Scene(array_reader(pixels, valid), None, 0.5), Building.from_shape(shape), rng)
    assert crop.images[0, ..., 2].mean() > 0.99 * 255
    return crop.images[0, 30, 30, :2].astype(int) - 30


@given(st.integers(-40, 260), st.integers(-40, 260), st.integers(1, 60))
def test_windows_reach_past_the_image(top, left, side):
    rgb, valid = array_reader(PLACES)(slice(top, top + side), slice(left, left + side))
    padded = np.pad(PLACES, ((99, 99), (99, 99), (0, 0)))[top + 99 :, left + 99 :][:side, :side]
    assert (rgb == padded).all() and (valid == (padded[..., 2] > 0)).all()


def test_the_papers_crop_lies_on_the_centroid_and_jitters_within_its_radius():
    shape = shapely.affinity.translate(ELL, 110, 100)
    centred = corner_of(shape)
    assert centred + 30 == pytest.approx(shape.centroid.coords[0], abs=0.5)
    moves = np.array([corner_of(shape, rng=np.random.default_rng(seed)) - centred for seed in range(100)])
    assert 27 < np.hypot(*moves.T).max() <= 30 and np.abs(moves.mean(0)).max() < 4


@pytest.mark.parametrize("emptiness", ["edge", "black", "nodata"])
def test_a_crop_moves_as_little_as_clears_empty_pixels(emptiness):
    pixels, valid, edge = PLACES.copy(), np.ones((250, 250), bool), 0 if emptiness == "edge" else 100
    if emptiness == "black":
        pixels[:, :edge] = 10
    else:
        valid[:, :edge] = False
    assert corner_of(shapely.box(edge + 5, 95, edge + 15, 105), pixels, valid).tolist() == [edge, 70]


@given(st.floats(0.6, 3), st.integers(0, 15), st.sampled_from([0.25, 0.5, 1]))
def test_the_outline_covers_the_roof_in_every_view(scale, view, resolution):
    shape = shapely.affinity.translate(shapely.affinity.scale(ELL, scale, scale, origin=(0, 0)), 70.3, 80.6)
    roof = shapely.contains_xy(shape, *np.meshgrid(np.arange(250) + 0.5, np.arange(250) + 0.5))
    pixels = stacked((np.dstack([roof] * 3).astype(np.uint8) * 255, np.ones_like(roof)))
    site = Site(
        "tile", "", "", None, [Building.from_shape(shape)], resolution, None, pixels.copy, pixels.nbytes
    )
    images, outline = SiteGroup.of(site, np.zeros(1, int), FITTED, turns=True).cut(pixels, 0, view)
    seen, drawn = images[0, ..., 0] > 127, outline > 0
    assert (seen & drawn).sum() / (seen | drawn).sum() > 0.75
    assert max(drawn.any(0).sum(), drawn.any(1).sum()) == pytest.approx(32, abs=2)


def test_a_small_building_is_seen_with_the_same_ground_at_any_resolution():
    shed = Building.from_shape(shapely.box(100, 100, 102, 102))
    assert [FITTED.window(shed, metres)[2] for metres in (0.25, 0.46, 1)] == [32, 16, 8]
    assert FITTED.window(Building.from_shape(shapely.box(0, 0, 1e6, 1e6)), 0.5)[2] == 2048
