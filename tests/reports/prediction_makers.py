"""Photos whose right answer is known: each pixel's red value is 80 times its class."""

import csv

import numpy as np
from PIL import ExifTags, Image

from damageseg.classes import Scheme, SchemeClass
from damageseg.errors import UserError
from damageseg.formats.photo_search import find_photos
from damageseg.formats.photos import read_photo
from damageseg.inference.prediction import Prediction
from damageseg.reports.predictions import PredictionFolder

SCHEME = Scheme(
    (
        SchemeClass("Other", "#d3d3d3"),
        SchemeClass("Building", "#00c853", role="structure"),
        SchemeClass("Damage", "#aa00ff", role="damage"),
        SchemeClass("Window", "#2962ff", role="damage"),
    )
)
IDENTITY = {"model": "abc", "max_side": 0, "stride": 8, "superpixels": False}


def make_photo(path, building=5, damage=0, windows=0, north=None):
    """Ten rows: so many of sound building and of damage, and single pixels of window in the top one."""
    mask = np.zeros((10, 20), np.uint8)
    mask[:building], mask[building : building + damage] = 1, 2
    mask[0, : 2 * windows : 2] = 3
    exif = Image.Exif()
    if north:
        exif[ExifTags.Base.Make] = "SecretCam"
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (north, 7, 24.42), 3: "E", 4: (36, 15, 0)}
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2019:03:09 14:05:00"}
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.dstack([mask * 80] * 3)).save(path, "PNG", exif=exif)
    return mask


def fill(folder, photos):
    """Predict those that are not done, and return their names."""
    todo = [photo for photo in photos if not folder.is_done(photo)]
    for photo in todo:
        try:
            pixels = read_photo(photo.path).pixels
        except UserError as error:
            folder.skip(photo, str(error))
        else:
            folder.write(photo, pixels, Prediction(pixels[..., 0] // 80, folder.scheme, 0.25))
    return [photo.name for photo in todo]


def predict(out, *paths, scheme=SCHEME, identity=IDENTITY, **options):
    photos = find_photos(paths)
    folder = PredictionFolder(out, scheme, identity, photos, **options)
    return fill(folder, photos), folder.finish()


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}
