"""The course of `tiles`. It is apart from the command, whose help needs no geo extra."""

import logging
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from damageseg.classes import IGNORE
from damageseg.errors import UserError, counted
from damageseg.formats.geo.chips import write_chip
from damageseg.formats.geo.cutting import Site, extent, find_sites, merged, on_earth
from damageseg.formats.geo.grids import WGS84, Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.outlines import Outlines, read_outlines
from damageseg.formats.geo.places import split_by_place
from damageseg.formats.geo.services import Service, open_wms
from damageseg.formats.presets import PRESETS
from damageseg.formats.sample import SPLITS
from damageseg.formats.written import describe, new_dataset
from damageseg.inference.threads import ahead, photo_threads
from damageseg.progress import progress

log = logging.getLogger(__name__)

WMS_METRES = 0.3
SIZES, ENOUGH_TILES = (512, 256, 128, 64), 12  # fewer cannot be split with a gap


@dataclass(frozen=True)
class Rules:
    size: int | None
    min_buildings: int
    max_black: float
    shares: dict[str, float]
    seed: int


class Tile(NamedTuple):
    name: str
    site: Site
    grid: Grid


def open_sites(
    sources: list[str], footprints: str, aoi: str | None, metres: float | None, min_area: float
) -> list[Site]:
    wms = next(filter(None, map(Service.named_by, sources)), None)
    if wms and len(sources) > 1:
        raise UserError(f"{wms} is a WMS, and cannot be joined with other imagery. Make a dataset of each.")
    imagery = None if wms else Imagery.open([Path(source).expanduser() for source in sources])
    mapped = _polygons(aoi, None) if aoi else None
    outlines = _polygons(footprints, mapped or (Outlines(imagery.footprints(WGS84)) if imagery else None))
    mapped = mapped or extent(outlines)
    if imagery is None:
        assert wms
        metres = metres or WMS_METRES
        imagery = Imagery([open_wms(wms, on_earth(mapped), metres)])

    joined = merged(outlines)
    buildings = joined[joined.areas() >= min_area]
    log.info(
        "Outlines: %d (invalid and repaired: %d; with no area: %d). They merge into %s (dropped, under "
        "%g m²: %d).",
        *(len(outlines), outlines.repaired, (shapely.area(outlines.geometries) == 0).sum()),
        *(counted(len(joined), "building"), min_area, len(joined) - len(buildings)),
    )
    if not len(buildings):
        raise UserError(f"All buildings of {_shown(footprints)} are under {min_area:g} m². Lower --min_area.")
    sites = find_sites(imagery, buildings, mapped, metres)
    if not any(site.buildings_in(site.grid).size for site in sites):
        places = {"the outlines": outlines, "the imagery": Outlines(imagery.footprints(WGS84))}
        places |= {"--aoi": mapped} if aoi else {}
        spans = "; ".join(f"{what}: {_span(each)}" for what, each in places.items())
        raise UserError(
            f"The outlines of {_shown(footprints)} do not overlap the imagery{' within --aoi' * bool(aoi)}. "
            f"As longitudes and latitudes, {spans}. "
            "Check that they show one place, and that each declares its true CRS."
        )
    return sites


def _polygons(source: str, near: Outlines | None) -> Outlines:
    outlines = read_outlines(source, near)
    if not len(outlines):
        where = " that overlap the imagery" * bool(near and Service.named_by(source))
        raise UserError(f"{_shown(source)} has no polygons{where}. Give a layer that has some.")
    return outlines


def _shown(source: str) -> str:
    return str(Service.named_by(source) or source)


def _span(outlines: Outlines) -> str:
    west, south, east, north = shapely.total_bounds(outlines.to_crs(WGS84).geometries)
    return f"({west:.4f}, {south:.4f}) to ({east:.4f}, {north:.4f})"


def write_tiles(sites: list[Site], out: Path, rules: Rules) -> bool:
    """Whether the dataset has a val split."""
    sizes = (rules.size,) if rules.size else SIZES
    with new_dataset(out) as folder:
        for size in sizes:
            planned = [
                Tile(f"{number}_{row:04}_{column:04}.tif", site, grid)
                for number, site in enumerate(sites, 1)
                for row, column, grid in site.tiles(size)
            ]
            if len(planned) < ENOUGH_TILES and size != sizes[-1]:
                continue
            splits, notes = _cut(folder, planned, rules)
            counts = Counter(splits.values())
            lacking = [split for split, share in rules.shares.items() if share and not counts[split]]
            if not lacking or size == sizes[-1]:
                break
            for part in ("images", "masks"):
                shutil.rmtree(folder / part)
        describe(folder, PRESETS["buildings"], splits, {}, lists_val=True)
    log.info(
        "Wrote %s of %d px at %.3g m a pixel to %s: %s.",
        *(counted(len(splits), "tile"), size, planned[0].grid.resolution, out),
        ", ".join(f"{counts[split]:,} {split}" for split in SPLITS if counts[split]),
    )
    if counts[None]:
        notes.append(f"In no split, as a gap around the held-out places: {counts[None]:,}.")
    for note in notes:
        log.info("%s", note)
    for split in lacking:
        log.warning(
            "There is no %s split: too few tiles show buildings to leave a gap around it. "
            "Give a smaller --size, or a larger area.",
            split,
        )
    return bool(counts["val"])


def _cut(folder: Path, planned: list[Tile], rules: Rules) -> tuple[dict[str, str | None], list[str]]:
    """Write the tiles. It gives the split of each that is kept, and notes on the others."""
    outcomes = ahead(lambda tile: _write_tile(folder, rules, *tile), planned, photo_threads())
    results = list(zip(planned, progress(outcomes, "Cutting tiles", len(planned)), strict=True))
    dropped = Counter(found for _, found in results if isinstance(found, str))
    notes = [f"Dropped tiles {why}: {count:,}." for why, count in dropped.items()]
    kept = [(tile, found) for tile, found in results if isinstance(found, int)]
    buildings = np.array([count for _, count in kept])
    if not buildings.any():
        raise UserError(
            f"No tile that shows a building is left. {' '.join(notes)} Check the imagery and the options."
        )
    places = np.array([tile.grid.footprint_in(WGS84) for tile, _ in kept])
    splits = split_by_place(places, buildings, rules.shares, rules.seed)
    return {tile.name: split for (tile, _), split in zip(kept, splits, strict=True)}, notes


def _write_tile(folder: Path, rules: Rules, name: str, site: Site, grid: Grid) -> int | str:
    """How many buildings it shows, or why it is dropped."""
    buildings = len(site.buildings_in(grid))
    if buildings < rules.min_buildings:
        return f"with fewer than {counted(rules.min_buildings, 'building')} (--min_buildings)"
    pixels, valid, mask = site.cut(grid)
    if 1 - valid.mean() > rules.max_black or (mask == IGNORE).all():
        return "that are black or nodata (--max_black)"
    write_chip(folder / "images" / name, grid, pixels, valid)
    write_chip(folder / "masks" / name, grid, mask, nodata=IGNORE)
    return buildings if (mask == 1).any() else 0
