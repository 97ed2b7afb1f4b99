"""A run's metrics.csv. Lightning's CSVLogger deletes the file on resuming, and rewrites it in place."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from damageseg import files


class HistoryLogger(Logger):
    """One row for each call, on disk at once. Earlier rows are kept, up to `keep_until_step` if given."""

    def __init__(self, path: Path, keep_until_step: int | None = None) -> None:
        super().__init__()
        self.path = path
        self.columns = ["epoch", "step"]
        if path.exists():
            self._rewrite(keep_until_step)

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return os.fspath(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in the run's config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {name: f"{float(value):.9g}" for name, value in metrics.items()} | {"step": str(step or 0)}
        added = [name for name in row if name not in self.columns]
        if added or not self.path.exists():
            self.columns += added
            self._rewrite()
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(self._lines([row]))

    def _rewrite(self, until_step: int | None = None) -> None:
        stored = self.path.read_bytes() if self.path.exists() else b""
        whole_lines = stored[: stored.rfind(b"\n") + 1]  # a crash or a full disk may have torn the last one
        reader = csv.DictReader(io.StringIO(whole_lines.decode("utf-8-sig"), newline=""))
        rows = [row for row in reader if until_step is None or int(row["step"]) < until_step]
        self.columns = list(dict.fromkeys([*(reader.fieldnames or ()), *self.columns]))
        files.write_text(self.path, self._lines([{name: name for name in self.columns}, *rows]))

    def _lines(self, rows: Iterable[Mapping[str, str]]) -> str:
        text = io.StringIO()
        csv.DictWriter(text, self.columns, lineterminator="\n").writerows(rows)
        return text.getvalue()
