"""The examples of docs/architecture.md, added as the page says and used through the commands."""

import csv
import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from command_line import cli

from damageseg.reports import outputs
from damageseg.reports.predictions import PredictionFolder

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
BLOCK = re.compile(r"```python\n# (?:(\w+) in )?(\S+)\.py\n(.*?)```", re.DOTALL)


@pytest.fixture
def examples(tmp_path, monkeypatch):
    for table, file, code in BLOCK.findall(PAGE.read_text("utf-8")):
        if table:
            module = import_module(file.replace("/", "."))
            added = "{**%s, %s}" if isinstance(getattr(module, table), dict) else "(*%s, %s)"
            monkeypatch.setattr(module, table, eval(added % (table, code), vars(module)))
        else:
            (path := tmp_path / f"{file}.py").parent.mkdir(parents=True)
            path.write_text(code, "utf-8")
            package = import_module(".".join(file.split("/")[:-1]))
            monkeypatch.setattr(package, "__path__", [*package.__path__, str(path.parent)])
    assert PredictionFolder.outputs == outputs.OUTPUTS[:-1]  # it took the table when it was imported
    monkeypatch.setattr(PredictionFolder, "outputs", outputs.OUTPUTS)


def test_a_new_encoder_learns_a_new_format_and_predicts_a_new_output(examples, fit, sample_data, tmp_path):
    shutil.copytree(sample_data / "images" / "default", data := tmp_path / "data")
    names = sorted(path.name for path in data.iterdir())[:4]
    rows = "".join(f"{name},Building,0,0,64,96\n" for name in names)
    (data / "boxes.csv").write_text(f"photo,label,left,top,right,bottom\n{rows}")
    encoder = ("--model.encoder", "shufflenet", "--model.pretrained", False, "--data.embedder", "null")
    assert "Try --data.window 64" in fit(tmp_path / "no", *encoder, "--data.window", 60, status=2).output
    fit(run := tmp_path / "run", *encoder, "--data.root", data, "--trainer.max_steps", 1)
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["model"]["encoder"] == "shufflenet"
    assert [sum(row) for row in metrics["confusion"]] == [64 * 96, 64 * 96, 0]

    cli("predict", data / names[0], data / names[1], "--ckpt_path", run, "--out", tmp_path / "out")
    unsure = list(csv.DictReader((tmp_path / "out" / "unsure.csv").read_text().splitlines()))
    assert sorted(row["photo"] for row in unsure) == names[:2]
