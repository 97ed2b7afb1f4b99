"""The first day: accuracy from a few labelled photos of `facades`, chosen at random or by `pick`."""

import random
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DAMAGESEG, Bench, Row, miou

BATCH = 20


def rows(bench: Bench) -> Iterator[Row]:
    source = bench.data / "facades"
    names = (source / "train.txt").read_text().split()

    def fit(name: str, train: list[str], *flags: object) -> tuple[Path, Row]:
        run, measured = bench.fit(name, "fast.yaml", bench.subset(f"{name}-data", source, train), *flags)
        return run, {
            "Photos": len(train),
            "Chosen": name.split("-")[0],
            "Val miou": f"{miou(run):.3f}",
            "Seconds": f"{measured.seconds:.0f}",
        }

    shuffled = random.Random(0).sample(names, len(names))
    for count in (10, 30):
        yield fit(f"random-{count}", shuffled[:count])[1]
    run, row = fit(f"random-{BATCH}", shuffled[:BATCH])
    yield row
    yield fit(f"random-{2 * BATCH}", shuffled[: 2 * BATCH], "--init_from", run)[1]

    (pool := bench.fresh("pool")).mkdir()
    for name in names:
        shutil.copyfile(source / "images" / name, pool / name)

    def pick(name: str, *flags: object) -> list[str]:
        batch, _ = bench.once(name, *DAMAGESEG, "pick", pool, "--n", BATCH, *flags)
        return [file for file in zipfile.ZipFile(batch).namelist() if file.endswith(".jpg")]

    first = pick("first.zip", "--classes", source / "classes.yaml")
    run, row = fit(f"picked-{BATCH}", first)
    yield row
    yield fit(f"picked-{2 * BATCH}", first + pick("second.zip", "--ckpt_path", run), "--init_from", run)[1]
