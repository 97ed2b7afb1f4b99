"""The first day: accuracy from a few labelled photos of `facades`, chosen at random or by `pick`."""

import random
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DAMAGESEG, Bench, Row, miou
from benchmarks.training import FINER

BATCH, DRAWS = 20, 5


def rows(bench: Bench) -> Iterator[Row]:
    source = bench.data / "facades"
    names = (source / "train.txt").read_text().split()

    def fit(name: str, train: list[str], *flags: object) -> Path:
        return bench.fit(name, "fast.yaml", bench.subset(f"{name}-data", source, train), *FINER, *flags)[0]

    def row(photos: int, chosen: str, *runs: Path) -> Row:
        return {"Photos": photos, "Chosen": chosen, "Val miou": ", ".join(f"{miou(run):.3f}" for run in runs)}

    draws = [random.Random(seed).sample(names, len(names)) for seed in range(DRAWS)]
    for count in (10, 30):
        yield row(count, "at random", fit(f"random-{count}", draws[0][:count]))
    firsts = [fit(f"first-{seed}", draw[:BATCH]) for seed, draw in enumerate(draws)]
    yield row(BATCH, "at random", *firsts)
    seconds = [
        fit(f"second-{seed}", draw[: 2 * BATCH], "--init_from", firsts[seed])
        for seed, draw in enumerate(draws)
    ]
    yield row(2 * BATCH, "at random", *seconds)

    (pool := bench.fresh("pool")).mkdir()
    for name in names:
        shutil.copyfile(source / "images" / name, pool / name)

    def pick(name: str, *flags: object) -> list[str]:
        batch, _ = bench.once(name, *DAMAGESEG, "pick", pool, "--n", BATCH, *flags)
        return [file for file in zipfile.ZipFile(batch).namelist() if file.endswith(".jpg")]

    first = pick("first.zip", "--classes", source / "classes.yaml")
    yield row(BATCH, "by `pick`", run := fit("first-picked", first))
    both = first + pick("second.zip", "--ckpt_path", run)
    yield row(2 * BATCH, "by `pick`", fit("second-picked", both, "--init_from", run))
