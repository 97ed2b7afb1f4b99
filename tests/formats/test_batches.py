"""A batch from `pick`, corrected in CVAT and exported, beside the dataset that it came from."""

import shutil
import zipfile

import pytest
from dataset_makers import box, names, write_cvat, write_photo

from damageseg.formats.cvat_batch import write_batch
from damageseg.formats.labelled import load_labelled
from damageseg.formats.photo_search import find_photos
from damageseg.formats.presets import PRESETS

SIZE = (200, 100)


def load(*roots, **options):
    return load_labelled(roots, classes="war3", **options)


def exported(folder, photos, subset):
    write_batch(batch := folder.with_suffix(".zip"), find_photos(photos), PRESETS["war3"], {})
    with zipfile.ZipFile(batch) as archive:
        copies = [name for name in archive.namelist() if name.endswith(".jpg")]
        shapes = dict.fromkeys(copies, box("Damage"))
        write_cvat(folder, shapes, meta=f"<subset>{subset}</subset>", size=SIZE)
        shutil.rmtree(folder / "images")
        archive.extractall(folder / "images", copies)
    return folder


@pytest.mark.parametrize("first_subset", ["default", "Train", "Test"])
@pytest.mark.parametrize("subset", ["", "Train", "Validation", "Test"])
def test_a_batch_trains_whatever_its_subset(tmp_path, first_subset, subset):
    first = write_cvat(tmp_path / "first", 10, [first_subset] * 10, size=SIZE)
    before = load(first)
    write_photo(new := tmp_path / "first/images" / first_subset / "new.png", 99, SIZE)
    batch = exported(
        tmp_path / "batch", [new, *(found[0].photo for found in before.splits.values() if found)], subset
    )
    stored = {sample.digest: split for split, found in before.splits.items() for sample in found}
    for earlier in (None, stored):
        after = load(first, batch, earlier_split=earlier)
        assert names(after) == names(before) | {"train": [*names(before)["train"], "new.jpg"]}
        assert after.splits["val"][0].shapes[0].label == "Damage"


def test_copies_of_photos_that_share_a_stem_leak_nothing(tmp_path):
    first = write_cvat(tmp_path / "first", {"a.jpg": box(), "a.png": box()}, size=SIZE)
    batch = exported(tmp_path / "batch", [first / "images"], "")
    assert names(load(first, batch)) == names(load(first))


def test_a_copy_keeps_the_building_of_its_original(tmp_path):
    first = write_cvat(tmp_path / "first", 2, ["Train", "Validation"], size=SIZE)
    for seed, name in enumerate(["new.png", "unlisted.png"], 50):
        write_photo(tmp_path / "photos" / name, seed, SIZE)
    (table := tmp_path / "survey.csv").write_text("photo,building\np000.png,A\np001.png,B\nnew.png,B\n")
    labelled = load(first, exported(tmp_path / "batch", [tmp_path / "photos"], ""), group_by=str(table))
    assert names(labelled)["train"] == ["p000.png", "unlisted.jpg"]
    assert "Of no known building, and each split by itself: 1 of the photos." in labelled.notes


def test_a_run_knows_the_copies_of_its_photos_without_their_dataset(tmp_path):
    before = load(write_cvat(tmp_path / "first", 10, size=SIZE))
    stored = {sample.digest: split for split, found in before.splits.items() for sample in found}
    batch = exported(tmp_path / "batch", [tmp_path / "first/images/default"], "")
    again = load(batch, earlier_split=stored, seed=1)
    assert names(again)["val"] == [name.replace(".png", ".jpg") for name in names(before)["val"]]
    assert names(load(batch, seed=1))["val"] != names(again)["val"]
