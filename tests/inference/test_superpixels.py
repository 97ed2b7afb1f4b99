import os
import subprocess
import sys
from collections import Counter
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import segmentation

from damageseg.errors import UserError
from damageseg.inference.felzenszwalb import felzenszwalb
from damageseg.inference.pixel_graph import blurred
from damageseg.inference.superpixels import check_fits, superpixels, vote


def oracle(pixels, scale=300, sigma=0.9, min_size=50):
    """scikit-image's regions, numbered in reading order."""
    regions = segmentation.felzenszwalb(pixels / 255, scale=scale, sigma=sigma, min_size=min_size)
    _, first, inverse = np.unique(regions, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse].reshape(regions.shape)


def stable_oracle(*arguments):
    """Which of two equal edges scikit-image takes first is left to NumPy's sort, and so to the processor."""
    with patch("numpy.argsort", partial(np.argsort, kind="stable")):
        return oracle(*arguments)


@st.composite
def images(draw):
    """Blocks of colour, which are full of equal costs, under noise that may be absent."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    height, width, block = draw(st.integers(1, 64)), draw(st.integers(1, 64)), draw(st.integers(1, 12))
    palette = rng.integers(0, 256, (draw(st.integers(1, 6)), 3))
    blocks = rng.choice(palette, (height, width)).repeat(block, 0).repeat(block, 1)[:height, :width]
    noise = rng.normal(0, draw(st.sampled_from([0, 0, 1, 10, 80])), blocks.shape)
    return (blocks + noise).clip(0, 255).astype(np.uint8)


scales = st.sampled_from([1, 30, 300])


@given(images())
def test_blur_is_scipys_to_the_last_bit(pixels):
    assert np.array_equal(blurred(pixels, 0.9), gaussian_filter(pixels / 255, (0.9, 0.9, 0)).reshape(-1, 3))


@given(images(), scales)
def test_growth_is_scikit_images_however_it_breaks_ties(pixels, scale):
    assert np.array_equal(felzenszwalb(pixels, scale, 0.9, 1), oracle(pixels, scale, 0.9, 1))


@given(images(), scales, st.sampled_from([0.5, 0.9]), st.sampled_from([5, 50]))
def test_partition_is_scikit_images_with_ties_in_order(pixels, scale, sigma, min_size):
    settings = scale, sigma, min_size
    assert np.array_equal(felzenszwalb(pixels, *settings), stable_oracle(pixels, *settings))


@pytest.mark.parametrize("folder", ["large", "facades/images"])
def test_real_photos_give_scikit_images_partition(real_data, folder):
    for path in sorted((real_data / folder).rglob("*.jpg"))[:2] or pytest.fail("no photos"):
        photo = Image.open(path).convert("RGB")
        pixels = np.asarray(photo.reduce(-(-max(photo.size) // 700)))
        regions = superpixels(pixels)
        assert regions.dtype == np.int32
        assert np.array_equal(regions, oracle(pixels))


def test_memory_layout_does_not_matter():
    turned = np.rot90(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))
    assert np.array_equal(superpixels(turned), stable_oracle(turned))


def test_numba_waits_until_needed_and_needs_nowhere_to_write():
    script = """
import sys, numpy
from damageseg.inference.superpixels import superpixels
assert "numba" not in sys.modules
from damageseg.inference.pixel_graph import edge_ends, edge_steps
assert edge_ends(4 * 7 + 2, edge_steps(10)) == (7, 18)
assert edge_ends.stats.cache_path is None
"""
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, check=True)


@given(
    arrays(np.uint8, (6, 7), elements=st.integers(0, 4)), arrays(np.int32, (6, 7), elements=st.integers(0, 5))
)
def test_vote_agrees_with_counting_each_region(mask, regions):
    expected = mask.copy()
    for region in np.unique(regions):
        inside = regions == region
        winner, votes = Counter(sorted(mask[inside])).most_common(1)[0]
        if 100 * votes >= 45 * inside.sum():
            expected[inside] = winner
    voted = vote(mask, regions, 5)
    assert voted.dtype == np.uint8
    assert np.array_equal(voted, expected)


@pytest.mark.parametrize(("counts", "expected"), [((30, 45, 25), [0, 100, 0]), ((30, 44, 26), [30, 44, 26])])
def test_45_percent_carries_a_region(counts, expected):
    mask = np.arange(3, dtype=np.uint8).repeat(counts).reshape(10, 10)
    voted = vote(mask, np.zeros((10, 10), np.int32), 3)
    assert np.bincount(voted.ravel(), minlength=3).tolist() == expected


def test_a_photo_that_would_exhaust_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=4 * 10**9))
    check_fits((4000, 3000))
    with pytest.raises(UserError, match=r"12000 × 9000.*--superpixels false.*--max_side"):
        check_fits((12000, 9000))
