import logging
import os
import shutil
import sys

import pytest
from scene_makers import save_scene

from damageseg.errors import UserError
from damageseg.formats.readers.sorted_photos import read_sorted
from damageseg.formats.scene_schemes import folder_scheme, scene_damage


def write(root, *names, seeds=None):
    for seed, name in zip(seeds or range(len(names)), names, strict=True):
        save_scene(root / name, seed)
    return root


def found(*roots):
    return sorted((photo.label, photo.split or "") for photo in read_sorted(roots))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "layout",
    ["{split}/{label}", "{label}/{split}", "day 1/images/{split}/{label}/street", "{split}/{label}/a/b"],
)
def test_a_photo_has_the_class_and_split_of_its_folders(tmp_path, layout, zipped):
    wanted = [("collapsed", "train"), ("collapsed", "val"), ("intact", "test"), ("intact", "train")]
    spelled = {"train": "Training", "val": "VALID", "test": "test"}
    root = write(
        tmp_path / "data",
        *(layout.format(label=label, split=spelled[split]) + "/1.JPG" for label, split in wanted),
    )
    write(root, "__MACOSX/intact/1.jpg", ".thumbnails/1.png", seeds=[8, 9])
    (root / "Thumbs.db").touch()
    if zipped:
        root = tmp_path / shutil.make_archive(str(root), "zip", tmp_path, "data")
    assert found(root) == wanted


def test_a_photo_counts_once_and_a_held_out_copy_never_trains(tmp_path):
    names = (
        "train/a/1.png",
        "val/A/copy.png",
        "train/b/2.png",
        "train/b/2 (1).png",
        "test/b/3.png",
        "val/b/3.png",
    )
    first = write(tmp_path / "first", *names, seeds=[1, 1, 2, 2, 3, 3])
    assert found(first) == [("A", "val"), ("b", "test"), ("b", "train")]
    corrected = write(tmp_path / "corrected", "b/1.png", seeds=[1])
    assert found(first, corrected) == [("b", "test"), ("b", "train"), ("b", "val")]


@pytest.mark.parametrize("added", ["more", "more/collapsed"])
def test_an_added_folder_may_hold_one_class(tmp_path, added):
    first = write(tmp_path / "first", "intact/1.png", "collapsed/2.png")
    write(tmp_path / "more", "collapsed/north/3.png", "collapsed/south/4.png", seeds=[3, 4])
    assert [label for label, _ in found(first, tmp_path / added)] == ["collapsed"] * 3 + ["intact"]


def test_a_known_class_tells_the_classes_from_the_places_above_them(tmp_path):
    write(tmp_path, "north/intact/1.png", "north/burnt/2.png", "south/burnt/3.png")
    assert sorted(photo.label for photo in read_sorted([tmp_path], ["intact"])) == [
        "burnt",
        "burnt",
        "intact",
    ]


def test_a_known_class_may_lie_higher_than_the_others(tmp_path):
    write(tmp_path, "intact/1.png", "damaged/burnt/2.png", "damaged/fallen/3.png")
    known = ["burnt", "fallen", "intact"]
    assert sorted(photo.label for photo in read_sorted([tmp_path], known)) == known


@pytest.mark.parametrize("stray", ["later.png", "north/later.png", "north/Unsorted/later.png"])
def test_unsorted_photos_are_left_out_aloud_and_make_no_place_a_class(tmp_path, caplog, stray):
    write(tmp_path, "north/intact/1.png", "south/burnt/2.png", stray)
    with caplog.at_level(logging.WARNING, "damageseg"):
        assert sorted(photo.label for photo in read_sorted([tmp_path], ["intact"])) == ["burnt", "intact"]
    assert "later.png" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_utf8_become_text(tmp_path):
    [photo] = read_sorted([write(tmp_path, os.fsdecode(b"\xe4\xee\xec/\xe0.png"))])
    assert (photo.label, photo.name) == ("%E4%EE%EC", "%E4%EE%EC/%E0.png")


@pytest.mark.parametrize(
    ("names", "seeds", "said"),
    [
        (["a/1.png", "b/2.png"], [1, 1], "a/1.png and b/2.png"),
        (["1.png", "train/2.png"], None, "no photos in folders"),
        (["images/1.png", "masks/1.png"], None, "images/, which is no class"),
        (
            ["north/ok/1.png", "north/bad/2.png", "south/ok/3.png"],
            None,
            "'north', 'south', or .* 'bad', 'ok'",
        ),
        ([], None, "no folder or zip"),
    ],
)
def test_folders_that_give_no_sound_labels_are_refused(tmp_path, names, seeds, said):
    with pytest.raises(UserError, match=said):
        found(write(tmp_path / "data", *names, seeds=seeds))


@pytest.mark.parametrize(
    ("labels", "names", "damage"),
    [
        (["collapsed", "Collapsed", "No-Damage", "ignore"], ["No-Damage", "collapsed"], [1]),
        (["intact", "collapsed", "people"], ["intact", "collapsed", "people"], []),
        (["intact", "collapsed", "debris"], ["intact", "collapsed", "debris"], []),
        (["Roof", "Debris"], ["Debris", "Roof"], [0]),
        (["b", "a"], ["a", "b"], []),
    ],
)
def test_damage_is_inferred_only_where_the_names_leave_no_doubt(labels, names, damage):
    scheme = folder_scheme(labels)
    assert (scheme.names, scheme.ids("damage")) == (names, damage)


def test_there_must_be_two_classes_and_one_that_is_not_damage():
    with pytest.raises(UserError, match="'intact'"):
        folder_scheme(["intact", "INTACT"])
    with pytest.raises(UserError, match="All of 'a', 'b'"):
        scene_damage(folder_scheme(["a", "b"]), ["A", "b"])
