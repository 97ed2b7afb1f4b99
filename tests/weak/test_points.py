from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scene_makers import scene

from damageseg.errors import UserError
from damageseg.formats.photos import Photo
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.runs.folder import Run
from damageseg.weak import saliency
from damageseg.weak.points import PointFinder, Points, PointSettings, draw_points

CPU = Runtime(torch.device("cpu"), "32-true")


def finder(run, *damage, **settings):
    return PointFinder(Run.open(run), damage, PointSettings(**settings), CPU)


@pytest.mark.parametrize("kind", ["fast", "paper"])
@pytest.mark.parametrize("box", [(0, 32, 48, 64), (48, 0, 96, 32)])
def test_points_land_on_the_damage_in_full_size_pixels(scenes_run, kind, box):
    points = finder(scenes_run, saliency=kind).find(Photo(scene(99, box), (960, 640)))
    assert (points.name, points.xy.shape) == ("collapsed", (12, 2))
    assert np.all((points.xy >= np.multiply(box[:2], 10)) & (points.xy <= np.multiply(box[2:], 10)))


def test_points_follow_the_photo_and_the_seed_and_not_the_order(scenes_run):
    first, second = (Photo.from_array(scene(seed, (10, 10, 50, 42))) for seed in (98, 99))
    one, other, reseeded = finder(scenes_run), finder(scenes_run), finder(scenes_run, seed=-1)
    one.find(first)
    assert one.find(second).xy.tolist() == other.find(second).xy.tolist() != reseeded.find(second).xy.tolist()


def test_an_undamaged_photo_gets_no_points_and_costs_no_saliency(scenes_run):
    plain, reversed_roles = finder(scenes_run), finder(scenes_run, "INTACT")
    plain.saliency = None
    points = plain.find(photo := Photo.from_array(scene(99)))
    assert (points.name, points.xy.shape) == (None, (0, 2))
    assert reversed_roles.find(photo).name == "intact" and reversed_roles.fingerprint != plain.fingerprint


def test_the_papers_saliency_is_its_equation_on_the_published_network(scenes_run, monkeypatch):
    model, square = ClassificationModel.load(Run.open(scenes_run)), scene(1, (0, 0, 40, 40), (84, 84))
    kept = np.array([np.roll(np.arange(36), shift)[:18] for shift in (0, 9, 18)])
    monkeypatch.setattr(saliency, "choose_masks", lambda *_: kept)
    found = saliency.Saliency(model, saliency.SAMPLINGS["paper"], CPU)(square, 1, None)

    whole, tuned = model.embedder.model, model.network.encoder
    whole.encoder.layer[2], whole.encoder.layer[3], whole.layernorm = *tuned.blocks, tuned.norm
    pixels, masks, scores = torch.tensor(square).permute(2, 0, 1)[None] / 255, np.zeros((3, 36)), []
    for mask, patches in zip(masks, kept, strict=True):
        mask[patches] = 1
        with whole.embeddings.register_forward_hook(lambda _, __, out, at=patches: out[:, [0, *at + 1]]):
            tokens = whole(model.embedder.normalise(pixels)).last_hidden_state
        scores.append(model.network.head(tokens[:, 1:].mean(1)).softmax(1)[0, 1].item())
    np.testing.assert_allclose(found.ravel(), scores @ masks / masks.sum(0), atol=1e-5)


@given(st.integers(0, 2**32), st.floats(0, 0.99), st.integers(1, 30))
def test_points_are_distinct_places_over_the_threshold_of_the_scaled_map(seed, threshold, count):
    rng = np.random.default_rng(seed)
    scaled = rng.permutation(np.linspace(0, 1, 35)).reshape(5, 7)
    xy = draw_points(scaled / 8 + 0.5, (70, 100), PointSettings(count, threshold), rng)
    values = scaled[(xy[:, 1] // 20).astype(int), (xy[:, 0] // 10).astype(int)]
    assert len(set(values)) == len(xy) >= min(count, np.sum(scaled > threshold + 1e-9))
    assert len(xy) <= count and values.min() >= threshold - 1e-9


@pytest.mark.parametrize("wrong", [{"count": 0}, {"threshold": 1}, {"threshold": np.nan}, {"saliency": "x"}])
def test_settings_out_of_range_are_refused(wrong):
    with pytest.raises(UserError):
        PointSettings(**wrong)


def test_a_run_or_class_that_gives_no_points_is_refused_with_the_classes(scenes_run):
    with pytest.raises(UserError, match="'intact', 'collapsed'"):
        finder(scenes_run, "burnt")
    with pytest.raises(UserError, match=r"'Building', 'Damage'.*scenes\.yaml"):
        finder(Path(__file__).parents[1] / "fixtures" / "format-1" / "fast")


def test_a_mask_that_is_mostly_not_salient_is_cut_to_where_it_is():
    margin = np.where(np.arange(8) < 2, 0.5, -0.5) * np.ones((6, 1))
    patch, wall = np.full((2, 8, 8), -9.0)
    patch[:2, :3], wall[3:6] = 9, 9
    expected = patch > 0
    expected[3:6, :2] = True
    found = Points(np.zeros((2, 2)), "a", margin).joined(np.stack([patch, wall]), (8, 6))
    np.testing.assert_array_equal(found > 0, expected)
    uncut = Points(np.zeros((2, 2)), "a", margin + 0.5).joined(np.stack([patch, wall]), (8, 6))
    np.testing.assert_array_equal(uncut > 0, (patch > 0) | (wall > 0))
