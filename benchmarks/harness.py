"""Running real commands, and measuring them from outside."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

Row = dict[str, Any]
DAMAGESEG = ("-m", "damageseg")


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str


def miou(folder: Path) -> float:
    return json.loads((folder / "metrics.json").read_text())["miou"]


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    yardstick: Path

    def table(self, section: str) -> str:
        """Measure a section, and keep its Markdown in the work folder."""
        rows = []
        for row in import_module(f"benchmarks.{section}").rows(self):
            print(row, flush=True)
            rows.append(row)
        lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)
        (self.work / f"{section}.md").write_text(table, encoding="utf-8")
        return table

    def python(self, *args: object, cache: str = "cache", statuses: tuple[int, ...] = (0,)) -> Measured:
        environment = os.environ | {"DAMAGESEG_CACHE": str(self.work / cache), "WANDB_MODE": "offline"}
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, args)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
        )
        assert process.stdout
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in statuses:
            raise RuntimeError(f"{args} failed:\n{output}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Measured(time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, output)

    def fresh(self, name: str) -> Path:
        shutil.rmtree(path := self.work / name, ignore_errors=True)
        return path

    def once(self, name: str, *args: object, cold: bool = False) -> tuple[Path, Measured]:
        """A command that writes to `--out`, unless the work folder has its result already."""
        out, record = self.work / name, self.work / f"{name}.json"
        if not record.exists():
            cache = self.fresh("cold-cache").name if cold else "cache"
            record.write_text(json.dumps(asdict(self.python(*args, "--out", self.fresh(name), cache=cache))))
        return out, Measured(**json.loads(record.read_text()))

    def fit(
        self, name: str, config: str, root: Path, *flags: object, cold: bool = False
    ) -> tuple[Path, Measured]:
        data = ("--data.root", root, "--data.classes", root / "classes.yaml")
        return self.once(name, *DAMAGESEG, "fit", "--config", config, *data, *flags, cold=cold)

    def subset(self, name: str, source: Path, train: Iterable[str]) -> Path:
        """A dataset with these training photos, and all of the source's validation."""
        (folder := self.fresh(name)).mkdir()
        train = list(train)
        for photo in [*train, *(source / "val.txt").read_text().split()]:
            for kind, suffix in (("images", ".jpg"), ("masks", ".png")):
                (folder / kind).mkdir(exist_ok=True)
                shutil.copyfile(source / kind / (file := Path(photo).stem + suffix), folder / kind / file)
        for file in ("classes.yaml", "labelmap.txt", "val.txt"):
            shutil.copyfile(source / file, folder / file)
        (folder / "train.txt").write_text("\n".join(train))
        return folder
