from unittest.mock import patch

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import features
from scipy import ndimage

from damageseg.inference.tracing import Mender, trace


def traced(mask, rows):
    with patch("damageseg.inference.tracing.HELD_CORNERS", 20):
        mender, found = Mender(size := mask.shape[::-1]), []
        for top in range(0, len(mask), rows):
            whole, pieces = trace(band := mask[top : top + rows], top, size)
            found += [whole, mender.add(pieces, top + len(band))]
    return np.concatenate(found)


def burned(polygons, shape):
    return features.rasterize(polygons, shape) == 1 if len(polygons) else np.zeros(shape, bool)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([0, 0.7, 3]))
def test_any_mask_gives_valid_polygons_that_differ_from_it_only_at_edges(seed, rows, blur):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), blur) > 0
    polygons = traced(mask, rows)
    assert shapely.is_valid(polygons).all() and shapely.box(0, 0, 50, 40).covers(polygons).all()
    wrong = burned(polygons, mask.shape) != mask
    assert wrong.mean() < 0.015 and len(polygons) == ndimage.label(mask)[1]
    assert not (wrong & (ndimage.minimum_filter(mask, 3) == ndimage.maximum_filter(mask, 3))).any()


@given(st.integers(1, 30))
def test_upright_shapes_keep_their_corners_wherever_the_bands_end(rows):
    yard = shapely.box(3, 2, 20, 25) - shapely.box(8, 8, 12, 15)
    shapes = [yard, shapely.box(20, 25, 30, 30), shapely.box(25, 5, 26, 6)]  # two meet at a corner
    polygons = sorted(traced(burned(shapes, (30, 30)), rows), key=lambda polygon: -polygon.area)
    assert len(polygons) == 3 and shapely.equals(polygons, shapes).all()
    assert shapely.get_num_coordinates(polygons).tolist() == [10, 5, 5]


@given(st.integers(1, 89))
def test_a_slanted_building_has_few_corners_and_its_true_area(degrees):
    building = shapely.affinity.rotate(shapely.box(20, 30, 80, 70), degrees)
    (polygon,) = traced(burned([building], (100, 100)), 37)
    assert shapely.get_num_coordinates(polygon) <= 40  # of up to 280
    assert (polygon & building).area / (polygon | building).area > 0.97
