import numpy as np
import pytest
import torch
from torchmetrics.detection import MeanAveragePrecision

from damageseg.formats.boxes import Boxes
from damageseg.inference.box_scores import Scored, best_threshold, box_confusion, summarise_boxes

NAMES = ["Background", "Crack", "Spalling", "Rust"]


def simulate(seed):
    """Photos with 0 to 3 boxes of the first two classes, found twice over with more or less error."""
    rng, photos = np.random.default_rng(seed), []
    for count in rng.integers(0, 4, 12):
        start = rng.uniform(0, 100, (count, 2))
        truth = Boxes(np.hstack([start, start + rng.uniform(30, 60, (count, 2))]), rng.integers(1, 3, count))
        corners = np.tile(truth.corners, (2, 1)) + rng.uniform(-10, 10, (2 * count, 4))
        classes = np.where(rng.random(2 * count) < 0.8, np.tile(truth.classes, 2), 1)
        found = Boxes(corners, classes, rng.random(2 * count))
        photos.append(Scored(truth, found[np.argsort(-found.scores)]))
    return photos


def summary(photos, threshold):
    return summarise_boxes({str(at): photo for at, photo in enumerate(photos)}, NAMES, threshold)


@pytest.mark.parametrize("seed", range(3))
def test_map_agrees_with_torchmetrics(seed):
    def tensors(boxes):
        fields = {"boxes": boxes.corners, "labels": boxes.classes, "scores": boxes.scores}
        return {name: torch.tensor(values) for name, values in fields.items()}

    photos = simulate(seed)
    metric = MeanAveragePrecision(rec_thresholds=np.linspace(0, 1, 101).tolist())  # its own are float32
    theirs = metric([tensors(p.found) for p in photos], [tensors(p.truth) for p in photos])
    ours = summary(photos, 0.5)
    np.testing.assert_allclose([ours["map"], ours["map50"]], [theirs["map"], theirs["map_50"]], atol=1e-6)
    assert set(ours["classes"]["Rust"].values()) == set(ours["classes"]["Background"].values()) == {None}


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_has_a_better_f1(seed):
    def f1(threshold):
        counts = sum(box_confusion(true, found[found.scores >= threshold], 4) for true, found in photos)
        return 2 * counts.trace() / (counts[1:].sum() + counts[:, 1:].sum())

    photos = simulate(seed)
    assert f1(best_threshold(photos)) == max(map(f1, Boxes.joined([p.found for p in photos]).scores))


def test_a_detector_that_is_never_right_still_gives_boxes():
    found = Boxes([[50, 50, 60, 60]] * 3, [1, 1, 1], [0.03, 0.02, 0.01])
    assert best_threshold([Scored(Boxes([[0, 0, 9, 9]] * 2, [1, 1]), found)]) == pytest.approx(0.015)


def test_each_box_is_counted_once_as_right_confused_false_or_missed():
    a, b, c = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]
    truth, found = Boxes([a, b, c], [1, 2, 2]), Boxes([a, a, a, b], [2, 1, 1, 1], [0.9, 0.8, 0.7, 0.6])
    assert box_confusion(truth, found, 3).tolist() == [[0, 1, 1], [0, 1, 0], [1, 1, 0]]


def test_finding_nothing_scores_zero():
    scores = summary([Scored(Boxes([[0, 0, 9, 9]], [1]), Boxes())], 0.5)
    assert (scores["map"], scores["mean_f1"]) == (0, 0)
