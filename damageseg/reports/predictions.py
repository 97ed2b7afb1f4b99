"""The folder that `predict` fills. Any number of threads and processes may write to it, and resume it."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.files import PARTIAL, write_text
from damageseg.formats.cvat_writer import BoxShape
from damageseg.formats.groups import read_groups
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.regions import find_regions
from damageseg.inference.prediction import Prediction
from damageseg.reports.buildings import group_photos
from damageseg.reports.claim import claim_folder, folder_settings, writing
from damageseg.reports.outputs import OUTPUTS, REPORT, Output, write_outputs
from damageseg.reports.pictures import write_pictures
from damageseg.reports.places import forget_locations, gather_locations
from damageseg.reports.recorded import RecordedFolder
from damageseg.reports.records import RECORDS, SCRATCH, photo_key
from damageseg.reports.results import Results


@dataclass(frozen=True)
class Outcome:
    predicted: int  # photos of this call that have a result, whichever call made it
    skipped: dict[str, str]  # the cause, by photo name
    report: Path


class PredictionFolder(RecordedFolder):
    """`photos` are all those of the call, in every process. `identity` tells the model and its settings."""

    doing, done = "predicting", "predicted"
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
        self.scheme, self.identity, self.locations, self.group_by = scheme, identity, locations, group_by
        self._skips = out / RECORDS / "skipped"
        settings = folder_settings(scheme, identity)
        with writing(out):
            super().__init__(out, settings, photos)
            if group_by:  # a faulty table stops the call before the work, not after it
                places = {origin.place for origin in self._origins.values()}
                others = [record.name for record in self.earlier if record.origin.place not in places]
                read_groups(group_by, [*self._origins, *others])
            claim_folder(out, settings)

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

    def _cause(self, name: str) -> str:
        path = self._skips / photo_key(name)
        return (
            path.read_text(encoding="utf-8")
            if path.exists()
            else f"{name} was not {self.done}. Run it again."
        )


def _shapes(prediction: Prediction) -> tuple[list[Any], Counter[int]]:
    """As `Record.shapes` reads them, and how many regions or boxes each class has."""
    if prediction.boxes is None:
        regions = find_regions(prediction.mask)
        return regions.shapes, regions.counts
    classes, corners = prediction.boxes.classes.tolist(), prediction.boxes.corners.tolist()
    return [BoxShape(at, *box)._asdict() for at, box in zip(classes, corners, strict=True)], Counter(classes)
