"""One layer of a vector file, as GDAL gives it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from damageseg.errors import UserError
from damageseg.formats.geo import geojson
from damageseg.formats.geo.attributes import restored
from damageseg.formats.geo.rasters import unreadable

LAYER_MARK = "|layername="  # as QGIS writes it
EXACT_IN_FLOATS = 2**53
HEAD_BYTES = 256


@dataclass(frozen=True)
class Layer:
    wkb: np.ndarray
    columns: dict[str, np.ndarray]
    crs: str | None


@contextmanager
def reading(shown: object) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of open rings, measures and repeated ids, all dealt with
            yield
    # The last two come from pyogrio for a bad letter or date, and for a .prj file that is not UTF-8.
    except (DataSourceError, DataLayerError, ValueError, UnboundLocalError) as error:
        cause = "its CRS is not UTF-8 text" if isinstance(error, UnboundLocalError) else error
        raise unreadable(shown, cause, "a layer of polygons, with all its files,") from error


def read_file(source: str) -> Layer:
    """`source` is FILE, or FILE|layername=NAME."""
    name, _, layer = source.partition(LAYER_MARK)
    path = Path(name).expanduser().absolute()
    if not path.exists():
        raise UserError(f"{name}: no such file. Give a GeoJSON file, a GeoPackage or a Shapefile.")
    if path.is_file():
        _check_whole(path, name)
    if {";", "!"} & set(str(path)):  # pyogrio would cut the name there, unless it is one of GDAL's own
        path = Path(f"/vsisubfile/0,{path}")
    with reading(name):
        layer = choose_layer(path, layer, name, f"'{name}{LAYER_MARK}NAME'")
        return read_layer(path, layer)


def _check_whole(path: Path, shown: str) -> None:
    """Refuse the files of which GDAL would give only some buildings."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    # A Shapefile's header states its length, in 16-bit words.
    if path.suffix.lower() == ".shp" and 2 * int.from_bytes(head[24:28]) > path.stat().st_size:
        raise UserError(f"{shown} is cut short, so buildings are missing. Copy it again from its source.")
    if b"<OGRWFSDataSource" in head:
        raise UserError(f"{shown} describes a WFS, whose answer may be cut short. Give its address instead.")
    if path.suffix.lower() in geojson.SUFFIXES:
        geojson.check_geojson(path, shown)


def choose_layer(source: Path | str, wanted: str, shown: str, example: str) -> str:
    layers = {name: kind for name, kind in pyogrio.list_layers(source) if kind}
    areas = [name for name, kind in layers.items() if "Point" not in kind and "Line" not in kind]
    fitting = [name for name in layers if name.lower() == wanted.lower()] if wanted else areas or list(layers)
    if len(fitting) == 1:
        return fitting[0]
    if not layers:
        raise UserError(f"{shown} has no layer with shapes. Give a layer of polygons.")
    cause = f"has no layer {wanted!r}" if wanted else "has several layers"
    raise UserError(f"{shown} {cause}. Choose one of {', '.join(fitting or layers)} with {example}.")


def read_layer(source: Path | str, layer: str, where: str | None = None) -> Layer:
    """Curves come as short straight pieces, and heights are dropped."""
    meta, fids, wkb, data = pyogrio.raw.read(
        source, layer=layer, where=where, force_2d=True, return_fids=True, datetime_as_string=True
    )
    columns = {}
    for name, dtype, values in zip(meta["fields"], meta["dtypes"], data, strict=True):
        columns[name] = column = restored(values, dtype)
        if np.ma.is_masked(column) and dtype == "int64" and np.abs(column).max() >= EXACT_IN_FLOATS:
            # Without its nulls it comes as integers. Reading by fid fails where a GeoJSON's ids have gaps.
            known = f'({where or "1 = 1"}) AND "{name}" IS NOT NULL'
            (exact,) = pyogrio.raw.read(source, layer=layer, columns=[name], where=known)[3]
            column[~np.ma.getmaskarray(column)] = exact
    if isinstance(source, Path) and source.suffix.lower() == ".gpkg":  # its key is a column to its users
        key = pyogrio.read_info(source, layer=layer)["fid_column"]
        if key and not (key.startswith("fid") and np.array_equal(fids, np.arange(len(fids)) + 1)):
            columns = {key: fids} | columns
    return Layer(wkb, columns, meta["crs"])
