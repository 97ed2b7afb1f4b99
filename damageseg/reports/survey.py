"""A `predict` over many inputs: reading ahead of the network, and writing behind it."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.photo_search import PhotoFile, find_photos
from damageseg.inference.inputs import NEEDS_FOOTPRINTS, check_maps, find_inputs
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Prepared, Segmenter, prepare
from damageseg.inference.settings import Settings
from damageseg.inference.threads import ahead, photo_threads
from damageseg.progress import progress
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


class Survey:
    def __init__(
        self, paths: Sequence[Path], options: SurveyOptions, scheme: Scheme, settings: Settings, model: str
    ) -> None:
        """`model` is a digest of the weights: results of two models are never mixed."""
        self.settings, inputs = settings, (find_inputs if settings.zoom else find_photos)(paths)
        is_map = {each.name: is_georeferenced(each.path) for each in inputs}
        self.photos, maps = ([each for each in inputs if is_map[each.name] == kind] for kind in (False, True))
        if maps and (settings.zoom or not self.photos):
            check_maps(maps[0].name, settings)
        identity = {name: getattr(settings, name) for name in ("max_side", "stride", "superpixels")}
        self.folder = PredictionFolder(
            options.out,
            scheme,
            identity | {"model": model},
            inputs,
            locations=options.locations,
            group_by=options.group_by,
        )
        self.threads = 1 if settings.is_large else max(photo_threads() - 1, 1)
        self.in_hand: deque[tuple[PhotoFile, Prepared]] = deque()
        self.writing: deque[Future[None]] = deque()
        self.writers = ThreadPoolExecutor(self.threads)
        self.noun = "file" if maps and settings.zoom else "photo"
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

    def read(self, rank: int = 0, ranks: int = 1) -> Iterator[Prepared]:
        """This rank's photos that are still to do. Give `write` their predictions in the same order."""
        mine = self.photos[rank::ranks]
        todo = [photo for photo in mine if not self.folder.is_done(photo)]
        if len(todo) < len(mine):
            log.info("%d of %d photos are already done.", len(mine) - len(todo), len(mine))
        outcomes = zip(todo, ahead(self._prepare, todo, self.threads), strict=True)
        for photo, prepared in progress(outcomes, "Predicting", len(todo)):
            if prepared:
                self.in_hand.append((photo, prepared))
                yield prepared

    def _prepare(self, photo: PhotoFile) -> Prepared | None:
        try:
            return prepare(photo.path, self.settings)
        except UserError as error:
            self.folder.skip(photo, str(error))
            return None

    def write(self, prediction: Prediction) -> None:
        photo, prepared = self.in_hand.popleft()
        self._behind(self.folder.write, photo, prepared.photo.pixels, prediction)

    def _behind(self, write: Callable[..., None], *arguments: object) -> None:
        self.writing.append(self.writers.submit(write, *arguments))
        self.wait(leave=self.threads)

    def wait(self, leave: int = 0) -> None:
        while len(self.writing) > leave:
            self.writing.popleft().result()

    def finish(self) -> int:
        """Build the summary and report, once every rank has waited. Returns the exit status."""
        outcome = self.folder.finish()
        skipped = bullets(why if name in why else f"{name}: {why}" for name, why in outcome.skipped.items())
        if not outcome.predicted:
            raise UserError(f"No {self.noun} could be predicted:{skipped}")
        if skipped:
            log.warning("Skipped %d:%s", len(outcome.skipped), skipped)
        log.info("Predicted %d %ss. Open %s", outcome.predicted, self.noun, outcome.report)
        return int(bool(skipped))
