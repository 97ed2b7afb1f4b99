"""Filling a predictions folder: reading ahead of the network, and writing behind it."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from damageseg.errors import UserError, bullets, counted
from damageseg.formats.photo_search import PhotoFile
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Prepared, prepare
from damageseg.inference.settings import Settings
from damageseg.inference.threads import ahead, photo_threads
from damageseg.progress import progress
from damageseg.reports.predictions import PredictionFolder

log = logging.getLogger(__name__)


class PhotoLoop:
    def __init__(
        self, folder: PredictionFolder, photos: Sequence[PhotoFile], settings: Settings, noun: str = "photo"
    ) -> None:
        self.folder, self.photos, self.settings, self.noun = folder, photos, settings, noun
        self.threads = 1 if settings.is_large else max(photo_threads() - 1, 1)
        self.in_hand: deque[tuple[PhotoFile, Prepared]] = deque()
        self.writing: deque[Future[None]] = deque()
        self.writers = ThreadPoolExecutor(self.threads)

    def read(self, rank: int = 0, ranks: int = 1) -> Iterator[Prepared]:
        """This rank's photos that are still to do. Give `write` their predictions in the same order."""
        mine = self.photos[rank::ranks]
        todo = [photo for photo in mine if not self.folder.is_done(photo)]
        if len(todo) < len(mine):
            log.info("%d of %d photos are already done.", len(mine) - len(todo), len(mine))
        outcomes = zip(todo, ahead(self._prepare, todo, self.threads), strict=True)
        for photo, prepared in progress(outcomes, self.folder.doing.capitalize(), len(todo)):
            if prepared:
                self.in_hand.append((photo, prepared))
                yield prepared

    def _prepare(self, photo: PhotoFile) -> Prepared | None:
        try:
            return prepare(photo.path, self.settings)
        except UserError as error:
            self.folder.skip(photo, str(error))
            return None

    @property
    def current(self) -> PhotoFile:
        """The photo that the next `write` or `skip` is for."""
        return self.in_hand[0][0]

    def skip(self, reason: str) -> None:
        self.folder.skip(self.in_hand.popleft()[0], reason)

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
            raise UserError(f"No {self.noun} could be {self.folder.done}:{skipped}")
        if skipped:
            log.warning("Skipped %d:%s", len(outcome.skipped), skipped)
        done = self.folder.done.capitalize()
        log.info("%s %s. Open %s", done, counted(outcome.predicted, self.noun), outcome.report)
        return int(bool(skipped))
