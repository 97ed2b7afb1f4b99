"""A `predict` over many inputs, which may be photos or georeferenced imagery."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from damageseg.classes import Scheme
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.photo_search import PhotoFile, find_photos
from damageseg.inference.inputs import NEEDS_FOOTPRINTS, check_maps, find_inputs
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.settings import Settings
from damageseg.reports.photo_loop import PhotoLoop
from damageseg.reports.predictions import PredictionFolder

if TYPE_CHECKING:
    from damageseg.reports.map_survey import MapSurvey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurveyOptions:
    """What to predict, and how.

    Args:
        out: The folder for masks, overlays, summary.csv, annotations.xml or buildings.gpkg, and report.html.
        group_by: `folder`, or a CSV that links photos to buildings: adds buildings.csv.
        locations: Add each photo's GPS position and time, photos.geojson and a map.
    """

    out: Path = Path("predictions")
    group_by: str | None = None
    locations: bool = False


class Survey(PhotoLoop):
    def __init__(
        self,
        paths: Sequence[Path],
        options: SurveyOptions,
        scheme: Scheme,
        settings: Settings,
        model: str,
        folder: type[PredictionFolder] = PredictionFolder,
    ) -> None:
        """`model` is a digest of the weights: results of two models are never mixed."""
        inputs = (find_inputs if settings.zoom else find_photos)(paths)
        is_map = {each.name: is_georeferenced(each.path) for each in inputs}
        photos, maps = ([each for each in inputs if is_map[each.name] == kind] for kind in (False, True))
        if maps and (settings.zoom or not photos):
            check_maps(maps[0].name, settings)
        identity = {name: getattr(settings, name) for name in ("max_side", "stride", "superpixels")}
        claimed = folder(
            options.out,
            scheme,
            identity | {"model": model},
            inputs,
            locations=options.locations,
            group_by=options.group_by,
        )
        super().__init__(claimed, photos, settings, "file" if maps and settings.zoom else "photo")
        self.maps = self._map_survey(maps) if maps else None
        if self.photos:
            log.info(settings.describe())
        if self.photos and settings.zoom:
            log.info("Photos with no georeference, taken as views from above: %d.", len(self.photos))

    def _map_survey(self, maps: list[PhotoFile]) -> "MapSurvey | None":
        if not self.settings.zoom:
            for each in maps:
                self.folder.skip(each, f"{each.name} {NEEDS_FOOTPRINTS}")
            return None
        from damageseg.reports.map_survey import MapSurvey

        return MapSurvey(self.folder, maps, self.settings)

    def map(self, segmenter: Segmenter, rank: int = 0, ranks: int = 1) -> None:
        """Predict this rank's georeferenced inputs, which are too large to pass through `read`."""
        if self.maps:
            self.maps.run(segmenter, self._behind, rank, ranks)
