from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer
from tiny_models import save_backbone
from transformers import AutoConfig, AutoModel

from damageseg.classes import Scheme, SchemeClass
from damageseg.data.classification import ClassificationData
from damageseg.data.drawing import assign_splits, balancing_weights, draw_groups, undersample
from damageseg.data.items import Group
from damageseg.inference.crops import Crop
from damageseg.models.embedder import load_embedder
from damageseg.models.features import Extractor, Features
from damageseg.models.runtime import Runtime
from damageseg.tasks.classification import Classification


@dataclass(eq=False)
class Photo(Group):
    def pixels_key(self):
        return "test photo", self.digest

    def items_key(self):
        return None

    def decode(self):
        pixels = np.random.default_rng(int(self.digest)).integers(0, 100, (1, 28, 28, 3), np.uint8)
        pixels[..., self.labels[0]] += 150
        return pixels

    def cut(self, pixels, item, view):
        return Crop(np.array(pixels), np.zeros((28, 28), np.uint8))


class Photos(ClassificationData):
    """All that another kind of classifier has to write."""

    task, item, unit = "colours", "photo", "photos"

    def find(self, stage):
        self.scheme = Scheme((SchemeClass("red", "#ff0000"), SchemeClass("green", "#00ff00")))
        self.inputs, self.shape = {}, (1, 28)
        return {Photo(f"{n}.jpg", str(n), "", np.array([int(n < 10)]), None): None for n in range(40)}


def test_the_module_trains_on_other_data_with_a_plain_trainer(tmp_path):
    data = Photos(tmp_path, None, None, 1, "weights", 0.2, 8, 8, 0)
    module = Classification(str(save_backbone(tmp_path, "dinov2")), lr=0.01)
    Trainer(accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False).fit(module, data)
    assert (module.task, module.metrics["confusion"]) == ("colours", [[6, 0], [0, 2]])
    assert np.bincount(data.training.labels, data.training.weights) == pytest.approx([16, 16])


def tiles(*counts):
    return [Group("", "", "", np.repeat(range(len(each)), each), None) for each in counts]


@given(st.integers(0, 2**40))
def test_validation_never_takes_the_tile_that_holds_most_of_a_grade(seed):
    flooded, *others = groups = tiles((0, 30), *[(25, 1)] * 9)
    drawn = draw_groups(groups, 0.2, seed)
    assert flooded not in drawn and 2 <= len(drawn) <= 3
    assert len(draw_groups(others[:2], 0.5, seed)) == 1 and not draw_groups(others[:1], 0.5, seed)


def test_what_an_earlier_run_trained_on_never_validates():
    *old, new = groups = [Group("", str(n), "", np.array([0, 1]), None) for n in range(6)]
    earlier = {group.digest: "train" for group in old}
    assert assign_splits(dict.fromkeys(groups), earlier, 0.2, 0, False)["val"] == [new]
    assert assign_splits(dict.fromkeys(old), earlier, 0.2, 0, False)["val"] == []


@pytest.mark.parametrize("kind", ["vit", "deit", "dinov2"])
def test_cached_features_are_those_of_the_backbone_as_published(kind, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = AutoConfig.for_model(kind, image_size=32, patch_size=16, initializer_range=0.3, **sizes)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    features = Features(load_embedder(str(tmp_path), side=64))
    images = torch.randint(256, (3, 1, 64, 64, 3), dtype=torch.uint8)
    outlines = images[:, 0, ..., 0]
    found = Extractor(features, Runtime(torch.device("cpu"), "32-true"), 2)(images.numpy(), outlines.numpy())
    np.testing.assert_allclose(found, features(images, outlines), atol=5e-3)


def test_weights_keep_one_disaster_from_defining_a_grade():
    cells = np.repeat([0, 1, 2, 3], [2000, 200, 30, 1])
    flood, storm, stray, other_grade = np.bincount(cells, balancing_weights(cells // 3, cells % 3))
    assert flood + storm + stray == pytest.approx(other_grade)
    assert storm < flood < 1.1 * storm


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(0, 99))
def test_undersampling_keeps_as_many_of_each_class_as_the_rarest_has(labels, seed):
    kept = undersample(np.array(labels), seed).tolist()
    assert len(set(kept)) == len(kept)
    assert sorted(labels[index] for index in kept) == sorted([*set(labels)] * min(map(labels.count, labels)))
