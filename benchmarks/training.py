"""Time, memory and accuracy of a whole `fit` from a cold cache, beside the peer."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Measured, Row, miou

# About the least that reaches the peer.
SHORT = ("--data.views", 1, "--trainer.max_epochs", 1, "--data.max_side", 448, "--data.min_side", 280)
FINER = ("--data.max_side", 700)


def peer(bench: Bench, dataset: str) -> tuple[Path, Measured]:
    return bench.once(f"peer-{dataset}", "-m", "benchmarks.peer", bench.data / dataset)


def fast(bench: Bench, dataset: str) -> tuple[Path, Measured]:
    return bench.fit(f"fast-{dataset}", "fast.yaml", bench.data / dataset, cold=True)


def finer(bench: Bench) -> tuple[Path, Measured]:
    return bench.fit("finer-facades", "fast.yaml", bench.data / "facades", *FINER, cold=True)


def short(bench: Bench, dataset: str) -> tuple[Path, Measured]:
    return bench.fit(f"short-{dataset}", "fast.yaml", bench.data / dataset, *SHORT, cold=True)


def rows(bench: Bench) -> Iterator[Row]:
    def row(dataset: str, recipe: str, run: Path, measured: Measured) -> Row:
        figures = {"Val miou": f"{miou(run):.3f}", "Seconds": f"{measured.seconds:.0f}"}
        return {"Data": dataset, "Recipe": recipe, **figures, "Peak GB": f"{measured.gigabytes:.1f}"}

    for dataset in ("facades", "walls"):
        yield row(dataset, "`fast.yaml`", *fast(bench, dataset))
        yield row(dataset, f"`fast.yaml {' '.join(map(str, SHORT))}`", *short(bench, dataset))
        yield row(dataset, "Peer: smp U-Net, ResNet-18", *peer(bench, dataset))
    yield row("facades", f"`fast.yaml {' '.join(map(str, FINER))}`", *finer(bench))
    small = ("--data.embedder", "facebook/dinov2-small")
    paper = bench.fit("paper-walls", "resnet_emb_3cls.yaml", bench.data / "walls", *small, cold=True)
    yield row("walls", f"`resnet_emb_3cls.yaml {' '.join(small)}`", *paper)
