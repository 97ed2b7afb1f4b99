import re
from dataclasses import replace

import numpy as np
import pytest
import shapely
from grade_makers import GRADES, ROOFS
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from villages import NORTH, SIDE, UTM, WEST, Village, write_raster

from damageseg.errors import UserError
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.blocks import by_blocks
from damageseg.formats.geo.buildings import array_reader
from damageseg.formats.geo.outlines import Outlines

VILLAGE = Village.draw()
OUTLINES = Outlines(np.array(VILLAGE.outlines), crs=CRS.from_string(UTM))


def place(folder, after=None, before=None, pixels=VILLAGE.before, **options):
    later = write_raster(folder / "after.tif", VILLAGE.after, **after or {})
    earlier = write_raster(folder / "before.tif", pixels, **before or {})
    return ImagePair.open(later, earlier).place(OUTLINES, 0.5, **options)


def reported(note):
    east, across, north, up = re.search(r"([\d.]+) m (east|west) and ([\d.]+) m (north|south)", note).groups()
    return float(east) * (1 if across == "east" else -1), float(north) * (1 if up == "north" else -1)


def assert_outlines_hold_their_roofs(placed):
    for shape, grade in zip(placed.shapes, VILLAGE.grades, strict=True):
        left, top, right, bottom = np.round(shape.bounds).astype(int)
        inner = slice(top + 2, bottom - 2), slice(left + 2, right - 2)
        for read, color in ((placed.scene.after, ROOFS[grade]), (placed.scene.before, ROOFS[GRADES[0]])):
            assert np.abs(read(*inner)[0].astype(int) - color).max() < 30


@pytest.mark.parametrize(
    ("east", "north", "grid"),
    [(7, -7, {}), (-10, 0, {"crs": "EPSG:4326", "zoom": 1.3}), (2.3, 9.4, {"crs": "EPSG:3857", "zoom": 0.8})],
)
@pytest.mark.parametrize("misplaced", ["before", "after"])
def test_the_misplaced_image_moves_to_the_outlines(tmp_path, misplaced, east, north, grid):
    placed = place(tmp_path, **{misplaced: {"east": east, "north": north} | grid})
    sign = 1 if misplaced == "before" else -1
    assert reported(placed.note) == pytest.approx((sign * east, sign * north), abs=0.45)
    assert f"The {'earlier' if misplaced == 'before' else 'later'} one was moved" in placed.note
    assert_outlines_hold_their_roofs(placed)


@pytest.mark.parametrize("later", [0, -6])
def test_both_images_move_to_outlines_that_were_drawn_on_a_third(tmp_path, later):
    placed = place(tmp_path, {"east": 7 + later, "north": 5}, {"east": 7, "north": 5})
    assert "Both were moved" in placed.note
    assert reported(placed.note.partition("Both")[2]) == pytest.approx((7 + later, 5), abs=0.45)
    assert_outlines_hold_their_roofs(placed)


def test_later_files_that_are_off_by_different_amounts_each_move_by_their_own(tmp_path):
    here, there = ({"east": east} for east in (0, 400))
    later = [
        write_raster(tmp_path / "a.tif", VILLAGE.after, **here, north=9),
        write_raster(tmp_path / "b.tif", VILLAGE.after, **there, north=-4),
    ]
    earlier = [write_raster(tmp_path / f"{at['east']}.tif", VILLAGE.before, **at) for at in (here, there)]
    both = np.append(OUTLINES.geometries, shapely.transform(OUTLINES.geometries, np.array([400, 0]).__add__))
    placed = ImagePair.open(later, earlier).place(replace(OUTLINES, geometries=both), 0.5)
    assert re.search(r"of their own: (a\.tif \([89]|b\.tif \([34])", placed.note)
    for shapes in np.split(placed.shapes, 2):
        assert_outlines_hold_their_roofs(replace(placed, shapes=shapes))


def test_a_folder_that_holds_both_dates_is_refused(tmp_path):
    place(tmp_path)
    with pytest.raises(UserError, match=r"before\.tif is given as imagery from both"):
        ImagePair.open(tmp_path, tmp_path / "before.tif")


def test_what_is_outside_the_imagery_is_judged_after_the_move(tmp_path):
    after = write_raster(tmp_path / "after.tif", VILLAGE.after, east=10)
    pair = ImagePair.open(after, write_raster(tmp_path / "before.tif", VILLAGE.before))
    edges = [shapely.box(WEST + east, NORTH - 20, WEST + east + 6, NORTH - 14) for east in (1, 162)]
    shapes = pair.place(replace(OUTLINES, geometries=np.array(edges + VILLAGE.outlines)), 0.5).shapes
    assert shapely.is_empty(shapes[:2]).tolist() == [False, True]


def test_images_that_agree_keep_their_own_pixels(tmp_path):
    placed, whole = place(tmp_path), (slice(0, SIDE),) * 2
    assert "neither was moved" in placed.note
    assert np.array_equal(placed.scene.before(*whole)[0], VILLAGE.before)
    assert np.array_equal(placed.scene.after(*whole)[0], VILLAGE.after)


def test_outlines_that_were_found_in_the_earlier_image_keep_it_in_place(tmp_path):
    assert "The later one was moved" in place(tmp_path, before={"east": 5}, found=True).note


@pytest.mark.parametrize("pixels", [np.rot90(Village.draw(1).before), np.full((SIDE, SIDE, 3), 99, np.uint8)])
def test_no_shift_is_made_up_for_images_that_do_not_match(tmp_path, pixels):
    placed = place(tmp_path, pixels=pixels)
    assert "could not be matched" in placed.note
    assert np.array_equal(placed.scene.before(slice(0, SIDE), slice(0, SIDE))[0], pixels)


@pytest.mark.parametrize("east", [160, 9000])
def test_images_side_by_side_or_apart_are_an_error(tmp_path, east):
    with pytest.raises(UserError, match=r"after\.tif .*before\.tif .* do not overlap"):
        place(tmp_path, before={"east": east})


def test_outlines_of_another_place_are_an_error(tmp_path):
    pair = ImagePair.open(write_raster(tmp_path / "after.tif", VILLAGE.after), None)
    with pytest.raises(UserError, match="None of the 1 outlines overlaps"):
        pair.place(Outlines(np.array([shapely.box(-60, 1, -59.999, 1.001)])))


PIXELS = np.random.default_rng(0).integers(0, 255, (300, 600, 3), np.uint8)
SPANS = st.builds(lambda start, size: slice(start, start + size), st.integers(-300, 600), st.integers(1, 600))


@given(SPANS, SPANS)
def test_blocks_give_the_same_windows(rows, columns):
    read = array_reader(PIXELS)
    assert all(map(np.array_equal, by_blocks(read)(rows, columns), read(rows, columns)))
