import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from command_line import cli
from PIL import ExifTags, Image
from scene_makers import fit_scenes, save_scene, scene, write_scenes
from wandb_records import read_segments

import damageseg
from damageseg.cli.choice import run_to_predict_with
from damageseg.errors import UserError
from damageseg.jobs.loading import load_segmenter
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.models.tuned import FrozenBlocks
from damageseg.runs.folder import Run
from damageseg.weak.points import PointFinder, PointSettings

MASK_RUN = Path(__file__).parents[1] / "fixtures" / "format-1" / "fast"


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_fit_learns_the_folders_and_tells_wandb_no_names(scenes_run):
    metrics, (segment,) = metrics_of(scenes_run), read_segments(scenes_run)
    assert metrics["confusion"] == [[1, 0], [0, 1]] and list(metrics["classes"]) == ["intact", "collapsed"]
    assert segment.summary["best/accuracy"] == 1 and segment.config["tuned_blocks"] == 2
    assert "house_" not in segment.text and scenes_run.parent.name not in segment.text


def test_only_the_last_blocks_learn_and_they_go_on_from_the_frozen_ones(scenes_run):
    model = ClassificationModel.load(Run.open(scenes_run))
    published, tuned = model.embedder.model, model.network.encoder
    for before, after in zip(published.encoder.layer[2:], tuned.blocks, strict=True):
        assert not torch.equal(before.mlp.fc1.weight, after.mlp.fc1.weight)
    images = torch.tensor(scene(0, size=(84, 84)))[None, None]
    pixels = model.embedder.normalise(images[:, 0].permute(0, 3, 1, 2) / 255)
    wanted = published(pixels, output_hidden_states=True).hidden_states[2]
    torch.testing.assert_close(FrozenBlocks(model.embedder, 2)(images, None), wanted)


def test_a_run_resumes_starts_another_is_tested_and_compared(scenes_run, tmp_path):
    shutil.copytree(scenes_run, run := tmp_path / "run")
    assert "Epoch 2/2" in cli("fit", "--ckpt_path", run, "--trainer.max_epochs", 2).output
    more = write_scenes(tmp_path / "more", ("Intact", "COLLAPSED"), each=2, first_seed=50)
    cli("fit", "--init_from", scenes_run, "--data.root+", more, "--out", tmp_path / "next")
    splits = Run.open(tmp_path / "next").read_split()
    assert len(splits) == 20 and splits.items() > Run.open(scenes_run).read_split().items()
    assert "macro_f1" in cli("compare", run, tmp_path / "next", "--out", tmp_path / "ranked").output

    cli("test", "--ckpt_path", run, "--data.root", more / "COLLAPSED", "--out", tmp_path / "scores")
    assert metrics_of(tmp_path / "scores")["confusion"] == [[0, 0], [0, 2]]
    save_scene(more / "burnt" / "1.png", 70)
    assert "'burnt'" in cli("test", "--ckpt_path", run, "--data.root", more, status=2).output


def test_predict_ranks_resumes_skips_and_keeps_exif_out(scenes_run, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    save_scene(photos / "north" / "=a.png", 90)
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50.0, 0.0, 0.0), 3: "E", 4: (36.0, 30.0, 0.0)}
    (photos / "south").mkdir()
    # A centre crop would miss this damage.
    Image.fromarray(scene(91, (0, 0, 60, 64), (200, 64))).save(photos / "south" / "z&b.jpg", exif=exif)
    (broken := photos / "broken.jpg").write_bytes(b"no photo")
    predict = ("predict", photos, "--out", out, "--ckpt_path")

    assert "broken.jpg" in cli(*predict, scenes_run, status=1).output
    worst, best = table(out / "summary.csv")
    assert list(worst) == [
        "photo",
        "damage_probability",
        "class",
        "probability_intact",
        "probability_collapsed",
    ]
    assert (worst["photo"], worst["class"], best["class"]) == ("south/z&b.jpg", "collapsed", "intact")
    verdict = damageseg.load(scenes_run).predict(photos / worst["photo"])
    assert verdict.name == "collapsed"
    assert verdict.damage_probability == pytest.approx(float(worst["damage_probability"]), abs=1e-5)
    page, pictures = (out / "report.html").read_text(), list(out.rglob("*.jpg"))
    assert page.index("broken.jpg") < page.index("z&amp;b.jpg") < page.index("=a.png")
    assert "http" not in page and str(tmp_path) not in page and len(pictures) == 4
    assert all(picture.name in page and b"Exif" not in picture.read_bytes() for picture in pictures)

    broken.unlink()
    assert "2 of 2" in cli(*predict, scenes_run, "--group_by", "folder", "--locations", "true").output
    assert [row["building"] for row in table(out / "buildings.csv")] == ["south", "north"]
    (place,) = json.loads((out / "photos.geojson").read_text())["features"]
    assert place["geometry"]["coordinates"] == [36.5, 50]
    assert "another model" in cli(*predict, MASK_RUN, status=2).output


def test_unclear_damage_is_said_and_can_be_named_later(tmp_path):
    run = fit_scenes(tmp_path, names=("b", "a"))
    with pytest.raises(UserError, match="--damage, from 'a', 'b'"):
        PointFinder(Run.open(run), (), PointSettings(), Runtime.best())
    predict = ("predict", tmp_path / "sorted", "--ckpt_path", run, "--out")
    cli(*predict, tmp_path / "unclear")
    assert {row["damage_probability"] for row in table(tmp_path / "unclear" / "summary.csv")} == {""}
    assert "probability of <b>b</b>" in (tmp_path / "unclear" / "report.html").read_text()
    cli(*predict, tmp_path / "named", "--data.damage", "A")
    assert [row["photo"][0] for row in table(tmp_path / "named" / "summary.csv")] == ["a"] * 8 + ["b"] * 8


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--data.side", 80), "--data.side 84"),
        (("--data.tuned_blocks", 5), "has 4"),
        (("--data.damage", "burnt"), "'intact', 'collapsed'"),
    ],
)
def test_a_wrong_option_is_named_before_a_run_is_made(scenes_run, tmp_path, flags, said):
    given = ("--config", scenes_run.parent / "tiny_scenes.yaml", "--data.root", scenes_run.parent / "sorted")
    assert said in cli("fit", *given, "--out", tmp_path / "run", *flags, status=2).output
    assert not (tmp_path / "run").exists()


def test_a_classifier_is_never_taken_where_masks_are_wanted(scenes_run, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="draws no masks"):
        load_segmenter(scenes_run, None, None, None)
    monkeypatch.chdir(tmp_path)
    for task, chosen in (("scenes", "scenes"), ("footprints", "footprints"), ("boxes", "footprints")):
        Run.create(None, task, task).finish()
        assert run_to_predict_with(["photos"]).record["task"] == chosen
