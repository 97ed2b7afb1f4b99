import numpy as np
import pytest
import torch
from command_line import cli
from torch.nn.functional import scaled_dot_product_attention

import damageseg
from damageseg.data.cache import load
from damageseg.data.segmentation import SegmentationData
from damageseg.models.attention import attend


@pytest.fixture(scope="module")
def data(sample_data, tiny_configs):
    tokens = {"embedder": str(tiny_configs / "dinov2"), "token_depths": [0.5, 1.0], "views": 3}
    data = SegmentationData(str(sample_data), classes="war3", window=56, stride=40, **tokens)
    data.setup("fit")
    return data


def test_views_differ_and_odd_ones_are_mirrored(data):
    alike = {1: [], 2: []}
    for start in range(0, len(entries := data.entries["train"]), 3):
        masks = [np.array(load(entry.mask)) for entry in entries[start : start + 3]]
        assert len({load(entry.context).tobytes() for entry in entries[start : start + 3]}) == 3
        for number in alike:
            alike[number].append(
                (masks[number] == masks[0]).mean() - (masks[number] == masks[0][:, ::-1]).mean()
            )
    assert np.mean(alike[1]) < -0.03 and np.mean(alike[2]) > 0.03


def test_a_window_takes_the_tokens_of_its_own_pixels(data):
    entry, corners = data.entries["train"][0], set()
    for seed in range(20):
        window = data.training[1, seed]
        x, y = (window.position * entry.size).round().astype(int)
        corners.add((x, y))
        assert x % 14 == y % 14 == 0
        np.testing.assert_array_equal(window.pixels, load(entry.pixels)[y : y + 56, x : x + 56])
        np.testing.assert_array_equal(window.context, load(entry.context)[y // 14 :, x // 14 :][:4, :4])
    assert len(corners) > 2


def test_the_cache_size_is_stated_beforehand(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / "cache"))
    output = fit(tmp_path / "run", "--trainer.max_steps", 1, config="tiny_fast.yaml").output
    stated = float(output.partition("data takes ")[2].partition(" MB")[0])
    used = float(cli("cache").output.partition("In all ")[2].partition(" MB")[0])
    assert stated == pytest.approx(used, rel=0.15)


def test_a_photo_larger_than_the_window_is_stitched(tiny_fast_run):
    photo = np.random.default_rng(0).integers(0, 256, (301, 450, 3), np.uint8)
    assert damageseg.load(tiny_fast_run, max_side=0).predict(photo).mask.shape == (301, 450)


def test_quick_attention_is_attention():
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 3, 20, 8).bfloat16()
    expected = scaled_dot_product_attention(query.float(), key.float(), value.float(), scale=0.25)
    attended, _ = attend(None, query, key, value, None, scaling=0.25)
    torch.testing.assert_close(attended.float(), expected.transpose(1, 2), atol=0.03, rtol=0)
