"""What `export` measures: the bundle against torch, and both on the run's own photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets
from damageseg.files import read_yaml
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.photos import resize
from damageseg.formats.sample import Sample
from damageseg.inference.bundle_engine import bundle_segmenter
from damageseg.inference.scores import confusion_matrix, summarise
from damageseg.inference.segmenter import Segmenter, prepare
from damageseg.inference.threads import ahead
from damageseg.inference.windows import grid
from damageseg.models.onnx_graphs import example_size
from damageseg.models.runtime import Runtime
from damageseg.models.stored import SegmentationModel
from damageseg.progress import progress
from damageseg.runs.bundle import Bundle
from damageseg.runs.folder import Run

TOLERANCE = 0.005  # of any probability, with both sides in float32
CALIBRATION_PHOTOS, WINDOWS_PER_PHOTO = 32, 3


def verify(bundle: Bundle, model: SegmentationModel) -> None:
    """On another shape than the traced one, where the graph takes any."""
    rng = np.random.default_rng(0)
    pixels = resize(rng.integers(0, 256, (12, 12, 3), np.uint8), example_size(model, patches=(13, 19)))
    position = rng.random((1, 2), np.float32)
    segmenters = (
        model.segmenter(Runtime(torch.device("cpu"), "32-true")),
        bundle_segmenter(bundle, exact=True),
    )
    expected, found = (each.engine(pixels[None], position, each.engine.scene(pixels)) for each in segmenters)
    if not (gap := np.abs(found - expected).max()) <= TOLERANCE:
        raise UserError(
            f"The exported graph differs from the run by {gap:.3f} in probability, so no bundle is written. "
            "Predict with the run itself."
        )


def run_photos(run: Run, scheme: Scheme, roots: Sequence[Path] | None) -> dict[str, list[Sample]]:
    """The run's own train and val photos, known by content wherever they lie now."""
    data = read_yaml(run.config)["data"]
    roots = [Path(root).expanduser() for root in roots or data["root"]]
    remedy = "Name the dataset that the run was trained on with --data.root DATA."
    if gone := [root for root in roots if not root.exists()]:
        raise UserError(f"--int8 needs the run's photos, and {gone[0]} does not exist. {remedy}")
    split_of = run.read_split()
    labelled = load_labelled(roots, classes=scheme, empty=data["empty"], earlier_split=split_of)
    samples = [sample for some in labelled.splits.values() for sample in some]
    photos = {split: [s for s in samples if split_of.get(s.digest) == split] for split in ("train", "val")}
    if missing := [split for split, some in photos.items() if not some]:
        raise UserError(
            f"--int8 needs the run's {missing[0]} photos, and none is in {', '.join(map(str, roots))}. "
            f"{remedy}{bullets(labelled.problems)}"
        )
    return photos


def calibration_inputs(samples: Sequence[Sample], segmenter: Segmenter) -> list[dict[str, np.ndarray]]:
    """Inputs of the window graph, as predicting these photos would make them."""
    rng, settings, inputs = np.random.default_rng(0), segmenter.settings, []
    for index in progress(rng.permutation(len(samples))[:CALIBRATION_PHOTOS], "Reading training photos"):
        pixels = settings.read(samples[index]).pixels
        size, context = (pixels.shape[1], pixels.shape[0]), segmenter.engine.scene(pixels)
        shared = {} if context is None else {"context": context}
        for x, y in rng.permutation(grid(size, settings.window, settings.stride))[:WINDOWS_PER_PHOTO]:
            window = settings.pad(pixels[None, y : y + settings.window, x : x + settings.window])
            position = (np.array([[x, y]]) / size).astype(np.float32)
            inputs.append({"windows": window, "positions": position, **shared})
    return inputs


def mious(samples: Sequence[Sample], *segmenters: Segmenter) -> list[float]:
    """The segmenters share their settings, so each photo is read and cut into superpixels once."""
    scheme, settings = segmenters[0].scheme, segmenters[0].settings
    confusions: list[dict[str, np.ndarray]] = [{} for _ in segmenters]
    read = ahead(lambda sample: prepare(sample, settings), samples, 1)
    photos = zip(samples, read, strict=True)
    for sample, prepared in progress(photos, "Scoring", len(samples)):
        truth = paint(sample, scheme)
        for segmenter, by_photo in zip(segmenters, confusions, strict=True):
            by_photo[sample.digest] = confusion_matrix(truth, segmenter.predict(prepared).mask, len(scheme))
    return [summarise(by_photo, scheme)["miou"] or 0.0 for by_photo in confusions]
