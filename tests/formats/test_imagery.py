"""Georeferenced files of every kind give the same colours, in the right place."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
from geo_makers import UTM, noise, place, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from rasterio import Affine
from rasterio.crs import CRS

from damageseg.errors import UserError
from damageseg.formats.geo import mosaics
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geotags import is_georeferenced

RGB = noise()
NIR = noise(seed=1)[..., :1]


def read(source):
    imagery = Imagery.open(source)
    return imagery.read(imagery.grid)


@pytest.mark.parametrize(
    ("pixels", "colors"),
    [
        (RGB[..., ::-1], "blue green red"),
        (np.dstack([RGB, NIR]), "red green blue undefined"),
        (np.dstack([RGB, NIR]), None),  # GDAL calls the fourth band alpha
        (np.dstack([NIR, RGB[..., ::-1], NIR]), "undefined blue green red undefined"),
        (RGB.astype(np.uint16) * 257, None),
        (RGB.astype(np.int16), None),
        (RGB.astype(np.float32) / 255, None),
    ],
)
def test_bands_in_any_order_and_depth_give_the_same_colours(tmp_path, pixels, colors):
    found, valid = read(write_raster(tmp_path / "a.tif", pixels, colors=colors))
    assert np.array_equal(found, RGB) and valid.all()


def test_grey_and_palette(tmp_path):
    assert np.array_equal(read(write_raster(tmp_path / "grey.tif", NIR))[0], NIR.repeat(3, 2))
    with rasterio.open(path := write_raster(tmp_path / "palette.tif", NIR % 2), "r+") as file:
        file.write_colormap(1, {0: (10, 20, 30, 255), 1: (200, 100, 0, 255)})
    assert np.array_equal(read(path)[0], np.where(NIR % 2, (200, 100, 0), (10, 20, 30)))


@pytest.mark.parametrize("count", [2, 4, 8])
def test_unnamed_bands_are_refused_until_they_are_named(tmp_path, count):
    path = write_raster(tmp_path / "a.tif", np.dstack([RGB, RGB, RGB])[..., :count].astype(np.uint16))
    with pytest.raises(UserError, match=r"a\.tif does not say which .* red, green and blue.*colorinterp"):
        read(path)
    if count > 3:
        with rasterio.open(path, "r+") as file:
            file.descriptions = ("Blue", "Green", "Red", *["other"] * (count - 3))
        assert np.array_equal(read(path)[0], RGB[..., ::-1])


@pytest.mark.parametrize("kind", ["value", "alpha", "mask", "nan"])
def test_nodata_stays_nodata_and_does_not_darken_its_neighbours(tmp_path, kind):
    valid = np.indices((40, 60))[1] >= 21
    pixels = np.where(valid[..., None], (200, 0, 100), 0).astype(np.uint8)  # one band touches the value
    path = tmp_path / "a.tif"
    if kind == "alpha":
        write_raster(path, np.dstack([pixels + 50 * ~valid[..., None], 255 * valid]).astype(np.uint8))
    elif kind == "nan":
        write_raster(path, np.where(valid[..., None], pixels, np.nan).astype(np.float32))
    else:
        with rasterio.open(write_raster(path, pixels, nodata=0 if kind == "value" else None), "r+") as file:
            if kind == "mask":
                file.write_mask(valid)
    imagery = Imagery.open(path)
    assert np.array_equal(imagery.read(imagery.grid)[1], valid)
    for metres in (0.2, 0.7, 2):
        found, has_data = imagery.read(imagery.grid.resampled(metres))
        assert has_data[:, -1].all() and has_data.mean() == pytest.approx(valid.mean(), abs=0.04)
        assert np.abs(found[has_data] - np.array((200, 0, 100))).max() <= 3 and not found[~has_data].any()


def test_one_scaling_holds_for_every_file_and_window(tmp_path):
    ramp = np.linspace(100, 2000, 120).astype(np.uint16) * np.ones((40, 1), np.uint16)
    write_raster(tmp_path / "dark.tif", ramp[:, :60])
    write_raster(tmp_path / "light.tif", ramp[:, 60:], place(east=30))
    imagery = Imagery.open(tmp_path)
    row = imagery.read(imagery.grid)[0][0, :, 0].astype(int)
    assert (row[0], row[-1]) == (0, 255) and set(np.diff(row)) <= {0, 1, 2, 3}
    assert np.array_equal(imagery.read(imagery.grid, slice(0, 1), slice(10, 20))[0][0, :, 0], row[10:20])


@pytest.fixture(scope="module")
def quartered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quartered")
    for top, bottom in ((0, 17), (17, 40)):
        for left, right in ((0, 33), (33, 60)):
            part = RGB[top:bottom, left:right]
            write_raster(folder / "parts" / f"{top}-{left}.TIF", part, place(0.5, left / 2, top / 2))
    Image.fromarray(RGB).save(folder / "parts" / "preview.jpg")
    return Imagery.open(write_raster(folder / "whole.tif", RGB)), Imagery.open(folder / "parts")


@settings(max_examples=40)
@given(st.floats(0.15, 3), st.integers(-9, 5), st.integers(-9, 5))
def test_neither_files_nor_windows_leave_seams(quartered, metres, top, left):
    whole, parts = quartered
    grid = whole.grid.resampled(metres)
    expected, known = whole.read(grid, slice(-9, 30), slice(-9, 30))
    found, valid = parts.read(grid, slice(top, 30), slice(left, 30))
    assert valid.sum() == (min(grid.height, 30) - max(top, 0)) * (min(grid.width, 30) - max(left, 0))
    assert np.array_equal(valid, known[top + 9 :, left + 9 :])
    assert np.abs(found.astype(int) - expected[top + 9 :, left + 9 :]).max() <= 3  # of 255, on pure noise


def test_a_small_file_shows_anywhere_in_a_large_window(quartered):
    grid = Grid(CRS.from_string(UTM), place(1, -10, -10), 200, 200)
    assert quartered[1].read(grid)[1].sum() == 20 * 30


def test_threads_and_copies_read_alike(quartered):
    imagery = pickle.loads(pickle.dumps(quartered[1]))
    with ThreadPoolExecutor(4) as pool:
        rows = pool.map(lambda y: imagery.read(imagery.grid, slice(y, y + 1), slice(None))[0], range(40))
    assert np.array_equal(np.vstack(list(rows)), RGB)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_a_rotated_file_lands_where_gdal_puts_it(tmp_path, crs, monkeypatch):
    monkeypatch.setattr(mosaics, "MAX_SIDE", 50)  # so that the window is read in pieces
    y, x = np.indices((100, 120))
    pixels = np.dstack([2 * x, 2 * y, x + y]).astype(np.uint8)
    turned = place() @ Affine.rotation(30)
    imagery = Imagery.open(write_raster(tmp_path / "a.tif", pixels, turned))
    west, south, east, north = rasterio.warp.transform_bounds(UTM, crs, *imagery.grid.footprint.bounds)
    transform = Affine((east - west) / 110, 0, west, 0, (south - north) / 90, north)
    found, valid = imagery.read(Grid(CRS.from_string(crs), transform, 110, 90))
    expected = np.full((3, 90, 110), -9.0)
    ends = {"src_transform": turned, "src_crs": UTM, "dst_transform": transform, "dst_crs": crs}
    rasterio.warp.reproject(pixels.transpose(2, 0, 1).astype(float), expected, dst_nodata=-9, **ends)
    assert (valid != (expected[0] >= 0)).mean() < 0.003
    error = (found - expected.transpose(1, 2, 0))[valid & (expected[0] >= 0)]
    assert np.abs(error).max() <= 3 and np.abs(error.mean(0)).max() < 0.4


def test_coarse_reads_average_with_and_without_overviews(tmp_path):
    stripes = (np.indices((256, 256))[1] % 2 * 200 + np.indices((256, 256))[0] // 128 * 50).astype(np.uint8)
    plain = write_raster(tmp_path / "plain.tif", stripes)
    rasterio.shutil.copy(plain, tmp_path / "cog.tif", driver="COG", blocksize=128, resampling="average")
    for imagery in map(Imagery.open, (plain, tmp_path / "cog.tif")):
        found, valid = imagery.read(imagery.grid.resampled(4))
        assert valid.all() and set(found[:16].ravel()) == {100} and set(found[16:].ravel()) == {150}


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:4326", Affine(1e-5, 0, 15, 0, -1e-5, 60), (0.55800, 1.11412)),  # a degree's length at 60°
        ("EPSG:3857", Affine(1, 0, 0, 0, -1, 8_399_738), (0.50126, 0.50042)),
        ("EPSG:2263", Affine(1, 0, 984_250, 0, -1, 200_000), (0.3048, 0.3048)),  # feet
        (UTM, place() @ Affine.rotation(30), (0.5002, 0.5002)),
    ],
)
def test_sizes_are_true_metres(crs, transform, metres):
    grid = Grid(CRS.from_string(crs), transform, 1000, 1000)
    assert grid.pixel_size == pytest.approx(metres, rel=3e-4)
    coarse = grid.resampled(1.5)
    assert coarse.pixel_size == pytest.approx((1.5, 1.5), rel=3e-3)
    assert coarse.footprint.equals_exact(grid.footprint, 1e-6)


def test_far_files_and_other_crss_form_their_own_parts(tmp_path):
    write_raster(tmp_path / "a.tif", RGB)
    write_raster(tmp_path / "b.tif", RGB, place(0.25, east=30))
    write_raster(tmp_path / "c.tif", RGB, crs="EPSG:32755")
    imagery = Imagery.open(tmp_path)
    assert [[file.name for file in part.files] for part in imagery.parts()] == [["a.tif", "b.tif"], ["c.tif"]]
    assert all(np.array_equal(imagery.read(file.grid)[0], RGB) for file in imagery.files)
    near = imagery.parts()[0]
    assert near.read(near.grid)[1].sum() == 5 * 40 * 60


def test_world_files_and_gps_tags(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (60.0, 0.0, 0.0), 3: "E", 4: (15.0, 0.0, 0.0)}
    for name in ("drone.jpg", "drone.tif", "map.png"):
        Image.fromarray(RGB).save(tmp_path / name, exif=exif.tobytes())
        assert not is_georeferenced(tmp_path / name)
    assert is_georeferenced(write_raster(tmp_path / "big.tif", RGB, bigtiff="yes", endianness="big"))
    (tmp_path / "map.pgw").write_text("0.5\r\n0\r\n0\r\n-0.5\r\n500000.25\r\n6649999.75\r\n")
    assert is_georeferenced(tmp_path / "map.png")
    with pytest.raises(UserError, match=r"map\.png has no CRS"):
        read(tmp_path / "map.png")
    (tmp_path / "map.prj").write_text(CRS.from_string(UTM).to_wkt(version="WKT1_ESRI"))
    grid = Grid(CRS.from_string(UTM), place(), 60, 40)
    assert np.array_equal(Imagery.open(tmp_path / "map.png").read(grid)[0], RGB)


def test_a_cut_short_file_is_named(tmp_path):
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", noise(300, 300)), path := tmp_path / "b.tif")
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(UserError, match=r"b\.tif cannot be read"):
        read(path)


def test_real_rasters(real_data):
    folder = real_data / "formats" / "geotiff"
    assert not read(folder / "all-nodata.tif")[1].any()
    with pytest.raises(UserError, match="no CRS"):
        read(folder / "rotated.tif")
    with rasterio.open(folder / "RGBA.uint16.tif") as file:
        blue, _, red, alpha = file.read()
    found, valid = read(folder / "RGBA.uint16.tif")
    assert np.array_equal(valid, alpha > 0)
    assert np.array_equal(found[valid][:, 0] > found[valid][:, 2], red[valid] > blue[valid])
    assert 40 < read(folder / "sample_geotiff.tif")[0].mean() < 160
