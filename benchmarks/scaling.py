"""Memory and time at ten times the photos, and on one of 100 MP. A small model lets any growth show."""

import shutil
from collections.abc import Iterator

from PIL import Image

from benchmarks.harness import DAMAGESEG, Bench, Measured, Row

SMALL = (
    *("--config", "resnet_emb_3cls.yaml", "--model.encoder", "test_resnet", "--model.pretrained", "false"),
    *("--data.embedder", "resnet18", "--data.window", 96, "--data.stride", 96, "--data.batch_size", 8),
    *("--trainer.max_epochs", 1),
)


def rows(bench: Bench) -> Iterator[Row]:
    def row(what: str, measured: Measured, note: str = "") -> Row:
        return {
            "What": what,
            "Seconds": f"{measured.seconds:.0f}",
            "Peak GB": f"{measured.gigabytes:.2f}",
            "Note": note,
        }

    counts = (200, 2000)
    for count in counts:
        if not (data := bench.work / f"sample-{count}").exists():
            bench.python(*DAMAGESEG, "sample", data, "--photos", count, "--width", 192)
        run, measured = bench.once(
            f"small-{count}", *DAMAGESEG, "fit", *SMALL, "--data.root", data, cold=True
        )
        yield row(f"`fit`, {count} photos", measured)

    def predict(photos: object, *flags: object, statuses: tuple[int, ...] = (0,)) -> Measured:
        command = ("predict", photos, "--ckpt_path", run, "--out", bench.fresh("out"), *flags)
        return bench.python(*DAMAGESEG, *command, statuses=statuses)

    for count in counts:
        yield row(
            f"`predict`, {count} photos",
            predict(bench.work / f"sample-{count}" / "images", "--superpixels", "false"),
        )
    Image.open(next((bench.data / "large").glob("*.jpg"))).resize((12250, 8165)).save(
        huge := bench.work / "huge.jpg"
    )
    yield row("`predict --max_side 0`, 100 MP", predict(huge, "--max_side", 0, "--superpixels", "false"))
    refined = predict(huge, "--max_side", 0, "--superpixels", "true", statuses=(0, 2))
    yield row("The same with superpixels", refined, "refused" if "Error" in refined.output else "")
    shutil.rmtree(bench.work / "out")
