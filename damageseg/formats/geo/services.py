"""The addresses of map services, and a WMS as a raster."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import numpy as np
import shapely
from rasterio import Affine
from rasterio.crs import CRS, epsg_treats_as_latlong, epsg_treats_as_northingeasting

from damageseg.errors import UserError
from damageseg.formats.geo.grids import WGS84, Grid, reprojected
from damageseg.formats.geo.rasters import Raster, reading

ADDRESS = re.compile(r"(?:W[FM]S:)?(https?):/+(.*)", re.IGNORECASE | re.DOTALL)  # a Path keeps one slash
WMS_CRS = "EPSG:3857"  # nearly every server has it, and its pixels are square on the ground
UNIT = 1e-6  # a step that is small in degrees too


@dataclass(frozen=True)
class Service:
    base: str
    query: dict[str, str]  # by upper-case key

    @classmethod
    def named_by(cls, source: object) -> "Service | None":
        if not (match := ADDRESS.fullmatch(str(source))):
            return None
        base, _, query = f"{match[1].lower()}://{match[2]}".partition("?")
        try:
            urlsplit(base)
        except ValueError as error:
            raise UserError("The address of a WMS or WFS has a malformed host. Copy it again.") from error
        return cls(base, {key.upper(): value for key, value in parse_qsl(query)})

    def __str__(self) -> str:
        """Without the password or key that the address may hold."""
        parts = urlsplit(self.base)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def url(self, **changes: object) -> str:
        """None removes a parameter."""
        query = {key: value for key, value in (self.query | changes).items() if value is not None}
        return f"{self.base}?{urlencode(query, safe=':,/', quote_via=quote)}"


def open_wms(service: Service, area: shapely.Geometry, metres: float) -> Raster:
    """The map over a WGS 84 area, or over the address's own BBOX."""
    query = service.query
    if "LAYERS" not in query:
        raise UserError(f"{service} names no layer. Add the WMS layer to the address: ...?LAYERS=NAME")
    code, version = query.get("CRS") or query.get("SRS") or WMS_CRS, query.get("VERSION", "1.1.1")
    with reading(service):
        crs = CRS.from_user_input(code)
    left, bottom, right, top = reprojected(area, WGS84, crs).bounds
    centre = Affine.translation((left + right) / 2, (bottom + top) / 2)
    step = metres * UNIT / Grid(crs, centre @ Affine.scale(UNIT), 1, 1).pixel_size[1]
    low = np.floor(np.array([left, bottom]) / step) * step
    box = np.array([low, np.ceil(np.array([right, top]) / step) * step])
    is_new = version >= "1.3"
    if (
        is_new
        and code.upper() != "CRS:84"
        and (epsg_treats_as_latlong(crs) or epsg_treats_as_northingeasting(crs))
    ):
        box = box[:, ::-1]
    url = service.url(
        SERVICE="WMS",
        VERSION=version,
        REQUEST="GetMap",
        CRS=code if is_new else None,
        SRS=None if is_new else code,
        BBOX=query.get("BBOX") or ",".join(map(repr, box.ravel().tolist())),
        # Or the land that the server lacks comes white, and is learned.
        TRANSPARENT=query.get("TRANSPARENT", "FALSE" if "jpeg" in query.get("FORMAT", "") else "TRUE"),
        MINRESOLUTION=step,
        OVERVIEWCOUNT=0,
        TILESIZE=query.get("TILESIZE", 512),
    )
    return Raster.open(str(service), f"WMS:{url}")
