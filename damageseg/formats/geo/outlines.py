"""Building outlines with their attributes, from and to the files that QGIS opens."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from rasterio.crs import CRS

from damageseg.errors import UserError
from damageseg.files import atomic
from damageseg.formats.geo.attributes import for_writing, free_name
from damageseg.formats.geo.grids import EQUAL_AREA, WGS84, Grid, is_on_earth, moved, reprojected
from damageseg.formats.geo.layers import Layer, read_file, reading
from damageseg.formats.geo.services import Service
from damageseg.formats.geo.wfs import read_wfs

Kind = shapely.GeometryType


@dataclass(frozen=True, eq=False)
class Outlines:
    """A row for every feature. One with no area stays the point or line that it is, or an empty polygon."""

    geometries: np.ndarray  # of valid shapely geometries
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # `attributes` says how nulls are held
    crs: CRS = field(default_factory=lambda: WGS84)
    repaired: int = 0

    def __len__(self) -> int:
        return len(self.geometries)

    def __getitem__(self, rows: Any) -> "Outlines":
        """The rows at these positions, or where this mask is true."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, geometries=self.geometries[rows], columns=columns)

    def to_crs(self, crs: CRS) -> "Outlines":
        if crs == self.crs:
            return self
        return replace(self, geometries=_valid(reprojected(self.geometries, self.crs, crs)), crs=crs)

    def areas(self) -> np.ndarray:
        """True square metres."""
        return shapely.area(reprojected(self.geometries, self.crs, EQUAL_AREA))

    def with_columns(self, added: Mapping[str, np.ndarray]) -> "Outlines":
        """A column of its own that has one of these names is kept, as `name_1`."""
        clashing = {name.lower() for name in added}
        own = {
            free_name(name, [*added, *self.columns]) if name.lower() in clashing else name: values
            for name, values in self.columns.items()
        }
        return replace(self, columns=own | dict(added))


def read_outlines(source: str | Path, near: Grid | Outlines | None = None) -> Outlines:
    """`source` is a vector file, FILE|layername=NAME, or a WFS. Only a WFS is narrowed to what is `near`."""
    if not (service := Service.named_by(source)):
        return from_layer(read_file(str(source)), str(source))
    bounds = None
    if near:
        area = near.footprint_in(WGS84) if isinstance(near, Grid) else near.to_crs(WGS84).geometries
        bounds = tuple(shapely.total_bounds(area).tolist())
    return from_layer(read_wfs(service, bounds), str(service))


@np.errstate(all="ignore")  # of coordinates that are not numbers, which are repaired and counted
def from_layer(layer: Layer, shown: str) -> Outlines:
    with reading(shown):
        crs = CRS.from_user_input(layer.crs) if layer.crs else None
    if not is_on_earth(crs):
        raise UserError(
            f"{shown} has no CRS, so its coordinates could be anywhere. Keep a Shapefile's .prj file "
            "beside it, or set the CRS in QGIS and export the layer again."
        )
    shapes = shapely.from_wkb(layer.wkb, on_invalid="ignore")
    unreadable = shapely.is_missing(shapes) & layer.wkb.astype(bool)
    shapes[unreadable] = shapely.from_wkb(layer.wkb[unreadable], on_invalid="fix")  # such as an open ring
    shapes[shapely.is_missing(shapes)] = shapely.Polygon()
    others = ~np.isin(shapely.get_type_id(shapes), (Kind.POLYGON, Kind.MULTIPOLYGON))
    shapes[others] = [_as_area(shape) for shape in shapes[others]]
    repaired = int((unreadable | ~shapely.is_valid(shapes)).sum())
    shapes = _valid(shapes)
    if len(shapes) and not shapely.area(shapes).any():
        raise UserError(f"{shown} holds only points, lines or empty shapes. Give a layer of polygons.")
    if crs and crs.is_geographic and (np.abs(shapely.bounds(shapes)) > (360, 90, 360, 90)).any():
        raise UserError(
            f"{shown} has no CRS that fits it: it claims longitudes and latitudes, but reaches "
            f"{np.nanmax(np.abs(shapely.bounds(shapes))):,.0f}. Set its true CRS in QGIS and export it again."
        )
    points = shapely.get_coordinates(shapes)
    try:  # here the file can still be named
        moved(points[[*points.argmin(0), *points.argmax(0)]] if len(points) else points, crs, WGS84)
    except UserError as error:
        raise UserError(f"{shown}: {error}") from error
    return Outlines(shapes, layer.columns, crs, repaired)


def _as_area(shape: shapely.Geometry) -> shapely.Geometry:
    """The polygons of a collection, or those that closed lines enclose, as CAD drawings give buildings."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    if polygons := [part for part in parts if isinstance(part, shapely.Polygon)]:
        return shapely.MultiPolygon(polygons)
    enclosed = shapely.build_area(shapely.node(shape)) if shape.length else shape
    return enclosed if enclosed.area else shape


def _valid(shapes: np.ndarray) -> np.ndarray:
    shapes, invalid = shapes.copy(), ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def write_outlines(path: Path, outlines: Outlines) -> None:
    """A .gpkg keeps the CRS, and a .geojson is in WGS 84, as its standard demands."""
    fields = for_writing(outlines.columns)
    if path.suffix.lower() == ".gpkg":
        own = {
            "FID": free_name("fid", fields["fields"]),
            "GEOMETRY_NAME": free_name("geom", fields["fields"]),
        }
        # Long-term releases of QGIS warn about later versions.
        options = {"driver": "GPKG", "layer_options": own, "dataset_options": {"VERSION": "1.2"}}
    else:
        outlines = outlines.to_crs(WGS84)
        options = {"driver": "GeoJSON", "layer_options": {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}}
    shapes = outlines.geometries.copy()
    shapes[shapely.is_empty(shapes)] = None
    kinds = set(shapely.get_type_id(shapes).tolist()) - {Kind.MISSING, Kind.POLYGON}
    kind = "Polygon" if not kinds else "MultiPolygon" if kinds == {Kind.MULTIPOLYGON} else "Unknown"
    content = io.BytesIO()  # GDAL wants a file's true suffix, which the scratch file lacks
    layer = {"layer": path.stem, "geometry_type": kind, "crs": outlines.crs.to_wkt()}
    pyogrio.raw.write(content, shapely.to_wkb(shapes), **layer, **fields, **options)
    with atomic(path) as scratch:
        scratch.write_bytes(content.getbuffer())
