from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from damageseg.formats.grade_schemes import GRADE_PRESETS
from damageseg.inference.xview2 import count_pixels, levels_of, xview2_scores


def test_a_worked_example():
    truth = np.array([[1, 1, 2, 2, 3, 3, 4, 4, 0, 0]])
    found = np.array([[1, 1, 1, 1, 1, 1, 1, 0, 1, 0]])
    levels = np.array([[1, 1, 2, 1, 3, 3, 4, 4, 4, 0]])  # the last two 4s: not found, and not on a building
    scores = xview2_scores([count_pixels(found, levels, truth, truth)])
    damage = 4 / (5 / 4 + 3 / 2 + 1 + 3 / 2)
    assert scores["localization_f1"] == 7 / 8
    assert scores["damage_f1_destroyed"] == pytest.approx(2 / 3)
    assert scores["score"] == pytest.approx(0.3 * 7 / 8 + 0.7 * damage, abs=1e-5)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_pixels_are_pooled_over_tiles_and_an_absent_level_scores_nothing(seed, kinds):
    found, levels, standing, truth = np.random.default_rng(seed).integers(0, kinds, (4, 3, 6, 6))
    scores = xview2_scores(list(map(count_pixels, found, levels, standing, truth)))
    credited = np.where(found > 0, levels, 0)[truth > 0]
    f1s = f1_score(truth[truth > 0], credited, labels=[1, 2, 3, 4], average=None, zero_division=0)
    expected = 0.3 * f1_score(standing.ravel() > 0, found.ravel() > 0) + 0.7 * 4 / (1 / (f1s + 1e-6)).sum()
    assert scores["score"] == pytest.approx(expected)


def test_only_the_four_grades_of_xbd_have_levels():
    four = GRADE_PRESETS["grades4"]
    assert levels_of(four).tolist() == [1, 2, 3, 4]
    assert levels_of(replace(four, classes=four.classes[1:] + four.classes[:1])).tolist() == [2, 3, 4, 1]
    assert levels_of(GRADE_PRESETS["grades3"]) is None
