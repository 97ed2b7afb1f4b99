"""`damageseg clean`: the vote by itself, and the command with real, tiny runs."""

import csv
import json

import numpy as np
import pytest
import rasterio
import timm
from command_line import cli
from geo_makers import place, town, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.inference.consensus import consensus, opening_side
from damageseg.runs.configs import resolve

PIXELS, _ = town(64)
TRUE = (PIXELS[..., 0] > 142).astype(np.uint8)
TINY = ("--config", "footprints_fcn.yaml", "--model.options", "{width: 8}", "--model.lr", 0.01)
SHORT = ("--data.window", 32, "--data.batch_size", 4, "--trainer.precision", "32-true")


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_the_vote_is_the_papers(seed):
    masks = np.random.default_rng(seed).integers(0, 2, (5, 12, 12), np.uint8).repeat(7, 1).repeat(5, 2)
    masks = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    expected = ndimage.binary_opening(masks.sum(0) >= 3, np.ones((13, 13)))
    assert np.array_equal(consensus(masks[0], masks[1:], 2, 13), expected)


def test_ties_and_ignored_pixels_stay_as_they_were():
    original = np.array([[0, 1, 255, 2, 0]], np.uint8)
    votes = np.array([[[1, 0, 1, 1, 2]], [[1, 0, 1, 0, 2]], [[0, 1, 1, 1, 2]]], np.uint8)
    assert consensus(original, votes, 3, 1).tolist() == [[0, 1, 255, 2, 2]]


def test_the_opening_never_grows_past_the_papers_on_the_ground():
    sides = [opening_side(metres) for metres in (None, 0.05, 0.1, 0.10004, 0.3, 0.5, 2)]
    assert sides == [13, 13, 13, 13, 5, 3, 1]


def write_town(root, masks):
    for number, mask in enumerate(masks):
        write_raster(root / "images" / f"t{number}.tif", PIXELS + np.uint8(number), place(east=100 * number))
        write_raster(root / "masks" / f"t{number}.tif", mask, place(east=100 * number))
    (root / "train.txt").write_text("t0\nt1\n")
    (root / "val.txt").write_text("t2\n")
    return root


@pytest.fixture(scope="module")
def voters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voters")
    data = write_town(folder / "data", [TRUE] * 3)
    cli("fit", *TINY, *SHORT, "--data.root", data, "--trainer.max_steps", 40, "--out", folder / "run")
    return "--runs", folder / "run", folder / "run"


@pytest.fixture
def noisy(tmp_path):
    masks = np.array([TRUE] * 4)
    masks[1, :32] = 0  # two houses are missing
    masks[2, 26:38, :20] = 1  # a false one
    masks[3, :32, :32], masks[3, 60:] = 0, 255
    return write_town(tmp_path / "noisy", masks)


def test_it_mends_ranks_and_scores(voters, noisy, tmp_path):
    gold, out = write_town(tmp_path / "gold", [TRUE] * 4), tmp_path / "out"
    output = cli("clean", noisy, *voters, "--gold", gold, "--splits", "train", "val", "--out", out).output
    with (out / "changes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["tile"] for row in rows] == ["t1.tif", "t3.tif", "t2.tif", "t0.tif"]
    assert float(rows[0]["added"]) == pytest.approx(640 / 4096, abs=0.03)
    before, after = (
        json.loads((out / "gold.json").read_text())[key]["classes"] for key in ("before", "after")
    )
    assert before["building"]["iou"] == pytest.approx((16 - 3) * 320 / (16 * 320 + 240))
    assert after["building"]["iou"] > 0.85 and f"{after['building']['iou']:.3f}" in output
    with rasterio.open(out / "masks" / "t3.tif") as file:  # it is in no list, and cleaned all the same
        assert file.transform == place(east=300) and (file.read(1)[60:] == 255).all()
    labelled = load_labelled([out], classes="buildings")
    assert [[s.name for s in found] for found in labelled.splits.values()] == [
        ["t0.tif", "t1.tif"],
        ["t2.tif"],
        [],
    ]
    assert (paint(labelled.splits["train"][1], labelled.scheme) == TRUE).mean() > 0.95
    assert (out / "changes-1.png").exists() and "flatters" in output


def is_unchanged(name, *roots):
    return np.array_equal(*(rasterio.open(root / "masks" / name).read() for root in roots))


def test_held_out_masks_stay_but_are_scored_and_a_bad_tile_is_skipped(voters, noisy, tmp_path):
    (noisy / "images" / "t0.tif").write_bytes(b"II*\0")
    gold, out = write_town(tmp_path / "gold", [TRUE] * 4) / "val.txt", tmp_path / "out"
    output = cli("clean", noisy, *voters, "--gold", gold, "--out", out, status=1).output
    assert "t0.tif" in output and "flatters" not in output
    assert is_unchanged("t2.tif", noisy, out) and not is_unchanged("t1.tif", noisy, out)
    scores = json.loads((out / "gold.json").read_text())
    before, after = (scores[key]["classes"]["building"]["precision"] for key in ("before", "after"))
    assert after > before


def test_the_val_split_that_fit_would_draw_is_spared(voters, tmp_path):
    data, out = write_town(tmp_path / "data", [TRUE * 0] * 4), tmp_path / "out"
    for path in data.glob("*.txt"):
        path.unlink()
    cli("clean", data, *voters, "--out", out)
    drawn, kept = (
        [s.name for s in load_labelled([r], classes="buildings").splits["val"]] for r in (data, out)
    )
    assert drawn == kept == [f"t{n}.tif" for n in range(4) if is_unchanged(f"t{n}.tif", data, out)] != []


@pytest.mark.parametrize("name", ["resnet50", "efficientnet_b4", "densenet201", "xception"])
def test_the_papers_voters_are_found_by_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = resolve(f"voters/{name}.yaml")
    encoder = config["model"]["encoder"]
    assert config["task"] == "footprints" and name in encoder and timm.is_model(encoder)


def test_mistakes_are_named(voters, noisy, tmp_path, sample_data):
    def refused(*args, out=tmp_path / "out"):
        return cli("clean", *args, "--out", out, status=2).output

    assert "two or more --runs" in refused(noisy, *voters[:2])
    assert "odd number" in refused(noisy, *voters, "--opening", 4)
    assert "--out lies in" in refused(noisy, *voters, out=noisy / "clean")
    assert "none of the dataset's tiles" in refused(noisy, *voters, "--gold", sample_data)
    for folder, pixels in (("images", PIXELS + np.uint8(9)), ("masks", TRUE)):  # a namesake in another place
        write_raster(tmp_path / "far" / folder / "t0.tif", pixels, place(south=500))
    assert "none of the dataset's tiles" in refused(noisy, *voters, "--gold", tmp_path / "far")
    assert "other classes" in refused(sample_data, *voters)
    assert not (tmp_path / "out").exists()
