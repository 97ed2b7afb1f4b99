import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from damageseg.classes import Scheme, SchemeClass
from damageseg.inference.segmenter import Segmenter, winner
from damageseg.inference.settings import Settings
from damageseg.inference.windows import grid, origins, stitch

sides, small = st.integers(1, 70), st.integers(1, 30)
RGB = Scheme(tuple(SchemeClass(name, "#000000") for name in "rgb"))


class BrightestChannel:
    """An engine whose answer for a pixel depends on that pixel alone."""

    batch = 3

    def __init__(self, window=None):
        self.window = window

    def scene(self, pixels):
        return None

    def __call__(self, windows, positions, context=None):
        assert self.window is None or windows.shape[1:3] == (self.window, self.window)
        return (windows.transpose(0, 3, 1, 2) / 256).astype(np.float32)


def test_origins_follow_the_papers_rule():
    assert origins(224, 224, 180) == [0]
    assert origins(225, 224, 180) == [0, 1]
    assert origins(683, 224, 180) == [0, 153, 306, 459]


@given(st.integers(1, 3000), st.integers(1, 700), st.integers(1, 2000))
def test_every_pixel_is_covered_for_any_stride(length, window, stride):
    starts = origins(length, window, stride)
    assert starts[0] == 0 and starts[-1] == max(length - window, 0)
    assert all(0 < gap <= window for gap in np.diff(starts))


@given(sides, sides, small, st.integers(2, 40), st.integers(1, 9))
def test_stitching_a_known_answer_is_exact(width, height, window, stride, batch):
    photo = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    stitched = np.concatenate(list(stitch(photo, BrightestChannel(), window, stride, batch)), 1)
    np.testing.assert_array_equal(stitched * 256, photo.transpose(2, 0, 1))


@given(sides, sides, small, st.integers(3, 40), st.integers(1, 9))
def test_overlaps_are_averaged(width, height, window, stride, batch):
    def own_position(windows, positions):
        return np.broadcast_to(positions[..., None, None], (len(windows), 2, *windows.shape[1:3]))

    sums, counts = np.zeros((2, height, width)), np.zeros((height, width))
    for x, y in grid((width, height), window, stride):
        sums[:, y : y + window, x : x + window] += np.reshape([x / width, y / height], (2, 1, 1))
        counts[y : y + window, x : x + window] += 1
    bands = stitch(np.zeros((height, width, 3)), own_position, window, stride, batch)
    np.testing.assert_allclose(np.concatenate(list(bands), 1), sums / counts, atol=1e-5)


@given(sides, sides, st.integers(0, 2), st.sampled_from([0, 20]))
def test_a_photo_of_any_size_gets_a_mask_of_its_size(width, height, colour, max_side):
    photo = np.full((height, width, 3), np.eye(3)[colour] * 200, np.uint8)
    segmenter = Segmenter(BrightestChannel(32), RGB, Settings(32, 24, min_side=32, max_side=max_side))
    np.testing.assert_array_equal(segmenter.predict(photo).mask, np.full((height, width), colour))


def test_a_scaled_photo_comes_back_in_place():
    rows, columns = np.indices((300, 450))
    truth = (np.hypot(rows - 100, columns - 300) < 80) + 2 * (columns + rows < 150)
    photo = (np.eye(3)[truth] * 255).astype(np.uint8)
    segmenter = Segmenter(BrightestChannel(32), RGB, Settings(32, 24, min_side=32, max_side=150))
    assert (segmenter.predict(photo).mask == truth).mean() > 0.998


@given(st.integers(1, 7), st.integers(0, 99))
def test_winner_is_the_argmax(classes, seed):
    planes = np.random.default_rng(seed).integers(0, 4, (classes, 5, 6), np.uint8)
    ids, best = winner(planes)
    np.testing.assert_array_equal(ids, planes.argmax(0))
    np.testing.assert_array_equal(best, planes.max(0))


def test_fading_leaves_no_step_where_windows_disagree():
    def left_or_right(windows, positions):
        return np.broadcast_to(positions[:, :1, None, None] > 0, (len(windows), 1, 32, 32)).astype(np.float32)

    (band,) = stitch(np.zeros((32, 48, 3)), left_or_right, 32, 16, 2, fade=True)
    ramp = np.interp(np.arange(48), [15, 32], [0, 1])
    np.testing.assert_allclose(band[0], np.broadcast_to(ramp, (32, 48)), atol=1e-6)
