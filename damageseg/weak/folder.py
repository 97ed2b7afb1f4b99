"""A predictions folder that is also a dataset: it has the photos, their classes and a manifest."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import write_json, write_text
from damageseg.formats import written
from damageseg.formats.bare_copies import bare_suffix, write_bare_copy
from damageseg.formats.cvat_writer import write_annotations
from damageseg.formats.photo_search import PhotoFile
from damageseg.inference.prediction import Prediction
from damageseg.reports.claim import writing
from damageseg.reports.outputs import OUTPUTS, Output
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.records import FORMAT, RECORDS, Record, photo_key
from damageseg.reports.results import Results

CLASSES = "classes.yaml"


class Labelling(Prediction):
    def __init__(self, mask: np.ndarray, scheme: Scheme, confidences: list[float], **notes: Any) -> None:
        super().__init__(mask, scheme, float(np.clip(1 - np.mean(confidences or 1), 0, 1)))
        self.notes = notes  # its `split`, whether it is `vacant`, and any `confusions`


class LabelledFolder(PredictionFolder):
    outputs = (
        *(output for output in OUTPUTS if output.name != "annotations.xml"),
        Output(CLASSES, f"{__name__}:write_classes"),
        Output(written.MANIFEST, f"{__name__}:write_manifest"),
        Output("annotations.xml", f"{__name__}:write_cvat"),
    )

    def __init__(self, *args: Any, given: Mapping[str, str]) -> None:
        """`given` is a digest of each photo's labels, by its name: when they change, it is done again."""
        self.given = given
        super().__init__(*args)

    def write(self, photo: PhotoFile, pixels: np.ndarray, prediction: Prediction) -> None:
        assert isinstance(prediction, Labelling)
        super().write(photo, pixels, prediction)
        try:
            with writing(self.out):
                write_bare_copy(
                    photo.path, self.out / "images" / _copy_name(photo.name, self.stems[photo.name])
                )
                notes = {"format": FORMAT, "given": self.given[photo.name]} | prediction.notes
                write_json(_notes_path(self.out, photo.name), notes)
        except UserError as error:
            self.skip(photo, str(error))

    def paths(self, record: Record) -> list[Path]:
        copy = self.out / "images" / _copy_name(record.name, record.stem)
        return [_notes_path(self.out, record.name), copy, *super().paths(record)]

    def is_whole(self, record: Record) -> bool:
        return (
            super().is_whole(record)
            and read_notes(self.out, record.name).get("given") == self.given[record.name]
        )

    def is_listable(self, record: Record) -> bool:
        return super().is_whole(record)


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


def write_classes(path: Path, results: Results) -> None:
    write_text(path, yaml.safe_dump(results.scheme.to_dict(), sort_keys=False, allow_unicode=True))


def write_manifest(path: Path, results: Results) -> None:
    vacant = sorted(name for name, (_, notes) in _copies(results).items() if notes.get("vacant"))
    write_json(path, {"format": written.FORMAT, "model_labelled": True, "vacant": vacant})


def write_cvat(path: Path, results: Results) -> None:
    copies = _copies(results)
    sizes = {name: (record.width, record.height) for name, (record, _) in copies.items()}
    subsets = {name: notes["split"] for name, (_, notes) in copies.items() if notes.get("split")}
    write_annotations(
        path, results.scheme, sizes, lambda name: copies[name][0].shapes(results.folder), subsets
    )
