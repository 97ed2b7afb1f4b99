"""What Windows and macOS ask: loaders that survive being spawned, and nothing that Apple's GPUs get wrong."""

import pickle

import pytest
import torch
from grade_makers import write_xbd
from scene_makers import write_scenes
from torch import nn
from torch.utils._pytree import tree_leaves

from damageseg.data.boxes import BoxData
from damageseg.data.footprints import FootprintData
from damageseg.data.grades import GradesData
from damageseg.data.scenes import ScenesData
from damageseg.data.segmentation import SegmentationData
from damageseg.tasks.base import contiguous_batch_norms

WINDOWS = {"window": 56, "stride": 56}
TOKENS = {**WINDOWS, "embedder": True, "token_depths": [1.0], "views": 2}
CROPS = {"side": 28, "span": 28, "jitter": 4, "turns": True}
DATA = {
    "photos": (SegmentationData, {**WINDOWS, "classes": "war3", "copy_paste": 1.0}),
    "photo tokens": (SegmentationData, {**TOKENS, "classes": "war3"}),
    "tiles": (FootprintData, WINDOWS),
    "tile tokens": (FootprintData, TOKENS),
    "crops": (GradesData, CROPS),
    "crop features": (GradesData, {**CROPS, "embedder": True}),
    "scenes": (ScenesData, {"side": 28}),
    "scene tokens": (ScenesData, {"side": 28, "embedder": True}),
    "boxes": (BoxData, {"max_side": 64}),
}


@pytest.fixture(scope="module")
def xbd(tmp_path_factory):
    return write_xbd(tmp_path_factory.mktemp("xbd"), {"train": ["kherson-flood"] * 3})


@pytest.mark.parametrize("name", DATA)
def test_a_spawned_worker_gives_the_same_batch_and_no_float64(name, sample_data, xbd, tiny_configs, tmp_path):
    kind, options = DATA[name]
    embedder = {"embedder": str(tiny_configs / "dinov2")} if "embedder" in options else {}
    roots = {FootprintData: xbd, GradesData: xbd, ScenesData: write_scenes(tmp_path, each=3)}
    data = kind(str(roots.get(kind, sample_data)), **options | embedder)
    data.setup("fit")
    loader = data.train_dataloader()
    batch, draws = next(iter(loader)), next(iter(loader.batch_sampler))

    dataset, collate, _ = pickle.loads(
        pickle.dumps((loader.dataset, loader.collate_fn, loader.worker_init_fn))
    )
    torch.testing.assert_close(collate([dataset[draw] for draw in draws]), batch, rtol=0, atol=0)
    assert torch.float64 not in {part.dtype for part in tree_leaves(batch)}


def test_batch_norms_can_be_kept_from_channels_last_maps():
    network, layouts = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)), []
    network[1].register_forward_hook(lambda _, inputs, output: layouts.append(inputs[0].is_contiguous()))
    pixels = torch.rand(2, 8, 8, 3).permute(0, 3, 1, 2)
    expected = network(pixels)
    contiguous_batch_norms(network)
    torch.testing.assert_close(network(pixels), expected)
    assert layouts == [False, True]
