"""The two kinds of input to predict on: photos, and georeferenced imagery, which needs a footprint model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from damageseg.errors import UserError, require
from damageseg.formats.geotags import MAP_SUFFIXES, is_georeferenced
from damageseg.formats.photo_search import PhotoFile, find_photos
from damageseg.formats.photos import PHOTO_SUFFIXES
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Prepared, Segmenter
from damageseg.inference.settings import Settings

NEEDS_FOOTPRINTS = (
    "is georeferenced imagery, and this model learned street photos. "
    "Use a footprint run, such as `damageseg fit --config footprints_fast.yaml` makes."
)


def find_inputs(paths: Sequence[Path]) -> list[PhotoFile]:
    """A VRT is taken only where it is named: in a folder it repeats the files beside it."""
    return find_photos(paths, PHOTO_SUFFIXES | MAP_SUFFIXES - {".vrt"})


def check_maps(example: object, settings: Settings) -> None:
    """Stop unless georeferenced imagery can be predicted with these settings."""
    if not settings.zoom:
        raise UserError(f"{example} {NEEDS_FOOTPRINTS}")
    if settings.superpixels or settings.max_side:
        raise UserError(
            f"{example} is georeferenced, so it is seen whole at the run's ground resolution. "
            "Leave out --superpixels and --max_side, which are for photos."
        )
    require("geo")


class FileSegmenter(Segmenter):
    """Gives a georeferenced file the mask that `damageseg predict` does: on its grid, and 255 at nodata."""

    def predict(self, photo: str | Path | np.ndarray | Prepared) -> Prediction:
        if not (isinstance(photo, str | Path) and is_georeferenced(Path(photo))):
            return super().predict(photo)
        check_maps(photo, self.settings)
        from damageseg.inference.mapping import predict_raster

        return predict_raster(self, Path(photo))
