import cv2
import numpy as np
import pytest
import shapely

from damageseg.formats.geo.buildings import Building, Scene, array_reader
from damageseg.formats.geo.xbd import find_tiles
from damageseg.formats.photos import read_photo
from damageseg.inference.assessment import obstacle

HOUSE = Building.from_shape(shapely.box(90, 90, 110, 114))


def picture(*patches):
    rng = np.random.default_rng(0)
    pixels = cv2.resize(rng.integers(60, 140, (50, 50, 3), np.uint8), (200, 200))
    pixels[90:114, 90:110] = (170, 80, 60)
    for area, value in patches:
        pixels[area] = value
    return pixels


def cause(after, building=HOUSE, valid=None):
    return obstacle(Scene(array_reader(after, valid), None, 0.5), building, False)


@pytest.mark.parametrize(
    ("area", "value", "expected"),
    [
        (np.s_[90:114, 90:110], 255, None),  # a white roof
        (np.s_[90:114, 90:110], 0, None),  # a black one
        (np.s_[87:117, 87:113], 255, None),  # with wide eaves
        (np.s_[90:114, :], 250, None),  # in a row of white roofs
        (np.s_[:80], 255, None),  # beside a cloud
        (np.s_[75:130, 75:125], 235, "cloud"),
        (np.s_[:, 100:], 255, "cloud"),  # over half of it
        (np.s_[:, 100:], 0, "nodata"),  # black fill that the file does not declare
    ],
)
def test_what_is_blank_beyond_the_roof_hides_it(area, value, expected):
    assert cause(picture((area, value))) == expected


def test_a_white_warehouse_is_no_cloud():
    warehouse = Building.from_shape(shapely.box(20, 30, 180, 170))
    assert cause(picture((np.s_[30:170, 20:180], 252)), warehouse) is None


def test_thick_haze_hides_and_thin_haze_does_not():
    noise = np.random.default_rng(0).normal(0, 2, (200, 200, 3))
    thick, thin = ((picture() * (1 - haze) + 235 * haze + noise).astype(np.uint8) for haze in (0.9, 0.4))
    assert (cause(thick), cause(thin)) == ("cloud", None)


def test_a_little_nodata_is_borne_and_more_is_not():
    columns = np.indices((200, 200))[1]
    assert [cause(picture(), valid=columns >= edge) for edge in (92, 100)] == [None, "nodata"]


def test_the_earlier_image_counts_only_where_the_run_needs_it():
    scene = Scene(array_reader(picture()), array_reader(picture((np.s_[:], 255))), 0.5)
    assert [obstacle(scene, HOUSE, needs) for needs in (False, True)] == [None, "cloud in the earlier image"]


def test_a_district_drawn_as_one_shape_is_not_read():
    assert cause(picture(), Building.from_shape(shapely.box(0, 0, 1e6, 1e6))) == "too large for a building"


def test_hardly_any_building_that_xbd_graded_is_called_hidden(real_data):
    causes = []
    for tile in find_tiles(real_data / "xbd" / "test"):
        scene = Scene(
            *(array_reader(read_photo(p).pixels) for p in (tile.after, tile.before)), tile.resolution
        )
        graded = (each for each in tile.buildings if each.subtype != "un-classified")
        causes += [obstacle(scene, Building.from_shape(each.polygon), True) for each in graded]
    assert len(causes) > 200 and sum(map(bool, causes)) <= 2
