"""A WMS and a WFS 2.0 on loopback, over `geo_makers.town`. Both put latitude first, as their standards do.

It runs as a process, because pyogrio holds the GIL while GDAL waits. The path says how the WFS
behaves: /pages, /ignores (STARTINDEX), /refuses (it), /undercounts, /uncounted, /twins, /silent,
/stamps or /breaks.
"""

import io
import itertools
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import rasterio.warp
import shapely
from geo_makers import UTM, in_crs, place, town
from PIL import Image
from rasterio.transform import from_bounds

CAP = 25
STAMPS = itertools.count()
PIXELS, HOUSES = town()
HOUSES = [in_crs(shape, "EPSG:4326") for shape in HOUSES]
SRS = "urn:ogc:def:crs:EPSG::4326"
SPACES = (
    'xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2" '
    'xmlns:t="urn:town" '
    'xmlns:ows="http://www.opengis.net/ows/1.1" xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
)
COMPARISONS = "".join(
    f'<ComparisonOperator name="PropertyIs{name}"/>'
    for name in (
        "LessThan",
        "GreaterThan",
        "LessThanOrEqualTo",
        "GreaterThanOrEqualTo",
        "EqualTo",
        "NotEqualTo",
        "Like",
    )
)
CAPABILITIES = f"""<wfs:WFS_Capabilities version="2.0.0" {SPACES}><ows:OperationsMetadata>
<ows:Operation name="GetFeature"/><ows:Constraint name="ImplementsResultPaging">
<ows:DefaultValue>TRUE</ows:DefaultValue></ows:Constraint></ows:OperationsMetadata>
<wfs:FeatureTypeList><wfs:FeatureType><wfs:Name>t:houses</wfs:Name><wfs:DefaultCRS>{SRS}</wfs:DefaultCRS>
</wfs:FeatureType></wfs:FeatureTypeList><Filter_Capabilities><Scalar_Capabilities><LogicalOperators/>
<ComparisonOperators>{COMPARISONS}</ComparisonOperators></Scalar_Capabilities></Filter_Capabilities>
</wfs:WFS_Capabilities>"""
SCHEMA = f"""<xsd:schema {SPACES} targetNamespace="urn:town"><xsd:complexType name="housesType">
<xsd:complexContent><xsd:extension base="gml:AbstractFeatureType"><xsd:sequence>
<xsd:element name="shape" type="gml:SurfacePropertyType"/><xsd:element name="number" type="xsd:int"/>
</xsd:sequence></xsd:extension></xsd:complexContent></xsd:complexType>
<xsd:element name="houses" substitutionGroup="gml:AbstractFeature" type="t:housesType"/></xsd:schema>"""


def member(number, habit):
    shape = HOUSES[0 if habit == "twins" and number == 40 else number]
    value = next(STAMPS) if habit == "stamps" else number
    points = " ".join(f"{y!r} {x!r}" for x, y in shape.exterior.coords)
    return f"""<wfs:member><t:houses gml:id="houses.{number}"><t:shape><gml:Polygon srsName="{SRS}">
    <gml:exterior><gml:LinearRing><gml:posList>{points}</gml:posList></gml:LinearRing></gml:exterior>
    </gml:Polygon></t:shape><t:number>{value}</t:number></t:houses></wfs:member>"""


def features(query, habit):
    south, west, north, east = map(float, query.get("BBOX", "-90,-180,90,180").split(",")[:4])
    numbers = np.flatnonzero(shapely.intersects(HOUSES, shapely.box(west, south, east, north)))
    start = 0 if habit in ("ignores", "silent", "stamps") else int(query.get("STARTINDEX", 0))
    if (start and habit == "refuses") or "FILTER" in query:
        return None
    page = [] if query.get("RESULTTYPE") == "hits" else numbers[start : start + CAP]
    counts = {"undercounts": min(len(numbers), CAP), "uncounted": "unknown", "silent": "unknown"}
    head = f'{SPACES} numberMatched="{counts.get(habit, len(numbers))}" numberReturned="{len(page)}"'
    text = f"<wfs:FeatureCollection {head}>{''.join(member(n, habit) for n in page)}</wfs:FeatureCollection>"
    return text[: len(text) // 2] if habit == "breaks" and len(page) else text


def picture(query):
    crs, box = query.get("CRS") or query["SRS"], [float(part) for part in query["BBOX"].split(",")]
    if query["VERSION"] == "1.3.0" and crs == "EPSG:4326":
        box = [box[1], box[0], box[3], box[2]]
    width, height = int(query["WIDTH"]), int(query["HEIGHT"])
    source = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)]).transpose(2, 0, 1)
    ends = {"src_transform": place(), "src_crs": UTM, "dst_transform": from_bounds(*box, width, height)}
    bands, _ = rasterio.warp.reproject(source, np.zeros((4, height, width), np.uint8), dst_crs=crs, **ends)
    Image.fromarray(bands.transpose(1, 2, 0)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = {key.upper(): value for key, value in parse_qsl(address.query)}
        request = query.get("REQUEST")
        if request == "GetMap":
            body = picture(query) if query["LAYERS"] == "ortho" else None
        elif request == "GetFeature":
            body = features(query, address.path[1:])
        else:
            body = {"GetCapabilities": CAPABILITIES, "DescribeFeatureType": SCHEMA}.get(request)
        self.send_response(200 if body else 400)
        self.send_header("Content-Type", "image/png" if isinstance(body, bytes) else "text/xml")
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body or b"")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
