import csv
import getpass
import json
import shutil
import socket

import numpy as np
import pytest
import torch
import yaml
from command_line import cli
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score
from wandb_records import read_segments

import damageseg
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def weights_of(run, name="last"):
    return torch.load(run / "checkpoints" / f"{name}.ckpt", weights_only=True)["state_dict"]


def split_of(run):
    return {
        photo["digest"]: photo["split"] for photo in json.loads((run / "split.json").read_text())["photos"]
    }


def test_a_run_holds_what_the_docs_list(tiny_run):
    expected = """config.yaml classes.yaml split.json run.json metrics.csv metrics.json embedder.safetensors
        checkpoints/best.ckpt checkpoints/last.ckpt plots/curves.png plots/confusion.png plots/examples.jpg"""
    assert [name for name in expected.split() if not (tiny_run / name).is_file()] == []
    assert not any("attention" in name for name in weights_of(tiny_run))  # the embedder is stored once


def test_it_learns_and_keeps_the_best_epoch_and_refinement(tiny_run):
    metrics = metrics_of(tiny_run)
    with (tiny_run / "metrics.csv").open() as file:
        history = [float(row["val/miou"]) for row in csv.DictReader(file) if row["val/miou"]]
    assert len(history) == 4
    assert metrics["variants"]["plain"]["miou"] == pytest.approx(max(history))
    assert metrics["miou"] == max(variant["miou"] for variant in metrics["variants"].values())
    assert metrics["classes"]["Building"]["iou"] > 0.4
    assert damageseg.load(tiny_run).settings.superpixels == metrics["superpixels"]


@pytest.mark.parametrize("run_name", ["tiny_run", "tiny_fast_run"])
@pytest.mark.parametrize("flags", [("--superpixels", "false"), ("--superpixels", "true", "--max_side", 100)])
def test_written_masks_score_what_validate_reports(run_name, flags, request, sample_data, tmp_path):
    run = request.getfixturevalue(run_name)
    cli("validate", "--ckpt_path", run, "--out", tmp_path / "scores", *flags)
    labelled = load_labelled([sample_data], classes="war3")
    val = labelled.splits["val"]
    cli("predict", *(sample.photo for sample in val), "--ckpt_path", run, "--out", tmp_path / "out", *flags)
    truth = np.concatenate([paint(sample, labelled.scheme).ravel() for sample in val])
    masks = [Image.open(tmp_path / "out" / "masks" / f"{sample.photo.stem}.png") for sample in val]
    predicted = np.concatenate([np.asarray(mask).ravel() for mask in masks])
    metrics = metrics_of(tmp_path / "scores")
    assert metrics["miou"] == pytest.approx(jaccard_score(truth, predicted, average="macro"))
    assert metrics["mean_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert metrics["pixel_accuracy"] == pytest.approx((truth == predicted).mean())


def test_wandb_gets_the_curves_and_nothing_private(tiny_run, sample_data):
    (segment,) = read_segments(tiny_run)
    logged = {key for row in segment.history for key in row}
    terms = {"train/loss", "train/ce", "train/iou", "train/dice", "lr", "samples_per_second"}
    assert terms | {"val/miou", "val/iou/Damage", "val/f1/Building"} <= logged
    assert segment.summary["best/miou"] == metrics_of(tiny_run)["miou"]
    assert segment.config["model"]["lr"] == 0.01
    assert {"emb", "3cls"} <= set(segment.run.tags)
    assert [name for name in segment.files if name.startswith("media") and "confusion" not in name] == []
    photo = next(sample_data.rglob("*.jpg")).stem
    for private in (
        str(sample_data.parents[1]),
        photo,
        f'"{socket.gethostname()}"',
        f'"{getpass.getuser()}"',
    ):
        assert private not in segment.text


def test_photos_go_to_wandb_on_request(fit, tmp_path):
    fit(tmp_path / "run", "--trainer.max_epochs", 1, "--log_images", "true")
    assert any("examples" in name for name in read_segments(tmp_path / "run")[0].files)
    following = yaml.safe_load(cli("fit", "--init_from", tmp_path / "run", "--print_config").output)
    assert following["log_images"] is False and following["init_from"] == str(tmp_path / "run")


def test_damage_labels_can_be_named_at_fit_and_at_predict(fit, sample_data, tmp_path):
    shutil.copytree(sample_data, data := tmp_path / "streets 🏠")
    flags = ("--data.root", data, "--data.classes", "auto", "--data.empty", "keep", "--trainer.max_steps", 1)
    fit(run := tmp_path / "run", "--data.damage", "roof", "Broken Window", *flags)
    scheme = damageseg.load(run).scheme
    assert {scheme.names[index] for index in scheme.ids("damage")} == {"Roof", "Broken Window"}
    photo = next(data.rglob("*.jpg"))
    cli("predict", photo, "--ckpt_path", run, "--out", tmp_path / "out", "--data.damage", "Damage")
    classes = json.loads((tmp_path / "out" / "damageseg-predictions.json").read_text())["settings"]["classes"]
    assert [entry["name"] for entry in classes["classes"] if entry["role"] == "damage"] == ["Damage"]


def test_the_seed_decides_the_result_and_workers_do_not(fit, tmp_path):
    flags = ("--trainer.limit_train_batches", 4, "--data.copy_paste", 0.5, "--data.rare_windows", 0.5)
    fit(tmp_path / "a", *flags)
    fit(tmp_path / "b", *flags, "--data.workers", 2)
    fit(tmp_path / "c", *flags, "--seed_everything", 5, "--data.split_seed", 1212)
    torch.testing.assert_close(weights_of(tmp_path / "a"), weights_of(tmp_path / "b"), rtol=0, atol=0)
    assert split_of(tmp_path / "c") == split_of(tmp_path / "a")
    assert not torch.equal(*(weights_of(tmp_path / name)["network.head.weight"] for name in "ac"))


def test_a_flag_beats_a_config_wherever_it_stands(tmp_path):
    (mine := tmp_path / "mine.yaml").write_text(
        "base: resnet_emb_3cls.yaml\nmodel: {lr: 0.5}\ndata: {stride: 99}"
    )
    printed = yaml.safe_load(cli("fit", "--model.lr", 0.25, "--config", mine, "--print_config").output)
    assert (printed["model"]["lr"], printed["data"]["stride"], printed["data"]["window"]) == (0.25, 99, 224)


def test_runs_are_numbered_and_the_newest_is_the_default(tiny_configs, sample_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_data, "data")
    for _ in range(2):
        cli("fit", "--config", tiny_configs / "tiny.yaml", "--trainer.max_steps", 1)
    shutil.move("data", "elsewhere")
    assert "tiny-2" in cli("predict", "elsewhere/images").output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["elsewhere", "predictions", "runs"]


def test_a_corrected_batch_joins_training_and_validation_stays(tiny_run, tmp_path):
    cli("sample", tmp_path / "more", "--photos", 8, "--width", 128, "--seed", 9)
    flags = ("--data.root+", tmp_path / "more", "--trainer.max_epochs", 1, "--model.lr", 0)
    cli("fit", "--init_from", tiny_run, "--out", tmp_path / "next", *flags)
    before, after = split_of(tiny_run), split_of(tmp_path / "next")
    assert [split for digest, split in after.items() if digest not in before] == ["train"] * 8
    assert before.items() <= after.items()
    head = "network.head.weight"
    assert torch.equal(weights_of(tmp_path / "next")[head], weights_of(tiny_run, "best")[head])


def test_a_run_can_start_one_with_other_classes(tiny_run, tmp_path):
    cli(
        "fit",
        "--init_from",
        tiny_run,
        "--data.classes",
        "war6",
        "--trainer.max_epochs",
        1,
        "--out",
        tmp_path / "six",
    )
    assert len(metrics_of(tmp_path / "six")["classes"]) == 6


def test_the_modules_work_with_a_plain_trainer(tiny_configs, sample_data):
    from lightning import Trainer

    from damageseg.data.segmentation import SegmentationData
    from damageseg.tasks.segmentation import Segmentation

    data = SegmentationData(str(sample_data), classes="war3", window=64, stride=64)
    module = Segmentation(encoder=str(tiny_configs / "resnet"))
    trainer = Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(module, datamodule=data)
    assert 0 < trainer.validate(module, datamodule=data)[0]["val/miou"] <= 1
    photos = sorted(sample_data.rglob("*.jpg"))[:2]
    for path, prediction in zip(photos, trainer.predict(module, iter(photos)), strict=True):
        assert prediction.mask.shape == Image.open(path).size[::-1]
