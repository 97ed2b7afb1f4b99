"""Vector files in and out, with every feature and attribute kept."""

import json
import sqlite3
import struct

import numpy as np
import pyogrio
import pytest
import shapely
from geo_makers import EAST, NORTH, UTM, house, in_crs, write_features, write_layer
from rasterio.crs import CRS

from damageseg.errors import UserError
from damageseg.formats.geo.outlines import Outlines, read_outlines, write_outlines

SQUARE = {
    "type": "Polygon",
    "coordinates": [[[15, 60], [15.001, 60], [15.001, 60.001], [15, 60.001], [15, 60]]],
}


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "EPSG:3006"])
def test_areas_are_true_and_places_agree_in_any_crs(tmp_path, name, crs):
    outlines = read_outlines(write_layer(tmp_path / name, [in_crs(house(0, 0), crs)], crs, kind="Polygon"))
    assert outlines.areas() == pytest.approx([80 / 0.9996**2], rel=1e-4)  # UTM's scale on its meridian
    assert outlines.to_crs(CRS.from_string(UTM)).geometries[0].hausdorff_distance(house(0, 0)) < 0.01


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_any_folder_name_will_do(tmp_path, suffix):
    (tmp_path / "plain").mkdir()
    write_layer(tmp_path / "plain" / f"a{suffix}", [house(0, 0)], kind="Polygon")
    folder = (tmp_path / "plain").rename(tmp_path / "Київ; new! #1")
    assert read_outlines(folder / f"a{suffix}").geometries[0].equals(house(0, 0))


def test_broken_shapes_are_repaired_and_counted_and_none_is_dropped(tmp_path):
    ring = SQUARE["coordinates"][0]
    geometries = [
        {"type": "Polygon", "coordinates": [[ring[at] for at in (0, 2, 1, 3, 0)]]},  # a bow tie
        {"type": "Polygon", "coordinates": [ring[:-1]]},
        {"type": "Polygon", "coordinates": [[[*point, 12] for point in ring]]},
        {"type": "LineString", "coordinates": ring},
        {"type": "GeometryCollection", "geometries": [SQUARE, {"type": "Point", "coordinates": [15, 60]}]},
        {"type": "LineString", "coordinates": ring[:2]},
        {"type": "Point", "coordinates": ring[0]},
        None,
    ]
    outlines = read_outlines(write_features(tmp_path / "a.geojson", geometries))
    assert shapely.area(outlines.geometries) == pytest.approx(np.array([0.5, 1, 1, 1, 1, 0, 0, 0]) * 1e-6)
    assert outlines.repaired == 2 and shapely.is_valid(outlines.geometries).all()
    for name in ("b.gpkg", "b.geojson"):
        write_outlines(tmp_path / name, outlines)
        assert read_outlines(tmp_path / name).areas() == pytest.approx(outlines.areas())


def test_a_curve_becomes_a_polygon(tmp_path):
    points = struct.pack("<6d", EAST - 5, NORTH, EAST + 5, NORTH, EAST - 5, NORTH)
    circle = struct.pack("<BIIBII", 1, 10, 1, 1, 8, 3) + points  # a CurvePolygon of one CircularString
    pyogrio.raw.write(
        tmp_path / "a.gpkg", np.array([circle], object), [], [], crs=UTM, geometry_type="Unknown"
    )
    assert read_outlines(tmp_path / "a.gpkg").areas() == pytest.approx([25 * np.pi], rel=0.01)


def test_attributes_keep_their_types_and_nulls(tmp_path):
    full = {"fid": "a", "geom": 2.5, "osm": 2**60 + 1, "floors": 3, "lived_in": True, "name": "Київ"}
    full |= {"Name": "=1+1", "built": "1999-12-31", "seen": "2022-03-04T05:06:07+02:00"}
    rows = [full, dict.fromkeys(full) | {"fid": "a"}]
    outlines = read_outlines(write_features(tmp_path / "in.geojson", [SQUARE, SQUARE], rows))
    write_outlines(tmp_path / "out.gpkg", outlines)
    write_outlines(tmp_path / "out.geojson", read_outlines(tmp_path / "out.gpkg"))
    features = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    renamed = [{"Name_1" if key == "Name" else key: value for key, value in row.items()} for row in rows]
    assert [feature["properties"] for feature in features] == renamed
    with sqlite3.connect(tmp_path / "out.gpkg") as database:
        kinds = dict(row[1:3] for row in database.execute("pragma table_info(out)"))
    expected = {"osm": "INTEGER", "lived_in": "BOOLEAN", "built": "DATE", "seen": "DATETIME", "geom": "REAL"}
    assert kinds.items() >= expected.items()


def test_a_geopackages_key_and_clashing_columns_are_kept(tmp_path):
    path = write_layer(tmp_path / "a.gpkg", [house(0, 0)], fid=np.array([77]), Grade=np.array([2]))
    columns = read_outlines(path).with_columns({"grade": np.array(["minor"])}).columns
    assert {name: values[0] for name, values in columns.items()} == {
        "fid": 77,
        "Grade_1": 2,
        "grade": "minor",
    }


def test_no_buildings_are_a_layer_too(tmp_path):
    for name in ("a.gpkg", "a.geojson"):
        write_outlines(tmp_path / name, Outlines(np.empty(0, object), {"area": np.empty(0)}))
        assert len(read_outlines(tmp_path / name)) == 0


def test_the_one_polygon_layer_is_chosen_and_two_are_asked_about(tmp_path):
    write_layer(path := tmp_path / "a.gpkg", [shapely.Point(EAST, NORTH)], layer="doors", kind="Point")
    write_layer(path, [house(0, 0)], layer="houses", kind="Polygon")
    assert len(read_outlines(path)) == 1
    write_layer(path, [house(0, 0), house(20, 0)], layer="plots", kind="Polygon")
    with pytest.raises(UserError, match=r"several layers.*houses, plots.*\|layername="):
        read_outlines(path)
    assert len(read_outlines(f"{path}|layername=Plots")) == 2
    with pytest.raises(UserError, match="only points"):
        read_outlines(f"{path}|layername=doors")


def test_a_missing_or_false_crs_is_named(tmp_path):
    write_layer(tmp_path / "a.shp", [house(0, 0)], kind="Polygon")
    (tmp_path / "a.prj").unlink()
    with pytest.raises(UserError, match=r"a\.shp has no CRS.*\.prj"):
        read_outlines(tmp_path / "a.shp")
    with pytest.raises(UserError, match="claims longitudes"):
        read_outlines(write_features(tmp_path / "a.geojson", [shapely.geometry.mapping(house(0, 0))]))


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = write_layer(tmp_path / "a.shp", [house(0, 0), house(20, 0)], kind="Polygon")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(UserError, match=r"a\.shp is cut short"):
        read_outlines(path)
    (tmp_path / "cut.geojson").write_text('{"type": "FeatureCollection", "features": [{"ty')
    with pytest.raises(UserError, match=r"cut\.geojson cannot be read"):
        read_outlines(tmp_path / "cut.geojson")


RING = SQUARE["coordinates"][0]
FEATURE = {"type": "Feature", "geometry": SQUARE, "properties": {}}


def collection(path, features, **members):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features} | members))
    return path


@pytest.mark.parametrize(
    "change",
    [
        {"type": "Featur"},
        {"geometry": SQUARE | {"type": "Polygn"}},
        {"geometry": SQUARE | {"coordinates": RING}},
        {"geometry": SQUARE | {"coordinates": [[[float("nan"), 60], *RING]]}},
        {"geometry": {"type": "MultiPolygon", "coordinates": [[RING], [[["15", 60], *RING]]]}},
        {"geometry": {"type": "GeometryCollection", "geometries": [SQUARE, {"type": "Polygon"}]}},
    ],
)
def test_a_feature_that_gdal_would_lose_is_named(tmp_path, change):
    with pytest.raises(UserError, match=r"a\.geojson has damaged.*number 2,"):
        read_outlines(collection(tmp_path / "a.geojson", [FEATURE, FEATURE | change, FEATURE]))


def test_a_broken_line_is_named(tmp_path):
    line, path = json.dumps(FEATURE), tmp_path / "a.geojsonl"
    path.write_text(f"{line}\r\n\r\n{line}\n")
    assert len(read_outlines(path)) == 2
    path.write_text(f"{line}\n{line[:60]}\n{line}\n")
    with pytest.raises(UserError, match="number 2,"):
        read_outlines(path)


def test_a_saved_page_of_a_service_is_refused(tmp_path):
    path = tmp_path / "a.json"
    assert len(read_outlines(collection(path, [FEATURE], numberMatched=1, numberReturned=1))) == 1
    for mark in ({"numberMatched": 9, "numberReturned": 1}, {"properties": {"exceededTransferLimit": True}}):
        with pytest.raises(UserError, match="one page"):
            read_outlines(collection(path, [FEATURE], **mark))
    (tmp_path / "a.xml").write_text("<OGRWFSDataSource></OGRWFSDataSource>")
    with pytest.raises(UserError, match="Give its address"):
        read_outlines(tmp_path / "a.xml")


def test_an_impossible_date_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.geojson cannot be read.*[Dd]ay"):
        read_outlines(write_features(tmp_path / "a.geojson", [SQUARE], [{"built": "2020-02-31"}]))


def test_large_ids_with_gaps_stay_exact_in_geojson(tmp_path):
    shapes = [in_crs(house(east, 0), "EPSG:4326").__geo_interface__ for east in (0, 20, 40)]
    path = write_features(tmp_path / "a.geojson", shapes, [{"id": 2**60 + 1}, {}, {"id": 7}])
    assert read_outlines(path).columns["id"].tolist() == [2**60 + 1, None, 7]


def test_a_prj_file_that_is_not_utf_8_is_named(tmp_path):
    path = write_layer(tmp_path / "a.shp", [house(0, 0)], kind="Polygon")
    prj = path.with_suffix(".prj")
    prj.write_bytes(prj.read_bytes().replace(b"Greenwich", "Гринвич".encode("cp1251")))
    with pytest.raises(UserError, match=r"a\.shp cannot be read"):
        read_outlines(path)
