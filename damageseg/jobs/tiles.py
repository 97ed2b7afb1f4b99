"""`damageseg tiles`."""

import logging
import math
from pathlib import Path

from damageseg.errors import UserError, quoted, require
from damageseg.formats.labelled import SEED
from damageseg.formats.written import check_destination

log = logging.getLogger(__name__)


def tiles(
    imagery: list[str],
    *,
    footprints: str,
    out: Path,
    aoi: str | None = None,
    resolution: float | None = None,
    size: int | None = None,
    min_area: float = 20,
    min_buildings: int = 0,
    max_black: float = 0.5,
    val: float = 0.15,
    test: float = 0,
    seed: int = SEED,
) -> int:
    """Cut imagery and building outlines into a dataset for `fit`, split by place.

    Example: damageseg tiles ortho.tif --footprints buildings.gpkg --out data

    Args:
        imagery: GeoTIFFs, folders of them, a VRT, or the address of a WMS with LAYERS=NAME.
        footprints: GeoJSON, a GeoPackage (FILE|layername=NAME), a Shapefile, or the address of a WFS.
        out: A new folder for the dataset.
        aoi: Polygons of the area in which all buildings are mapped. By default the land near outlines.
        resolution: Metres a pixel. By default that of the finest file, or 0.3 for a WMS.
        size: Pixels along a tile's side. By default 512, or less for a small area.
        min_area: Buildings of fewer square metres are dropped, once touching parts are merged.
        min_buildings: Tiles with fewer buildings are dropped.
        max_black: Tiles with a larger share of black or nodata are dropped.
        val: The share of tiles for validation. 0 suits a dataset that is added to another.
        test: The share of tiles for testing.
        seed: Chooses the places that are held out.
    """
    require("geo")
    from damageseg.jobs.tiling import Rules, open_sites, write_tiles

    for option, value, lowest, highest in (
        ("resolution", resolution, 0.001, 1000),
        ("size", size, 32, 4096),
        ("min_area", min_area, 0, math.inf),
        ("min_buildings", min_buildings, 0, math.inf),
        ("max_black", max_black, 0, 1),
        ("val", val, 0, 0.5),
        ("test", test, 0, 0.4),
    ):
        if value is not None and not lowest <= value <= highest:
            raise UserError(f"--{option} is {value}, but must be from {lowest} to {highest}.")
    check_destination(out, [Path(source) for source in imagery])
    sites = open_sites(imagery, footprints, aoi, resolution, min_area)
    has_val = write_tiles(sites, out, Rules(size, min_buildings, max_black, {"val": val, "test": test}, seed))
    roots = "--data.root" if has_val else "--data.root DATASET_WITH_VAL --data.root+"
    log.info("Next: damageseg fit --config footprints_fast.yaml %s %s", roots, quoted(out))
    return 0
