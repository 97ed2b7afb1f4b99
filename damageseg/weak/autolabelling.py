"""The course of `autolabel`: each photo through the labeller and into the folder, and then the scores."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets, counted, quoted
from damageseg.files import digest
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.photos import Photo
from damageseg.inference.settings import Settings
from damageseg.progress import waiting
from damageseg.reports.photo_loop import PhotoLoop
from damageseg.weak.folder import CLASSES, LabelledFolder, Labelling, read_notes
from damageseg.weak.inputs import WeakData, WeakPhoto
from damageseg.weak.labeller import Labeller
from damageseg.weak.scoring import Scorer
from damageseg.weak.sources import Sources

log = logging.getLogger(__name__)

READING_SIDE = 1024


def autolabel_photos(data: WeakData, sources: Sources, damage: list[str], out: Path) -> int:
    with waiting("Loading the models"):
        labeller = sources.labeller(data.scheme, data.true_scheme, damage)
    photos = _fairly_scored(data.photos, sources.trained_on())
    step = _Step.of(labeller, data.true_scheme, photos)
    files = [PhotoFile(name, photo.sample.photo) for name, photo in photos.items()]
    given = {name: step.digest(photo) for name, photo in photos.items()}
    identity = sources.identity(labeller)
    folder = LabelledFolder(out, labeller.scheme, identity, files, given=given, digests=data.digests)

    side = max(READING_SIDE, labeller.detector.settings.max_side if labeller.detector else 0)
    loop = PhotoLoop(folder, _without_maps(folder), Settings(side, side, 1, side))
    for prepared in loop.read():
        try:
            labelling = step.label(photos[loop.current.name], prepared.photo)
        except UserError as error:
            loop.skip(str(error))
        else:
            loop.write(labelling)
    loop.wait()
    metrics = _metrics(folder, photos, step.scorer) if step.scorer else None
    folder.keep_scores(metrics)
    if data.problems:
        log.warning("Left out %d:%s", len(data.problems), bullets(data.problems))
    status = loop.finish()
    if step.scorer and metrics:
        log.info("%s", step.scorer.report(metrics, data.is_truth_model_labelled))
    _say_next(out, photos, labeller.scheme)
    return int(bool(status or data.problems))


@dataclass(frozen=True)
class _Step:
    labeller: Labeller
    scorer: Scorer | None
    has_boxes: bool  # among the photos that are scored

    @classmethod
    def of(cls, labeller: Labeller, true_scheme: Scheme, photos: dict[str, WeakPhoto]) -> "_Step":
        scored = [photo.sample for photo in photos.values() if photo.truth]
        scorer = Scorer.between(true_scheme, labeller.scheme) if scored else None
        has_boxes = labeller.detector or not labeller.points or not all(each.is_empty for each in scored)
        return cls(labeller, scorer, bool(has_boxes))

    def digest(self, photo: WeakPhoto) -> str:
        labels = None if photo.sample.is_empty else photo.sample.label_digest
        scoring = (
            photo.truth and self.scorer and (photo.truth.label_digest, asdict(self.scorer), self.has_boxes)
        )
        return digest(labels, photo.sample.split, photo.is_settled, photo.around_regions, scoring)

    def label(self, weak: WeakPhoto, photo: Photo) -> Labelling:
        scheme, answered = self.labeller.scheme, self.labeller.answer(weak, photo)
        if self.scorer and weak.truth:
            masks = answered.by_source(scheme, bool(self.labeller.points), self.has_boxes)
            mask, confusions = list(masks.values())[-1], self.scorer.confusions(weak.truth, masks)
        else:
            mask, confusions = answered.mask(scheme), None
        notes = {"split": weak.sample.split, "vacant": weak.is_settled and not mask.any()}
        return Labelling(mask, scheme, answered.confidences, **notes, confusions=confusions)


def _fairly_scored(photos: dict[str, WeakPhoto], trained_on: set[str]) -> dict[str, WeakPhoto]:
    seen = {
        name
        for name, photo in photos.items()
        if photo.truth
        and any({each.digest, each.original} & trained_on for each in (photo.sample, photo.truth))
    }
    if seen:
        log.info("Not scored, because a run trained on them: %s.", counted(len(seen), "photo"))
    return {name: replace(photo, truth=None) if name in seen else photo for name, photo in photos.items()}


def _without_maps(folder: LabelledFolder) -> list[PhotoFile]:
    photos = []
    for file in folder.photos:
        if is_georeferenced(file.path):
            folder.skip(file, f"{file.name} is georeferenced. `damageseg tiles` makes masks for imagery.")
        else:
            photos.append(file)
    return photos


def _metrics(folder: LabelledFolder, photos: dict[str, WeakPhoto], scorer: Scorer) -> dict[str, Any] | None:
    """A photo that repeats counts once."""
    scored = [file.name for file in folder.photos if photos[file.name].truth and folder.is_done(file)]
    found = {photos[name].sample.digest: read_notes(folder.out, name)["confusions"] for name in scored}
    return scorer.metrics(found) if found else None


def _say_next(out: Path, photos: dict[str, WeakPhoto], scheme: Scheme) -> None:
    unsettled = sum(not photo.is_settled for photo in photos.values())
    if unsettled and not scheme.ids("structure"):
        log.info(
            "%s no boxes. Give `fit` --data.empty keep if that means no damage, else --data.empty skip.",
            counted(unsettled, "photo has", "photos have"),
        )
    flags = quoted("--data.root", out, "--data.classes", out / CLASSES)
    log.info("The masks are model-labelled. A model that is trained on them needs no SAM.")
    log.info("Next: damageseg fit --config fast.yaml %s", flags)
