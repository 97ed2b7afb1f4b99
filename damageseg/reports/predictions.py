"""The folder that `predict` fills. Any number of threads and processes may write to it, and resume it."""

import json
import logging
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import PARTIAL, digest, file_digest, write_text
from damageseg.formats.cvat_writer import BoxShape
from damageseg.formats.groups import read_groups
from damageseg.formats.names import name_key
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.regions import find_regions
from damageseg.inference.prediction import Prediction
from damageseg.reports.buildings import group_photos
from damageseg.reports.claim import check_folder, check_photos, claim_folder, folder_settings, writing
from damageseg.reports.naming import choose_stems, superseded
from damageseg.reports.outputs import OUTPUTS, REPORT, Output, keep_if_edited, write_outputs
from damageseg.reports.pictures import write_pictures
from damageseg.reports.places import forget_locations, gather_locations
from damageseg.reports.records import (
    RECORDS,
    SCRATCH,
    Origin,
    PhotoFiles,
    Record,
    photo_key,
    read_record,
    read_records,
    record_path,
)
from damageseg.reports.results import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    predicted: int  # photos of this call that have a result, whichever call made it
    skipped: dict[str, str]  # the cause, by photo name
    report: Path


class PredictionFolder:
    """`photos` are all those of the call, in every process. `identity` tells the model and its settings."""

    outputs: Sequence[Output] = OUTPUTS

    def __init__(
        self,
        out: Path,
        scheme: Scheme,
        identity: dict[str, Any],
        photos: Sequence[PhotoFile],
        *,
        locations: bool = False,
        group_by: str | None = None,
    ) -> None:
        self.out, self.scheme, self.identity, self.photos = out, scheme, identity, photos
        self.locations, self.group_by = locations, group_by
        settings = folder_settings(scheme, identity)
        self._settings = digest(settings)
        self._skips = out / RECORDS / "skipped"
        self._origins = {photo.name: Origin.of(photo.path) for photo in photos}
        with writing(self.out):
            records = read_records(out)
            check_folder(out, settings, has_results=bool(records))
            check_photos(out, photos, self._origins, records)
            self._contents = {record.origin: record.content for record in records.values() if record.content}
            self._earlier = [record for name, record in records.items() if name not in self._origins]
            self.stems = choose_stems(list(self._origins), self._earlier)
            self._taken = set(map(name_key, self.stems.values()))
            if group_by:  # a faulty table stops the call before the work, not after it
                places = {origin.place for origin in self._origins.values()}
                others = [record.name for record in self._earlier if record.origin.place not in places]
                read_groups(group_by, [*self._origins, *others])
            claim_folder(out, settings)

    def is_done(self, photo: PhotoFile, context: Sequence[str] | None = None) -> bool:
        """A georeferenced input is done only if each digest in its `context` went into its mask."""
        record = self._finished_record(photo)
        if record is None or (record.ground is None) != (context is None):
            return False
        return record.ground is None or set(record.ground.context).issuperset(context or ())

    def content(self, path: Path) -> str:
        """A file's digest, which reads it only if it is new or was touched."""
        if (origin := Origin.of(path)) not in self._contents:
            self._contents[origin] = file_digest(path)
        return self._contents[origin]

    def write(self, photo: PhotoFile, pixels: np.ndarray, prediction: Prediction) -> None:
        """`pixels` is the photo at any size."""
        shapes, counts = _shapes(prediction)
        with writing(self.out):
            files = self.make_room(photo)
            write_pictures(self.out, files, photo.path, pixels, prediction)
            write_text(self.out / files.shapes, json.dumps(shapes))
            self.record(
                photo,
                files,
                width=prediction.mask.shape[1],
                height=prediction.mask.shape[0],
                pixels=prediction.pixels,
                regions=[counts[class_id] for class_id in range(len(self.scheme))],
                uncertainty=float(prediction.uncertainty),
            )

    def make_room(self, photo: PhotoFile, georeferenced: bool = False) -> PhotoFiles:
        """Remove an outdated result, and name the files of the new one. `record` it once they are written."""
        if outdated := self._record(photo):
            self._remove(outdated)
        return PhotoFiles.of(photo_key(photo.name), self.stems[photo.name], georeferenced)

    def record(self, photo: PhotoFile, files: PhotoFiles, **figures: Any) -> None:
        origin = self._origins[photo.name]
        Record(
            name=photo.name,
            stem=self.stems[photo.name],
            origin=origin,
            # A photo that changed meanwhile, as one being copied does, will match nothing next time.
            content=self.content(photo.path) if origin.state and Origin.of(photo.path) == origin else "",
            settings=self._settings,
            mask=file_digest(self.out / files.mask),
            **figures,
        ).save(self.out)

    def skip(self, photo: PhotoFile, reason: str) -> None:
        paths = "|".join(re.escape(str(path)) for path in (photo.path.absolute(), photo.path))
        reason = re.sub(paths, lambda _: photo.name, reason)  # no output says where the photos are kept
        with writing(self.out):
            write_text(self._skips / photo_key(photo.name), reason)

    def finish(self) -> Outcome:
        """Build the files that cover every photo. Call it in one process, when all have written."""
        with writing(self.out):
            found = {photo.name: self._finished_record(photo) for photo in self.photos}
            current = [record for record in found.values() if record]
            skipped = {name: self._cause(name) for name, record in found.items() if not record}
            for record in current:  # a photo that was moved or touched is known by its new state
                if record.origin != self._origins[record.name]:
                    replace(record, origin=self._origins[record.name]).save(self.out)
            records = current + self._kept_records(current)
            names = sorted(record.name for record in records)
            groups = group_photos(self.group_by, names, skipped) if self.group_by else None
            if self.locations:
                locations = gather_locations(
                    self.out, names, {photo.name: photo.path for photo in self.photos}
                )
            else:
                locations = None
                forget_locations(self.out)
            write_outputs(
                Results(self.out, self.scheme, self.identity, records, skipped, groups, locations),
                self.outputs,
            )
            for passing in (self._skips, self.out / SCRATCH):
                shutil.rmtree(passing, ignore_errors=True)
            for leftover in self.out.rglob(f".*{PARTIAL}"):  # from a process that was killed
                leftover.unlink(missing_ok=True)
        return Outcome(len(current), skipped, self.out / REPORT)

    def paths(self, record: Record) -> list[Path]:
        return record.files.paths(self.out)

    def is_whole(self, record: Record) -> bool:
        return all(path.exists() for path in self.paths(record))

    def is_listable(self, record: Record) -> bool:
        """Whether the outputs that cover every photo can be built with it."""
        return (self.out / record.files.shapes).exists()

    def _record(self, photo: PhotoFile) -> Record | None:
        record = read_record(record_path(self.out, photo.name))
        if record and record.settings != self._settings:
            raise UserError(
                f"Another model or other settings are writing to {self.out}. Choose another --out."
            )
        return record

    def _finished_record(self, photo: PhotoFile) -> Record | None:
        record = self._record(photo)
        finished = (
            record is not None
            and record.stem == self.stems[photo.name]
            and self.is_whole(record)
            and record.describes(photo.path, self._origins[photo.name])
        )
        return record if finished else None

    def _cause(self, name: str) -> str:
        path = self._skips / photo_key(name)
        return (
            path.read_text(encoding="utf-8") if path.exists() else f"{name} was not predicted. Run it again."
        )

    def _kept_records(self, current: list[Record]) -> list[Record]:
        """Those of earlier calls' photos, less the ones that this call has under a new name."""
        renamed = superseded(self._earlier, current, self.photos)
        for record in renamed:
            self._remove(record)
        if renamed:
            log.info("Photos of earlier calls that are now listed under a new name: %d.", len(renamed))
        kept = [record for record in self._earlier if self.is_listable(record)]
        if kept:
            log.info(
                "Photos of earlier calls that stay in the results: %d, such as %s.", len(kept), kept[0].name
            )
        return kept

    def _remove(self, record: Record) -> None:
        """The record goes first, so that it never describes files that are newer than itself."""
        # Files that are named by its stem stay, where that has passed to another photo.
        is_reused = name_key(record.stem) in self._taken and record.stem != self.stems.get(record.name)
        if not is_reused:
            keep_if_edited(self.out / record.files.mask, [record.mask])
        record_path(self.out, record.name).unlink(missing_ok=True)
        for path in self.paths(record):
            if not is_reused or photo_key(record.name) in path.name:
                path.unlink(missing_ok=True)


def _shapes(prediction: Prediction) -> tuple[list[Any], Counter[int]]:
    """As `Record.shapes` reads them, and how many regions or boxes each class has."""
    if prediction.boxes is None:
        regions = find_regions(prediction.mask)
        return regions.shapes, regions.counts
    classes, corners = prediction.boxes.classes.tolist(), prediction.boxes.corners.tolist()
    return [BoxShape(at, *box)._asdict() for at, box in zip(classes, corners, strict=True)], Counter(classes)
