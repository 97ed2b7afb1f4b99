"""GeoTIFF chips, SegFVG's layout and xBD, as labelled datasets."""

import json

import numpy as np
import pytest
import rasterio.shutil
import shapely
from command_line import cli
from geo_makers import house, in_crs, noise, place, write_raster
from PIL import Image

from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.photos import read_photo


def load(root):
    labelled = load_labelled([root], classes="buildings")
    assert not labelled.problems
    return labelled.splits, lambda sample: paint(sample, labelled.scheme)


def test_segfvg_gives_its_cleaned_masks_its_first_ones_and_its_gold_subset(tmp_path):
    for number, listed in enumerate(("train", "val", "test", "gold_standard")):
        name, where = f"40{number}223_5050937_40{number}423_5051137.tif", place(0.1)
        write_raster(tmp_path / "images" / name, noise(seed=number), where, "EPSG:6708")
        for version in (0, 1):
            mask = (np.indices((40, 60))[0] < 10 + 10 * version).astype(np.uint8)
            write_raster(tmp_path / f"masks_v{version}" / name, mask, where, "EPSG:6708")
        (tmp_path / f"{listed}.txt").write_text(f"{name}\r\n")
    for part, rows in (("", 20), ("masks_v0", 10), ("masks_v1", 20)):
        splits, mask = load(tmp_path / part)
        assert [[sample.name[:3] for sample in found] for found in splits.values()] == [
            ["400"],
            ["401"],
            ["402"],
        ]
        assert mask(splits["val"][0]).sum() == rows * 60
    splits, mask = load(tmp_path / "gold_standard.txt")
    (sample,) = splits["val"]
    assert sample.name.startswith("403") and mask(sample).sum() == 1200 and not splits["train"]
    assert sample.resolution == pytest.approx(0.1, rel=1e-3)


def test_deep_chips_share_one_scaling_and_their_nodata_is_ignored(tmp_path):
    for name, value in (("dark", 400), ("light", 1600), ("middle", 700)):
        pixels = np.full((40, 60, 4), (400, value, 1600, 9), np.uint16)
        pixels[:5] = 0
        write_raster(tmp_path / "images" / f"{name}.tif", pixels, colors="blue green red undefined", nodata=0)
        write_raster(tmp_path / "masks" / f"{name}.tif", np.ones((40, 60), np.uint8))
    splits, mask = load(tmp_path)
    samples = sorted(splits["train"] + splits["val"], key=lambda sample: sample.name)
    colors = [read_photo(sample.photo).pixels[-1, -1].tolist() for sample in samples]
    assert colors == [[255, 0, 0], [255, 255, 0], [255, 64, 0]]
    assert all(mask(sample)[:, 0].tolist() == [255] * 5 + [1] * 35 for sample in samples)


def test_nodata_of_an_8_bit_chip_is_ignored_and_a_bad_chip_is_named(tmp_path):
    for name in "abc":
        pixels = noise(seed=ord(name))
        pixels[:, :6] = 0
        write_raster(tmp_path / "data/images" / f"{name}.tif", pixels, nodata=0)
        write_raster(tmp_path / "data/masks" / f"{name}.tif", (pixels[..., 0] > 128) * np.uint8(255))
    write_raster(tmp_path / "data/images/c.tif", np.ones((40, 60, 5), np.uint16))
    output = cli(
        "inspect", tmp_path / "data", "--classes", "buildings", "--out", tmp_path / "out", status=1
    ).output
    assert "c.tif does not say which" in output
    assert json.loads((tmp_path / "out/damageseg-inspection.json").read_text())["shares"]["val"][2] == 0.1


def write_xbd(root, split, number, shift):
    """One house of 20 × 16 pixels of 0.5 m with a yard, or none; the later image has it `shift` pixels on."""
    for phase in ("pre", "post"):
        name = f"some-storm_{number:08}_{phase}_disaster"
        pixels = noise(64, 64, seed=2 * number + (phase == "pre"))
        pixels[40:] = 0
        for folder in ("images", "labels"):
            (root / split / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / split / "images" / f"{name}.png")
        x = (shift or 0) * (phase == "post")
        drawn = shapely.Polygon(
            [(x + 20, 16), (x + 20, 0), (x, 0), (x, 16)], [[(x + 6, 6), (x + 6, 4), (x + 4, 4), (x + 4, 6)]]
        )
        placed = shapely.Polygon(house(0, 0).exterior, [house(2, 2, 1, 1).exterior])
        shapes = {"xy": drawn, "lng_lat": in_crs(placed, "EPSG:4326")}
        features = {
            key: [{"properties": {"uid": "a"}, "wkt": s.wkt}] * bool(shift) for key, s in shapes.items()
        }
        content = {"features": features, "metadata": {"gsd": 2.8, "width": 64, "height": 64}}
        (root / split / "labels" / f"{name}.json").write_text(json.dumps(content))


def test_xbd_gives_the_buildings_from_before(tmp_path):
    for number, split in enumerate(("train", "tier3", "test", "hold")):
        write_xbd(tmp_path, split, number, None if split == "tier3" else 9)
    splits, mask = load(tmp_path)
    numbers = {split: sorted(sample.name[18:] for sample in found) for split, found in splits.items()}
    assert numbers == {
        split: [f"{number}_pre_disaster.png" for number in found]
        for split, found in {"train": [0, 1], "val": [2], "test": [3]}.items()
    }
    expected = np.zeros((64, 64))
    expected[:16, :20], expected[4:6, 4:6], expected[40:] = 1, 0, 255
    assert np.array_equal(mask(splits["val"][0]), expected)
    assert [sample.resolution for sample in splits["train"]] == pytest.approx([0.5, 0.5], rel=1e-3)


def test_real_aerial_and_xbd(real_data):
    splits, mask = load(real_data / "aerial")
    assert [len(found) for found in splits.values()] == [64, 16, 0]
    assert splits["val"][0].resolution == pytest.approx(40_075_017 / 2**21 / 256, rel=0.005)  # zoom 21
    assert np.mean([mask(sample) for sample in splits["val"]]) == pytest.approx(0.59, abs=0.01)
    splits, _ = load(real_data / "xbd")
    assert [len(found) for found in splits.values()] == [8, 2, 4]
    assert all(0.3 < sample.resolution < 0.7 for found in splits.values() for sample in found)


def test_a_tile_cannot_stand_for_a_file_outside_the_dataset(tmp_path):
    private, root = write_raster(tmp_path / "private.tif", noise()), tmp_path / "data"
    write_raster(root / "masks" / "a.tif", np.ones((40, 60), np.uint8))
    (root / "images").mkdir()
    rasterio.shutil.copy(private, root / "images" / "a.tif", driver="VRT")
    (root / "images" / "a.tfw").write_text("1\n0\n0\n-1\n0\n0\n")
    labelled = load_labelled([root], classes="buildings")
    assert not any(labelled.splits.values()) and "a.tif cannot be read" in labelled.problems[0]


def test_a_chip_in_degrees_states_the_shape_of_its_pixels(tmp_path):
    where = rasterio.Affine(1e-5, 0, 15, 0, -1e-5, 60)
    write_raster(tmp_path / "images" / "a.tif", noise(), where, "EPSG:4326")
    write_raster(tmp_path / "masks" / "a.tif", np.ones((40, 60), np.uint8), where, "EPSG:4326")
    assert load(tmp_path)[0]["train"][0].aspect == pytest.approx(2, rel=0.005)
