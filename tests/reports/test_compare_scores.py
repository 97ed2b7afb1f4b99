import numpy as np
import pytest
from scipy import stats

from damageseg.reports import compare_scores
from damageseg.reports.compare_scores import HEADLINES, Estimate, estimate, resample

SEGMENTATION = HEADLINES["segmentation"]


def simulate(generator, photos, skills=(0.6,)):
    """Confusion matrices of models with these skills, on the same photos of varying size and difficulty."""
    pixels = generator.integers(100, 1000, (photos, 3, 1))
    ease = generator.uniform(-0.2, 0.2, (photos, 1, 1))
    rights = [skill + ease + generator.normal(0, 0.03, ease.shape) for skill in skills]
    return [pixels * (right * np.eye(3) + (1 - right) / 3) for right in rights]


def miou(confusions):
    pooled = confusions.sum(0)
    return np.mean([pooled[c, c] / (pooled[c].sum() + pooled[:, c].sum() - pooled[c, c]) for c in range(3)])


def test_intervals_agree_with_scipy_where_photos_are_many():
    first, second = simulate(np.random.default_rng(1), 200, (0.6, 0.62))
    a, b = (draws["miou"] for draws in resample([first, second], SEGMENTATION))
    for draws, statistic in [
        (a, lambda chosen: miou(first[chosen])),
        (b - a, lambda chosen: miou(second[chosen]) - miou(first[chosen])),
    ]:
        low, high = stats.bootstrap(
            (np.arange(200),), statistic, n_resamples=4000, method="percentile", rng=2
        ).confidence_interval
        ours = estimate(draws, 200)
        assert ours.value == pytest.approx(statistic(np.arange(200)))
        assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.05 * (high - low))


def test_intervals_cover_the_truth_on_eight_photos(monkeypatch):
    monkeypatch.setattr(compare_scores, "RESAMPLES", 800)
    generator = np.random.default_rng(3)
    truth = miou(simulate(generator, 100_000)[0])
    covered, called_noise = [], []
    for _ in range(400):
        a, b = (draws["miou"] for draws in resample(simulate(generator, 8, (0.6, 0.6)), SEGMENTATION))
        score = estimate(a, 8)
        covered.append(score.low <= truth <= score.high)
        called_noise.append(estimate(b - a, 8).verdict == "within noise")
    assert 0.92 <= np.mean(covered) <= 0.98  # plain percentiles cover under 0.9
    assert 0.92 <= np.mean(called_noise) <= 0.98


def test_absent_classes_and_ignored_photos_count_for_nothing_and_draws_repeat():
    stack = np.zeros((5, 3, 3))
    stack[0, :2, :2] = [[3, 1], [0, 4]]
    (draws,), (again,) = (resample([stack], SEGMENTATION) for _ in range(2))
    for score in ("miou", "miou_per_photo"):
        found = estimate(draws[score], 5)
        assert (found.value, found.low, found.high) == pytest.approx(((3 / 4 + 4 / 5) / 2,) * 3)
    assert estimate(draws["iou"][:, 2], 5) == Estimate()
    np.testing.assert_array_equal(draws["miou"], again["miou"])
