"""Seconds per photo over a folder, start-up apart, beside the published procedure and the peer."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import damageseg
from benchmarks import training
from benchmarks.harness import DAMAGESEG, Bench, Row
from damageseg.formats.photos import read_photo, resize

PAPER_EMBEDDER = "convnext_large_mlp.clip_laion2b_augreg_ft_in12k_384"
AS_PUBLISHED = {"max_side": 0, "stride": 160, "superpixels": True}


def scaled_photos(bench: Bench, megapixels: int, copies: int) -> Path:
    (folder := bench.fresh(f"photos-{megapixels}x{copies}")).mkdir()
    for path in sorted((bench.data / "large").glob("*.jpg")):
        photo = read_photo(path)
        scale = (megapixels * 1e6 / np.prod(photo.size)) ** 0.5
        pixels = resize(photo.pixels, (round(photo.size[0] * scale), round(photo.size[1] * scale)))
        for copy in range(copies):
            Image.fromarray(pixels).save(folder / f"{copy:02}-{path.name}", quality=92)
    return folder


def paper_run(bench: Bench) -> Path:
    """One epoch of ResNet-Emb. Its embedder is untrained, as the yardstick's is, which costs the same."""
    if not (embedder := bench.work / "untrained-embedder").exists():
        import timm

        timm.models.save_for_hf(timm.create_model(PAPER_EMBEDDER), embedder, safe_serialization=True)
    flags = (
        "--data.embedder",
        embedder,
        "--data.batch_size",
        8,
        "--trainer.max_epochs",
        1,
        "--model.schedule",
        "cosine",
    )
    return bench.fit("paper-facades", "resnet_emb_3cls.yaml", bench.data / "facades", *flags)[0]


def bundle(bench: Bench, run: Path) -> tuple[Path, str]:
    """An int8 bundle, and the change in miou that `export` reported."""
    path, measured = bench.once(
        f"{run.name}.bundle", *DAMAGESEG, "export", "--ckpt_path", run, "--int8", "true"
    )
    return path, f"val miou {re.findall(r'[+-]0[.][0-9]+', measured.output)[-1]}"


def through_cli(bench: Bench, model: Path, photos: Path, **options: object) -> tuple[float, Path]:
    """The pace at which finished photos appear, with all their outputs."""
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    bench.python(
        *DAMAGESEG, "predict", photos, "--ckpt_path", model, "--out", out := bench.fresh("out"), *flags
    )
    times = sorted(path.stat().st_mtime for path in (out / "records" / "photos").glob("*.json"))
    steady = times[len(times) // 4 :]  # the first ones also pay for warming up, and were read ahead
    return (steady[-1] - steady[0]) / (len(steady) - 1), out


def through_python(model: Path, photos: Path, **options: object) -> float:
    segmenter, paths = damageseg.load(model, **options), sorted(photos.iterdir())[:4]  # type: ignore[arg-type]
    segmenter.predict(paths[0])
    start = time.perf_counter()
    for path in paths:
        segmenter.predict(path)
    return (time.perf_counter() - start) / len(paths)


def agreement_with_float32(bench: Bench, run: Path, photos: Path, out: Path) -> str:
    masks = {path.name: np.asarray(Image.open(path)) for path in sorted((out / "masks").iterdir())[:4]}
    _, exact = through_cli(bench, run, photos, **AS_PUBLISHED, **{"trainer.precision": "32-true"})
    same = [(np.asarray(Image.open(exact / "masks" / name)) == mask).mean() for name, mask in masks.items()]
    return f"{np.mean(same):.2%} of pixels as in float32"


def rows(bench: Bench) -> Iterator[Row]:
    from benchmarks.peer import seconds_per_photo

    paper, fast, peer = (
        paper_run(bench),
        training.fast(bench, "facades")[0],
        training.peer(bench, "facades")[0],
    )
    (paper_bundle, paper_change), (fast_bundle, _) = bundle(bench, paper), bundle(bench, fast)
    four, few, many = (scaled_photos(bench, 2, copies) for copies in (1, 2, 10))
    published = json.loads(bench.python(bench.yardstick, *sorted(four.iterdir())).output.splitlines()[-1])

    def row(
        what: str, seconds: float, python: float | None = None, note: str = "", ratio: bool = True
    ) -> Row:
        return {
            "What": what,
            "Seconds": f"{seconds:.3g}",
            "Speed-up": f"{published['total'] / seconds:.3g}x" if ratio else "",
            "Seconds in Python": f"{python:.3g}" if python else "",
            "Note": note,
        }

    yield row(
        "Published procedure",
        published["total"],
        note=", ".join(f"{k} {v:.1f}" for k, v in published.items() if k != "total"),
    )
    seconds, out = through_cli(bench, paper, few, **AS_PUBLISHED)
    agreement = agreement_with_float32(bench, paper, four, out)
    yield row("ResNet-Emb run", seconds, through_python(paper, few, **AS_PUBLISHED), agreement)
    seconds, _ = through_cli(bench, paper_bundle, few, **AS_PUBLISHED)
    yield row(
        "ResNet-Emb int8 bundle", seconds, through_python(paper_bundle, few, **AS_PUBLISHED), paper_change
    )
    recipes = {
        "`fast`": fast,
        "`fast`, finer": training.finer(bench)[0],
        "`fast`, short": training.short(bench, "facades")[0],
    }
    for name, run in recipes.items():
        int8, change = bundle(bench, run)
        size = f"working size {damageseg.load(int8).settings.max_side} px"
        for kind, model, note in (("run", run, size), ("int8 bundle", int8, change)):
            yield row(f"{name} {kind}", through_cli(bench, model, many)[0], through_python(model, many), note)
    side = damageseg.load(
        recipes["`fast`, finer"]
    ).settings.max_side  # the photos' own, at which the peer trained
    yield row(
        "Peer, masks only", seconds_per_photo(peer, sorted(many.iterdir())[:16], side), note=f"at {side} px"
    )
    yield row(
        "`fast` int8 bundle, 12 MP photos",
        through_cli(bench, fast_bundle, scaled_photos(bench, 12, 4))[0],
        ratio=False,
    )

    yield row("`damageseg --help`", bench.python(*DAMAGESEG, "--help").seconds, ratio=False)
    for name, model in (("bundle", fast_bundle), ("run", fast)):
        first = ("predict", next(four.iterdir()), "--ckpt_path", model, "--out", bench.fresh("out"))
        yield row(
            f"One photo from a cold start, `fast` {name}",
            bench.python(*DAMAGESEG, *first).seconds,
            ratio=False,
        )
    shutil.rmtree(bench.work / "out")
