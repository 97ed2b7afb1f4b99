"""A village before and after an event, as GeoTIFFs and a layer. Roofs show their grades by colour."""

import json
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio
import shapely
from grade_makers import GRADES, ROOF, ROOFS
from rasterio.warp import Resampling, calculate_default_transform, reproject, transform_geom

UTM, WEST, NORTH, SIDE, METRES = "EPSG:32636", 400_000, 5_500_000, 320, 0.5


@dataclass
class Village:
    after: np.ndarray
    before: np.ndarray
    corners: list  # of the roofs, in pixels
    grades: list

    @classmethod
    def draw(cls, seed=0):
        rng = np.random.default_rng(seed)
        ground = cv2.resize(rng.integers(95, 125, (SIDE // 4, SIDE // 4, 3), np.uint8), (SIDE, SIDE))
        after, before = ground + rng.integers(0, 8, (2, SIDE, SIDE, 3), np.uint8)
        plots = [(x, y) for y in range(32, SIDE - 64, 64) for x in range(32, SIDE - 64, 64)]
        corners = (plots + rng.integers(0, 32, (len(plots), 2))).tolist()
        grades = rng.permutation(np.resize(GRADES, len(corners))).tolist()
        village = cls(after, before, corners, grades)
        for number, grade in enumerate(grades):
            after[village.roof(number)], before[village.roof(number)] = ROOFS[grade], ROOFS[GRADES[0]]
        return village

    def roof(self, number, margin=0):
        x, y = self.corners[number]
        return np.s_[y - margin : y + ROOF + margin, x - margin : x + ROOF + margin]

    @property
    def outlines(self):
        """In UTM."""
        corners = np.add((WEST, NORTH), np.multiply(self.corners, (METRES, -METRES)))
        return [shapely.box(x, y - ROOF * METRES, x + ROOF * METRES, y) for x, y in corners]

    def write(self, folder):
        write_raster(folder / "after.tif", self.after)
        write_raster(folder / "before.tif", self.before)
        write_layer(folder / "outlines.geojson", self.outlines)


def in_degrees(shape):
    return shapely.geometry.shape(transform_geom(UTM, "EPSG:4326", shape))


def write_layer(path, shapes, properties=None):
    """From shapes in UTM. A dict is written as it is."""
    geometries = [in_degrees(s).__geo_interface__ if isinstance(s, shapely.Geometry) else s for s in shapes]
    properties = properties or [{"name": f"house {number}"} for number in range(len(shapes))]
    features = [
        {"type": "Feature", "geometry": geometry, "properties": own}
        for geometry, own in zip(geometries, properties, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_raster(path, pixels, east=0, north=0, crs=UTM, zoom=1, nodata=None):
    """`east` and `north` misplace it by so many metres. Another `crs` or `zoom` resamples it."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    height, width = bands.shape[1:]
    transform = rasterio.Affine(METRES, 0, WEST + east, 0, -METRES, NORTH + north)
    if crs != UTM or zoom != 1:
        source, bounds = transform, rasterio.transform.array_bounds(height, width, transform)
        size = {"dst_width": round(width * zoom), "dst_height": round(height * zoom)}
        transform, width, height = calculate_default_transform(UTM, crs, width, height, *bounds, **size)
        places = {"src_crs": UTM, "src_transform": source, "dst_crs": crs, "dst_transform": transform}
        empty = np.zeros((len(bands), height, width), np.uint8)
        bands, nodata = reproject(bands, empty, resampling=Resampling.bilinear, **places)[0], 0
    shape = {"count": len(bands), "height": height, "width": width, "dtype": "uint8"}
    with rasterio.open(path, "w", crs=crs, transform=transform, nodata=nodata, **shape) as file:
        file.write(bands)
    return path
