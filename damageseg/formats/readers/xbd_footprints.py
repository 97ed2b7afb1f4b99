"""xBD as a dataset of footprints, on the images from before each disaster."""

from typing import Any

from damageseg.errors import require
from damageseg.formats.names import within
from damageseg.formats.readers.xbd_names import tile_files
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Polygon
from damageseg.formats.tree import Tree

LABEL = "building"
SPLITS = {"train": "train", "tier3": "train", "test": "test", "hold": "test"}


def read(tree: Tree) -> Dataset | None:
    labelled = (file for files in tile_files(tree) for file in files.labels.values())
    if not any(within(file, ("labels",)) for file in labelled):  # LabelMe's files lie beside the images
        return None
    require("geo", "rasterio", "shapely")
    import shapely

    from damageseg.formats.geo.xbd import find_tiles

    tiles = find_tiles(tree)
    # With both of xBD's held-out sets, `hold` stays the untouched one.
    splits = SPLITS | ({"test": "val"} if {"test", "hold"} <= {tile.split for tile in tiles} else {})
    dataset = Dataset(colors={LABEL: None})
    for tile in tiles:
        labels = tile.files.labels.get("pre")
        if tile.before is None:
            if labels:
                dataset.problems.append(f"The image for {tree.shown(labels)} is missing. Add it.")
            continue
        with tree.reading(labels or tile.files.images["pre"]):
            outlines = (shapely.get_parts(building.polygon) for building in tile.buildings_before)
            shapes = tuple(Polygon.through(LABEL, 0, *(_rings(part) for part in parts)) for parts in outlines)
        dataset.samples.append(
            Sample(
                tile.before.name,
                tile.before,
                shapes=shapes,
                split=splits.get(tile.split or ""),
                resolution=tile.resolution,
                nodata="black",
                is_vacant=labels is not None and not shapes,
            )
        )
    return dataset


def _rings(polygon: Any) -> list[tuple[float, ...]]:
    """One path through all rings. It returns to the start after each, so holes stay holes."""
    outer = list(polygon.exterior.coords)
    return outer + [point for hole in polygon.interiors for point in (*hole.coords, outer[0])]
