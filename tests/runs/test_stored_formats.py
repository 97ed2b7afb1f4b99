"""What an earlier release stored must open whole. Never regenerate the fixtures to make these pass."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command_line import cli
from PIL import Image

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = sorted(marker.parent for marker in FIXTURES.glob("*/*/run.json"))
FLOAT32 = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


def test_the_fixtures_are_there():
    assert len(RUNS) >= 2


@each_run
@pytest.mark.parametrize("kind", ["run", "bundle"])
def test_it_gives_the_masks_that_it_gave(run, kind, tmp_path):
    model = (run, *FLOAT32) if kind == "run" else (run.with_suffix(".bundle"),)
    cli("predict", run.parent / "data" / "images" / "default", "--out", tmp_path, "--ckpt_path", *model)
    paths = sorted(run.with_name(f"{run.name}-masks").iterdir())
    expected = np.stack([Image.open(path) for path in paths])
    masks = np.stack([Image.open(tmp_path / "masks" / path.name) for path in paths])
    assert len(np.unique(expected)) == 3
    assert (masks == expected).mean() > (0.999 if kind == "run" else 0.98)  # a bundle may use bfloat16


@each_run
def test_it_scores_compares_and_resumes(run, tmp_path):
    shutil.copytree(run, copy := tmp_path / "run")
    given = ("--ckpt_path", copy, "--data.root", run.parent / "data", *FLOAT32)
    cli("validate", *given, "--out", tmp_path / "scores")
    before, now = (json.loads((folder / "metrics.json").read_text()) for folder in (run, tmp_path / "scores"))
    assert now["miou"] == pytest.approx(before["miou"], abs=0.002)
    cli("compare", copy, "--out", tmp_path / "comparison")
    output = cli("fit", *given, "--trainer.max_epochs", 5).output
    assert "Epoch 5/5" in output and "Epoch 4/5" not in output


@each_run
def test_it_names_no_class_of_ours(run):
    for checkpoint in (run / "checkpoints").iterdir():
        with zipfile.ZipFile(checkpoint) as archive:
            (pickled,) = (name for name in archive.namelist() if name.endswith("data.pkl"))
            assert b"damageseg." not in archive.read(pickled)
