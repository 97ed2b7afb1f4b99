"""The folder that `predict` fills for a photo classifier: photos ranked by damage, and no masks."""

from dataclasses import replace
from typing import Any

import numpy as np

from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.photos import resize, scaled_size
from damageseg.reports.claim import writing
from damageseg.reports.outputs import REPORT, Output
from damageseg.reports.pictures import save_jpeg
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.records import Record

THUMBNAIL_SIDE = 400
WRITERS = "damageseg.reports.ranking_outputs"


class RankingFolder(PredictionFolder):
    outputs = (
        Output("summary.csv", f"{WRITERS}:write_summary"),
        Output("buildings.csv", f"{WRITERS}:write_buildings", lambda results: results.groups is not None),
        Output("photos.geojson", f"{WRITERS}:write_geojson", lambda results: results.locations is not None),
        Output(REPORT, f"{WRITERS}:write_report"),
    )

    def write(self, photo: PhotoFile, pixels: np.ndarray, prediction: Any) -> None:
        """`prediction` is a Verdict."""
        height, width = pixels.shape[:2]
        thumbnail = resize(pixels, scaled_size((width, height), THUMBNAIL_SIDE))
        with writing(self.out):
            files = self.make_room(photo)
            save_jpeg(pixels, self.out / files.picture, quality=82)
            save_jpeg(thumbnail, self.out / files.thumbnail, quality=70)
            self.record(
                photo,
                replace(files, mask=files.picture),  # whose digest the record holds
                width=width,
                height=height,
                pixels=prediction.chances,
                regions=[],
                uncertainty=1 - max(prediction.chances),
            )

    def is_whole(self, record: Record) -> bool:
        return all((self.out / name).exists() for name in (record.files.picture, record.files.thumbnail))

    def is_listable(self, record: Record) -> bool:
        return True
