"""`damageseg.load`."""

from dataclasses import replace
from pathlib import Path

from damageseg.inference.segmenter import Segmenter
from damageseg.runs.folder import Run


def load_segmenter(
    path: Path, max_side: int | None, stride: int | None, superpixels: bool | None
) -> Segmenter:
    from damageseg.models.runtime import Runtime
    from damageseg.models.stored import SegmentationModel

    segmenter = SegmentationModel.load(Run.open(path)).segmenter(Runtime.best())
    return replace(segmenter, settings=segmenter.settings.override(max_side, stride, superpixels))
