"""Datasets as people and their tools really leave them."""

import base64
import json
import logging
import shutil

import numpy as np
import pytest
from dataset_makers import names, samples, write_cvat, write_masks, write_photo

from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.photo_search import find_photos
from damageseg.formats.scheme_file import read_scheme


def load(root, **options):
    return load_labelled([root], classes="war3", **options)


def write_labelme(folder, count):
    for n in range(count):
        write_photo(photo := folder / f"{n}.png", n)
        shapes = [{"label": "Damage", "shape_type": "rectangle", "points": [[0, 0], [5, 5]]}]
        embedded = base64.b64encode(photo.read_bytes()).decode()
        document = {"shapes": shapes, "imagePath": photo.name, "imageData": embedded}
        photo.with_suffix(".json").write_text(json.dumps(document))
    return folder


def test_a_zipped_folder_is_the_folder(tmp_path):
    folder = write_labelme(tmp_path / "zipped" / "My survey", 4)
    write_photo(folder.parent / "__MACOSX" / "._0.png", 0)
    archive = shutil.make_archive(tmp_path / "survey", "zip", folder.parent)
    expected = names(load(folder, group_by="folder"))
    assert expected["val"] and names(load(archive, group_by="folder")) == expected


def test_one_damaged_file_among_embedded_photos_is_named(tmp_path):
    for photo in list(write_labelme(tmp_path, 3).glob("*.png")):
        photo.unlink()
    (tmp_path / "1.json").write_text('{"shapes": [')
    (problem,) = load(tmp_path).problems
    assert "1.json" in problem


def test_a_black_mask_from_cvat_is_a_photo_with_no_labels(tmp_path):
    write_masks(tmp_path, [[[0, 1]], [[0, 0]], [[2, 1]]])
    assert len(samples(load(tmp_path))) == 3
    (tmp_path / "masks").rename(tmp_path / "SegmentationClass")
    assert [sample.name for sample in samples(load(tmp_path))] == ["p0.jpg", "p2.jpg"]
    assert len(samples(load(tmp_path, empty="keep"))) == 3


def test_files_that_are_left_out_are_counted(tmp_path, caplog):
    shutil.copy(write_cvat(tmp_path, 2) / "annotations.xml", tmp_path / "annotations (1).xml")
    assert "Skipped other CVAT files beside annotations.xml: 1." in load(tmp_path).notes
    (tmp_path / "raw.DNG").touch()
    with caplog.at_level(logging.INFO):
        assert len(find_photos([tmp_path])) == 2
    assert "not read as photos (.dng, .xml): 3." in caplog.text


def test_a_mask_export_keeps_the_tasks_that_have_no_subset(tmp_path):
    write_masks(tmp_path, [[[1]]] * 3)
    (lists := tmp_path / "ImageSets" / "Segmentation").mkdir(parents=True)
    for n, subset in enumerate(["Train", "default", "Validation"]):
        (lists / f"{subset}.txt").write_text(f"p{n}\n")
    assert names(load(tmp_path)) == {"train": ["p0.jpg", "p1.jpg"], "val": ["p2.jpg"], "test": []}


def test_names_in_a_windows_code_page_are_the_cause_given(tmp_path):
    write_photo(tmp_path / "photos" / "house.png", 0)
    shutil.make_archive(tmp_path / "a", "zip", tmp_path / "photos")
    archive = tmp_path / "a.zip"
    archive.write_bytes(archive.read_bytes().replace(b"house", "стена".encode("cp866")))
    with pytest.raises(UserError, match="file names that are not UTF-8"):
        load(archive)


def test_slips_in_typed_files_do_not_become_class_names(tmp_path):
    root = write_masks(tmp_path / "data", [np.eye(4)], "background:0,0,0::\ncrack,128,0,0::")
    with pytest.raises(UserError, match="line 2"):
        load_labelled([root], classes="auto")
    (path := tmp_path / "classes.yaml").write_text("classes:\n- name: Other\n- name:Crack")
    with pytest.raises(UserError, match="space after"):
        read_scheme(path)
