"""`predict` on rasters: time and memory by size, seams, and a tile beside a plain float32 loop.

Tiles meet smp's FPN and large rasters its cheaper PSPNet, both on ResNet-18 and briefly trained. The rasters
repeat the largest block of `aerial`.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio import Affine, features
from rasterio.windows import Window

from benchmarks import footprints
from benchmarks.harness import DAMAGESEG, Bench, Measured, Row
from benchmarks.predicting import through_cli
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.outlines import read_outlines
from damageseg.inference.windows import grid, origins

METRES, WINDOW, STRIDE, BATCH = 0.1, 256, 224, 8
LARGE_METRES, LARGE_WINDOWS = 0.15, (128, 96)  # as `footprints.SHORT` trains
TILE, TILES, SIDES = 2000, 6, (5000, 20_000)
UTM = {"crs": "EPSG:32636", "count": 3, "dtype": "uint8", "tiled": True}


def cheap_run(bench: Bench) -> Path:
    network = ("--config", "footprints_fpn.yaml", "--model.encoder", "resnet18.a1_in1k", "--model.lr", 1e-3)
    data = ("--data.root", bench.data / "aerial", "--data.resolution", METRES, "--data.batch_size", 4)
    return bench.once("mapping-fpn", *DAMAGESEG, "fit", *network, *data, "--trainer.max_steps", 120)[0]


def pattern(bench: Bench, metres: float) -> np.ndarray:
    """[3, side, side], mirrored so that it repeats with no edge."""
    block = max(Imagery.open(bench.data / "aerial" / "images").parts(), key=lambda part: len(part.files))
    pixels = block.read(block.grid.resampled(metres))[0].transpose(2, 0, 1)
    return np.pad(pixels, ((0, 0), (0, pixels.shape[1]), (0, pixels.shape[2])), "symmetric")


def write_raster(path: Path, pixels: np.ndarray, side: int, left: int = 0, top: int = 0) -> Path:
    metres = LARGE_METRES if side > TILE else METRES
    place = Affine(metres, 0, 450_000, 0, -metres, 35_000) @ Affine.translation(left, top)
    packing = {"compress": "jpeg", "photometric": "ycbcr"} if side > TILE else {"compress": "deflate"}
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", width=side, height=side, transform=place, **UTM, **packing) as file:
        for row in range(0, side, 256):
            band = pixels.take(range(top + row, top + min(row + 256, side)), 1, mode="wrap")
            band = band.take(np.arange(left, left + side) % pixels.shape[2], 2)
            file.write(band, window=Window(0, row, side, band.shape[1]))
    return path


def read_mask(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(1)


def quality(out: Path, name: str, window: int = WINDOW, stride: int = STRIDE) -> str:
    layer = read_outlines(out / "buildings.gpkg")
    with rasterio.open(out / "masks" / name) as file:
        burned, mask = (
            features.rasterize(layer.geometries, file.shape, transform=file.transform),
            file.read(1),
        )
    iou = (burned & mask).sum() / (burned | mask).sum()
    return f"{len(layer):,} polygons, IoU {iou:.3f}, seam ratio {seam_ratio(mask, window, stride):.2f}"


def seam_ratio(mask: np.ndarray, window: int, stride: int) -> float:
    """How often the class changes across windows' sides, over how often it does between any two columns."""
    changes, starts = (mask[:, 1:] != mask[:, :-1]).sum(0), np.array(origins(len(mask), window, stride))
    return changes[np.append(starts[1:], starts[:-1] + window) - 1].mean() / changes.mean()


def plain_loop(folder: Path, window: int) -> float:
    """Seconds a tile, from file to mask file. It writes no polygons, overlay or report."""
    import segmentation_models_pytorch as smp
    import torch

    network, seconds = smp.FPN("tu-resnet18", encoder_weights=None, classes=2).eval(), []
    for path in sorted(folder.iterdir())[:3]:
        start = time.perf_counter()
        with rasterio.open(path) as file:
            pixels, profile = torch.from_numpy(file.read()) / 255, file.profile | {"count": 1}
        pixels = torch.nn.functional.pad(pixels, (0, max(window - TILE, 0)) * 2)
        sums, corners = torch.zeros(2, *pixels.shape[1:]), grid((TILE, TILE), window, STRIDE)
        with torch.inference_mode():
            for first in range(0, len(corners), BATCH):
                boxes = [np.s_[:, y : y + window, x : x + window] for x, y in corners[first : first + BATCH]]
                answers = network(torch.stack([pixels[box] for box in boxes])).softmax(1)
                for box, answer in zip(boxes, answers, strict=True):
                    sums[box] += answer
        with rasterio.open(folder.parent / "plain.tif", "w", **profile) as file:
            file.write((sums[1] > sums[0])[:TILE, :TILE].byte().numpy(), 1)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def row(what: str, seconds: float, gigabytes: float | None = None, note: str = "") -> Row:
    memory = f"{gigabytes:.2f}" if gigabytes else ""
    return {"What": what, "Seconds": f"{seconds:.3g}", "Peak GB": memory, "Note": note}


def predicted(bench: Bench, run: Path, name: str, path: Path) -> tuple[Path, Measured]:
    return bench.once(f"mapping-{name}", *DAMAGESEG, "predict", path, "--ckpt_path", run)


def tile_rows(bench: Bench) -> Iterator[Row]:
    run, pixels = cheap_run(bench), pattern(bench, METRES)
    tiles, quarters = bench.fresh("mapping-tiles"), bench.fresh("mapping-quarters")
    for number in range(TILES):
        write_raster(tiles / f"{number}.tif", pixels, TILE, left=number * 2 * TILE)
    yield row(f"A {TILE} px tile among others, with all outputs", through_cli(bench, run, tiles)[0])
    for what, window in (("the same windows", WINDOW), ("the whole tile at once", TILE + -TILE % 32)):
        seconds = float(bench.python("-m", "benchmarks.mapping", tiles, window).output.split()[-1])
        yield row(f"Plain float32 loop, {what}", seconds, note="mask only")

    whole, measured = predicted(bench, run, "whole", tiles / "0.tif")
    yield row("That tile from a cold start", measured.seconds, measured.gigabytes, quality(whole, "0.tif"))
    corners = [[(x, y) for x in (0, TILE // 2)] for y in (0, TILE // 2)]
    for x, y in (*corners[0], *corners[1]):
        write_raster(quarters / f"{x}-{y}.tif", pixels, TILE // 2, x, y)
    cut, measured = predicted(bench, run, "cut", quarters)
    joined = np.block([[read_mask(cut / f"masks/{x}-{y}.tif") for x, y in line] for line in corners])
    same, count = (
        (joined == read_mask(whole / "masks/0.tif")).mean(),
        len(read_outlines(cut / "buildings.gpkg")),
    )
    yield row(
        "The same in four files",
        measured.seconds,
        measured.gigabytes,
        f"{count} polygons, {same:.2%} of pixels the same",
    )


def size_rows(bench: Bench) -> Iterator[Row]:
    footprints.row(bench, "pspnet")
    run, pixels = bench.work / "footprints_pspnet", pattern(bench, LARGE_METRES)
    for side in SIDES:
        out, measured = predicted(
            bench, run, str(side), write_raster(bench.work / "mapping-raster.tif", pixels, side)
        )
        yield row(
            f"{side:,} × {side:,} px",
            measured.seconds,
            measured.gigabytes,
            quality(out, "mapping-raster.tif", *LARGE_WINDOWS),
        )


def rows(bench: Bench) -> Iterator[Row]:
    yield from tile_rows(bench)
    yield from size_rows(bench)


if __name__ == "__main__":
    print(plain_loop(Path(sys.argv[1]), int(sys.argv[2])))
