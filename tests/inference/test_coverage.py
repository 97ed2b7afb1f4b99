import numpy as np
import pytest

from damageseg.inference.coverage import choose_covering


@pytest.mark.parametrize("seed", range(5))
def test_each_choice_is_the_best_of_all_that_are_left(seed):
    rng = np.random.default_rng(seed)
    vectors, worth, taken = rng.normal(size=(60, 8)), rng.random(60), np.arange(60) < 5
    units = vectors - vectors.mean(0)
    units /= np.linalg.norm(units, axis=1, keepdims=True)

    def coverage(chosen):
        return (units[chosen] @ units.T).max(0).sum()

    expected = list(range(5))
    for _ in range(12):
        gains = [worth[at] * (coverage([*expected, at]) - coverage(expected)) for at in range(60)]
        expected.append(int(np.argmax(gains)))
    assert choose_covering(vectors, range(5, 60), taken, 12, worth) == expected[5:]
    assert sorted(choose_covering(vectors, [7, 9], taken, 12)) == [7, 9]
