"""The course of `autolabel`: each photo through the labeller and into the folder, and then the scores."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets, counted, quoted
from damageseg.files import digest, write_json
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.photos import Photo
from damageseg.inference.settings import Settings
from damageseg.progress import waiting
from damageseg.reports.photo_loop import PhotoLoop
from damageseg.weak.folder import CLASSES, LabelledFolder, Labelling, read_notes
from damageseg.weak.inputs import WeakData, WeakPhoto
from damageseg.weak.labeller import Labeller
from damageseg.weak.scoring import Scorer, score_table
from damageseg.weak.sources import Sources

log = logging.getLogger(__name__)

READING_SIDE = 1024


def autolabel_photos(data: WeakData, sources: Sources, damage: list[str], out: Path) -> int:
    with waiting("Loading the models"):
        labeller = sources.labeller(data.scheme, data.true_scheme, damage)
    photos = _fairly_scored(data.photos, sources.trained_on())
    is_scored = any(photo.truth for photo in photos.values())
    scorer = Scorer.between(data.true_scheme, labeller.scheme) if is_scored else None
    step = _Step(labeller, scorer, has_boxes=bool(labeller.detector) or len(data.scheme) > 1)
    files = [PhotoFile(name, photo.sample.photo) for name, photo in photos.items()]
    given = {name: step.digest(photo) for name, photo in photos.items()}
    folder = LabelledFolder(out, labeller.scheme, sources.identity(labeller), files, given=given)
    from_above = {file.name for file in files if is_georeferenced(file.path)}
    for file in files:
        if file.name in from_above:
            folder.skip(
                file, f"{file.name} is georeferenced imagery. `damageseg tiles` makes masks for that."
            )

    side = max(READING_SIDE, labeller.detector.settings.max_side if labeller.detector else 0)
    readable = [file for file in files if file.name not in from_above]
    loop = PhotoLoop(folder, readable, Settings(side, side, 1, side))
    for prepared in loop.read():
        try:
            labelling = step.label(photos[loop.current.name], prepared.photo)
        except UserError as error:
            loop.skip(str(error))
        else:
            loop.write(labelling)
    loop.wait()
    status = loop.finish()
    if data.problems:
        log.warning("Skipped %d:%s", len(data.problems), bullets(data.problems))
    _report_scores(out, photos, scorer)
    _say_next(out, photos, labeller.scheme)
    return int(bool(status or data.problems))


@dataclass(frozen=True)
class _Step:
    labeller: Labeller
    scorer: Scorer | None
    has_boxes: bool

    def digest(self, photo: WeakPhoto) -> str:
        labels = None if photo.sample.is_empty else photo.sample.label_digest
        scoring = (photo.truth.label_digest, asdict(self.scorer)) if photo.truth and self.scorer else None
        return digest(labels, photo.sample.split, photo.is_settled, photo.around_regions, scoring)

    def label(self, weak: WeakPhoto, photo: Photo) -> Labelling:
        scheme, answered = self.labeller.scheme, self.labeller.answer(weak, photo)
        mask, confusions = answered.mask(scheme), None
        if self.scorer and weak.truth:
            masks = answered.by_source(scheme, bool(self.labeller.points), self.has_boxes)
            confusions = self.scorer.confusions(weak.truth, masks)
        notes = {"split": weak.sample.split, "vacant": weak.is_settled and not mask.any()}
        return Labelling(mask, scheme, answered.confidences, **notes, confusions=confusions)


def _fairly_scored(photos: dict[str, WeakPhoto], trained_on: set[str]) -> dict[str, WeakPhoto]:
    seen = {name for name, photo in photos.items() if photo.truth and photo.sample.digest in trained_on}
    if seen:
        log.info("Not scored, because a run trained on them: %s.", counted(len(seen), "photo"))
    return {name: replace(photo, truth=None) if name in seen else photo for name, photo in photos.items()}


def _report_scores(out: Path, photos: dict[str, WeakPhoto], scorer: Scorer | None) -> None:
    found = ((photo.sample.digest, read_notes(out, name).get("confusions")) for name, photo in photos.items())
    confusions = {photo: each for photo, each in found if each}
    if not (scorer and confusions):
        (out / "metrics.json").unlink(missing_ok=True)  # it would describe other masks
        return
    write_json(out / "metrics.json", metrics := scorer.metrics(confusions))
    heading = f"Against the true masks of {counted(len(confusions), 'photo')}. {scorer.describe()}"
    log.info("%s\n%s", heading.strip(), score_table(metrics))


def _say_next(out: Path, photos: dict[str, WeakPhoto], scheme: Scheme) -> None:
    unsettled = sum(not photo.is_settled for photo in photos.values())
    if unsettled and not scheme.ids("structure"):
        log.info(
            "%s no boxes. Give `fit` --data.empty keep if that means no damage, else --data.empty skip.",
            counted(unsettled, "photo has", "photos have"),
        )
    flags = quoted("--data.root", out, "--data.classes", out / CLASSES)
    log.info("The masks are model-labelled. To train a model that needs no SAM:")
    log.info("  damageseg fit --config fast.yaml %s", flags)
