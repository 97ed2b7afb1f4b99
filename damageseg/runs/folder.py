"""The run folder: where each of its files lies, and which run a command means."""

import logging
import os
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from damageseg.errors import UserError
from damageseg.files import check_unused, numbered, read_versioned, write_json

log = logging.getLogger(__name__)

RUN_FORMAT = 1
RUNS = Path("runs")
MARKER = "run.json"
WITHOUT_MASKS = {"scenes", "boxes"}  # the tasks that `predict` takes though they draw no masks
RECORD_FIELDS = {"task": str, "name": str, "id": str, "finished": float | int | None, "superpixels": bool}
PHOTO_FIELDS = dict.fromkeys(("name", "digest", "labels", "split"), str)


@dataclass(frozen=True)
class Run:
    folder: Path
    chosen: Path | None = None  # a checkpoint file that was named in place of the folder

    @classmethod
    def create(cls, out: Path | None, name: str, task: str) -> "Run":
        if out:
            check_unused(out)
        run = cls(out or numbered(RUNS / name))
        try:
            (run.folder / "checkpoints").mkdir(parents=True)  # of two runs that race, one gets the folder
        except FileExistsError:
            return cls.create(out, name, task)
        record = {"format": RUN_FORMAT, "task": task, "name": name, "id": uuid.uuid4().hex[:12]}
        write_json(run.folder / MARKER, record | {"finished": None, "superpixels": False})
        return run

    @classmethod
    def open(cls, path: Path) -> "Run":
        """From a run folder, or a checkpoint inside one."""
        if not path.exists():
            raise UserError(f"{path} does not exist. Name a run folder that `damageseg fit` made.")
        for folder in [path] if path.is_dir() else [path.parent, Path(os.path.normpath(path / "../.."))]:
            if (folder / MARKER).is_file():
                read_versioned(folder / MARKER, RUN_FORMAT)
                return cls(folder, None if path.is_dir() else path)
        raise UserError(
            f"{path} is not a damageseg run, or a checkpoint inside one: there is no {MARKER}. "
            "Name a whole run folder that `damageseg fit` made."
        )

    @classmethod
    def finished(cls) -> list["Run"]:
        runs = (cls(marker.parent) for marker in RUNS.glob(f"*/{MARKER}"))
        return [run for run in runs if run.record["finished"]]

    @classmethod
    def newest_if_any(cls, tasks: Collection[str]) -> "Run | None":
        suited = (run for run in cls.finished() if run.record["task"] in tasks)
        if newest := max(suited, key=lambda run: run.record["finished"], default=None):
            log.info("Using the newest finished run, %s (--ckpt_path names another).", newest.folder)
        return newest

    @classmethod
    def newest(cls, tasks: Collection[str]) -> "Run":
        if run := cls.newest_if_any(tasks):
            return run
        raise UserError(
            f"There is no finished run for this command under {RUNS}/. "
            "Train one with `damageseg fit`, or name one with --ckpt_path."
        )

    @property
    def record(self) -> dict[str, Any]:
        record = read_versioned(self.folder / MARKER, RUN_FORMAT)
        self._check(MARKER, [record], RECORD_FIELDS)
        return record

    def _check(self, name: str, rows: Any, fields: dict[str, Any]) -> None:
        if not isinstance(rows, list) or not all(
            isinstance(row, dict) and key in row and isinstance(row[key], kind)
            for row in rows
            for key, kind in fields.items()
        ):
            raise UserError(f"{self.folder / name} is damaged. Copy the run again, whole, or move it away.")

    def update(self, **changes: Any) -> None:
        write_json(self.folder / MARKER, self.record | changes)

    def finish(self, **changes: Any) -> None:
        self.update(finished=time.time(), **changes)

    @property
    def best(self) -> Path:
        return self.folder / "checkpoints" / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    @property
    def weights(self) -> Path:
        return self.chosen or self.best

    @property
    def embedder(self) -> Path:
        return self.folder / "embedder.safetensors"

    @property
    def config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def classes(self) -> Path:
        return self.folder / "classes.yaml"

    @property
    def history(self) -> Path:
        return self.folder / "metrics.csv"

    def split_photos(self) -> list[dict[str, str]]:
        """The `name`, `digest`, `labels` (their digest) and `split` of each."""
        photos: Any = read_versioned(self.folder / "split.json", RUN_FORMAT).get("photos")
        self._check("split.json", photos, PHOTO_FIELDS)
        return photos

    def read_split(self) -> dict[str, str]:
        """By digest. A photo that the run knows only as a copy counts too."""
        photos = self.split_photos()
        return {each[key]: each["split"] for key in ("original", "digest") for each in photos if key in each}

    def write_split(self, photos: list[dict[str, str]]) -> None:
        write_json(self.folder / "split.json", {"format": RUN_FORMAT, "photos": photos})
