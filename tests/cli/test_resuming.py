"""Real processes, stopped at seeded moments."""

import csv
import os
import random
import shutil
import signal
import time

import pytest
import torch
from command_line import cli, finish, start
from wandb_records import read_segments

# A learning rate that makes validation stall, so that the plateau schedule has to survive too.
FLAGS = ("--trainer.max_epochs", 20, "--trainer.limit_train_batches", 2, "--model.lr", 0.3)


def wait_for(process, text):
    for line in process.stdout:
        if text in line:
            return
    pytest.fail(f"it ended without saying {text!r}")


def outcome(run):
    with (run / "metrics.csv").open() as file:
        history = [(row["epoch"], row["val/miou"]) for row in csv.DictReader(file) if row["val/miou"]]
    last, best = (torch.load(run / "checkpoints" / f"{name}.ckpt") for name in ("last", "best"))
    return history, last["plateau"], {"last": last["state_dict"], "best": best["state_dict"]}


def test_a_fit_stopped_three_ways_ends_as_an_unbroken_one(fit, tiny_configs, sample_data, tmp_path):
    fit(tmp_path / "whole", *FLAGS)
    moments, run = random.Random(0), tmp_path / "run"
    command = ("--config", tiny_configs / "tiny.yaml", "--data.root", sample_data, "--out", run, *FLAGS)
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 143)):
        process = start("fit", *command)
        wait_for(process, "Epoch")
        time.sleep(moments.uniform(0, 0.2))
        process.send_signal(number)
        output = finish(process, status)
        assert "Traceback" not in output
        assert number == signal.SIGKILL or f"damageseg fit --ckpt_path {run}" in output
        run = shutil.move(run, tmp_path / f"moved-{number}")
        command = ("--ckpt_path", run)
    cli("fit", *command)

    (history, plateau, weights), expected = outcome(run), outcome(tmp_path / "whole")
    assert (history, plateau) == expected[:2]
    assert plateau["_last_lr"][0] < 0.3
    torch.testing.assert_close(weights, expected[2], rtol=0, atol=0)
    assert len({segment.run.run_id for segment in read_segments(run) if segment.run}) == 1


def test_a_full_disk_leaves_the_last_checkpoint_whole(tiny_run, tmp_path):
    resource = pytest.importorskip("resource")
    shutil.copytree(tiny_run, run := tmp_path / "run")
    whole = (last := run / "checkpoints" / "last.ckpt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2, limits[1]))
    try:
        output = cli("fit", "--ckpt_path", run, "--trainer.max_epochs", 5, status=2).output
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "last.ckpt" in output and last.read_bytes() == whole
    assert sorted(path.name for path in last.parent.iterdir()) == ["best.ckpt", "last.ckpt"]


def test_ctrl_c_stops_workers_quietly_and_their_draws_resume(fit, tiny_configs, sample_data, tmp_path):
    flags = ("--trainer.max_epochs", 5, "--trainer.limit_train_batches", 6)
    fit(tmp_path / "whole", *flags, config="tiny_fast.yaml")
    command = ("fit", "--config", tiny_configs / "tiny_fast.yaml", "--data.root", sample_data, *flags)
    command += ("--data.workers", 2, "--out", run := tmp_path / "run")
    process = start(*command, start_new_session=True)
    wait_for(process, "Epoch")
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in finish(process, 130)
    finish(start(*command, "--ckpt_path", run))
    torch.testing.assert_close(outcome(run)[2], outcome(tmp_path / "whole")[2], rtol=0, atol=0)


@pytest.mark.parametrize("flags", [("--model.lr", 0.1), ("--data.max_side", 99), ("--trainer.max_epochs", 2)])
def test_a_refused_resume_changes_nothing(tiny_run, flags):
    before = [(tiny_run / name).read_text() for name in ("run.json", "config.yaml")]
    assert flags[0] in cli("fit", "--ckpt_path", tiny_run, *flags, status=2).output
    assert [(tiny_run / name).read_text() for name in ("run.json", "config.yaml")] == before


def test_edited_labels_cannot_resume(tiny_run, sample_data, tmp_path):
    shutil.copytree(sample_data, data := tmp_path / "data")
    text = (xml := data / "annotations.xml").read_text()
    xml.write_text(text.replace('label="Roof"', 'label="Damage"', 1))
    assert "--init_from" in cli("fit", "--ckpt_path", tiny_run, "--data.root", data, status=2).output


def test_changed_data_cannot_resume(tiny_run, tmp_path):
    cli("sample", tmp_path / "other", "--photos", 8, "--width", 128, "--seed", 3)
    assert (
        "--init_from"
        in cli("fit", "--ckpt_path", tiny_run, "--data.root+", tmp_path / "other", status=2).output
    )


def test_a_killed_predict_does_only_the_rest(tiny_run, sample_data, tmp_path):
    for copy in "abc":
        shutil.copytree(sample_data / "images", tmp_path / "photos" / copy)
    command = (
        "predict",
        tmp_path / "photos",
        "--ckpt_path",
        tiny_run,
        "--trainer.accelerator",
        "cpu",
        "--out",
    )
    cli(*command, whole := tmp_path / "whole")
    process = start(*command, out := tmp_path / "out")
    enough = random.Random(0).randint(5, 25)
    while len(list(out.glob("masks/**/*.png"))) < enough and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert "photos are already done" in cli(*command, out).output
    for path in [whole / "summary.csv", whole / "annotations.xml", *whole.glob("masks/**/*.png")]:
        assert (out / path.relative_to(whole)).read_bytes() == path.read_bytes()
    assert "max_side" in cli(*command, out, "--max_side", 90, status=2).output
