"""The land that `tiles` takes for mapped when it is given no --aoi."""

import numpy as np
import pytest
import shapely
from geo_makers import UTM, house
from rasterio.crs import CRS

from damageseg.formats.geo.cutting import extent
from damageseg.formats.geo.outlines import Outlines


def village(east=0, south=0, step=20, count=8):
    return [house(east + x * step, south + y * step) for x in range(count) for y in range(count)]


def mapped(shapes):
    crs = CRS.from_string(UTM)
    return extent(Outlines(np.array(shapes), crs=crs)).to_crs(crs).geometries[0]


@pytest.mark.parametrize("strays", [[], [house(400, 0)], [house(-9000, 7000), house(-9020, 7000)]])
def test_strays_do_not_widen_it(strays):
    box = shapely.box(*shapely.total_bounds(village()))
    assert (mapped(village() + strays) ^ box).area < 1


def test_the_land_between_two_mapped_places_is_left_out():
    shapes = village() + village(3000, 3000)
    area = mapped(shapes).buffer(0.01)
    assert area.covers(shapely.union_all(shapes))
    assert not area.intersects(house(700, 700, 1800, 1800) | house(2000, 0, 1000, 1000))


@pytest.mark.parametrize("shapes", [village(step=700), village(count=1), [house(0, 0), house(900, 900)]])
def test_the_fields_between_scattered_farms_are_kept(shapes):
    assert mapped(shapes).area == pytest.approx(shapely.box(*shapely.total_bounds(shapes)).area, rel=1e-3)
