"""A user's mistake ends in status 2 and one message, and leaves nothing behind."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from command_line import cli


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--data.root", "nowhere"), "damageseg sample"),
        (("--data.classes", "eidseg"), "Broken Window"),
        (("--data.embedder", "no_such_model"), "--data.embedder"),
        (("--model.encoder", "no_such_model"), "--model.encoder"),
        (("--data.stride", 0), "stride"),
        (("--data.copy_paste", 2), "--data.copy_paste"),
        (("--data.windw", 3), "windw 3\n`damageseg fit --help all`"),
        (("--model.lr", "fast"), "lr"),
        (("--trainer.accelerator", "abacus"), "abacus"),
        (("--config", "resnet_emb_3cl.yaml"), "resnet_emb_3cls.yaml"),
    ],
)
def test_a_bad_option_is_named(fit, tmp_path, flags, named):
    assert named in fit(tmp_path / "run", *flags, status=2).output
    assert not (tmp_path / "run").exists()


def test_all_bad_photos_are_listed_before_training(fit, sample_data, tmp_path):
    shutil.copytree(sample_data, data := tmp_path / "data")
    missing, truncated, *_ = sorted(data.rglob("*.jpg"))
    missing.unlink()
    truncated.write_bytes(truncated.read_bytes()[:1500])
    output = fit(tmp_path / "run", "--data.root", data, status=2).output
    assert missing.name in output and truncated.name in output
    assert not (tmp_path / "run").exists()


def test_an_empty_split_is_named(tiny_run):
    assert "test split" in cli("test", "--ckpt_path", tiny_run, status=2).output


def test_nothing_is_overwritten(fit, tiny_run, sample_data, tmp_path):
    (mine := tmp_path / "metrics.json").write_text("mine")
    fit(tmp_path, status=2)
    cli("validate", "--ckpt_path", tiny_run, "--out", tmp_path, status=2)
    cli("predict", sample_data, "--ckpt_path", tiny_run, "--out", tmp_path, status=2)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


class LeavesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("save", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content))])
def test_a_foreign_checkpoint_is_never_unpickled(tiny_run, sample_data, tmp_path, save):
    shutil.copytree(tiny_run, run := tmp_path / "run")
    for path in (run / "checkpoints" / "other.ckpt", tmp_path / "other.ckpt"):
        save({"state_dict": LeavesAFile(tmp_path / "unpickled")}, path)
        assert "other.ckpt" in cli("predict", sample_data, "--ckpt_path", path, status=2).output
    assert not (tmp_path / "unpickled").exists()


def test_newer_formats_are_refused_by_name(tiny_run, tmp_path):
    shutil.copytree(tiny_run, run := tmp_path / "run")
    checkpoint = torch.load(best := run / "checkpoints" / "best.ckpt", weights_only=True)
    checkpoint["damageseg"]["format"] = 99
    torch.save(checkpoint, best)
    assert "best.ckpt has format 99" in cli("validate", "--ckpt_path", run, status=2).output
    (run / "run.json").write_text(json.dumps({"format": 99}))
    assert "run.json has format 99" in cli("validate", "--ckpt_path", run, status=2).output


def test_one_bad_photo_does_not_stop_predict(tiny_run, sample_data, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(next(sample_data.rglob("*.jpg")), photos / "good.jpg")
    (photos / "bad.jpg").write_text("not a photo")
    assert (
        "bad.jpg"
        in cli("predict", photos, "--ckpt_path", tiny_run, "--out", tmp_path / "out", status=1).output
    )
    assert [path.name for path in (tmp_path / "out" / "masks").iterdir()] == ["good.png"]


def test_a_loss_that_is_not_finite_keeps_the_best_checkpoint(tiny_run, tmp_path):
    shutil.copytree(tiny_run, run := tmp_path / "run")
    checkpoint = torch.load(last := run / "checkpoints" / "last.ckpt", weights_only=True)
    checkpoint["optimizer_states"][0]["param_groups"][0]["lr"] = 1e30
    torch.save(checkpoint, last)
    assert "finite" in cli("fit", "--ckpt_path", run, "--trainer.max_epochs", 6, status=2).output
    assert (run / "checkpoints/best.ckpt").read_bytes() == (tiny_run / "checkpoints/best.ckpt").read_bytes()


def test_out_of_gpu_memory_names_the_option(fit, tiny_run, sample_data, tmp_path, monkeypatch):
    def out_of_memory(*args):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("damageseg.tasks.segmentation.segmentation_loss", out_of_memory)
    assert "--data.device_batch" in fit(tmp_path / "run", status=2).output
    monkeypatch.setattr("damageseg.models.runtime.Runtime.run", out_of_memory)
    predict = ("predict", sample_data, "--ckpt_path", tiny_run, "--out", tmp_path / "out")
    assert "--data.device_batch" in cli(*predict, status=2).output


def test_a_run_cannot_go_on_as_another_network(tiny_run, tmp_path):
    flags = ("--init_from", tiny_run, "--model.encoder", "resnet18", "--out", tmp_path / "run")
    assert "--model.encoder" in cli("fit", *flags, status=2).output


def test_a_misspelt_label_does_not_replace_the_runs_scheme(tiny_run, sample_data, tmp_path):
    shutil.copytree(sample_data, data := tmp_path / "data")
    xml = data / "annotations.xml"
    xml.write_text(xml.read_text().replace('label="Roof"', 'label="Ruff"'))
    flags = ("--init_from", tiny_run, "--data.root+", data, "--out", tmp_path / "run")
    assert "Ruff" in cli("fit", *flags, status=2).output


def test_a_training_option_at_scoring_names_the_one_that_works(tiny_run):
    assert "Use --max_side" in cli("validate", "--ckpt_path", tiny_run, "--data.max_side", 99).output


def test_without_a_run_the_remedy_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "damageseg fit" in cli("predict", ".", status=2).output
    assert "--config" in cli("fit", status=2).output
    assert "damageseg predict" in cli("predcit", status=2).output
