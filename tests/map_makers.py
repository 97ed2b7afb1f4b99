"""Imagery whose right answer is known, since roofs are red, and predictions made from it with no network."""

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio import Affine, features, warp

from damageseg.formats.presets import PRESETS
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.settings import Settings
from damageseg.reports.survey import Survey, SurveyOptions

UTM, EAST, NORTH = "EPSG:32633", 500_000, 6_650_000  # at 60° north, on the zone's middle
TRUE_AREA = 1 / 0.9996**2  # of a square metre on the grid there
PLACE = Affine(0.5, 0, EAST, 0, -0.5, NORTH)
ROOF, GRASS = (200, 70, 60), (70, 120, 70)


class RedRoofs:
    """With `sway`, its answer also depends on all that a window holds, as a network's does."""

    batch = 3

    def __init__(self, sway=0):
        self.sway, self.windows = sway, 0

    def scene(self, pixels):
        return None

    def __call__(self, windows, positions, context):
        self.windows += len(windows)
        mood = self.sway * np.sin(windows.sum(axis=(1, 2, 3)))[:, None, None]
        roof = np.clip((windows[..., 0] - 70.0) / 130 + mood, 0, 1).astype(np.float32)
        return np.stack([1 - roof, roof], 1)


def model(sway=0, resolution=0.5):
    settings = Settings(32, 24, min_side=32, max_side=0, resolution=resolution, zoom=1.0)
    return Segmenter(RedRoofs(sway), PRESETS["buildings"], settings)


def town():
    """Four roofs in 100 rows and 140 columns: plain, with a yard, a pixel from that one, and round."""
    mask = np.zeros((100, 140), bool)
    mask[5:25, 10:40] = mask[35:75, 50:90] = mask[35:75, 91:110] = True
    mask[45:60, 60:80] = False
    rows, columns = np.indices(mask.shape)
    return mask | (np.hypot(rows - 75, columns - 22) < 15)


def painted(mask):
    return np.where(mask, np.reshape(ROOF, (3, 1, 1)), np.reshape(GRASS, (3, 1, 1))).astype(np.uint8)


def write_raster(path, bands, transform=PLACE, crs=UTM, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(
        path, "w", crs=crs, transform=transform, dtype=bands.dtype, **shape, **options
    ) as file:
        file.write(bands)
    return path


def write_cut(folder, bands, row, column, transform=PLACE, crs=UTM):
    for top, rows in ((0, slice(row)), (row, slice(row, None))):
        for left, columns in ((0, slice(column)), (column, slice(column, None))):
            place = transform @ Affine.translation(left, top)
            write_raster(folder / f"{top}-{left}.tif", bands[:, rows, columns], place, crs)
    return folder


def read_mask(path):
    with rasterio.open(path) as file:
        return file.read(1)


def read_layer(path):
    meta, _, shapes, fields = pyogrio.raw.read(path)
    return shapely.from_wkb(shapes), dict(zip(meta["fields"], fields, strict=True)), meta["crs"]


def burned_back(layer, mask):
    """The IoU of a layer's polygons, rasterised on a mask's grid, with its buildings."""
    shapes, _, crs = read_layer(layer)
    with rasterio.open(mask) as file:
        moved = warp.transform_geom(crs, file.crs, list(shapes))
        burned, found = (
            features.rasterize(moved, file.shape, transform=file.transform) == 1,
            file.read(1) == 1,
        )
    return (burned & found).sum() / (burned | found).sum()


def survey(out, *paths, segmenter=None, ranks=1, **options):
    """What `predict` does around its network. Returns the exit status."""
    segmenter = segmenter or model()
    given = (paths, SurveyOptions(out, **options), segmenter.scheme, segmenter.settings, "red")
    surveys = [Survey(*given) for _ in range(ranks)]
    for rank, each in enumerate(surveys):
        for prepared in each.read(rank, ranks):
            each.write(segmenter.predict(prepared))
        each.map(segmenter, rank, ranks)
        each.wait()
    return surveys[0].finish()
