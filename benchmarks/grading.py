"""`damageseg grade` on xBD: its memory, its alignment, the xView2 score, and the chain from two GeoTIFFs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from benchmarks.grades import RECIPES, fit_and_test
from benchmarks.harness import DAMAGESEG, Bench, Row
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.grids import WGS84
from damageseg.formats.geo.outlines import Outlines, read_outlines, write_outlines
from damageseg.formats.geo.xbd import Tile, find_tiles
from damageseg.formats.photos import read_photo

FINDER = ("--config", "footprints_fast.yaml", "--data.resolution", 0.5, "--data.views", 1)
# A small model lets any growth of memory show.
SMALL = ("--config", "grades_fast.yaml", "--data.side", 56, "--data.token_depths", "[0.1]", "--data.views", 1)
MISPLACED = (12, 16)  # pixels: about 10 m


def rows(bench: Bench) -> Iterator[Row]:
    grader = fit_and_test(bench, "fast", *RECIPES["fast"], cold=True)[0]
    finder, _ = bench.once("xbd-footprints", *DAMAGESEG, "fit", *FINDER, "--data.root", bench.data / "xbd")
    tiles = find_tiles(bench.data / "xbd" / "test")
    fullest = max(tiles, key=lambda tile: len(tile.buildings))
    for count in (1000, 10_000):
        yield memory(bench, fullest, count)
    yield alignment(bench, find_tiles(bench.data / "xbd"))
    yield xview2(bench, grader, finder)
    yield chain(bench, fullest, grader, finder)


def write_pair(folder: Path, tile: Tile, across: int = 1, move: tuple[int, int] = (0, 0)) -> list[object]:
    """GeoTIFFs of `across` by `across` copies, the later one misplaced by `move`, as `grade`'s arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, image, shift in (("after", tile.after, move), ("before", tile.before, (0, 0))):
        bands, side = read_photo(image).pixels.transpose(2, 0, 1), tile.grid.width
        place = {"crs": WGS84, "transform": tile.grid.transform @ rasterio.Affine.translation(*shift)}
        shape = {"count": 3, "width": across * side, "height": across * side, "dtype": "uint8"}
        with rasterio.open(folder / f"{name}.tif", "w", tiled=True, **place, **shape) as file:
            for x, y in np.ndindex(across, across):
                file.write(bands, window=Window(x * side, y * side, side, side))
    return [folder / "after.tif", "--before", folder / "before.tif"]


def outlines_of(tile: Tile, across: int = 1) -> Outlines:
    shapes, grid = shapely.make_valid([each.polygon for each in tile.buildings]), tile.grid
    corners = np.array(list(np.ndindex(across, across))) * grid.width
    copies = [grid.from_pixels(shapely.transform(shapes, corner.__add__)) for corner in corners]
    return Outlines(np.concatenate(copies))


def memory(bench: Bench, tile: Tile, count: int) -> Row:
    grader, _ = bench.once("grades-small", *DAMAGESEG, "fit", *SMALL, "--data.root", bench.data / "xbd")
    across = int(np.ceil(np.sqrt(count / len(tile.buildings))))
    imagery = write_pair(folder := bench.fresh("city"), tile, across)
    write_outlines(folder / "outlines.gpkg", outlines_of(tile, across)[:count])
    flags = ("--footprints", folder / "outlines.gpkg", "--ckpt_path", grader)
    _, measured = bench.once(f"grade-{count}", *DAMAGESEG, "grade", *imagery, *flags)
    bench.fresh("city")
    return {
        "What": f"{count:,} buildings in two images of {across * tile.grid.width:,} px a side",
        "Result": f"{measured.gigabytes:.2f} GB at most",
    }


def alignment(bench: Bench, tiles: list[Tile]) -> Row:
    """A pair has a shift of its own, so the known one must show as the change in what is measured."""
    errors, kept = [], 0
    for tile in tiles:
        shifts = []
        for move in ((0, 0), MISPLACED):
            after, _, before = write_pair(bench.fresh("pair"), tile, move=move)
            note = ImagePair.open(after, before).place(outlines_of(tile), tile.resolution).note
            parts = re.findall(r"([\d.]+) m (east|west|north|south)", note)[:2]
            shifts.append([float(size) * (1 if way in ("east", "north") else -1) for size, way in parts])
        if all(shifts):
            known = np.multiply(MISPLACED, tile.grid.pixel_size) * (-1, 1)
            errors.append(np.hypot(*np.subtract(shifts[1], shifts[0]) - known))
            kept += "later one was moved" in note
    return {
        "What": f"{len(tiles)} pairs whose later image is misplaced by about 10 m",
        "Result": f"{len(errors)} matched, within {max(errors):.1f} m; the right image moved in {kept}",
    }


def xview2(bench: Bench, grader: Path, finder: Path) -> Row:
    flags = ("--footprints", finder, "--ckpt_path", grader)
    out, _ = bench.once("grade-xbd", *DAMAGESEG, "grade", bench.data / "xbd" / "test", *flags)
    scores = json.loads((out / "xview2.json").read_text())["test"]
    return {"What": "xView2, test tiles", "Result": ", ".join(f"{k} {v:.3f}" for k, v in scores.items())}


def chain(bench: Bench, tile: Tile, grader: Path, finder: Path) -> Row:
    """Held against the labels' own longitudes and latitudes."""
    imagery = write_pair(bench.fresh("pair"), tile, move=MISPLACED)
    flags = ("--footprints", finder, "--ckpt_path", grader)
    found = read_outlines(
        bench.once("grade-chain", *DAMAGESEG, "grade", *imagery, *flags)[0] / "buildings.geojson"
    )
    centres = shapely.centroid([each.lng_lat for each in tile.buildings])
    true, rows = shapely.STRtree(found.geometries).query(centres, "within")
    right = sum(
        tile.buildings[at].subtype == grade
        for at, grade in zip(true, found.columns["grade"][rows], strict=True)
    )
    return {
        "What": f"{tile.name} as two GeoTIFFs 10 m apart, with no outlines",
        "Result": f"{len(found)} found, on {len(true)} of {len(centres)} true centres; {right} graded right",
    }
