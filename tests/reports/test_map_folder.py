"""Georeferenced inputs through all of `predict` but the network."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import psutil
import pytest
import rasterio
import shapely
from map_makers import (
    EAST,
    NORTH,
    PLACE,
    TRUE_AREA,
    UTM,
    RedRoofs,
    burned_back,
    model,
    painted,
    read_layer,
    read_mask,
    survey,
    town,
    write_cut,
    write_raster,
)
from PIL import Image
from prediction_makers import rows
from rasterio import Affine, warp
from rasterio.vrt import WarpedVRT

from damageseg.errors import UserError
from damageseg.formats.geo.imagery import Imagery
from damageseg.inference.mapping import find_buildings

AREAS = [150, 174.25, 190, 325]  # of the town's roofs, in square metres of its grid
DEGREES = Affine(0.5 / 55_800, 0, 15, 0, -0.5 / 111_412, 60)  # half a metre each way at 60° north


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def areas(out):
    return sorted(read_layer(out / "buildings.gpkg")[1]["area_m2"])


def test_a_raster_gives_a_cog_on_its_grid_and_polygons_in_their_place(tmp_path, out):
    assert survey(out, write_raster(tmp_path / "town.tif", painted(town()))) == 0
    with rasterio.open(mask := out / "masks/town.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (UTM, PLACE, 255)
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.colormap(1)[1] == (*model().scheme.palette[1], 255)
        np.testing.assert_array_equal(file.read(1), town())
    shapes, columns, crs = read_layer(out / "buildings.gpkg")
    plain = shapely.equals(shapes, shapely.box(EAST + 5, NORTH - 12.5, EAST + 20, NORTH - 2.5))
    assert crs == UTM and columns["area_m2"][plain] == pytest.approx([150 * TRUE_AREA], abs=0.01)
    assert areas(out) == pytest.approx(AREAS, rel=0.015)
    assert read_layer(out / "buildings.geojson")[2] == "EPSG:4326"
    assert min(burned_back(out / f"buildings.{kind}", mask) for kind in ("gpkg", "geojson")) > 0.99
    row = rows(out / "summary.csv")["town.tif"]
    assert (row["buildings"], row["mask"]) == ("4", "masks/town.tif")
    assert float(row["share_building"]) == pytest.approx(town().mean(), abs=1e-6)
    assert Image.open(out / "report/overview-1.jpg").size == (140, 100)
    assert not (out / "annotations.xml").exists() and not (out / "records/scratch").exists()


@pytest.mark.parametrize("place", [(PLACE, UTM), (DEGREES, "EPSG:4326")], ids=["utm", "degrees"])
@pytest.mark.parametrize("resolution", [0.5, 0.35])
def test_files_sheets_passes_and_bands_leave_no_seam(tmp_path, monkeypatch, place, resolution):
    pixels, swayed = painted(np.tile(town(), (3, 1))), model(sway=0.7, resolution=resolution)
    survey(whole := tmp_path / "whole", write_raster(tmp_path / "town.tif", pixels, *place), segmenter=swayed)
    if resolution == 0.5:  # resampled pixels may differ by a level, which would sway this model
        monkeypatch.setattr("damageseg.inference.map_plan.SHEET_SIDE", 50)
        monkeypatch.setattr("damageseg.inference.map_levels.MAX_COLUMNS", 45)
    monkeypatch.setattr("damageseg.inference.mapping.BOX_PIXELS", 1)
    survey(
        cut := tmp_path / "cut", write_cut(tmp_path / "in", pixels, 41, 70, *place), segmenter=swayed, ranks=2
    )
    joined = np.block([[read_mask(cut / f"masks/{top}-{left}.tif") for left in (0, 70)] for top in (0, 41)])
    expected = read_mask(whole / "masks/town.tif")
    assert (expected != np.tile(town(), (3, 1))).mean() > 0.05  # so another lattice would show
    assert (joined == expected).mean() >= (1 if resolution == 0.5 else 0.999)


@pytest.mark.parametrize("place", [(PLACE, UTM), (DEGREES, "EPSG:4326")], ids=["utm", "degrees"])
@pytest.mark.parametrize("column", [70, 90, 91])
def test_a_building_across_files_is_one_polygon_and_its_neighbour_another(tmp_path, out, place, column):
    survey(out, folder := write_cut(tmp_path / "in", painted(town()), 68, column, *place))
    assert areas(out) == pytest.approx(AREAS, rel=0.015)
    assert sum(int(row["buildings"]) for row in rows(out / "summary.csv").values()) == 4
    assert sorted(find_buildings(model(), Imagery.open(folder)).columns["area_m2"]) == areas(out)


def test_a_building_across_two_crss_and_resolutions_is_one_polygon(tmp_path, out):
    pixels = painted(town())
    write_raster(tmp_path / "in/west.tif", pixels[..., :70])
    east = write_raster(tmp_path / "east.tif", pixels[..., 70:], PLACE @ Affine.translation(70, 0))
    with rasterio.open(east) as file:
        place, width, height = warp.calculate_default_transform(UTM, "EPSG:32634", 280, 400, *file.bounds)
        with WarpedVRT(file, crs="EPSG:32634", transform=place, width=width, height=height) as turned:
            write_raster(tmp_path / "in/east.tif", turned.read(), place, "EPSG:32634", nodata=0)
    survey(out, tmp_path / "in", segmenter=model(resolution=0.25))
    assert areas(out) == pytest.approx(AREAS, rel=0.05)


def test_a_wide_raster_is_never_read_at_its_whole_width(tmp_path, out, monkeypatch):
    def read(*arguments):
        widths.append((result := real_read(*arguments))[1].shape[1])
        return result

    widths, real_read, mask = [], Imagery.read, np.tile(town(), (3, 1))
    for module in ("mapping", "map_levels"):
        monkeypatch.setattr(f"damageseg.inference.{module}.MAX_COLUMNS", 30)
    monkeypatch.setattr("damageseg.inference.mapping.BOX_PIXELS", 1)
    monkeypatch.setattr(Imagery, "read", read)
    survey(out, write_raster(tmp_path / "town.tif", painted(mask)))
    assert max(widths[:-1]) < 100  # the last is the report's overview
    np.testing.assert_array_equal(read_mask(out / "masks/town.tif"), mask)
    assert areas(out) == pytest.approx(sorted(3 * AREAS), rel=0.015)
    (picture,) = out.glob("report/????????????????.jpg")
    assert ((np.array(Image.open(picture))[..., 0] > 135) == mask).mean() > 0.99


def test_far_files_cost_only_their_own_windows_and_nodata_none(tmp_path, out):
    pixels = painted(town())[:, :32, :56]
    write_raster(tmp_path / "in/a.tif", pixels)
    write_raster(tmp_path / "in/b.tif", pixels, Affine.translation(90_000, -900_000) @ PLACE)
    write_raster(tmp_path / "in/c.tif", pixels, DEGREES @ Affine.translation(10**7, 0), "EPSG:4326")
    write_raster(tmp_path / "in/d.tif", np.zeros((3, 90, 90), np.uint8), crs="EPSG:32733", nodata=0)
    survey(out, tmp_path / "in", segmenter=(counted := model()))
    assert counted.engine.windows == 3 * 2 and areas(out) == pytest.approx([150] * 3, rel=0.005)
    assert (read_mask(out / "masks/d.tif") == 255).all()
    assert [rows(out / "summary.csv")["d.tif"][key] for key in ("share_building", "buildings")] == ["", "0"]


def test_two_dates_of_one_place_each_get_their_own_masks_and_polygons(tmp_path, out, caplog):
    after = np.roll(town() & (np.arange(100) > 30)[:, None], 2, 1)  # the shift would fuse two roofs
    write_cut(tmp_path / "in/after", painted(after), 50, 70)
    write_cut(tmp_path / "in/before", painted(town()), 50, 70)
    survey(out, tmp_path / "in")
    columns = read_layer(out / "buildings.gpkg")[1]
    for date, mask, expected in (("after", after, AREAS[1:]), ("before", town(), AREAS)):
        np.testing.assert_array_equal(read_mask(out / f"masks/{date}/0-0.tif"), mask[:50, :70])
        own = [source.startswith(date) for source in columns["source"]]
        assert sorted(columns["area_m2"][own]) == pytest.approx(expected, rel=0.015)
    assert "same place as another: 4, such as before/" in caplog.text


def test_neighbours_that_overlap_give_each_building_once(tmp_path, out):
    pixels = painted(town())
    write_raster(tmp_path / "in/west.tif", pixels[..., :100])
    write_raster(tmp_path / "in/east.tif", pixels[..., 30:], PLACE @ Affine.translation(30, 0))
    survey(out, tmp_path / "in")
    assert areas(out) == pytest.approx(AREAS, rel=0.015)


def test_a_speck_is_no_building_but_a_small_piece_of_one_counts(tmp_path, out):
    mask = np.zeros((60, 60), bool)
    mask[5:7, 5:8] = mask[28:32, 28:32] = True  # 1.5 m², and 1 m² in each of four files
    survey(out, write_cut(tmp_path / "in", painted(mask), 30, 30))
    assert areas(out) == pytest.approx([4], rel=0.01)
    np.testing.assert_array_equal(read_mask(out / "masks/0-0.tif"), mask[:30, :30])


@pytest.mark.parametrize(("resolution", "windows"), [(0.25, 11 * 8), (1.0, 3 * 2), (None, 5 * 4)])
def test_the_network_sees_the_runs_resolution(tmp_path, out, caplog, resolution, windows):
    caplog.set_level(logging.INFO)
    counted = model(resolution=resolution)
    survey(out, write_raster(tmp_path / "town.tif", painted(town())), segmenter=counted)
    assert counted.engine.windows == windows and ("resampled to the run's" in caplog.text) == bool(resolution)
    assert float(rows(out / "summary.csv")["town.tif"]["seen_at"]) == pytest.approx(
        resolution or 0.5, rel=0.01
    )
    assert (read_mask(out / "masks/town.tif") == town()).mean() > 0.98
    assert burned_back(out / "buildings.gpkg", out / "masks/town.tif") > 0.99


def test_imagery_too_coarse_for_the_run_is_skipped_by_name(tmp_path, out, caplog):
    path = write_raster(tmp_path / "in/far.tif", painted(town()), PLACE @ Affine.scale(600))
    with pytest.raises(UserError, match="300 m a pixel, too coarse"):
        survey(out, path)
    with pytest.raises(UserError, match="300 m a pixel, too coarse"):
        find_buildings(model(), Imagery.open(path))
    write_raster(tmp_path / "in/town.tif", painted(town()))
    assert survey(out, tmp_path / "in") == 1 and "far.tif has 300 m a pixel" in caplog.text
    assert [mask.name for mask in out.glob("masks/*")] == ["town.tif"]


def test_a_run_that_enlarged_its_tiles_takes_imagery_like_them(tmp_path, out):
    path = write_raster(tmp_path / "town.tif", painted(town())[:, :12, :16], PLACE @ Affine.scale(12))
    assert survey(out, path, segmenter=replace(model(), settings=replace(model().settings, zoom=12))) == 0


@pytest.mark.parametrize("kind", ["grey", "16-bit", "alpha", "rotated"])
def test_each_kind_of_raster_gives_the_roofs_and_keeps_nodata(tmp_path, out, kind):
    valid = np.add(*np.indices((100, 140))) > 30
    pixels, options = painted(town()) * valid, {"nodata": 0}
    if kind == "grey":
        pixels = pixels[:1]
    elif kind == "16-bit":  # a window of only grass must not be stretched by itself
        pixels = pixels.astype(np.uint16) * 8
    elif kind == "alpha":
        pixels, options = np.vstack([painted(town()), valid[None] * np.uint8(255)]), {"alpha": "yes"}
    else:
        options["transform"] = PLACE @ Affine.rotation(35)
    survey(out, write_raster(tmp_path / "town.tif", pixels, **options))
    np.testing.assert_array_equal(read_mask(out / "masks/town.tif"), np.where(valid, town(), 255))
    assert burned_back(out / "buildings.geojson", out / "masks/town.tif") > 0.99


def test_published_rasters_keep_their_grid_and_nodata(real_data, tmp_path, out):
    names = ("RGB.byte", "RGBA.uint16", "all-nodata", "rotated", "sample_geotiff")
    paths = [shutil.copyfile(real_data / f"formats/geotiff/{n}.tif", tmp_path / f"{n}.tif") for n in names]
    with rasterio.open(tmp_path / "rotated.tif", "r+") as file:
        file.crs = UTM
    assert survey(out, *paths, segmenter=model(resolution=None)) == 0
    for path in paths:
        with rasterio.open(path) as source, rasterio.open(out / "masks" / path.name) as mask:
            assert (mask.crs, mask.transform) == (source.crs, source.transform)
            np.testing.assert_array_equal(mask.read(1) == 255, source.dataset_mask() == 0)
    assert shapely.is_valid(read_layer(out / "buildings.geojson")[0]).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_bad_file_is_named_and_costs_its_neighbours_nothing(tmp_path, out, caplog, dtype):
    pixels = painted(town()).astype(dtype)
    folder = write_cut(tmp_path / "in", pixels, 30, 45)
    (cut := folder / "30-45.tif").write_bytes(cut.read_bytes()[:3000])
    write_raster(folder / "nowhere.tif", pixels, crs=None)
    write_raster(folder / "bands.tif", np.vstack([pixels, pixels]), photometric="minisblack")
    assert survey(out, folder) == 1
    for cause in ("30-45.tif cannot be read", "nowhere.tif has no CRS", "bands.tif does not say which"):
        assert cause in caplog.text
    assert sorted(rows(out / "summary.csv")) == ["0-0.tif", "0-45.tif", "30-0.tif"]
    assert areas(out) == pytest.approx(AREAS[:2], rel=0.015)
    assert str(tmp_path) not in (out / "report.html").read_text()


def test_a_second_call_redoes_only_what_a_new_file_touches(tmp_path, out):
    def predicted(*paths):
        before = {path: path.stat().st_ino for path in out.glob("masks/*")}
        kept = [path.open("rb") for path in before]  # so that no new file gets an old number
        survey(out, *paths)
        [file.close() for file in kept]
        return sorted(path.stem for path in out.glob("masks/*") if path.stat().st_ino != before.get(path))

    folder, pixels = tmp_path / "in", painted(town())
    write_raster(folder / "far.tif", pixels, Affine.translation(5000, 0) @ PLACE)
    west = write_raster(folder / "west.tif", pixels[..., :70])
    assert predicted(folder) == ["far", "west"]
    write_raster(folder / "east.tif", pixels[..., 70:], PLACE @ Affine.translation(70, 0))
    assert predicted(folder) == ["east", "west"]
    assert predicted(west) == [] and areas(out) == pytest.approx(sorted(2 * AREAS), rel=0.015)
    with rasterio.open(west) as file:
        file.stats()  # as QGIS does, which leaves an .aux.xml
    assert predicted(shutil.move(folder, tmp_path / "moved") and tmp_path / "moved") == []


def test_a_vrt_is_redone_when_its_source_changes(tmp_path, out):
    source = write_raster(tmp_path / "source.tif", painted(town()))
    rasterio.shutil.copy(source, vrt := tmp_path / "town.vrt", driver="VRT")
    survey(out, vrt)
    write_raster(source, painted(~town()))
    survey(out, vrt)
    np.testing.assert_array_equal(read_mask(out / "masks/town.tif"), ~town())


def test_an_interrupted_call_leaves_no_mask_and_is_finished_by_the_next(tmp_path, out, monkeypatch):
    def full_disk(source, target, **options):
        target.write_bytes(b"II*")
        raise OSError("No space left on device")

    path = write_raster(tmp_path / "town.tif", painted(town()))
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Free some space"):
        patch.setattr("rasterio.shutil.copy", full_disk)
        survey(out, path)
    assert not list(out.rglob("*.tif"))
    assert survey(out, path) == 0 and len(areas(out)) == 4


def test_photos_and_imagery_share_a_folder(tmp_path, out):
    write_raster(tmp_path / "in/a/=ortho.tif", painted(town()))
    Image.fromarray(painted(town()).transpose(1, 2, 0)).save(tmp_path / "in/a/tile.png")
    assert survey(out, tmp_path / "in", group_by="folder", locations=True) == 0
    assert {name: row["buildings"] for name, row in rows(out / "summary.csv").items()} == {
        "a/=ortho.tif": "4",
        "a/tile.png": "",
    }
    np.testing.assert_array_equal(Image.open(out / "masks/a/tile.png"), read_mask(out / "masks/a/=ortho.tif"))
    annotations = (out / "annotations.xml").read_text()
    assert "tile.png" in annotations and "ortho" not in annotations


def test_files_are_closed_as_they_are_done(tmp_path, out):
    class Watching(RedRoofs):
        def scene(self, pixels):  # it also stands for a network that takes one
            counts.append(sum(str(tmp_path) in file.path for file in psutil.Process().open_files()))
            return pixels

    counts = []
    for number in range(12):
        place = Affine.translation(1000 * number, 0) @ PLACE
        write_raster(tmp_path / f"in/{number}.tif", painted(town())[:, :32, :56], place)
    survey(out, tmp_path / "in", segmenter=replace(model(), engine=Watching()))
    assert max(counts) < 10 and areas(out) == pytest.approx([150] * 12, rel=0.005)
