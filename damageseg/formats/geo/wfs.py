"""All of a WFS layer, or an error. Servers cap answers in silence, which GDAL takes for the end."""

import re
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from urllib.request import urlopen

import numpy as np
import pyogrio

from damageseg.errors import UserError, counted
from damageseg.formats.geo.layers import Layer, choose_layer, read_layer, reading
from damageseg.formats.geo.services import Service

TIMEOUT_SECONDS = 300
MAX_FEATURES = 5_000_000
GDAL_OPTIONS = {
    "OGR_WFS_PAGING_ALLOWED": "OFF",
    "OGR_WFS_USE_STREAMING": "NO",
    "GDAL_HTTP_TIMEOUT": TIMEOUT_SECONDS,
}
# Links copied from a server's preview carry these.
DROPPED = {
    "REQUEST",
    "COUNT",
    "MAXFEATURES",
    "STARTINDEX",
    "OUTPUTFORMAT",
    "RESULTTYPE",
    "TYPENAME",
    "TYPENAMES",
}
# A filter that only GDAL can apply makes it count what came. A server's count of "unknown" it takes for 0.
EVERY_FEATURE = "FID >= 0 OR FID < 0"
FILTERS = {"BBOX", "FILTER", "CQL_FILTER"}  # a request may have only one


def read_wfs(service: Service, bounds: tuple[float, ...] | None) -> Layer:
    """The features within west, south, east and north."""
    wanted = service.query.get("TYPENAMES") or service.query.get("TYPENAME") or ""
    query = {key: value for key, value in service.query.items() if key not in DROPPED} | {"SERVICE": "WFS"}
    if query.get("VERSION") == "1.0.0":  # which can neither count nor page
        del query["VERSION"]
    if bounds and not FILTERS & query.keys():
        west, south, east, north = bounds
        query["BBOX"] = f"{south},{west},{north},{east},urn:ogc:def:crs:EPSG::4326"
    service = replace(service, query=query)
    pyogrio.set_gdal_config_options(GDAL_OPTIONS)
    with reading(service):
        name = choose_layer(
            f"WFS:{service.url(TYPENAME=wanted or None)}", wanted, str(service), "TYPENAME=NAME"
        )
    pages, reached_end = _pages(service, name)
    count, hits = sum(len(page.wkb) for page in pages), _hits(service, name)
    if not (reached_end if hits is None else count >= hits):
        told = "does not say how many it has" if hits is None else f"has {hits:,}"
        raise UserError(
            f"{service} sent {counted(count, 'feature')} of {name} and no further page, but {told}. "
            "Buildings may be missing. Choose a smaller area, or download the layer and give the file."
        )
    keys = dict.fromkeys(key for page in pages for key in page.columns)
    columns = {key: _joined(pages, key) for key in keys}
    return Layer(np.concatenate([page.wkb for page in pages]), columns, pages[0].crs)


def _pages(service: Service, name: str) -> tuple[list[Layer], bool]:
    """Pages with no feature twice, and whether they end because the server has no more."""
    pages: list[Layer] = []
    seen: set[object] = set()
    while True:
        start = sum(len(page.wkb) for page in pages)
        try:
            with reading(service):
                page = read_layer(
                    f"WFS:{service.url(TYPENAME=name, STARTINDEX=start or None)}", name, EVERY_FEATURE
                )
        except UserError:
            if not pages:
                raise
            return pages, False
        if not len(page.wkb):
            return pages or [page], True
        # Layers hold the same outline twice, and some servers make up new ids for every answer.
        values = (map(str, column) for key, column in page.columns.items() if key != "gml_id")
        rows = list(zip(page.wkb, *values, strict=True))
        new = np.array([row not in seen for row in rows])
        # The server does not know STARTINDEX. A column such as the time of asking makes each row look new.
        if not new.any() or (pages and np.array_equal(page.wkb, pages[0].wkb)):
            return pages, False
        if start > MAX_FEATURES:
            raise UserError(f"{service} sends over the limit of {MAX_FEATURES:,} features. Give an --aoi.")
        seen.update(rows)
        pages.append(
            Layer(page.wkb[new], {key: values[new] for key, values in page.columns.items()}, page.crs)
        )


def _hits(service: Service, name: str) -> int | None:
    """The server's own count. GDAL would count the capped answer where this fails, and not say so."""
    for version, key in (("2.0.0", "TYPENAMES"), ("1.1.0", "TYPENAME")):
        url = service.url(REQUEST="GetFeature", RESULTTYPE="hits", VERSION=version, **{key: name})
        with suppress(OSError, ValueError, HTTPException), urlopen(url, timeout=TIMEOUT_SECONDS) as answer:
            head = answer.read(65536)
            attribute = (
                b"numberMatched" if b"featureMember" in head else b"(?:numberMatched|numberOfFeatures)"
            )
            if match := re.search(attribute + rb"\s*=\s*[\"'](\d+)", head):
                return int(match[1])
    return None


def _joined(pages: list[Layer], key: str) -> np.ndarray:
    """Where the server has no schema, GDAL gives each page only the columns that it saw there."""
    parts = [page.columns.get(key, np.full(len(page.wkb), None)) for page in pages]
    return np.ma.concatenate(parts) if any(map(np.ma.is_masked, parts)) else np.concatenate(parts)
