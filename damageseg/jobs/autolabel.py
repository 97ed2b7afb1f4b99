"""`damageseg autolabel`: masks from weak labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from damageseg.errors import UserError
from damageseg.formats.labelled import Empty
from damageseg.runs.bundle import open_run
from damageseg.weak.inputs import BoxSource, read_weak

GROUNDING_DINO = "IDEA-Research/grounding-dino-tiny"
MIN_SAM_SIDE = 64


def autolabel(
    data: list[Path],
    *,
    out: Path,
    classifier: Path | None = None,
    detector: str | None = None,
    text: Sequence[str] = (),
    boxes: BoxSource | None = None,
    damage: Sequence[str] = (),
    classes: str = "auto",
    empty: Empty | None = None,
    gold: Path | None = None,
    sam: str = "facebook/sam-vit-base",
    sam_side: int = 672,
    points: int = 12,
    saliency: Literal["fast", "paper"] = "fast",
    min_saliency: float = 0.5,
    threshold: float | None = None,
) -> int:
    """Make masks with SAM, from a photo classifier, a detector or drawn boxes, as a dataset that `fit` reads.

    Example: damageseg autolabel photos --classifier runs/scenes-1 --detector runs/boxes-1 --out labelled

    Example: damageseg autolabel boxes.zip --out labelled

    Run again into the same folder, it does only what is new, changed or unfinished.

    Args:
        data: Photos or folders of them, or one dataset. Its boxes are prompts, and its masks give scores.
        out: The folder for the dataset, overlays, summary.csv and report.html.
        classifier: A run of scenes.yaml, which points at the damage.
        detector: A run of boxes.yaml; with --text, the id or folder of a Grounding DINO.
        text: What an untuned Grounding DINO should look for. Each phrase is a class.
        boxes: The dataset's prompts: its boxes (outlines then stay), a box around each region, or none.
        damage: The classes that mean damage: the classifier's, the boxes' and the true masks'.
        classes: The scheme of the dataset's labels: a preset, auto or a classes file.
        empty: Whether photos with no labels show only background (keep) or are not labelled yet (skip).
        gold: A dataset of true masks for some of the photos, to score against.
        sam: The SAM model: an id or a folder.
        sam_side: SAM sees larger photos at this size. 1024, as published, is finer and slower.
        points: How many points the classifier gives a damaged photo.
        saliency: How those are found. `paper` is the published procedure, which takes minutes a photo.
        min_saliency: A point's mask with less on average is cut to where it has this. 0 never cuts.
        threshold: The least score of a detected box; by default the run's own.
    """
    if sam_side < MIN_SAM_SIDE:
        raise UserError(f"--sam_side is {sam_side}, but must be at least {MIN_SAM_SIDE}.")
    if threshold is not None and not (0 <= threshold <= 1 and (detector or text)):
        raise UserError("--threshold is a score from 0 to 1, for the boxes of --detector or --text.")
    classifier_run = open_run(classifier) if classifier else None
    detector_run = open_run(Path(detector)) if detector and not text else None
    weak = read_weak(data, gold, boxes, bool(classifier or detector or text), classes, damage, empty)

    from damageseg.weak.autolabelling import autolabel_photos
    from damageseg.weak.points import PointSettings
    from damageseg.weak.sources import Sources

    finder = (detector or GROUNDING_DINO) if text else detector_run
    settings = PointSettings(points, saliency=saliency, min_saliency=min_saliency)
    sources = Sources(sam, sam_side, classifier_run, settings, finder, text, threshold)
    return autolabel_photos(weak, sources, list(damage), out)
