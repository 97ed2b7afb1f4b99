"""COCO, LabelMe and YOLO."""

import base64
import json
import shutil

import numpy as np
import pytest
from dataset_makers import box, names, samples, write_cvat, write_photo
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_mask

from damageseg.classes import IGNORE, label_key
from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint


def load(root, classes="auto"):
    return load_labelled([root], classes=classes, empty="skip")


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def write_coco(root, *annotations, file="instances_default.json"):
    write_photo(root / "images" / "a.png", 0)
    document = {
        "images": [{"id": 7, "file_name": "a.png", "width": 20, "height": 10}],
        "categories": [{"id": 3, "name": "Damage"}],
        "annotations": [{"image_id": 7, "category_id": 3} | fields for fields in annotations],
    }
    (root / "annotations").mkdir()
    (root / "annotations" / file).write_text(json.dumps(document))
    return root


@settings(max_examples=40)
@given(arrays(bool, (10, 20)).filter(np.any))
def test_coco_rle_reads_as_pycocotools_wrote_it(tmp_path_factory, bitmap):
    rle = coco_mask.encode(np.asfortranarray(bitmap, np.uint8))
    outline = {"size": rle["size"], "counts": rle["counts"].decode()}
    labelled = load(write_coco(tmp_path_factory.mktemp("coco"), {"segmentation": outline}))
    (sample,) = samples(labelled)
    assert (paint(sample, labelled.scheme) == bitmap).all()
    left, top, width, height = coco_mask.toBbox(rle)
    assert sample.shapes[0].box == (left, top, left + width, top + height)


def test_coco_polygons_unite_and_boxes_stand_in(tmp_path):
    parts = {"segmentation": [[0, 0, 4, 0, 4, 4, 0, 4], [2, 2, 6, 2, 6, 6, 2, 6]]}
    turned = {"segmentation": [], "bbox": [10, 4, 6, 2], "attributes": {"rotation": 90}}
    labelled = load(write_coco(tmp_path, parts, turned))
    expected = np.zeros((10, 20))
    expected[:4, :4] = expected[2:6, 2:6] = expected[2:8, 12:14] = 1
    assert (paint(samples(labelled)[0], labelled.scheme) == expected).all()


def test_bad_coco_is_refused(tmp_path):
    with pytest.raises(UserError, match="panoptic"):
        load(write_coco(tmp_path / "a", {"segments_info": []}))
    with pytest.raises(UserError, match="not of the photo's size"):
        load(write_coco(tmp_path / "b", {"segmentation": {"size": [20, 10], "counts": [0, 200]}}))
    (tmp_path / "b/annotations/instances_default.json").write_text('{"images":' + "[" * 100_000)
    with pytest.raises(UserError, match="nested too deeply"):
        load(tmp_path / "b")


def test_labelme_finds_renamed_and_embedded_photos_and_reports_damaged_files(tmp_path):
    for n, name in enumerate(["renamed", "embedded", "damaged", "unlabelled"]):
        write_photo(tmp_path / f"{name}.png", n)
    shape = {"label": "Damage", "shape_type": "rectangle", "points": [[6, 4], [2, 1]]}
    document = {"shapes": [shape], "imagePath": "..\\old\\unlabelled.png", "imageData": None}
    (tmp_path / "renamed.json").write_text(json.dumps(document))
    content = base64.b64encode((tmp_path / "embedded.png").read_bytes()).decode()
    (tmp_path / "embedded.json").write_text(json.dumps(document | {"imageData": content}))
    (tmp_path / "embedded.png").unlink()
    (tmp_path / "damaged.json").write_text("")
    labelled = load(tmp_path)
    assert [sample.name for sample in samples(labelled)] == ["embedded.png", "renamed.png"]
    assert [paint(sample, labelled.scheme).sum() for sample in samples(labelled)] == [12, 12]
    assert ["damaged.json" in problem for problem in labelled.problems] == [True]
    assert "Skipped photos with no labels: 1." in labelled.notes


def write_yolo(root, *lines):
    for n, (folder, line) in enumerate(zip(["learn", "check"], lines, strict=True)):
        write_photo(root / folder / "images" / f"{folder}.png", n)
        (root / folder / "labels").mkdir()
        (root / folder / "labels" / f"{folder}.txt").write_bytes(line.encode())
    (root / "data.yaml").write_text("train: ../learn/images\nval: ../check/images\nnames: [Roof, Damage]")
    return root


def test_yolo_polygons_boxes_and_splits(tmp_path):
    labelled = load(write_yolo(tmp_path, "\r\n1 0 0 .5 0 .5 .2 0 .2\r\n", "0 .5 .5 .2 .4"), "war6")
    assert names(labelled) == {"train": ["learn.png"], "val": ["check.png"], "test": []}
    shapes = [(shape.label, shape.box) for sample in samples(labelled) for shape in sample.shapes]
    assert shapes == [("Roof", (8, 3, 12, 7)), ("Damage", (0, 0, 10, 2))]


@pytest.mark.parametrize("line", ["2 .5 .5 .2 .4", "0 .5 .5 .2 .4 .9", "0 5 5 9 5 9 9", "0 0,5 0,5 0,2 0,4"])
def test_a_bad_yolo_line_is_named(tmp_path, line):
    (problem,) = load(write_yolo(tmp_path, "0 .5 .5 .2 .4", f"\n{line}")).problems
    assert "check.txt cannot be read at line 2" in problem


def assert_same_masks(first, second, least):
    assert first.scheme.names == second.scheme.names
    for one, other in zip(samples(first), samples(second), strict=True):
        masks = paint(one, first.scheme), paint(other, first.scheme)
        for class_id in np.unique(masks):
            assert iou(masks[0] == class_id, masks[1] == class_id) >= least


def test_cvat_agrees_with_its_coco_export(real_data, tmp_path):
    root = real_data / "formats/cvat-and-coco"
    cvat = load(root / "cvat1.1")
    document = json.loads((root / "coco1.0/annotations/instances_default.json").read_text())
    ids = {c["id"]: cvat.scheme.label_ids.get(c["name"]) for c in document["categories"]}
    for sample in samples(cvat):
        (image,) = (image for image in document["images"] if image["file_name"] == sample.name)
        expected = np.zeros(sample.size[::-1], np.uint8)
        for annotation in (a for a in document["annotations"] if a["image_id"] == image["id"]):
            outline = annotation["segmentation"] or np.array([annotation["bbox"]])
            bitmap = coco_mask.decode(coco_mask.frPyObjects(outline, *expected.shape))
            expected[bitmap.reshape(*expected.shape, -1).any(2)] = ids[annotation["category_id"]]
        mask = paint(sample, cvat.scheme)
        assert all(iou(mask == class_id, expected == class_id) >= 0.98 for class_id in np.unique(expected))

    shutil.copytree(root / "cvat1.1/images", tmp_path / "images")
    shutil.copytree(root / "coco1.0/annotations", tmp_path / "annotations")
    assert_same_masks(cvat, load(tmp_path), 0.98)


@pytest.mark.parametrize("kind", ["LabelMe", "COCO"])
def test_labelme_and_its_coco_export_match_the_expected_masks(real_data, tmp_path, kind):
    root = real_data / "formats/labelme/instance_segmentation"
    (tmp_path / "JPEGImages").mkdir()
    for photo in root.glob("data_annotated/*.jpg"):
        shutil.copy(photo, tmp_path / "JPEGImages")
    shutil.copy(root / "data_dataset_coco/annotations.json", tmp_path)
    labelled = load(root if kind == "LabelMe" else tmp_path)
    classes = (root / "data_dataset_voc/class_names.txt").read_text().splitlines()
    assert len(samples(labelled)) == 3
    for sample in samples(labelled):
        expected = np.asarray(
            Image.open(root / f"data_dataset_voc/SegmentationClass/{sample.photo.stem}.png")
        )
        mask, counted = paint(sample, labelled.scheme), expected != IGNORE
        for value in np.unique(expected[counted]):
            class_id = labelled.scheme.label_ids[label_key(classes[value])]
            # LabelMe also paints each outline, which makes its regions half a pixel larger all round.
            assert iou((mask == class_id) & counted, expected == value) >= 0.9, classes[value]


def test_labelme_primitives(real_data):
    labelled = load(real_data / "formats/labelme/primitives")
    (sample,) = samples(labelled)
    areas = dict(zip(labelled.scheme.names, np.bincount(paint(sample, labelled.scheme).ravel()), strict=True))
    assert areas["rectangle"] == 100 * 100 + 151 * 102
    assert areas["circle"] == pytest.approx(np.pi * (30**2 + 41**2), rel=0.005)
    assert [shape.box for shape in sample.shapes if shape.label == "octagon"] == [(417, 305, 517, 405)]


def test_yolo_agrees_with_coco(real_data, tmp_path):
    root = real_data / "formats/coco-and-yolo"
    shutil.copytree(root / "YOLOv8/images", tmp_path / "images")
    shutil.copy(root / "COCO/instances.json", tmp_path)
    assert_same_masks(load(root / "YOLOv8"), load(tmp_path), 0.99)


def test_every_kind_gives_the_same_box(tmp_path):
    write_cvat(tmp_path / "cvat", {"a.png": box("Damage", 8, 3, 12, 7)})
    for n, outline in enumerate([{}, {"segmentation": None}, {"segmentation": [[]], "keypoints": [0, 0, 0]}]):
        write_coco(tmp_path / f"coco{n}", {"bbox": [8, 3, 4, 4]} | outline)
    sizeless = tmp_path / "coco0/annotations/instances_default.json"
    sizeless.write_text(sizeless.read_text().replace(', "width": 20, "height": 10', ""))
    write_yolo(tmp_path / "yolo", "1 .5 .5 .2 .4", "")
    write_photo(tmp_path / "labelme/a.png", 0)
    shape = {"label": "Damage", "shape_type": "rectangle", "points": [[8, 7], [12, 3]]}
    (tmp_path / "labelme/a.json").write_text(json.dumps({"shapes": [shape], "imagePath": "a.png"}))
    for root in tmp_path.iterdir():
        (sample,) = samples(load(root))
        assert [(shape.box, shape.area) for shape in sample.shapes] == [((8, 3, 12, 7), 16)], root


def test_a_coco_split_under_another_name_is_read_and_repeats_are_counted(tmp_path):
    write_coco(tmp_path, {"bbox": [8, 3, 4, 4]}, file="instances_train.json")
    text = (tmp_path / "annotations/instances_train.json").read_text()
    (tmp_path / "annotations/person_keypoints_train.json").write_text(text)
    (tmp_path / "annotations/val.json").write_text(text.replace("a.png", "b.png"))
    write_photo(tmp_path / "images/b.png", 1)
    labelled = load(tmp_path)
    assert names(labelled) == {"train": ["a.png"], "val": ["b.png"], "test": []}
    assert labelled.notes == ["Skipped other COCO files beside the instances: 1."]


def test_runs_that_wrap_around_do_not_pass_for_a_mask(tmp_path):
    outline = {"size": [10, 20], "counts": [2**62] * 4 + [200]}
    with pytest.raises(UserError, match="do not fill"):
        load(write_coco(tmp_path, {"segmentation": outline}))


def test_yolo_settings_as_ultralytics_takes_them(tmp_path):
    write_yolo(tmp_path, "0 .5 .5 .2 .4", "1 .5 .5 .2 .4")
    (tmp_path / "data.yaml").write_text("train: /content/set/check/images\nvalidation: D:\\set\\learn\nnc: 2")
    labelled = load(tmp_path)
    assert names(labelled) == {"train": ["check.png"], "val": ["learn.png"], "test": []}
    assert labelled.scheme.names == ["Background", "class_0", "class_1"]
    assert not [note for note in labelled.notes if "seed" in note]


@pytest.mark.parametrize("folders", [("images/a", "labels/a"), ("obj_Test_data", "obj_Test_data")])
def test_the_labels_of_a_photo_called_test_are_no_split_list(tmp_path, folders):
    write_photo(tmp_path / folders[0] / "test.png", 0)
    (tmp_path / folders[1]).mkdir(parents=True, exist_ok=True)
    (tmp_path / folders[1] / "test.txt").write_text("0 .5 .5 .2 .4")
    (tmp_path / "obj.names").write_text("Damage")
    labelled = load(tmp_path)
    assert len(samples(labelled)) == 1 and not labelled.problems


@pytest.mark.parametrize("text", ["", "{}"])
def test_an_emptied_coco_split_is_an_error(tmp_path, text):
    write_coco(tmp_path, {"bbox": [8, 3, 4, 4]}, file="instances_val.json")
    (tmp_path / "annotations/instances_train.json").write_text(text)
    with pytest.raises(UserError, match="instances_train"):
        load(tmp_path)
