"""Fitting, scoring and exporting footprint models, on drawn tiles whose answer is known."""

import csv
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from command_line import cli
from PIL import Image

import damageseg
from damageseg.errors import UserError

METRES, VAL = 24, ("t6", "t7", "t8")
FCN = ("--config", "footprints_fcn.yaml", "--model.options", "{width: 8}", "--model.lr", 0.01)
SMALL = ("--data.window", 32, "--data.stride", 24, "--data.batch_size", 4, "--trainer.precision", "32-true")


def draw(number, resolution):
    """Two red roofs, 2 m apart."""
    rng, side = np.random.default_rng(number), round(METRES / resolution)
    y, x = (np.indices((side, side)) + 0.5) * resolution - rng.integers(1, 8, (2, 1, 1))
    mask = (y > 0) & (y < 9) & (x > 0) & (x < 14) & (abs(x - 7) > 1)
    pixels = np.where(mask, [[[200]], [[70]], [[60]]], [[[70]], [[120]], [[70]]])
    return pixels + rng.integers(-20, 20, pixels.shape), mask[None] * 255


def write_tiles(root, resolutions):
    for number, resolution in enumerate(resolutions):
        place = rasterio.Affine(resolution, 0, 500_000 + 100 * number, 0, -resolution, 5_000_000)
        for folder, bands in zip(("images", "masks"), draw(number, resolution), strict=True):
            (root / folder).mkdir(parents=True, exist_ok=True)
            count, height, width = bands.shape
            shape = {"count": count, "height": height, "width": width, "dtype": "uint8"}
            path = root / folder / f"t{number}.tif"
            with rasterio.open(path, "w", crs="EPSG:32633", transform=place, **shape) as file:
                file.write(bands.astype(np.uint8))
    (root / "train.txt").write_text("\n".join(f"t{number}.tif" for number in range(6)))
    (root / "val.txt").write_text("\n".join(f"{name}.tif" for name in VAL))
    return root


def read_metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    root = write_tiles(tmp_path_factory.mktemp("tiles"), [0.5, 0.5, 0.5, 0.5, 0.25, 1.0, 0.5, 0.125, 0.5])
    (root / "classification.csv").write_text("Tile,Zone,Note\nt6,hill,=1+1\nt7,plain,\nt8,hill,\n")
    return root


@pytest.fixture(scope="module")
def fitted(tiles, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "fcn"
    return run, cli("fit", *FCN, *SMALL, "--data.root", tiles, "--trainer.max_steps", 40, "--out", run).output


def test_a_fit_in_steps_learns_and_validates_its_last_step(fitted):
    run, output = fitted
    metrics = read_metrics(run)
    assert metrics["task"] == "footprints" and metrics["building_iou"] > 0.85
    assert metrics["buildings"] == {"true": 6, "predicted": 6, "matched": 6, "f1": 1.0}
    assert "6 predicted, 6 true" in output and "at a batch of 4" in output and "uperpixels" not in output
    validated = [line.partition(":")[0] for line in output.splitlines() if "val building_iou" in line]
    assert validated == ["Step 15/40", "Step 30/40", "Step 40/40"]


def test_every_tile_meets_the_network_at_the_stored_resolution(fitted, tmp_path, monkeypatch):
    from damageseg.inference.segmenter import Segmenter

    seen, classify = [], Segmenter.classify

    def watched(self, prepared):
        seen.append(prepared.photo.pixels.shape)
        return classify(self, prepared)

    monkeypatch.setattr(Segmenter, "classify", watched)
    model = damageseg.load(fitted[0])
    assert model.settings.resolution == pytest.approx(0.5, rel=0.001)
    cli("validate", "--ckpt_path", fitted[0])
    cli("validate", "--ckpt_path", fitted[0], "--data.root", write_tiles(tmp_path / "fine", [0.1] * 9))
    assert seen == [(48, 48, 3)] * 6
    assert model.predict(np.zeros((5, 70, 3), np.uint8)).mask.shape == (5, 70)


def test_tiles_in_degrees_are_seen_with_square_pixels(tmp_path):
    from damageseg.data.footprints import FootprintData

    for path in write_tiles(tmp_path, [0.5] * 9).rglob("*.tif"):
        with rasterio.open(path, "r+") as file:  # at 60° north, 0.56 m across and 1.11 m down
            file.crs, file.transform = "EPSG:4326", rasterio.Affine(1e-5, 0, 30, 0, -1e-5, 60)
    data = FootprintData(str(tmp_path), resolution=0.557, window=32)
    data.setup("fit")
    train, val = data.entries["train"][0], data.entries["val"][0]
    pixels, mask = np.load(train.pixels), np.load(train.mask)
    assert pixels.shape[:2] == mask.shape == np.load(val.pixels).shape[:2] == (96, 48)
    assert ((pixels[..., 0] > 135) == mask).mean() > 0.98
    assert np.load(val.mask).shape == (48, 48)


def test_error_maps_and_scores_by_column_agree_with_the_masks(fitted, tiles, tmp_path):
    output = cli("validate", "--ckpt_path", fitted[0], "--out", tmp_path).output
    model, counts = damageseg.load(fitted[0]), {}
    for name in VAL:
        truth = np.array(Image.open(tiles / "masks" / f"{name}.tif")) > 0
        colours = np.array(Image.open(tmp_path / "errors" / f"{name}.png").convert("RGB")) > 128
        red, predicted = colours[..., 0], colours[..., 2]  # misses are red, false alarms blue, hits white
        assert np.array_equal(red, truth)
        assert (model.predict(tiles / "images" / f"{name}.tif").mask == predicted).mean() > 0.995
        counts[name] = np.array([(truth & predicted).sum(), (truth | predicted).sum()])
    expected = {"hill": np.divide(*counts["t6"] + counts["t8"]), "plain": np.divide(*counts["t7"])}
    zones = read_metrics(tmp_path)["by"]["Zone"]
    assert {zone: zones[zone]["classes"]["building"]["iou"] for zone in zones} == pytest.approx(expected)
    assert f"{expected['plain']:.3f}" in output
    with (tmp_path / "scores_by.csv").open() as file:
        assert {row["value"] for row in csv.DictReader(file)} == {"hill", "plain", "'=1+1", "(blank)"}


def test_it_resumes_for_more_steps_and_a_next_run_keeps_its_resolution(fitted, tmp_path):
    run = shutil.copytree(fitted[0], tmp_path / "run")
    output = cli("fit", "--ckpt_path", run, "--trainer.max_steps", 47).output
    assert re.search(r"Step 47/47: loss .*val building_iou", output), output
    finer = ("--data.root", write_tiles(tmp_path / "fine", [0.2] * 9), "--trainer.max_steps", 1)
    assert "seen at 0.5002 m" in cli("fit", "--init_from", run, *finer, "--out", tmp_path / "next").output


def test_street_photos_are_scored_by_a_column_too(tiny_run, tmp_path):
    split = json.loads((tiny_run / "split.json").read_text())["photos"]
    rows = "".join(f"{photo['name']},north,{photo['split']}\n" for photo in split)
    (table := tmp_path / "photos.csv").write_text(f"photo,side,split\n{rows}")
    cli("validate", "--ckpt_path", tiny_run, "--attributes", table, "--by", "side", "--out", tmp_path / "out")
    metrics = read_metrics(tmp_path / "out")
    assert list(metrics["by"]) == ["side"] and metrics["by"]["side"]["north"]["miou"] == metrics["miou"]
    assert "--attributes" in cli("validate", "--ckpt_path", tiny_run, "--by", "side", status=2).output


def test_fast_recipe_takes_tiles_larger_and_smaller_than_its_windows(tiles, tiny_configs, tmp_path):
    data = write_tiles(tmp_path / "data", [0.5] * 9)
    for folder in ("images", "masks"):  # a strip of 600 x 20 px that states no resolution
        Image.open(data / folder / "t0.tif").resize((600, 20), Image.Resampling.NEAREST).save(
            data / folder / "t0.png"
        )
        (data / folder / "t0.tif").unlink()
    (data / "train.txt").write_text("\n".join(f"t{number}" for number in range(6)))
    output = cli(
        *("fit", "--config", "footprints_fast.yaml", "--data.root", data, "--out", run := tmp_path / "run"),
        *("--data.embedder", tiny_configs / "dinov2", "--data.window", 56, "--data.stride", 56),
        *("--data.views", 3, "--trainer.max_epochs", 3, "--trainer.precision", "32-true"),
    ).output
    assert "seen at 0.3 m a pixel" in output and "state none: 1 tile." in output
    assert read_metrics(run)["building_iou"] > 0.8


def fast_data(tiles, tiny_configs):
    from damageseg.data.footprints import FootprintData

    tokens = {"embedder": str(tiny_configs / "dinov2"), "token_depths": [1.0], "views": 4}
    return FootprintData(str(tiles), resolution=0.25, window=56, stride=56, **tokens)


def test_a_dataset_too_large_for_the_disk_is_refused_before_it_is_cached(
    tiles, tiny_configs, tmp_path, monkeypatch
):
    def set_up(cache, free):
        monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / cache))
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
        fast_data(tiles, tiny_configs).setup("fit")
        return sum(path.stat().st_size for path in (tmp_path / cache).rglob("*.npy"))

    taken = set_up("first", 10**12)
    assert set_up("first", 0) == taken  # as a resumed run finds it
    assert set_up("second", taken) == taken
    with pytest.raises(UserError, match=r"needs .* of cache.*coarser --data.resolution.*DAMAGESEG_CACHE"):
        set_up("third", int(0.95 * taken))
    assert not list((tmp_path / "third").rglob("*.npy"))


def test_no_view_holds_anything_of_a_validation_tile(tiny_configs, tmp_path):
    def views(root):
        (data := fast_data(root, tiny_configs)).setup("fit")
        return [np.load(entry.pixels).tobytes() for entry in data.entries["train"]]

    ours = views(write_tiles(tmp_path / "ours", [0.5] * 9))
    assert len(set(ours)) == 6 * 4
    assert views(write_tiles(tmp_path / "other", [0.5] * 6 + [0.25] * 3)) == ours


def test_a_datasets_own_table_is_found_for_16_bit_tiles_and_stops_nothing(fitted, tiles, tmp_path):
    data = shutil.copytree(tiles, tmp_path / "data")
    for name in VAL:
        with rasterio.open(path := data / "images" / f"{name}.tif") as file:
            bands, profile = file.read().astype(np.uint16) * 200, file.profile | {"dtype": "uint16"}
        with rasterio.open(path, "w", photometric="RGB", **profile) as file:
            file.write(bands)
    command = ("validate", "--ckpt_path", fitted[0], "--data.root", data)
    assert "hill" in cli(*command).output
    (data / "classification.csv").write_text("Tile,Zone\nelsewhere,hill\n")
    assert re.search(r"(?s)lists none of.*building_iou", cli(*command).output)
    assert "lists none of" in cli(*command, "--by", "zone", status=2).output


def test_a_bundle_gives_the_runs_mask(fitted, tiles, tmp_path):
    cli("export", "--ckpt_path", fitted[0], "--out", bundle := tmp_path / "roofs.bundle")
    strip = draw(0, 0.5)[0].transpose(1, 2, 0)[:20].astype(np.uint8)
    for source in (tiles / "images" / "t7.tif", strip):
        ours, bundled = (damageseg.load(each).predict(source).mask for each in (fitted[0], bundle))
        assert ours.any() and (ours == bundled).mean() > 0.99
