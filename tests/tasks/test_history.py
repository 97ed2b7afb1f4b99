import csv
from unittest.mock import Mock

import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.demos.boring_classes import BoringModel

from damageseg.errors import UserError
from damageseg.tasks.history import HistoryLogger


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def test_each_row_is_on_disk_at_once_and_columns_may_come_late(tmp_path):
    path = tmp_path / "metrics.csv"
    history = HistoryLogger(path)
    history.log_metrics({"epoch": 0, "train/loss": torch.tensor(0.5)}, 0)
    assert rows(path) == [{"epoch": "0", "step": "0", "train/loss": "0.5"}]
    history.log_metrics({'val/iou/Дах, "old"': 0.25}, 1)
    assert rows(path)[1:] == [{"step": "1", 'val/iou/Дах, "old"': "0.25"}]
    assert rows(path)[0]["train/loss"] == "0.5"


def test_resuming_drops_the_steps_that_will_be_done_again(tmp_path):
    path = tmp_path / "metrics.csv"
    first = HistoryLogger(path)
    for step in (8, 9, 10, 11):
        first.log_metrics({"a": 1}, step)
    HistoryLogger(path, keep_until_step=10).log_metrics({"a": 2}, 10)
    assert [(row["step"], row["a"]) for row in rows(path)] == [("8", "1"), ("9", "1"), ("10", "2")]


def test_a_file_cut_anywhere_in_its_last_row_resumes(tmp_path):
    path = tmp_path / "metrics.csv"
    for cut in range(1, len(",12,0.125\n") + 1):
        path.write_bytes(b"epoch,step,a\n,1,0.5\n,12,0.125\n"[:-cut])
        HistoryLogger(path, keep_until_step=20).log_metrics({"a": 3}, 20)
        assert [row["a"] for row in rows(path)] == ["0.5", "3"]


def test_a_trainer_logs_through_it(tmp_path):
    class Model(BoringModel):
        def training_step(self, batch, index):
            self.log("train/loss", float(index))
            return super().training_step(batch, index)

    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    history = HistoryLogger(tmp_path / "metrics.csv")
    Trainer(accelerator="cpu", logger=history, max_steps=3, log_every_n_steps=1, **quiet).fit(Model())
    assert [row["train/loss"] for row in rows(history.path)] == ["0", "1", "2"]
    assert list(tmp_path.iterdir()) == [history.path]


def test_rows_wait_while_another_program_locks_the_file(tmp_path, monkeypatch):
    history = HistoryLogger(path := tmp_path / "metrics.csv")
    history.log_metrics({"a": 1}, 0)
    with monkeypatch.context() as patch:
        patch.setattr(type(path), "open", Mock(side_effect=PermissionError))
        history.log_metrics({"b": 2}, 1)
    history.finalize("success")
    assert rows(path) == [{"step": "0", "a": "1"}, {"step": "1", "b": "2"}]


def test_a_file_that_a_spreadsheet_saved_again_is_named_and_kept(tmp_path):
    (path := tmp_path / "metrics.csv").write_text(text := "epoch;step;a\n0;1;0,5\n")
    with pytest.raises(UserError, match="semicolons"):
        HistoryLogger(path, keep_until_step=5)
    assert path.read_text() == text
