from collections import Counter

import albumentations as A
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from damageseg.data.augment import Augment, CoarseElastic
from damageseg.data.balance import weights_from_counts, window_weights
from damageseg.data.batching import Batching
from damageseg.data.cache import load
from damageseg.data.copy_paste import CopyPaste
from damageseg.data.samplers import TrainSampler
from damageseg.data.segmentation import SegmentationData


@pytest.fixture(scope="module")
def data(sample_data):
    data = SegmentationData(str(sample_data), classes="war6", window=64, stride=48)
    data.setup("fit")
    return data


def test_the_papers_batch_is_kept_or_shrunk():
    assert Batching.plan(30_000, 96, 32, ranks=1) == Batching(32, 3, 1, 312)
    assert Batching.plan(30_000, 96, 32, ranks=4) == Batching(24, 1, 4, 312)
    assert Batching.plan(246, 96, 32, ranks=1) == Batching(16, 1, 1, 15)


@given(st.integers(1, 50_000), st.integers(1, 200), st.integers(1, 64), st.integers(1, 8))
def test_an_epoch_has_enough_steps_and_fits_the_device(items, batch_size, device_batch, ranks):
    plan = Batching.plan(items, batch_size, device_batch, ranks)
    assert plan.steps >= 15 and 1 <= plan.per_device <= device_batch


def test_ranks_share_an_epoch_and_no_draw_repeats():
    draws = {}
    for epoch in range(2):
        for rank in range(2):
            sampler = TrainSampler(items=40, draws=40, rank=rank, ranks=2, seed=1)
            sampler.set_epoch(epoch)
            draws[epoch, rank] = list(sampler)
        assert sorted(item for rank in range(2) for item, _ in draws[epoch, rank]) == list(range(40))
    assert len({seed for some in draws.values() for _, seed in some}) == 80


def test_a_seed_fixes_the_augmentation(data):
    pictures = [data.training[0, seed].pixels.tobytes() for seed in [*range(20)] * 2]
    assert pictures[:20] == pictures[20:] and len(set(pictures)) == 20


def test_the_mask_follows_the_pixels():
    mask = np.zeros((64, 64), np.uint8)
    mask[10:45, :28] = 1
    pixels, augment = np.dstack([mask * 255] * 3), Augment(64)
    for seed in range(30):
        changed, moved, mirrored = augment(pixels, mask, np.random.default_rng(seed))
        assert ((changed.mean(2) > 127) == moved).mean() > 0.97
        assert (moved[:, 32:].sum() > moved[:, :32].sum()) == mirrored


def test_the_position_follows_a_flip(data):
    width = data.entries["train"][0].size[0]
    positions = {round(float(data.training[0, seed].position[0]) * width) for seed in range(20)}
    assert positions == {0, width - 64}


def test_the_coarse_elastic_field_is_as_strong_as_the_librarys():
    def strength(transform):
        transform.set_random_seed(0)
        fields = [
            transform.get_params_dependent_on_data({"shape": (256, 256)}, {})["map_x"] for _ in range(40)
        ]
        return np.std([(field - np.arange(256))[96:160, 96:160] for field in fields])

    assert strength(CoarseElastic(20, 20)) == pytest.approx(strength(A.ElasticTransform(20, 20)), rel=0.4)


def test_damage_is_pasted_on_buildings_only(data):
    paste, pasted = CopyPaste(data.entries["train"], data.scheme, 64, chance=1), Counter()
    for seed in range(60):
        mask = np.zeros((64, 64), np.uint8)
        mask[:, 20:] = 1
        paste(pixels := np.zeros((64, 64, 3), np.uint8), mask, np.random.default_rng(seed))
        assert not mask[:, :20].any() and not pixels[mask <= 1].any()
        assert (mask > 1).any() == pixels.any()
        pasted.update(set(mask.ravel().tolist()) - {0, 1})
    assert set(pasted) <= set(data.scheme.ids("damage")) and len(pasted) >= 2 and pasted.total() > 40
    assert load(data.entries["train"][0].mask).flags.writeable is False


def test_rare_classes_get_more_weight_and_more_draws():
    np.testing.assert_allclose(weights_from_counts(np.array([160_000, 10_000, 1, 0])), [1, 2, 10, 10])
    counts = np.array([[10, 0]] * 9 + [[0, 10]])
    np.testing.assert_allclose(window_weights(counts, 1.0), [0.5 / 9] * 9 + [0.5])
    np.testing.assert_allclose(window_weights(counts, 0.0), [0.1] * 10)
