"""Small rasters and vector files on disk, written without damageseg."""

import json

import numpy as np
import pyogrio
import rasterio
import rasterio.warp
import shapely
from rasterio import Affine
from rasterio.enums import ColorInterp

UTM, EAST, NORTH = "EPSG:32633", 500_000, 6_650_000  # at 60° north, where Web Mercator doubles lengths
ROOF, GRASS = (200, 70, 60), (70, 120, 70)


def place(metres=0.5, east=0, south=0):
    return Affine(metres, 0, EAST + east, 0, -metres, NORTH - south)


def write_raster(path, pixels, transform=None, crs=UTM, colors=None, driver="GTiff", **options):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    where = {"crs": crs, "transform": transform or place()}
    with rasterio.open(path, "w", driver, dtype=bands.dtype, **shape, **where, **options) as file:
        if colors:
            file.colorinterp = [ColorInterp[name] for name in colors.split()]
        file.write(bands)
    return path


def noise(height=40, width=60, seed=0):
    return np.random.default_rng(seed).integers(1, 256, (height, width, 3), np.uint8)


def house(east, south, width=10, depth=8):
    """In UTM, by metres from the top left corner of `place`."""
    return shapely.box(EAST + east, NORTH - south - depth, EAST + east + width, NORTH - south)


def in_crs(shape, crs):
    return shapely.geometry.shape(rasterio.warp.transform_geom(UTM, crs, shape))


def write_layer(path, shapes, crs=UTM, layer=None, kind="Unknown", **columns):
    wkb = shapely.to_wkb(np.array(shapes, object))
    pyogrio.raw.write(
        path, wkb, list(columns.values()), list(columns), crs=crs, layer=layer, geometry_type=kind
    )
    return path


def write_features(path, geometries, properties=None):
    rows = zip(geometries, properties or [{}] * len(geometries), strict=True)
    features = [{"type": "Feature", "geometry": shape, "properties": row} for shape, row in rows]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def town(side=256):
    """Red houses of 10 × 8 m, every 16 m on green, as pixels of 0.5 m and as outlines."""
    y, x = (np.indices((side, side)) + 0.5) / 2 % 16
    is_roof = (x > 3) & (x < 13) & (y > 4) & (y < 12)
    starts = range(0, side // 2, 16)
    pixels = np.where(is_roof[..., None], ROOF, GRASS) + noise(side, side) // 16
    return pixels.astype(np.uint8), [house(east + 3, south + 4) for east in starts for south in starts]
