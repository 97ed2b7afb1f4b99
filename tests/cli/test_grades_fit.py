import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
import timm
import torch
import yaml
from command_line import cli
from grade_makers import GRADES, town, write_grades_config, write_xbd
from lightning import Callback
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score
from wandb_records import read_segments

from damageseg.classes import label_key
from damageseg.data import grade_sources
from damageseg.data.layer_sites import read_graded
from damageseg.errors import UserError
from damageseg.formats.geo.buildings import Building, Scene, array_reader
from damageseg.formats.geo.grids import WGS84
from damageseg.formats.geo.outlines import Outlines, read_outlines, write_outlines
from damageseg.formats.grade_schemes import GRADE_PRESETS
from damageseg.models.grader import Grader
from damageseg.runs.folder import Run
from damageseg.stopping import Stopped


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grades")
    write_grades_config(folder)
    write_xbd(folder / "xbd")
    return folder


@pytest.fixture(scope="module")
def trained(home):
    """The run, and what `fit` said."""
    given = ("--config", home / "tiny_grades.yaml", "--data.root", home / "xbd")
    return home / "run", cli("fit", *given, "--out", home / "run").output


@pytest.fixture
def fit_grades(home, tmp_path, monkeypatch):
    def run(*flags, root=home / "xbd", config=home / "tiny_grades.yaml", out="run", status=0):
        monkeypatch.setenv("WANDB_MODE", "disabled")
        given = ("--config", config, "--data.root", root, "--out", tmp_path / out)
        return cli("fit", *given, *flags, status=status).output

    return run


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def splits_of(run):
    return {tile["name"]: tile["split"] for tile in Run(run).split_photos()}


def weights_of(run):
    return torch.load(Run(run).best, weights_only=True)["state_dict"]


def test_fit_learns_from_whole_tiles_and_counts_what_it_skips(trained):
    run, output = trained
    assert Counter(splits_of(run).values()) == {"train": 5, "val": 1, "test": 2}
    assert "8 unclassified" in output and "75 buildings in 5 tiles" in output
    assert "damageseg grade AFTER --before BEFORE" in output
    assert metrics_of(run)["macro_f1"] > 0.9


def test_scores_are_those_of_the_grader_by_scikit_learn(trained, home, tmp_path):
    shutil.copytree(home / "xbd" / "test", root := tmp_path / "test")
    grader, truth, predicted = Grader.load(Run(trained[0])), {}, {}
    for number, disaster in {6: "kherson-flood", 7: "sumy-storm"}.items():
        after, before, boxes, grades = town(number)
        grades[2:number] = ["destroyed"] * (number - 2)  # wrong labels, so that the scores differ
        labels = json.loads((file := next(root.glob(f"labels/{disaster}*post*"))).read_text())
        for feature, grade in zip(labels["features"]["xy"], grades, strict=True):
            feature["properties"]["subtype"] = grade
        file.write_text(json.dumps(labels))
        buildings = [Building.from_shape(shapely.box(*box)) for box in boxes]
        chances = grader(Scene(array_reader(after), array_reader(before), 0.5), buildings)
        truth[disaster], predicted[disaster] = grades, [GRADES[best] for best in chances.argmax(1)]
    cli("test", "--ckpt_path", trained[0], "--data.root", root, "--out", tmp_path / "scores")
    metrics, both = (
        metrics_of(tmp_path / "scores"),
        [np.concatenate([*each.values()]) for each in (truth, predicted)],
    )
    assert metrics["confusion"] == confusion_matrix(*both, labels=GRADES).tolist()
    assert 1 > metrics["accuracy"] == pytest.approx(accuracy_score(*both))
    assert metrics["macro_f1"] == pytest.approx(f1_score(*both, average="macro"))
    assert metrics["weighted_f1"] == pytest.approx(f1_score(*both, average="weighted"))
    by_disaster = {name: f1_score(truth[name], predicted[name], average="macro") for name in truth}
    assert {name: each["macro_f1"] for name, each in metrics["disasters"].items()} == pytest.approx(
        by_disaster
    )

    cli("compare", tmp_path / "scores", trained[0], "--out", out := tmp_path / "comparison")
    with (out / "disasters.csv").open() as file:
        listed = {
            row["disaster"]: float(row["macro_f1"]) for row in csv.DictReader(file) if row["run"] == "scores"
        }
    assert listed == pytest.approx(by_disaster, abs=1e-5)
    assert not [file for file in out.glob("*.*") if "superpixels" in file.read_text()]
    with pytest.raises(UserError, match="--before"):
        grader(Scene(array_reader(after), None, 0.5), buildings)


def test_wandb_gets_scores_by_disaster_but_no_names(trained, home):
    (segment,), metrics = read_segments(trained[0]), metrics_of(trained[0])
    (disaster,) = metrics["disasters"].values()
    assert segment.summary["best/disaster-1/macro_f1"] == disaster["macro_f1"]
    assert segment.summary["confusion"]["counts"] == metrics["confusion"]
    assert any("val/f1/destroyed" in row for row in segment.history)
    assert not [secret for secret in ("kherson", "izium", "sumy", home.name) if secret in segment.text]


def test_a_held_out_disaster_is_tested_and_never_trained_on(fit_grades, tmp_path):
    fit_grades(
        "--data.hold_out", "Kherson-Flood", "--data.classes", "grades3", "--data.balance", "undersample"
    )
    splits = splits_of(tmp_path / "run")
    assert all((split == "test") == name.startswith("kherson") for name, split in splits.items())
    cli("test", "--ckpt_path", tmp_path / "run", "--out", tmp_path / "scores")
    metrics = metrics_of(tmp_path / "scores")
    truth = Counter(grade for number in (0, 1, 2, 6) for grade in town(number)[3][1:])
    assert list(metrics["disasters"]) == ["kherson-flood"]
    assert metrics["classes"]["none-or-minor"]["count"] == truth["no-damage"] + truth["minor-damage"]


def test_the_earlier_image_is_used_where_there_is_one(fit_grades, tmp_path):
    root = write_xbd(tmp_path / "xbd", swapped=True)
    fit_grades(root=root, out="both")
    for file in root.rglob("*_pre_*"):
        file.unlink()
    assert "later imagery alone" in fit_grades(root=root, out="after")
    assert metrics_of(tmp_path / "both")["accuracy"] > 0.9 > 0.7 > metrics_of(tmp_path / "after")["accuracy"]
    assert not Grader.load(Run(tmp_path / "after")).needs_before
    assert "no pre_disaster image" in cli("test", "--ckpt_path", tmp_path / "both", status=2).output


@pytest.mark.parametrize("frozen", [False, True])
def test_the_papers_recipes_decode_each_tile_once(frozen, fit_grades, home, tmp_path, monkeypatch):
    monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / "cache"))
    reads, read = [], grade_sources.read_photo
    monkeypatch.setattr(grade_sources, "read_photo", lambda path: reads.append(path.name) or read(path))
    small = ("--data.side", 28, "--data.span", 28, "--data.jitter", 4, "--trainer.precision", 32)
    backbone = ("--data.embedder" if frozen else "--model.encoder", home / "dinov2")
    fit_grades(*small, *backbone, "--trainer.max_epochs", 2, config=f"grades_dinov2{'_frozen' * frozen}.yaml")
    assert len(reads) == len(set(reads)) == 6
    assert any(name.startswith("network.encoder") for name in weights_of(tmp_path / "run")) != frozen
    cli("validate", "--ckpt_path", tmp_path / "run", "--trainer.precision", 32, "--out", tmp_path / "again")
    assert metrics_of(tmp_path / "again")["confusion"] == metrics_of(tmp_path / "run")["confusion"]


class StopInSecondEpoch(Callback):
    armed = False

    def on_train_batch_start(self, trainer, *_):
        if StopInSecondEpoch.armed and trainer.current_epoch:
            raise Stopped(2)


def test_a_resumed_run_ends_with_the_same_weights(fit_grades, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(StopInSecondEpoch, "armed", True)
    fit_grades("--trainer.callbacks", f"{__name__}.StopInSecondEpoch", status=130)
    StopInSecondEpoch.armed = False
    cli("fit", "--ckpt_path", tmp_path / "run")
    torch.testing.assert_close(weights_of(tmp_path / "run"), weights_of(trained[0]))


def write_layer(path, boxes, grades, column="Grade"):
    shapes = [shapely.box(5e5 + l / 2, 5e6 - b / 2, 5e5 + r / 2, 5e6 - t / 2) for l, t, r, b in boxes]  # noqa: E741
    values = [np.array(grades, object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), values, [column], geometry_type="Polygon", crs="EPSG:32636"
    )
    return path


@pytest.fixture(scope="module")
def own(home):
    """The flags for a town's GeoTIFFs, whose first building is on nodata, and its boxes and grades."""
    *images, boxes, grades = town(99, side=320)
    images[0][:32, :32] = 0
    profile = {"width": 320, "height": 320, "count": 3, "dtype": "uint8", "nodata": 0, "crs": "EPSG:32636"}
    for name, image in zip(("after.tif", "before.tif"), images, strict=True):
        with rasterio.open(
            home / name, "w", transform=rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6), **profile
        ) as file:
            file.write(image.transpose(2, 0, 1))
    return ("--data.after", home / "after.tif", "--data.before", home / "before.tif"), boxes, grades


def test_a_partly_graded_layer_trains_and_more_grades_keep_its_split(fit_grades, own, tmp_path):
    imagery, boxes, grades = own
    typed = (
        [f" {grade.replace('-', ' ').title()}" for grade in grades[:60]]
        + [None, ""] * 18
        + ["NULL", " "]
        + ["not assessed"] * 2
    )
    first = write_layer(tmp_path / "first.gpkg", [*boxes, (900, 0, 916, 16)], [*typed, "destroyed"])
    output = fit_grades(*imagery, "--data.place_size", 50, root=first)
    for skipped in ("38 not graded yet", "2 unclassified", "1 outside the imagery", "1 nodata"):
        assert skipped in output
    assert metrics_of(tmp_path / "run")["accuracy"] > 0.9

    second = write_layer(tmp_path / "second.geojson", boxes[50:], grades[50:])
    more = cli(
        "fit", "--init_from", tmp_path / "run", "--data.root+", second, "--out", tmp_path / "more"
    ).output
    earlier, later = (Run(tmp_path / name).read_split() for name in ("run", "more"))
    assert earlier.items() < later.items()
    assert (
        sum(int(line.split()[1]) for line in more.splitlines() if line.startswith(("train:", "val:"))) == 99
    )


def test_no_round_scores_a_place_that_an_earlier_one_trained_on(fit_grades, own, tmp_path, monkeypatch):
    imagery, boxes, grades = own
    north, south, whole = (
        write_layer(tmp_path / f"bakhmut-{name}.gpkg", boxes[part], grades[part])
        for name, part in {"north": slice(40), "south": slice(70, 100), "whole": slice(100)}.items()
    )
    fit_grades(*imagery[:2], "--data.place_size", 50, root=north)
    resaved = tmp_path / "soledar.tif"
    rasterio.shutil.copy(imagery[1], resaved, compress="deflate")
    again = ("fit", "--init_from", tmp_path / "run", "--data.root", south, "--out", tmp_path / "more")
    assert "--data.place_size 50" in cli(*again, "--data.place_size", 40, status=2).output
    monkeypatch.setenv("WANDB_MODE", "offline")
    output = cli(*again, "--data.after", resaved, *imagery[2:], "--data.hold_out", "[avdiivka]").output
    assert "grades from the later alone" in output
    (segment,) = read_segments(tmp_path / "more")
    secrets = ("bakhmut", "soledar", "avdiivka", ".tif", tmp_path.name)
    assert segment.history and not [secret for secret in secrets if secret in segment.text]

    earlier, later = (Run(tmp_path / name).read_split() for name in ("run", "more"))
    assert earlier.items() < later.items()
    met = cli("test", "--ckpt_path", tmp_path / "more", "--data.root", north, status=2).output
    assert "tiles: " in met and "0 test" in met
    assert "Left out" in cli("test", "--ckpt_path", tmp_path / "run", "--data.root", whole).output


def test_a_disaster_that_was_trained_on_cannot_be_held_out(trained, tmp_path):
    held = ("--data.hold_out", "izium-fire", "--out", tmp_path / "out")
    for command in (("test", "--ckpt_path"), ("fit", "--init_from")):
        assert "flatter" in cli(*command, trained[0], *held, status=2).output


def test_testing_reads_no_training_image(trained, monkeypatch):
    read, file_digest = set(), grade_sources.file_digest
    monkeypatch.setattr(
        grade_sources, "file_digest", lambda path: read.add(path.parts[-3]) or file_digest(path)
    )
    cli("test", "--ckpt_path", trained[0])
    assert read == {"test"}


def test_the_later_grade_wins_though_its_file_rounds_the_outline(tmp_path):
    boxes = [(x, 0, x + 16, 16) for x in range(0, 3200, 32)]
    first = write_layer(tmp_path / "first.gpkg", boxes, ["minor"] * 100)
    outlines = read_outlines(first).to_crs(WGS84)
    rounded = shapely.transform(outlines.geometries, lambda points: points.round(7))
    write_outlines(second := tmp_path / "second.gpkg", Outlines(rounded, {"grade": np.full(100, 3.0)}))
    assert read_graded([first, second], "grade", Counter()).columns["grade"].tolist() == ["3"] * 100

    write_outlines(points := tmp_path / "points.gpkg", Outlines(shapely.centroid(rounded), outlines.columns))
    with pytest.raises(UserError, match="points"):
        read_graded([points], "grade", Counter())


@pytest.mark.parametrize("preset", GRADE_PRESETS)
def test_every_grade_may_be_typed_with_spaces_or_underscores(preset):
    scheme = GRADE_PRESETS[preset]
    for gap in " _":
        typed = [name.upper().replace("-", gap) for name in scheme.names]
        assert [scheme.label_ids[label_key(each)] for each in typed] == list(range(len(scheme)))


def test_the_frozen_deit_recipe_runs(fit_grades, tmp_path):
    arguments = {"depth": 1, "embed_dim": 12}
    deit = timm.create_model("deit_tiny_distilled_patch16_224", **arguments)
    timm.models.save_for_hf(deit, tmp_path / "deit", model_args=arguments, safe_serialization=True)
    short = ("--data.embedder", tmp_path / "deit", "--data.views", 2, "--trainer.max_epochs", 1)
    fit_grades(*short, config="grades_deit_frozen.yaml")
    cli("test", "--ckpt_path", tmp_path / "run", "--out", tmp_path / "scores")
    assert np.sum(metrics_of(tmp_path / "scores")["confusion"]) == 30


def test_a_run_is_tested_on_all_of_a_new_layer(trained, own, tmp_path):
    imagery, boxes, grades = own
    layer = write_layer(tmp_path / "new.gpkg", boxes, grades)
    cli("test", "--ckpt_path", trained[0], "--data.root", layer, *imagery, "--out", tmp_path / "scores")
    metrics = metrics_of(tmp_path / "scores")
    assert np.sum(metrics["confusion"]) == 99 and metrics["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("grades", "column", "flags", "named"),
    [
        (["major", "wrecked"], "grade", 4, "'wrecked'"),
        (["major", "minor"], "state", 4, "--data.grade_column"),
        ([None, " "], "grade", 4, "has a grade yet"),
        (["major", "minor"], "grade", 0, "--data.after"),
        (["major", "minor"], "grade", 2, "--data.place_size"),
    ],
)
def test_a_layer_that_cannot_train_says_why(fit_grades, own, tmp_path, grades, column, flags, named):
    layer = write_layer(tmp_path / "layer.gpkg", own[1][1:3], grades, column)
    assert named in fit_grades(*own[0][:flags], root=layer, status=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--data.hold_out", "atlantis"), "izium-fire"),
        (("--data.classes", "war3"), "grades4"),
        (("--model.encoder", "resnet18"), "Name one backbone"),
        (("--model.pretrained", "false"), "needs its weights"),
        (("--data.side", 50), "--data.side 56"),
        (("--data.root", Path(__file__).parent), "no xBD labels"),
    ],
)
def test_mistaken_options_are_named(fit_grades, tmp_path, flags, named):
    assert named in fit_grades(*flags, status=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "side", "epochs", "batch", "lr"),
    [
        ("deit", 224, 5, 24, 1e-5),
        ("dinov2", 518, 2, 8, 1e-5),
        ("deit_frozen", 224, 10, 24, 1e-3),
        ("dinov2_frozen", 518, 10, 24, 1e-3),
    ],
)
def test_the_configs_hold_the_papers_settings(name, side, epochs, batch, lr):
    config = yaml.safe_load(cli("configs", f"grades_{name}.yaml").output)
    data, model = config["data"], config["model"]
    assert (data["side"], data["span"], data["jitter"], data["batch_size"]) == (side, side, 100, batch)
    assert (config["trainer"]["max_epochs"], model["lr"], model["weight_decay"]) == (epochs, lr, 0.05)
    assert bool(data.get("embedder")) == (not model["encoder"]) == name.endswith("frozen")
