"""A predictions folder that is also a dataset: it has the photos, their classes and a manifest."""

import json
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import atomic, file_digest, write_json
from damageseg.formats import written
from damageseg.formats.bare_copies import bare_copy, bare_suffix
from damageseg.formats.cvat_writer import cvat_labels, write_annotations
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.scheme_file import write_scheme
from damageseg.inference.prediction import Prediction
from damageseg.reports.claim import writing
from damageseg.reports.outputs import OUTPUTS, Output, keep_if_edited
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.records import FORMAT, RECORDS, Record, photo_key
from damageseg.reports.results import Results

CLASSES = "classes.yaml"
SCORES = f"{RECORDS}/scores.json"


class Labelling(Prediction):
    def __init__(self, mask: np.ndarray, scheme: Scheme, confidences: list[float], **notes: Any) -> None:
        super().__init__(mask, scheme, float(np.clip(1 - np.mean(confidences or 1), 0, 1)))
        self.notes = notes  # its `split`, whether it is `vacant`, and any `confusions`


class LabelledFolder(PredictionFolder):
    doing, done = "labelling", "labelled"
    outputs = (
        *(output for output in OUTPUTS if output.name != "annotations.xml"),
        Output("metrics.json", f"{__name__}:write_metrics", lambda found: (found.folder / SCORES).exists()),
        Output(CLASSES, f"{__name__}:write_classes"),
        Output(written.MANIFEST, f"{__name__}:write_manifest"),
        Output("annotations.xml", f"{__name__}:write_cvat"),
    )

    def __init__(self, *args: Any, given: Mapping[str, str], digests: Collection[str]) -> None:
        """`given` is a digest of each photo's labels, by its name: when they change, it is done again.

        `digests` are those of all the input's photos, whose results under other names are outdated.
        """
        self.given, self.digests = given, digests
        super().__init__(*args)

    def write(self, photo: PhotoFile, pixels: np.ndarray, prediction: Prediction) -> None:
        assert isinstance(prediction, Labelling)
        try:
            content = bare_copy(photo.path)
        except UserError as error:
            return self.skip(photo, str(error))
        copied = file_digest(content)
        notes = {"format": FORMAT, "given": self.given[photo.name], "copy": copied}
        with writing(self.out):
            self.make_room(photo)
            keep_if_edited(copy := self._copy(photo.name, self.stems[photo.name]), [copied])
            with atomic(copy) as scratch:
                scratch.write_bytes(content)
            write_json(_notes_path(self.out, photo.name), notes | prediction.notes)
        super().write(photo, pixels, prediction)  # which ends with the record, once all else is there

    def keep_scores(self, metrics: dict[str, Any] | None) -> None:
        """For `finish` to write as metrics.json."""
        with writing(self.out):
            (self.out / SCORES).unlink(missing_ok=True)
            if metrics:
                write_json(self.out / SCORES, metrics)

    def paths(self, record: Record) -> list[Path]:
        copy = self._copy(record.name, record.stem)
        return [_notes_path(self.out, record.name), copy, *super().paths(record)]

    def keep_edits(self, record: Record) -> None:
        super().keep_edits(record)
        if copied := read_notes(self.out, record.name).get("copy"):
            keep_if_edited(self._copy(record.name, record.stem), [copied])

    def is_whole(self, record: Record) -> bool:
        given = read_notes(self.out, record.name).get("given")
        return given == self.given[record.name] and super().is_whole(record)

    def is_listable(self, record: Record) -> bool:
        return super().is_listable(record) and self._copy(record.name, record.stem).exists()

    def outdated(self, current: list[Record]) -> list[Record]:
        renamed = super().outdated(current)
        return [record for record in self.earlier if record.content in self.digests or record in renamed]

    def _copy(self, name: str, stem: str) -> Path:
        return self.out / "images" / _copy_name(name, stem)


def read_notes(folder: Path, name: str) -> dict[str, Any]:
    """Empty where they are missing or damaged, so that the photo is done again."""
    try:
        return dict(json.loads(_notes_path(folder, name).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _notes_path(folder: Path, name: str) -> Path:
    return folder / RECORDS / "prompts" / f"{photo_key(name)}.json"


def _copy_name(name: str, stem: str) -> str:
    return stem + bare_suffix(PurePosixPath(name).suffix)


def _copies(results: Results) -> dict[str, tuple[Record, dict[str, Any]]]:
    return {
        _copy_name(each.name, each.stem): (each, read_notes(results.folder, each.name))
        for each in results.records
    }


def write_metrics(path: Path, results: Results) -> None:
    shutil.copyfile(results.folder / SCORES, path)


def write_classes(path: Path, results: Results) -> None:
    write_scheme(path, results.scheme)


def write_manifest(path: Path, results: Results) -> None:
    vacant = sorted(name for name, (_, notes) in _copies(results).items() if notes.get("vacant"))
    damage = [cvat_labels(results.scheme)[at]["name"] for at in results.scheme.ids("damage") if at]
    write_json(path, {"format": written.FORMAT, "model_labelled": True, "damage": damage, "vacant": vacant})


def write_cvat(path: Path, results: Results) -> None:
    copies = _copies(results)
    sizes = {name: (record.width, record.height) for name, (record, _) in copies.items()}
    subsets = {name: notes["split"] for name, (_, notes) in copies.items() if notes.get("split")}
    write_annotations(
        path, results.scheme, sizes, lambda name: copies[name][0].shapes(results.folder), subsets
    )
