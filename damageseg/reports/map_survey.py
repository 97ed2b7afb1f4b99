"""The georeferenced inputs of a `predict`: each sheet is written while the network works on the next."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from damageseg.errors import UserError
from damageseg.files import digest
from damageseg.formats.geo.rasters import Raster, Unreadable
from damageseg.formats.photo_search import PhotoFile
from damageseg.inference.map_levels import write_levels
from damageseg.inference.map_plan import Sheet, fine_enough, plan
from damageseg.inference.memory import release_memory
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.settings import Settings
from damageseg.progress import bars
from damageseg.reports.claim import writing
from damageseg.reports.map_files import write_map
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.records import SCRATCH, Ground

log = logging.getLogger(__name__)

VIEWERS_FILES = (".aux.xml", ".ovr")  # QGIS leaves these beside a raster that it has only shown


class MapSurvey:
    def __init__(self, folder: PredictionFolder, inputs: Sequence[PhotoFile], settings: Settings) -> None:
        self.folder = folder
        self.inputs = {each.name: each for each in inputs}
        self.fingerprint = cache(self._fingerprint)
        files = []
        for each in inputs:
            try:
                files.append(fine_enough(Raster.open(each.name, each.path), settings))
            except UserError as error:
                folder.skip(each, str(error))
        if files:
            _describe(files, settings)
        self.sheets = sorted(plan(files, settings), key=lambda sheet: -sheet.area)

    def run(self, segmenter: Segmenter, behind: Callable[..., None], rank: int, ranks: int) -> None:
        """Predict this rank's files that are still to do. `behind` calls a function in another thread."""
        mine = self.sheets[rank::ranks]
        todo = [replace(sheet, members=self._unfinished(sheet)) for sheet in mine]
        total, left = (sum(len(sheet.members) for sheet in sheets) for sheets in (mine, todo))
        if left < total:
            log.info("Georeferenced files that are already done: %d of %d.", total - left, total)
        with bars() as display, writing(self.folder.out):
            bar = display.add_task("Mapping", total=sum(sheet.area for sheet in todo))
            for sheet in (sheet for sheet in todo if sheet.members):
                (self.folder.out / SCRATCH).mkdir(parents=True, exist_ok=True)
                scratch = TemporaryDirectory(dir=self.folder.out / SCRATCH)
                levels = Path(scratch.name, "levels.tif")
                done = self._predict(sheet, segmenter, levels, partial(display.advance, bar))
                behind(self._write, replace(sheet, members=done), levels, scratch)

    def _predict(
        self, sheet: Sheet, segmenter: Segmenter, levels: Path, advance: Callable[[float], None]
    ) -> list[int]:
        """Returns the members that were predicted. A file that cannot be read costs no other its result."""
        region = sheet.region
        while members := [at for at in sheet.members if at not in region.unreadable]:
            try:
                write_levels(levels, replace(sheet, members=members), segmenter, advance)
                break
            except Unreadable as error:
                named = (at for at, file in enumerate(region.files) if file.shown == error.shown)
                if (at := next(named, None)) is None or at in region.unreadable:
                    raise
                region.unreadable.add(at)
                self.folder.skip(self.inputs[region.files[at].name], str(error))
        return members

    def _write(self, sheet: Sheet, levels: Path, scratch: TemporaryDirectory) -> None:
        with writing(self.folder.out), scratch:
            for at, alone in zip(sheet.members, sheet.open_each() if sheet.members else (), strict=True):
                photo = self.inputs[sheet.region.files[at].name]
                write_map(self.folder, photo, alone, levels, self._ground(sheet, at))
        release_memory()

    def _unfinished(self, sheet: Sheet) -> list[int]:
        photos = {at: self.inputs[sheet.region.files[at].name] for at in sheet.members}
        return [at for at in sheet.members if not self.folder.is_done(photos[at], self._context(sheet, at))]

    def _context(self, sheet: Sheet, at: int) -> list[str]:
        return [self.fingerprint(sheet.region.files[each]) for each in (at, *sheet.region.neighbours(at))]

    def _fingerprint(self, file: Raster) -> str:
        parts = (Path(part) for part in file.parts if not part.lower().endswith(VIEWERS_FILES))
        contents = [self.folder.content(part) for part in parts if part.is_file()]
        return digest(contents, file.grid.crs.to_wkt(), list(file.grid.transform), repr(file.bands))

    def _ground(self, sheet: Sheet, at: int) -> Ground:
        file = sheet.region.files[at]
        return Ground(
            crs=file.grid.crs.to_wkt(),
            transform=list(file.grid.transform)[:6],
            resolution=file.grid.resolution,
            seen_at=sheet.region.grid.resolution,
            context=self._context(sheet, at),
        )


def _describe(files: list[Raster], settings: Settings) -> None:
    finest, coarsest = (f"{pick(file.grid.resolution for file in files):.3g}" for pick in (min, max))
    own = finest if finest == coarsest else f"{finest} to {coarsest}"
    if not settings.resolution:
        log.info("Imagery of %s m a pixel. The run's tiles stated no resolution to resample it to.", own)
        return
    log.info(
        "Imagery of %s m a pixel, resampled to the run's %.3g m where it differs.", own, settings.resolution
    )
