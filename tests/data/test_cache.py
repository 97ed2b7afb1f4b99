import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from command_line import cli
from PIL import Image
from tiny_models import save_backbone

from damageseg.data.cache import cached, load
from damageseg.data.segmentation import SegmentationData


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def prepared(root, embedder):
    data = SegmentationData(str(root), classes="war3", embedder=str(embedder), window=64)
    data.setup("fit")
    return data.entries["train"] + data.entries["val"]


def test_a_second_setup_decodes_and_embeds_nothing(sample_data, tiny_configs, monkeypatch):
    first = prepared(sample_data, tiny_configs / "dinov2")
    for work in (
        "PIL.ImageFile.ImageFile.load",
        "damageseg.data.entries.paint",
        "damageseg.models.engine.Embed.__call__",
    ):
        monkeypatch.setattr(work, lambda *args, work=work: pytest.fail(f"{work} ran again"))
    assert [entry.context for entry in prepared(sample_data, tiny_configs / "dinov2")] == [
        e.context for e in first
    ]


def test_edited_labels_and_a_changed_embedder_are_never_stale(sample_data, tmp_path):
    shutil.copytree(sample_data, root := tmp_path / "data")
    before = prepared(root, save_backbone(tmp_path / "embedder", "dinov2", seed=0))
    assert any((load(entry.mask) == 2).any() for entry in before)
    text = (xml := root / "annotations.xml").read_text()
    for label in ("Damage", "Broken Window", "Damaged Roof", "Damaged roof"):
        text = text.replace(f'label="{label}"', 'label="Building"')
    xml.write_text(text)
    after = prepared(root, save_backbone(tmp_path / "embedder", "dinov2", seed=1))
    assert not any((load(entry.mask) == 2).any() for entry in after)
    assert not np.allclose(load(before[0].context), load(after[0].context))


def test_swapped_class_colours_are_never_stale(sample_data, tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / "data" / kind).mkdir(parents=True)
    for photo in sorted(sample_data.rglob("*.jpg"))[:3]:
        shutil.copy(photo, tmp_path / "data" / "images")
        Image.new("RGB", Image.open(photo).size, "red").save(
            tmp_path / "data" / "masks" / f"{photo.stem}.png"
        )
    for expected, colours in ((1, ("#ff0000", "#0000ff")), (2, ("#0000ff", "#ff0000"))):
        text = "classes: [{name: Other}, {name: A, color: '%s'}, {name: B, color: '%s'}]"
        (scheme := tmp_path / "classes.yaml").write_text(text % colours)
        data = SegmentationData(str(tmp_path / "data"), classes=str(scheme), window=64)
        data.setup("fit")
        assert (load(data.entries["train"][0].mask) == expected).all()


@pytest.mark.parametrize(
    "damage", [lambda good: b"", lambda good: good[:200], lambda good: good[:300] + b"x" + good[301:]]
)
def test_a_damaged_entry_is_rebuilt(damage):
    path = cached("photos", "key", lambda: np.arange(100))
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(load(cached("photos", "key", lambda: np.arange(100))), np.arange(100))


def test_of_those_that_race_one_makes_the_entry():
    made = []

    def make():
        made.append(1)
        time.sleep(0.05)
        return np.ones(3)

    with ThreadPoolExecutor(4) as pool:
        assert [load(path).sum() for path in pool.map(lambda _: cached("photos", 1, make), range(4))] == [
            3
        ] * 4
    assert made == [1]


def test_the_dataset_is_only_read(sample_data, tiny_configs):
    before = {path: path.stat().st_mtime_ns for path in sample_data.rglob("*")}
    prepared(sample_data, tiny_configs / "dinov2")
    assert {path: path.stat().st_mtime_ns for path in sample_data.rglob("*")} == before


def test_it_is_private_and_can_be_listed_and_cleared(cache):
    path = cached("photos", 1, lambda: np.zeros(2000, np.uint8))
    (mine := cache / "mine.txt").write_text("not part of it")
    if os.name == "posix":
        assert stat.S_IMODE(path.parents[1].stat().st_mode) == 0o700
    assert "2.1 kB" in cli("cache").output
    cli("cache", "--clear", "true")
    assert not path.exists() and mine.exists()
