import logging
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.jobs.sample import sample

WAR6 = ["Other", "Building", "Roof", "Damage", "Broken Window", "Damaged Roof"]
PHOTOS = 12


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    sample(folder, photos=PHOTOS)
    return folder


def read(folder, classes):
    """The scheme, photos and masks, in name order."""
    labelled = load_labelled([folder], classes=classes)
    assert labelled.problems == labelled.flaws == []
    samples = sorted((s for split in labelled.splits.values() for s in split), key=lambda s: s.name)
    photos = np.stack([Image.open(s.photo) for s in samples])
    return labelled.scheme, photos, np.stack([paint(s, labelled.scheme) for s in samples])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_it_is_a_cvat_export_with_every_kind_of_shape(export):
    root = ElementTree.parse(export / "annotations.xml").getroot()
    assert root.findtext("version") == "1.1"
    assert [name.text for name in root.iterfind("meta/task/labels/label/name")] == WAR6
    names = [image.get("name") for image in root.iter("image")]
    assert names == sorted(path.name for path in (export / "images/default").iterdir())
    assert {shape.tag for shape in root.iterfind("image/*")} == {"polygon", "box", "mask", "polyline"}


def test_all_classes_appear_and_some_streets_are_intact(export):
    _, _, masks = read(export, "war6")
    assert np.bincount(masks.ravel(), minlength=6).min() > 0.005 * masks.size
    assert [index for index, mask in enumerate(masks) if mask.max() < WAR6.index("Damage")] == [5, 11]


def test_every_scheme_paints_the_same_picture(export):
    _, _, six = read(export, "war6")
    assert np.array_equal(read(export, "war3")[2], np.array([0, 1, 1, 2, 2, 2])[six])
    scheme, _, auto = read(export, "auto")
    assert np.array_equal(np.array([WAR6.index(name) for name in scheme.names])[auto], six)


@pytest.mark.parametrize("name", WAR6)
def test_outlines_lie_on_the_edges_in_the_photo(export, name):
    _, photos, masks = read(export, "war6")
    for axis in (1, 2):
        contrast = np.abs(np.diff(photos.astype(np.int16), axis=axis)).sum(-1)
        outline = np.diff(masks == WAR6.index(name), axis=axis)
        by_shift = {shift: contrast[np.roll(outline, shift, axis)].mean() for shift in range(-3, 4)}
        assert max(by_shift, key=by_shift.get) == 0


def test_a_tree_in_front_of_a_house_is_background(export):
    _, _, masks = read(export, "war6")
    hidden = 0
    for image, mask in zip(ElementTree.parse(export / "annotations.xml").iter("image"), masks, strict=True):
        cover = {label: np.zeros_like(mask) for label in WAR6}
        for shape in image.iter("polygon"):
            points = np.array([point.split(",") for point in shape.get("points").split(";")], float)
            cv2.fillPoly(cover[shape.get("label")], [points.astype(np.int32)], 1)
        behind = cv2.erode(cover["Other"] & cover["Building"], np.ones((5, 5), np.uint8), borderValue=0) > 0
        assert not mask[behind].any()
        hidden += behind.sum()
    assert hidden > 1000


@pytest.mark.parametrize("width", [32, 96, 333])
def test_other_widths_keep_every_class(tmp_path, width):
    sample(tmp_path, photos=8, width=width)
    _, photos, masks = read(tmp_path, "war6")
    assert photos.shape == (8, round(width * 0.75), width, 3)
    assert np.unique(masks).tolist() == list(range(6))


def test_the_seed_decides_everything(tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        sample(tmp_path / name, photos=2, width=96, seed=seed)
    first = contents(tmp_path / "first")
    assert first == contents(tmp_path / "again")
    assert set(first.values()).isdisjoint(contents(tmp_path / "other").values())


def test_it_says_what_it_made_and_what_comes_next(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "damageseg"):
        sample(tmp_path / "my data", photos=1, width=96)
    assert "synthetic" in caplog.text
    assert f"damageseg fit --config fast.yaml --data.root '{tmp_path.as_posix()}/my data'" in caplog.text


@pytest.mark.parametrize("target", [".", "notes.txt", "notes.txt/data"])
def test_a_users_files_are_left_alone(tmp_path, target):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="Choose another folder"):
        sample(tmp_path / target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("option", "value"), [("photos", 0), ("width", 8), ("width", 10**6), ("seed", -1)])
def test_a_bad_option_is_named(tmp_path, option, value):
    with pytest.raises(UserError, match=f"--{option}"):
        sample(tmp_path / "data", **{option: value})
    assert not (tmp_path / "data").exists()
