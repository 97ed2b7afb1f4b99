"""`damageseg tiles`, on a drawn town whose masks can be told from its colours."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.merge
import rasterio.shutil
import rasterio.warp
import shapely
from command_line import cli
from geo_makers import UTM, house, in_crs, place, town, write_layer, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import Affine

from damageseg.errors import UserError
from damageseg.formats.geo.outlines import read_outlines
from damageseg.formats.geo.places import split_by_place
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.photos import read_photo

PIXELS, HOUSES = town()


@pytest.fixture
def cut(tmp_path):
    def run(*flags, imagery=None, shapes=HOUSES, footprints=None, status=0):
        imagery = imagery or write_raster(tmp_path / "ortho.tif", PIXELS)
        footprints = footprints or write_layer(tmp_path / "houses.gpkg", shapes)
        out = ("--out", tmp_path / "data")
        return cli("tiles", imagery, "--footprints", footprints, *out, *flags, status=status).output

    return run


def joined(folder, like):
    """The masks on the grid of another raster, and 255 where there are none."""
    with rasterio.open(like) as file:
        return rasterio.merge.merge(sorted(folder.glob("masks/*")), file.bounds, nodata=255)[0][0]


def roof_iou(folder):
    """Between the masks and the red pixels, read without damageseg."""
    hits = union = 0
    for path in folder.glob("images/*"):
        with rasterio.open(path) as image, rasterio.open(folder / "masks" / path.name) as file:
            assert image.transform == file.transform
            mask = file.read(1)
            red = (image.read(1) > 142) & (mask != 255)
        hits, union = hits + (red & (mask == 1)).sum(), union + (red | (mask == 1)).sum()
    return hits / union


def test_it_writes_a_dataset_that_loads_split_by_place(cut, tmp_path):
    cut(
        "--size",
        32,
        "--test",
        0.1,
        footprints=write_layer(tmp_path / "a.geojson", [in_crs(h, "EPSG:4326") for h in HOUSES], "EPSG:4326"),
    )
    assert roof_iou(tmp_path / "data") == 1
    labelled = load_labelled([tmp_path / "data"], classes="buildings")
    places = {}
    for split, samples in labelled.splits.items():
        assert [sample.resolution for sample in samples] == pytest.approx([0.5] * len(samples), rel=1e-3)
        places[split] = shapely.union_all([shapely.box(*rasterio.open(s.photo).bounds) for s in samples])
    assert min(places["train"].distance(places[split]) for split in ("val", "test")) >= 16
    assert places["train"].area > 2 * places["val"].area > 0 and not labelled.problems
    sample = labelled.splits["val"][0]
    mask = paint(sample, labelled.scheme)
    assert np.array_equal(mask == 1, read_photo(sample.photo).pixels[..., 0] > 142)
    assert "already exists" in cut(status=2)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_pixels_come_square_and_in_true_metres(cut, tmp_path, crs):
    with rasterio.open(write_raster(tmp_path / "utm.tif", PIXELS)) as file:
        bands, transform = rasterio.warp.reproject(rasterio.band(file, (1, 2, 3)), dst_crs=crs)
    cut(
        "--resolution",
        0.25,
        imagery=write_raster(tmp_path / "a.tif", bands.transpose(1, 2, 0), transform, crs),
    )
    assert roof_iou(tmp_path / "data") > 0.9
    roofs = sum((rasterio.open(path).read(1) == 1).sum() for path in tmp_path.glob("data/masks/*"))
    assert roofs * 0.25**2 == pytest.approx(80 * len(HOUSES), rel=0.02)


def test_a_rotated_grid_and_a_vrt(cut, tmp_path):
    turned = place(0.5, 64, -64) @ Affine.rotation(45)
    ends = {"src_transform": place(), "src_crs": UTM, "dst_transform": turned, "dst_crs": UTM}
    bands, _ = rasterio.warp.reproject(PIXELS.transpose(2, 0, 1), np.zeros((3, 360, 360), np.uint8), **ends)
    source = write_raster(tmp_path / "a.tif", bands.transpose(1, 2, 0), turned, nodata=0)
    rasterio.shutil.copy(source, tmp_path / "a.vrt", driver="VRT")
    cut(imagery=tmp_path / "a.vrt")
    assert roof_iou(tmp_path / "data") > 0.98


def test_touching_parts_merge_before_small_ones_are_dropped(cut, tmp_path):
    halves = [house(10, 10, 4, 4), house(14.01, 10, 4, 4)]
    bow_tie = shapely.Polygon(np.array(house(60, 60).exterior.coords)[[0, 2, 1, 3]])
    output = cut(shapes=[*halves, house(30, 10, 4, 4), house(0, 0, 5, 5), house(100, 100), bow_tie])
    mask = joined(tmp_path / "data", tmp_path / "ortho.tif")
    assert (mask[20:28, 20:36] == 1).all() and (mask[20:28, 60:68] == 0).all()
    assert "invalid and repaired: 1;" in output and "under 20 m²: 1)" in output
    assert (mask[:216, :220] != 255).all() and (mask != 255).sum() == 216 * 220  # the outlines' extent


def test_unmapped_black_and_nodata_ground_is_ignored(cut, tmp_path):
    pixels = PIXELS.copy()
    pixels[:80, :64], pixels[200:210, :20] = 0, 255
    area = house(0, 0, 128, 128).difference(house(100, 100, 28, 28))
    imagery = write_raster(tmp_path / "a.tif", pixels, nodata=255)
    output = cut("--size", 64, "--aoi", write_layer(tmp_path / "aoi.gpkg", [area]), imagery=imagery)
    ignored = np.zeros((256, 256), bool)
    ignored[:80, :64] = ignored[200:210, :20] = ignored[200:, 200:] = True
    assert np.array_equal(joined(tmp_path / "data", imagery) == 255, ignored)
    assert len(list(tmp_path.glob("data/images/*"))) == 15 and "black or nodata (--max_black): 1" in output


def test_tiles_with_few_buildings_are_dropped_on_request(cut, tmp_path):
    cut("--size", 64, "--min_buildings", 2, shapes=[house(0, 0), house(15, 0), house(110, 110)])
    assert [path.name for path in tmp_path.glob("data/images/*")] == ["1_0000_0000.tif"]


def test_tiles_shrink_until_there_is_room_for_a_gap(cut, tmp_path):
    pixels = np.zeros((512, 512, 3), np.uint8)
    pixels[:256, :256] = PIXELS  # of 16 tiles of 128 pixels, 4 have data
    cut(imagery=write_raster(tmp_path / "a.tif", pixels), shapes=[*HOUSES, house(240, 240)])
    splits = load_labelled([tmp_path / "data"], classes="buildings").splits
    train, val = ([shapely.box(*rasterio.open(s.photo).bounds) for s in splits[k]] for k in ("train", "val"))
    assert shapely.union_all(train).distance(shapely.union_all(val)) >= 32
    assert len(list(tmp_path.glob("data/images/*"))) == 16 and roof_iou(tmp_path / "data") == 1


@pytest.mark.parametrize("flags", [("--size", 128), ("--size", 64, "--val", 0)])
def test_neighbours_never_validate_each_other(cut, tmp_path, flags):
    output = cut(*flags)
    assert ("There is no val split" in output) == ("--val" not in flags) and "--data.root+" in output
    splits = load_labelled([tmp_path / "data"], classes="buildings").splits
    assert not splits["val"] and len(splits["train"]) == len(list(tmp_path.glob("data/images/*")))


def test_without_the_extra_photos_are_read_and_tiles_names_it(sample_data, tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'shapely', 'pyogrio', 'affine']))\n"
        "import damageseg.jobs.clean, damageseg.cli.main, damageseg.formats.datasets as datasets, pathlib\n"
        "assert datasets.read_dataset(pathlib.Path(sys.argv[1])).samples\n"
        "sys.exit(damageseg.cli.main.main(['tiles', 'a.tif', '--footprints', 'a.gpkg', '--out', 'data']))"
    )
    done = subprocess.run([sys.executable, "-c", script, sample_data], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"`geo` extra" in done.stdout + done.stderr, done.stderr


def test_mistakes_are_named_and_leave_nothing_behind(cut, tmp_path):
    assert "no CRS" in cut(imagery=write_raster(tmp_path / "a.tif", PIXELS, crs=None), status=2)
    assert "do not overlap" in cut(shapes=[house(5000, 0)], status=2)
    assert "do not overlap" in cut(
        footprints=write_layer(tmp_path / "far.gpkg", HOUSES, "EPSG:32755"), status=2
    )
    assert "--min_area" in cut("--min_area", 500, status=2)
    assert "--size is 0" in cut("--size", 0, status=2)
    assert "over the limit" in cut("--size", 32, "--resolution", 0.001, status=2)
    assert "black or nodata" in cut(imagery=write_raster(tmp_path / "b.tif", PIXELS * 0, nodata=0), status=2)
    assert "--out lies in" in cut(imagery=tmp_path, status=2)
    assert not (tmp_path / "data").exists()


@settings(max_examples=15)
@given(st.integers(3, 30), st.integers(4, 30), st.integers(0, 99))
def test_no_training_tile_touches_a_held_out_one(rows, columns, seed):
    y, x = np.indices((rows, columns)).reshape(2, -1) * 1e-3
    buildings = np.random.default_rng(seed).integers(1, 9, len(x))
    splits = split_by_place(shapely.box(x, y, x + 1e-3, y + 1e-3), buildings, {"val": 0.15}, seed)
    train, val = (np.column_stack([x, y])[np.array(splits) == split] for split in ("train", "val"))
    assert np.abs(train[:, None] - val).max(2).min() > 1.5e-3
    assert len(val) == np.ceil(0.15 * len(x)) and len(train) >= len(x) / 2


def test_masks_match_the_reference_of_a_spacenet_tile(cut, tmp_path, real_data):
    folder = real_data / "formats" / "geotiff"
    cut(imagery=folder / "sample_geotiff.tif", footprints=folder / "geotiff_labels.geojson")
    found = joined(tmp_path / "data", folder / "sample_geotiff.tif") == 1
    expected = read_photo(folder / "sample_fp_mask_from_geojson.tif").pixels[..., 0] > 0
    assert (found & expected).sum() / (found | expected).sum() >= 0.99


@pytest.fixture(scope="module")
def server():
    script = Path(__file__).parents[1] / "map_server.py"
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@pytest.mark.parametrize("habit", ["pages", "undercounts", "uncounted", "twins"])
def test_a_wfs_that_caps_its_answers_is_read_to_the_end(server, habit):
    outlines = read_outlines(f"WFS:{server}/{habit}?typeName=t:houses&maxFeatures=5")
    assert outlines.columns["number"].tolist() == list(range(len(HOUSES)))
    assert outlines.geometries[7].hausdorff_distance(in_crs(HOUSES[7], "EPSG:4326")) < 1e-9


@pytest.mark.parametrize("habit", ["ignores", "refuses", "silent", "stamps", "breaks"])
def test_a_wfs_that_keeps_buildings_back_is_an_error(server, habit):
    with pytest.raises(UserError, match=r"Buildings may be missing|cannot be read") as error:
        read_outlines(f"WFS:{server}/{habit}?key=secret")
    assert "secret" not in str(error.value)


def test_a_small_area_fits_under_the_cap(cut, server, tmp_path):
    cut(imagery=write_raster(tmp_path / "a.tif", PIXELS[:64, :128]), footprints=f"WFS:{server}/ignores")
    assert roof_iou(tmp_path / "data") == 1


@pytest.mark.parametrize("query", ["", "&VERSION=1.3.0&CRS=EPSG:4326", "&srs=EPSG:32633"])
def test_a_wms_with_a_wfs(cut, server, tmp_path, query):
    cut(imagery=f"WMS:{server}/?layers=ortho{query}", footprints=f"{server}/pages?service=WFS")
    assert roof_iou(tmp_path / "data") > 0.93
    roofs = sum((rasterio.open(path).read(1) == 1).sum() for path in tmp_path.glob("data/masks/*"))
    assert roofs * 0.3**2 == pytest.approx(80 * len(HOUSES), rel=0.04)


def test_a_wms_that_fails_is_named(cut, server, tmp_path):
    assert "LAYERS=NAME" in cut(imagery=f"WMS:{server}/", status=2)
    output = cut(imagery=f"WMS:{server}/?LAYERS=gone&key=secret", status=2)
    assert "cannot be read" in output and "secret" not in output and not (tmp_path / "data").exists()
