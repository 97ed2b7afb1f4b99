"""The inputs of the timings, each made once in the work folder. None is a size or seed that was tuned to."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.grading import outlines_of, write_pair
from damageseg.formats.geo.outlines import write_outlines
from damageseg.formats.geo.xbd import find_tiles

STREETS = ("--width", 800, "--seed", 77)
# Real weights at a small working size (294 × 224 px), so that whatever is slow around the network shows.
BRIEF = ("--data.views", 1, "--trainer.max_epochs", 1, "--data.max_side", 224, "--data.min_side", 224)
FAST = ("--config", "fast.yaml", "--data.classes", "war6", *BRIEF)
VOTER = ("--config", "footprints_pspnet.yaml", "--model.encoder", "resnet18", "--model.lr", 1e-3)
VOTER += ("--trainer.max_steps", 15, "--data.batch_size", 4, "--data.window", 128, "--data.stride", 128)


@dataclass(frozen=True)
class Inputs:
    data: Path
    folder: Path
    run: Callable[..., object]  # a damageseg command, which is not timed

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        path, done = self.folder / name, self.folder / f"{name}.done"
        if not done.exists():
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            done.touch()
        return path

    def _written(self, name: str, *command: object) -> Path:
        return self._kept(name, lambda out: self.run(*command, "--out", out))

    def streets(self, count: int) -> Path:
        return self._kept(
            f"streets-{count}", lambda out: self.run("sample", out, "--photos", count, *STREETS)
        )

    def split(self, name: str, count: int) -> Path:
        """The streets, all in one split."""

        def make(out: Path) -> None:
            shutil.copytree(self.streets(count), out)
            (out / f"{name}.txt").write_text("\n".join(path.name for path in out.rglob("*.jpg")))

        return self._kept(f"{name}-{count}", make)

    def street_run(self) -> Path:
        data = self._kept("others", lambda out: self.run("sample", out, "--photos", 24, "--width", 224))
        return self._written("street-run", "fit", *FAST, "--data.root", data, "--trainer.max_epochs", 8)

    def bundle(self) -> Path:
        return self._written("street.bundle", "export", "--ckpt_path", self.street_run())

    def results(self, count: int) -> Path:
        """Copies of one result on 60 photos. What a comparison costs does not depend on the scores."""
        validate = ("validate", "--ckpt_path", self.street_run(), "--data.root", self.split("val", 60))
        scores = self._written("scores", *validate)
        return self._kept(
            f"results-{count}", lambda out: [shutil.copytree(scores, out / f"run-{n}") for n in range(count)]
        )

    def family(self, count: int) -> Path:
        """A config at the end of a line of so many."""

        def make(out: Path) -> None:
            out.mkdir()
            for number in range(count):
                (out / f"{number + 1}.yaml").write_text(f"base: {number or 'fast'}.yaml")

        return self._kept(f"family-{count}", make) / f"{count}.yaml"

    def chips(self, count: int) -> Path:
        def make(out: Path) -> None:
            for kind in ("images", "masks"):
                (out / kind).mkdir(parents=True)
                for path in sorted((self.data / "aerial" / kind).glob("*.tif"))[:count]:
                    shutil.copyfile(path, out / kind / path.name)

        return self._kept(f"chips-{count}", make)

    def voter(self, seed: int) -> Path:
        return self._written(
            f"voter-{seed}", "fit", *VOTER, "--data.root", self.chips(8), "--seed_everything", seed
        )

    def town(self, buildings: int) -> tuple[object, ...]:
        """Copies of xBD's fullest test tile, as `grade`'s arguments. Each holds about 100 buildings."""

        def make(out: Path) -> None:
            tile = max(find_tiles(self.data / "xbd" / "test"), key=lambda tile: len(tile.buildings))
            write_pair(out, tile, across := math.ceil(math.sqrt(buildings / len(tile.buildings))))
            write_outlines(out / "outlines.gpkg", outlines_of(tile, across)[:buildings])

        town = self._kept(f"town-{buildings}", make)
        return town / "after.tif", "--footprints", town / "outlines.gpkg", "--before", town / "before.tif"

    def grader(self) -> Path:
        def make(out: Path) -> None:
            others = shutil.ignore_patterns("[j-z]*_disaster.*")  # which leaves the hurricanes' four tiles
            for kind in ("images", "labels"):
                source = self.data / "xbd" / "train" / kind
                shutil.copytree(source, out / "train" / kind, ignore=others, copy_function=shutil.copyfile)

        data = ("--data.root", self._kept("hurricanes", make), "--data.views", 1)
        return self._written("grader", "fit", "--config", "grades_fast.yaml", *data)
