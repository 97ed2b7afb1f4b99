import json

import numpy as np
import pytest
import torch
import transformers
from command_line import cli
from hypothesis import given
from hypothesis import strategies as st

from damageseg.formats.shapes import Ellipse, Polygon
from damageseg.models.runtime import Runtime
from damageseg.models.sam import Sam
from damageseg.weak.cutouts import Cutout, is_box

CPU = Runtime(torch.device("cpu"), "32-true")


@pytest.mark.parametrize("prompts", [[[20, 30], [100, 70]], [[10, 20, 90, 60], [50, 5, 120, 90]]])
def test_at_full_size_it_answers_as_transformers_does(tiny_sam, prompts):
    pixels = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    sizes = {"size": {"longest_edge": 128}, "pad_size": {"height": 128, "width": 128}}
    processor = transformers.SamProcessor(transformers.SamImageProcessor(**sizes))
    asked = {"input_boxes": [prompts]} if len(prompts[0]) == 4 else {"input_points": [[[p] for p in prompts]]}
    with torch.no_grad():
        expected = transformers.SamModel.from_pretrained(tiny_sam)(
            **processor(pixels, **asked, return_tensors="pt")
        )
    best, chosen = expected.iou_scores[0].max(1)

    sam = Sam(str(tiny_sam), CPU)
    answers = sam.answer(sam.encode(pixels, 128), (256, 192), 2 * np.array(prompts, float))
    masks = expected.pred_masks[0, [0, 1], chosen].numpy()
    assert np.abs(masks[0] - masks[1]).max() > 0.1
    np.testing.assert_allclose(answers.logits, masks, atol=0.01)
    np.testing.assert_allclose(answers.confidences, best, atol=0.01)
    assert answers.scale == 32 / 256


@pytest.mark.parametrize("size", [(1, 1), (500, 3), (33, 70), (96, 64)])
def test_the_answer_covers_a_photo_of_any_shape(tiny_sam, size):
    sam = Sam(str(tiny_sam), CPU)
    encoded = sam.encode(np.zeros((*size[::-1], 3), np.uint8), sam.side_for(size, 100))
    answers = sam.answer(encoded, size, np.zeros((20, 2)))
    assert len(answers.logits) == 20
    assert (np.array(size) * answers.scale <= np.array(answers.logits.shape[:0:-1]) + 1e-6).all()


@given(st.floats(20, 60), st.floats(15, 45), st.floats(5, 15), st.floats(0, 180))
def test_a_cutout_is_its_logits_within_its_box(x, y, radius, degrees):
    scale, (xs, ys) = 0.5, np.meshgrid(np.arange(80) + 0.5, np.arange(60) + 0.5)
    cells = np.meshgrid(np.arange(40) + 0.5, np.arange(30) + 0.5)
    logits = radius - np.hypot(cells[0] / scale - x, cells[1] / scale - y)
    box = Polygon.rectangle("a", 0, (25, 20, 60, 40), degrees)
    part = np.s_[7:55, 11:70]
    found = Cutout.of(box, logits, scale).covers(xs[part][0], ys[part][:, 0])
    depth = (radius - np.hypot(xs - x, ys - y))[part]
    expected = (depth > 0) & box.covers(xs[part][0], ys[part][:, 0])
    assert (found == expected)[np.abs(depth) > 0.4].all()
    assert is_box(box)


def test_only_right_angles_make_a_box():
    assert is_box(Polygon.through("a", 0, [0, 0, 4, 0, 4, 3, 0, 3, 0, 0]))
    for outline in ([0, 0, 4, 0, 5, 3, 0, 3], [0, 0, 4, 0, 4, 3], [0, 0, 4, 0, 4, 2, 2, 2, 2, 4, 0, 4]):
        assert not is_box(Polygon.through("a", 0, outline))
    assert not is_box(Ellipse("a", 0, 5, 5, 2, 2))


def test_real_sam_beats_filled_boxes_on_spalling(real_data, tmp_path):
    walls, data = real_data / "walls", tmp_path / "data"
    for kind, suffix in (("images", ".jpg"), ("masks", ".png")):
        (data / kind).mkdir(parents=True)
        for name in (walls / "train.txt").read_text().split()[::16]:
            file = name.rpartition(".")[0] + suffix
            (data / kind / file).write_bytes((walls / kind / file).read_bytes())
    (classes := tmp_path / "classes.yaml").write_text(
        "classes: [{name: Rest, labels: [background, crack]}, Spalling]"
    )
    (data / "labelmap.txt").write_bytes((walls / "labelmap.txt").read_bytes())
    cli("autolabel", data, "--boxes", "regions", "--classes", classes, "--out", tmp_path / "out")
    scores = json.loads((tmp_path / "out" / "metrics.json").read_text())["prompts"]
    filled, refined = (scores[source]["classes"]["Spalling"]["iou"] for source in ("filled boxes", "boxes"))
    assert refined > filled + 0.03
