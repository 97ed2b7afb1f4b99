"""`damageseg.load`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from damageseg.errors import UserError
from damageseg.inference.bundle_engine import bundle_segmenter
from damageseg.inference.inputs import FileSegmenter
from damageseg.inference.segmenter import Segmenter
from damageseg.runs.bundle import Bundle, open_model
from damageseg.runs.folder import WITHOUT_MASKS

if TYPE_CHECKING:
    from damageseg.models.detector import Finder
    from damageseg.models.scene_classifier import SceneClassifier


def load_segmenter(
    path: Path, max_side: int | None, stride: int | None, superpixels: bool | None
) -> Segmenter:
    source = open_model(path)
    if isinstance(source, Bundle):
        segmenter = bundle_segmenter(source)
    elif (task := source.record["task"]) in WITHOUT_MASKS:
        raise UserError(f"{source.folder} is a {task} run, which draws no masks. Name a run that does.")
    else:
        from damageseg.models.runtime import Runtime
        from damageseg.models.stored import SegmentationModel

        segmenter = SegmentationModel.load(source).segmenter(Runtime.best())
    return replace(segmenter, settings=segmenter.settings.override(max_side, stride, superpixels))


def load_for_files(
    path: Path, max_side: int | None, stride: int | None, superpixels: bool | None
) -> "FileSegmenter | SceneClassifier | Finder":
    source = open_model(path)
    if isinstance(source, Bundle) or source.record["task"] not in WITHOUT_MASKS:
        return FileSegmenter(**vars(load_segmenter(path, max_side, stride, superpixels)))
    from damageseg.models.classifier import ClassificationModel
    from damageseg.models.detector import DetectionModel
    from damageseg.models.runtime import Runtime
    from damageseg.models.scene_classifier import SceneClassifier

    if source.record["task"] == "boxes":
        finder = DetectionModel.load(source).finder(Runtime.best())
        return replace(finder, settings=finder.settings.override(max_side, stride, superpixels))
    if (max_side, stride, superpixels) != (None, None, None):
        raise UserError("max_side, stride and superpixels are for masks. Leave them out for this run.")
    return SceneClassifier(ClassificationModel.load(source), Runtime.best())
