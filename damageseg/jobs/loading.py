"""`damageseg.load`."""

from dataclasses import replace
from pathlib import Path

from damageseg.inference.bundle_engine import bundle_segmenter
from damageseg.inference.inputs import FileSegmenter
from damageseg.inference.segmenter import Segmenter
from damageseg.runs.bundle import Bundle, open_model


def load_segmenter(
    path: Path, max_side: int | None, stride: int | None, superpixels: bool | None
) -> Segmenter:
    source = open_model(path)
    if isinstance(source, Bundle):
        segmenter = bundle_segmenter(source)
    else:
        from damageseg.models.runtime import Runtime
        from damageseg.models.stored import SegmentationModel

        segmenter = SegmentationModel.load(source).segmenter(Runtime.best())
    return replace(segmenter, settings=segmenter.settings.override(max_side, stride, superpixels))


def load_for_files(
    path: Path, max_side: int | None, stride: int | None, superpixels: bool | None
) -> FileSegmenter:
    return FileSegmenter(**vars(load_segmenter(path, max_side, stride, superpixels)))
