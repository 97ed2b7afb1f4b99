import json

import numpy as np
import pytest
from dataset_makers import box, samples, write_cvat, write_masks, write_photo
from skimage.measure import label, regionprops

from damageseg.formats.boxes import Boxes, boxes_of
from damageseg.formats.labelled import load_labelled


def read(root):
    labelled = load_labelled([root], classes="auto", empty="keep")
    found = (boxes_of(sample, labelled.scheme) for sample in samples(labelled))
    return [
        sorted(zip(np.take(labelled.scheme.names, each.classes), each.corners.round(6).tolist(), strict=True))
        for each in found
    ]


@pytest.mark.parametrize("kind", ["cvat", "coco", "yolo", "labelme"])
def test_a_dataset_of_boxes_alone_is_read(tmp_path, kind):
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 20, "height": 10}],
        "categories": [{"id": 7, "name": "crack"}],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": [2.5, 1, 10, 5], "segmentation": []}],
    }
    upwards = {"label": "crack", "shape_type": "rectangle", "points": [[12.5, 6], [2.5, 1]]}
    files = {
        "coco": {"instances.json": json.dumps(coco)},
        "yolo": {"labels/a.txt": "0 0.375 0.35 0.5 0.5\n", "data.yaml": "names: [crack]"},
        "labelme": {"images/a.json": json.dumps({"imagePath": "a.png", "shapes": [upwards]})},
    }
    if kind == "cvat":
        write_cvat(tmp_path, {"a.png": box("crack", 2.5, 1, 12.5, 6)})
    else:
        write_photo(tmp_path / "images" / "a.png", 0)
        for name, text in files[kind].items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
    assert read(tmp_path) == [[("crack", [2.5, 1, 12.5, 6])]]


def test_boxes_are_cut_at_the_edges_and_only_of_real_classes(tmp_path):
    polygon = '<polygon label="rust" points="3,2;9,4;5,8"/>'
    others = box("background") + box("ignore") + box("crack", 25, 0, 30, 5)
    write_cvat(tmp_path, {"a.png": box("crack", -4, 5, 8, 30) + polygon + others, "b.png": ""})
    assert read(tmp_path) == [[("crack", [0, 5, 8, 10]), ("rust", [3, 2, 9, 8])], []]


def test_a_mask_gives_a_box_for_each_region_but_specks(tmp_path):
    blocks = np.random.default_rng(0).choice([0, 1, 2, 255], (9, 12), p=[0.6, 0.15, 0.15, 0.1])
    mask = np.pad(np.kron(blocks, np.ones((20, 20), int)), ((0, 20), (0, 0)))
    expected = sorted(
        (name, [region.bbox[at] for at in (1, 0, 3, 2)])
        for value, name in ((1, "crack"), (2, "rust"))
        for region in regionprops(label(mask == value))
    )
    mask[-5, 5] = 1
    write_masks(tmp_path, [mask], "background:0,0,0::\ncrack:128,0,0::\nrust:0,128,0::\n")
    assert read(tmp_path) == [expected]


def test_smaller_boxes_are_filled_over_larger():
    boxes = Boxes([[1, 0, 2, 1], [0.4, 0, 3.4, 2]], [2, 1])
    assert boxes.filled((4, 3)).tolist() == [[1, 2, 1, 0], [1, 1, 1, 0], [0, 0, 0, 0]]
