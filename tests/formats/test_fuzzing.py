"""A damaged file gives a result or a UserError that names it. DAMAGESEG_FUZZ sets the rounds."""

import base64
import io
import json
import os
import random
import shutil

import numpy as np
import pytest
from dataset_makers import box, write_cvat, write_masks, write_photo
from geo_makers import house, in_crs, noise, write_features, write_raster
from mutations import mutated
from PIL import ExifTags, Image

from damageseg.errors import UserError
from damageseg.formats.datasets import read_dataset
from damageseg.formats.geo.outlines import read_outlines, write_outlines
from damageseg.formats.groups import read_groups
from damageseg.formats.labelled import choose_scheme, split_datasets
from damageseg.formats.locations import read_location
from damageseg.formats.paint import paint
from damageseg.formats.photos import read_photo
from damageseg.formats.scheme_file import read_scheme

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")

ROUNDS = int(os.environ.get("DAMAGESEG_FUZZ", 40))
RING = [[1, 1], [9, 1], [9, 8]]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def load(root):
    dataset = read_dataset(root)
    assert all(str(root) in problem for problem in dataset.problems)
    try:
        scheme = choose_scheme([dataset], "auto", ())
    except UserError:  # about the labels as a whole, so of no one file
        return
    for samples in split_datasets([dataset], scheme, True, None).splits.values():
        for sample in samples:
            assert paint(sample, scheme).shape == sample.size[::-1]
            assert sample.resolution is None or 0 < sample.resolution < np.inf
            assert (sample.name + "".join(scheme.names)).encode()


def cvat(root):
    shapes = (
        '<mask label="Roof" rle="1, 2, 2, 1" left="12" top="6" width="3" height="2"/><tag label="Night"/>'
        '<polygon label="Roof" points="0,8;4,8;4,10"><attribute name="a">b</attribute></polygon>'
        '<ellipse label="Damage" cx="5" cy="5" rx="3" ry="2" rotation="30"/>'
    )
    meta = "<subset>Train</subset><labels><label><name>Roof</name><color>#ff0000</color></label></labels>"
    write_cvat(root, {"a.png": shapes, "b.png": box()}, meta=meta)
    return load, root, [root / "annotations.xml"]


def zipped(root):
    path = root / "export.zip"
    shutil.make_archive(root / "export", "zip", write_cvat(root / "export", 1))
    return load, path, [path]


def coco(root):
    write_photo(root / "images" / "a.png", 0)
    outlines = [[np.ravel(RING).tolist()], *({"size": [10, 20], "counts": c} for c in ([5, 5, 190], "55n5"))]
    shapes = [{"segmentation": outline} for outline in outlines] + [{"bbox": [1, 2, 3, 4]}]
    document = {
        "images": [{"id": 7, "file_name": "a.png", "width": 20, "height": 10}],
        "categories": [{"id": 3, "name": "Damage"}],
        "annotations": [{"image_id": 7, "category_id": 3} | shape for shape in shapes],
    }
    return load, root, [write(root / "instances.json", document)]


def labelme(root):
    Image.new("L", (3, 2), 255).save(png := io.BytesIO(), "PNG")
    encoded = base64.b64encode(png.getvalue()).decode()
    shapes = [
        {"label": "Damage", "shape_type": kind, "points": RING[: 3 if kind == "polygon" else 2]}
        for kind in ("polygon", "circle", "mask")
    ]
    shapes[-1]["mask"] = encoded
    document = {
        "shapes": shapes,
        "imagePath": "a.png",
        "imageData": encoded,
        "imageWidth": 3,
        "imageHeight": 2,
    }
    return load, root, [write(root / "a.json", document)]


def yolo(root):
    write_photo(root / "images" / "a.png", 0)
    return (
        load,
        root,
        [
            write(root / "labels" / "a.txt", "0 0.5 0.5 0.2 0.4\n1 0 0 0.5 0 0.5 0.2\n"),
            write(root / "data.yaml", "train: learn.txt\nval: [images/check]\nnames: {0: Roof, 1: Damage}\n"),
            write(root / "learn.txt", "./images/a.png\n"),
        ],
    )


def masks(root):
    write_masks(root, [np.eye(4), np.eye(4)[::-1]], "# label:color\nbackground:0,0,0::\ncrack:128,0,0::\n")
    stated = {"format": 1, "resolutions": {"p0.jpg": 0.5}, "vacant": ["p1.jpg"], "model_labelled": True}
    manifest = write(root / "damageseg-dataset.json", stated)
    lists = [write(root / "train.txt", "p0\n"), write(root / "val.txt", "images/p1.jpg\n")]
    return load, root, [root / "labelmap.txt", root / "masks" / "p0.png", manifest, *lists]


def chips(root):
    image = write_raster(root / "images" / "a.tif", noise(4, 4), nodata=0)
    return load, root, [image, write_raster(root / "masks" / "a.tif", np.eye(4, dtype=np.uint8))]


def xbd(root):
    write_photo(root / "images" / "storm_01_pre_disaster.png", 0)
    shapes = {"xy": "POLYGON ((1 1, 9 1, 9 8, 1 1))", "lng_lat": "POLYGON ((5 5, 5.1 5, 5.1 4.9, 5 5))"}
    features = {key: [{"properties": {"uid": "a"}, "wkt": wkt}] for key, wkt in shapes.items()}
    document = {"features": features, "metadata": {"gsd": 2.8, "width": 20, "height": 10}}
    return load, root, [write(root / "labels" / "storm_01_pre_disaster.json", document)]


def geojson(root):
    shapes = [in_crs(house(east, 0), "EPSG:4326").__geo_interface__ for east in (0, 20)]
    rows = [{"id": 2**60 + 1, "built": "2020-01-02", "tags": ["a"]}, {"seen": "2020-01-02T03:04:05Z"}]
    path = write_features(root / "houses.geojson", shapes, rows)
    return lambda path: write_outlines(root / "copy.gpkg", read_outlines(path)), path, [path]


def classes(root):
    text = (
        "classes: [Other, {name: Crack, labels: [a], color: '#d50000', role: damage, weight: 2}]\nignore: b"
    )
    return read_scheme, (path := write(root / "classes.yaml", text)), [path]


def table(root):
    path = write(root / "survey.csv", 'Survey\nphoto;building;street\na.jpg;1;"High St"\nb;2;Low\n')
    return lambda path: read_groups(str(path), ["a.jpg", "x/b.jpg"]), path, [path]


def photos(root):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50, 1, 2), 3: "E", 4: (30, 1, 2)}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:01:02 03:04:05"}
    paths = [root / f"a.{suffix}" for suffix in ("jpg", "png", "webp", "tif")]
    for path in paths:
        write_photo(path, 0, (4, 2), exif=exif.tobytes())
    return lambda _: [(read_location(path), read_photo(path)) for path in paths], root, paths


KINDS = [cvat, zipped, coco, labelme, yolo, masks, chips, xbd, geojson, classes, table, photos]


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_read_or_named(tmp_path, kind):
    read, source, files = kind(tmp_path)
    read(source)
    dice, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        valid = (file := dice.choice(files)).read_bytes()
        file.write_bytes(mutated(valid, file.suffix, dice))
        try:
            read(source)
        except UserError as error:
            assert str(source) in str(error)
            refused += 1
        file.write_bytes(valid)
    assert refused
