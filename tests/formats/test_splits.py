import shutil

import pytest
from dataset_makers import box, names, samples, write_cvat, write_masks
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.model_selection import train_test_split

from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.splits import draw_validation


def load(*roots, **options):
    return load_labelled(roots, classes="war3", **options)


def counts(labelled):
    return [len(split) for split in labelled.splits.values()]


def stored(labelled):
    return {sample.digest: split for split, found in labelled.splits.items() for sample in found}


@given(st.integers(2, 400), st.integers(0, 2**32 - 1))
def test_the_draw_is_scikit_learns(count, seed):
    _, expected = train_test_split(range(count), test_size=0.15, random_state=seed)
    assert draw_validation(range(count), seed) == sorted(expected)


@given(st.lists(st.integers(0, 6), min_size=2).filter(lambda groups: len(set(groups)) > 1))
def test_a_draw_takes_whole_groups_and_leaves_some(groups):
    drawn = draw_validation(groups, 0)
    taken = {groups[position] for position in drawn}
    assert set() < taken < set(groups)
    assert drawn == [position for position, group in enumerate(groups) if group in taken]


def test_the_draw_runs_over_file_order(tmp_path):
    photos = [f"{n}.png" for n in range(20, 0, -1)]
    _, expected = train_test_split(photos, test_size=0.15, random_state=1212)
    assert set(names(load(write_cvat(tmp_path, dict.fromkeys(photos, box()))))["val"]) == set(expected)


@pytest.mark.parametrize(
    ("subsets", "expected"),
    [
        (["default"] * 10, [8, 2, 0]),
        (["Train"] * 10, [8, 2, 0]),
        (["Test"] * 10, [8, 2, 0]),
        (["Train"] * 6 + ["Test"] * 4, [5, 1, 4]),
        (["Train"] * 3 + ["default"] * 2 + ["Validation"] * 4 + ["Test"], [5, 4, 1]),
    ],
)
def test_subsets_leave_something_to_train_and_validate_on(tmp_path, subsets, expected):
    labelled = load(write_cvat(tmp_path, 10, subsets))
    assert counts(labelled) == expected
    assert names(load(tmp_path, earlier_split=stored(labelled), seed=1)) == names(labelled)


def test_a_test_task_is_what_it_says_for_another_run_or_beside_a_training_task(tmp_path):
    test = write_cvat(tmp_path / "a", 4, meta="<subset>Test</subset>")
    assert counts(load(test, earlier_split={"other": "val"})) == [0, 0, 4]
    main = write_cvat(tmp_path / "b", 10, meta="<subset>Train</subset>", first_seed=50)
    assert counts(load(main, test)) == [8, 2, 4]
    assert counts(load(test, main)) == [8, 2, 4]


def test_an_empty_val_list_stays_empty(tmp_path):
    (write_masks(tmp_path, [[[1]]] * 3) / "val.txt").write_text("\n")
    assert counts(load(tmp_path)) == [3, 0, 0]


@pytest.mark.parametrize("subset", ["default", "Train", "Test"])
def test_later_batches_go_to_training(tmp_path, subset):
    first = write_cvat(tmp_path / "a", 10, [subset] * 10)
    batch = write_cvat(tmp_path / "b", 10, first_seed=50)
    before = load(first)
    for earlier in (None, stored(before)):
        after = load(first, batch, earlier_split=earlier)
        assert names(after)["val"] == names(before)["val"] and counts(after) == [18, 2, 0]


def test_the_earlier_split_holds_when_a_dataset_grows(tmp_path):
    before = load(write_cvat(tmp_path / "a", 10))
    grown = load(write_cvat(tmp_path / "b", 30), earlier_split=stored(before))
    assert names(grown)["val"] == names(before)["val"] and counts(grown) == [28, 2, 0]
    unrelated = write_cvat(tmp_path / "c", 10, first_seed=50)
    assert counts(load(unrelated, earlier_split=stored(before))) == [8, 2, 0]


def test_what_an_earlier_run_held_out_never_trains(tmp_path):
    root = write_cvat(tmp_path, 4, ["Train"] * 3 + ["Validation"])
    earlier = {samples(load(root))[0].digest: "test"}
    assert names(load(root, earlier_split=earlier))["train"] == ["p001.png", "p002.png"]


def test_a_photo_in_two_splits_is_kept_out_of_training(tmp_path):
    write_cvat(tmp_path, 3, ["Validation", "Train", "Train"])
    shutil.copy(tmp_path / "images/Validation/p000.png", tmp_path / "images/Train/p001.png")
    labelled = load(tmp_path)
    assert names(labelled) == {"train": ["p002.png"], "val": ["p000.png"], "test": []}
    assert "p000.png (val), p001.png (train)" in labelled.flaws[0]


def test_a_batch_of_photos_saved_again_corrects_labels_and_leaks_nothing(tmp_path):
    size = (200, 100)
    first = write_cvat(tmp_path / "a", 3, ["Validation", "Train", "Train"], size=size)
    corrected = {f"p00{n}.jpg": box("Damage") for n in range(3)}
    batch = write_cvat(tmp_path / "b", corrected, size=size)
    Image.open(first / "images/Validation/p000.png").rotate(180).save(batch / "images/default/p002.jpg")
    before, after = load(first), load(first, batch)
    assert names(after) == {"train": ["p001.png", "p002.png", "p002.jpg"], "val": ["p000.png"], "test": []}
    labels = [sample.shapes[0].label for sample in after.splits["val"] + after.splits["train"]]
    assert labels == ["Damage", "Damage", "Building", "Damage"]
    assert stored(before).items() <= stored(after).items()


def test_a_building_stays_in_one_split(tmp_path):
    photos = {f"house {house}/{n}.png": box() for house in range(7) for n in range(3)}
    first = write_cvat(tmp_path / "a", photos)
    val = names(load(first, group_by="folder"))["val"]
    (house,) = {name.partition("/")[0] for name in val}
    assert len(val) == 3
    batch = write_cvat(tmp_path / "b", {f"{house}/new.png": box(), "alone.png": box()}, first_seed=50)
    labelled = load(first, batch, group_by="folder")
    assert names(labelled)["val"] == val and counts(labelled) == [19, 3, 0]


def test_photos_without_labels(tmp_path):
    write_cvat(tmp_path, {"a.png": box("Damage"), "b.png": "", "c.png": '<tag label="x"/>'})
    assert "Skipped photos with no labels: 2." in load(tmp_path).notes
    with pytest.raises(UserError, match=r"--data\.empty keep"):
        load_labelled([tmp_path], classes="auto")
    for empty, expected in (("keep", 3), ("skip", 1)):
        assert len(samples(load_labelled([tmp_path], classes="auto", empty=empty))) == expected
