import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score, precision_recall_fscore_support

from damageseg.classes import IGNORE
from damageseg.formats.schemes import resolve_scheme
from damageseg.inference.coverage import choose_covering
from damageseg.inference.scores import confusion_matrix, summarise

WAR3 = resolve_scheme("war3", {})


def scores_of(pairs):
    arrays = [[np.array(mask, np.uint8) for mask in pair] for pair in pairs]
    return summarise({str(n): confusion_matrix(*pair, 3) for n, pair in enumerate(arrays)}, WAR3)


@settings(max_examples=20)  # every draw has every class, so more would be alike
@given(st.integers(0, 999))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.choice([0, 1, 2, IGNORE], (4, 200)), rng.integers(0, 3, (4, 200))
    metrics, known = scores_of(zip(truth, predicted, strict=True)), truth != IGNORE
    precision, recall, f1, _ = precision_recall_fscore_support(truth[known], predicted[known])
    iou = jaccard_score(truth[known], predicted[known], average=None)
    for name, values in {"iou": iou, "f1": f1, "precision": precision, "recall": recall}.items():
        assert [scores[name] for scores in metrics["classes"].values()] == pytest.approx(values)
    each = [
        jaccard_score(t[k], p[k], average="macro") for t, p, k in zip(truth, predicted, known, strict=True)
    ]
    assert (metrics["miou"], metrics["miou_per_photo"]) == pytest.approx((iou.mean(), np.mean(each)))


def test_an_absent_class_has_no_score_and_stays_out_of_the_mean():
    metrics = scores_of([([0, 0, 1, 1], [0, 1, 1, 1])])
    assert metrics["classes"]["Damage"] == {"iou": None, "f1": None, "precision": None, "recall": None}
    assert metrics["miou"] == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_false_alarms_count_only_photos_without_damage():
    metrics = scores_of([([0, 1, 1, 1], [0, 1, 1, 2]), ([2, 1, 1, 1], [2, 2, 2, 2])])
    assert metrics["false_alarms"] == {"undamaged_photos": 1, "share_called_damage": 0.25}


def test_covering_takes_one_from_each_cluster_that_has_none():
    cluster = np.repeat([0, 1, 2, 3], [30, 10, 5, 5])
    vectors = np.eye(8)[cluster] + np.random.default_rng(0).normal(0, 0.02, (50, 8))
    taken = np.arange(50) == 0
    assert sorted(cluster[choose_covering(vectors, range(1, 50), taken, 3)]) == [1, 2, 3]
    worth = np.where(np.arange(50) == 47, 1, 0.01)
    assert choose_covering(vectors, range(1, 50), taken, 1, worth) == [47]
