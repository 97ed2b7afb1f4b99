"""Tiny untrained detectors through the real commands."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
import xmltodict
from box_makers import write_box_config
from command_line import cli
from PIL import Image

import damageseg
from damageseg.models.detector import DetectionModel
from damageseg.runs.folder import Run

COLOURS = {"Broken Window": (255, 40, 40), "No. 2 crack": (40, 40, 255)}


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    """YOLO boxes around one coloured patch a photo, wide and tall photos mixed, and some with none."""
    root, rng = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    (root / "data.yaml").write_text(json.dumps({"names": list(COLOURS)}))
    for number in range(40):
        split, size = "val" if number < 8 else "train", np.array([(96, 72), (72, 96)][number // 2 % 2])
        pixels, row = rng.integers(100, 130, (*size[::-1], 3), np.uint8), ""
        if number % 8 < 7:
            left, top = start = rng.integers(size - 40)
            pixels[top : top + 40, left : left + 40] = list(COLOURS.values())[number % 2]
            row = " ".join(map(str, [number % 2, *((start + 20) / size), *(40 / size)]))
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / "images" / split / f"{number}.png")
        (root / "labels" / split / f"{number}.txt").write_text(row)
    return root


@pytest.fixture(scope="module")
def fit_boxes(squares, tmp_path_factory):
    def fit(kind, *flags, status=0):
        """The published model is gone afterwards: a run must not need it."""
        folder = tmp_path_factory.mktemp("boxes")
        given = ("--config", write_box_config(folder, kind), "--data.root", squares, "--data.empty", "keep")
        output = cli("fit", *given, "--out", folder / "run", *flags, status=status).output
        shutil.rmtree(folder / kind)
        return output if status else folder / "run"

    return fit


@pytest.fixture(scope="module")
def text_run(fit_boxes):
    return fit_boxes("grounding-dino")


@pytest.fixture(scope="module")
def detr_run(fit_boxes):
    return fit_boxes("detr")


@pytest.mark.parametrize("name", ["text_run", "detr_run"])
def test_predict_writes_the_boxes_that_validation_counted(name, request, squares, tmp_path):
    run = request.getfixturevalue(name)
    cli("predict", squares / "images" / "val", "--ckpt_path", run, "--out", tmp_path)
    images = xmltodict.parse((tmp_path / "annotations.xml").read_bytes(), force_list=["box"])
    drawn = [box for image in images["annotations"]["image"] for box in image.get("box", [])]
    assert len(drawn) == np.array(metrics(run)["confusion"])[:, 1:].sum() > 0
    prediction = damageseg.load(run).predict(squares / "images" / "val" / "2.png")
    assert len(prediction.boxes) == len(images["annotations"]["image"][2].get("box", []))
    assert np.array_equal(prediction.mask, Image.open(tmp_path / "masks" / "2.png"))


def test_validate_repeats_the_runs_scores_and_compare_ranks_them(text_run, detr_run, tmp_path):
    cli("validate", "--ckpt_path", text_run, "--out", again := tmp_path / "again")
    assert all(metrics(again)[key] == metrics(text_run)[key] for key in ("map", "threshold", "photos"))
    output = cli("compare", again, detr_run, "--out", tmp_path / "both").output
    assert "2 classes, 8 val photos" in output and "Background" not in output
    with (tmp_path / "both" / "ranking.csv").open() as file:
        ranked = [float(row["mean_f1"]) for row in csv.DictReader(file)]
    assert ranked[::-1] == pytest.approx(
        sorted(metrics(r)["mean_f1"] for r in (text_run, detr_run)), abs=1e-5
    )


@pytest.mark.parametrize("name", ["text_run", "detr_run"])
def test_a_moved_run_resumes_in_the_precision_of_a_gpu(name, request, tmp_path):
    shutil.copytree(request.getfixturevalue(name), run := tmp_path / "run")
    briefly = ("--trainer.max_epochs", 2, "--trainer.limit_train_batches", 1)
    output = cli("fit", "--ckpt_path", run, *briefly, "--trainer.precision", "bf16-mixed").output
    assert "Epoch 2/2" in output and "Epoch 1/" not in output


@pytest.mark.parametrize("name", ["text_run", "detr_run"])
def test_a_new_round_may_have_other_classes(name, request, sample_data, tmp_path):
    earlier = request.getfixturevalue(name)
    cli(
        *("fit", "--init_from", earlier, "--data.root", sample_data, "--data.classes", "war6"),
        *("--model.lr", 0, "--trainer.max_epochs", 1, "--trainer.limit_train_batches", 1, "--out", tmp_path),
    )
    old, new = (DetectionModel.load(Run.open(run)) for run in (earlier, tmp_path))
    assert new.network(torch.zeros(1, 64, 64, 3), torch.ones(1, 64, 64))[0].shape[-1] == 5
    torch.testing.assert_close(*(model.network.model.model.decoder.state_dict() for model in (old, new)))


def test_mistakes_are_named(fit_boxes, detr_run, squares, tmp_path):
    classes = {"classes": [{"name": "Background", "labels": list(COLOURS)}, {"name": "Rust"}]}
    (file := tmp_path / "classes.yaml").write_text(json.dumps(classes))
    assert "32 photos and no box of Rust" in fit_boxes("detr", "--data.classes", file, status=2)
    refusal = cli("predict", squares, "--ckpt_path", detr_run, "--superpixels", "true", status=2)
    assert "Leave them out for a detector" in refusal.output
    assert "boxes" in cli("export", "--ckpt_path", detr_run, "--out", tmp_path / "bundle", status=2).output
