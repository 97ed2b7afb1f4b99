"""A run's metrics.csv. Lightning's CSVLogger deletes the file on resuming, and rewrites it in place."""

import csv
import io
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from damageseg import files
from damageseg.errors import UserError

log = logging.getLogger(__name__)


class HistoryLogger(Logger):
    """One row for each call, on disk at once. Earlier rows are kept, up to `keep_until_step` if given."""

    def __init__(self, path: Path, keep_until_step: int | None = None) -> None:
        super().__init__()
        self.path = path
        self.columns = ["epoch", "step"]
        self.unwritten: list[dict[str, str]] = []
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
        self.unwritten.append(row)
        with suppress(PermissionError):  # on Windows, while it is open in Excel
            self._write()

    @rank_zero_only
    def finalize(self, status: str) -> None:
        try:
            self._write()
        except PermissionError:
            log.warning("%s is locked by another program, and lacks its last rows.", self.path)

    def _write(self) -> None:
        if not self.unwritten:
            return
        names = [name for row in self.unwritten for name in row]
        if set(names) - set(self.columns) or not self.path.exists():
            self._rewrite(added=names)
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(self._lines(self.unwritten, self.columns))
        self.unwritten.clear()

    def _rewrite(self, until_step: int | None = None, added: Iterable[str] = ()) -> None:
        stored = self.path.read_bytes() if self.path.exists() else b""
        whole_lines = stored[: stored.rfind(b"\n") + 1]  # a crash or a full disk may have torn the last one
        try:
            reader = csv.DictReader(io.StringIO(whole_lines.decode("utf-8-sig"), newline=""))
            rows = [row for row in reader if until_step is None or int(row["step"]) < until_step]
            columns = list(dict.fromkeys([*(reader.fieldnames or ()), *self.columns, *added]))
            text = self._lines([{name: name for name in columns}, *rows], columns)
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            raise UserError(
                f"{self.path} is not as `fit` wrote it, as when a spreadsheet saves it with semicolons. "
                "Move it out of the run, and resume again."
            ) from error
        files.write_text(self.path, text)
        self.columns = columns

    @staticmethod
    def _lines(rows: Iterable[Mapping[str, str]], columns: list[str]) -> str:
        text = io.StringIO()
        csv.DictWriter(text, columns, lineterminator="\n").writerows(rows)
        return text.getvalue()
