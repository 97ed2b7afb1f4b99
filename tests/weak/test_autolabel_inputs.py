"""Which of a dataset's labels prompt SAM, which stay, and which score the result."""

import json
import shutil

import numpy as np
import pytest
from box_makers import write_box_config
from command_line import cli
from PIL import Image
from scene_makers import save_scene, scene
from weak_makers import PATCH, ROOF, area, box, masks_for_fit, outline, write_cvat

from damageseg.formats.cvat_batch import batch_copy


def metrics_of(tmp_path):
    path = tmp_path / "out" / "metrics.json"
    return json.loads(path.read_text()) if path.exists() else None


def test_boxes_beside_an_outline_prompt_sam_and_points_cover_the_structure(
    autolabel, passes, scenes_run, tmp_path
):
    building = outline("Building", 0, 0, 60, 64)
    photos = {"a.png": (PATCH, building + box("Hole", 0, 0, 30, 64)), "b.png": (None, building)}
    autolabel(write_cvat(tmp_path / "data", photos), "--classifier", scenes_run, "--damage", "hole")
    found, labelled = masks_for_fit(tmp_path / "out")
    assert labelled.scheme.names == ["Background", "Building", "Hole"]
    np.testing.assert_array_equal(found["a.png"][1], area((1, (0, 0, 60, 64)), (2, PATCH)))
    np.testing.assert_array_equal(found["b.png"][1], area((1, (0, 0, 60, 64))))
    assert metrics_of(tmp_path) is None


def test_a_few_boxes_among_outlines_are_true_masks_unless_asked_for(autolabel, passes, scenes_run, tmp_path):
    shapes = outline("Collapsed", *PATCH) + ROOF + box("Collapsed", 0, 50, 10, 60)
    data = write_cvat(tmp_path / "data", {"a.png": (PATCH, shapes)})
    assert "--boxes drawn" in autolabel(data, "--classifier", scenes_run)
    assert metrics_of(tmp_path)["classes"]["collapsed"]["iou"] == pytest.approx(1280 / 1380)
    autolabel(data, "--classifier", scenes_run, "--boxes", "drawn", out=tmp_path / "kept")
    assert set(masks_for_fit(tmp_path / "kept")[0]["a.png"][1].flat) == {0, 1, 2}


def test_outlines_that_only_score_bring_no_class_and_no_box_score(autolabel, passes, scenes_run, tmp_path):
    outlines = outline("Building", 0, 0, 96, 64) + outline("Damage", *PATCH)
    photos = {"a.png": (PATCH, box("Damage", *PATCH)), "b.png": (PATCH, outlines)}
    autolabel(write_cvat(tmp_path / "data", photos), "--classifier", scenes_run)
    assert masks_for_fit(tmp_path / "out")[1].scheme.names == ["Background", "Damage"]
    assert {source: each["miou"] for source, each in metrics_of(tmp_path)["prompts"].items()} == {"points": 1}


def test_empty_photos_alone_are_no_true_masks(autolabel, passes, scenes_run, tmp_path):
    save_scene(photo := tmp_path / "photos" / "a.png", 300, damaged=True)
    autolabel(photo.parent, "--classifier", scenes_run, "--empty", "keep")
    assert metrics_of(tmp_path) is None
    again = autolabel(tmp_path / "out", "--classifier", scenes_run, out=tmp_path / "again")
    assert "agreement and not accuracy" in again


def test_a_drawn_box_in_which_sam_finds_nothing_stays_filled(autolabel, passes, tmp_path):
    label = "=Тріщина &amp; &lt;b&gt;: 1"
    shapes = box(label, 70, 50, 74, 54) + box("ignore", 0, 0, 20, 20) + '<points label="x" points="1,1"/>'
    save_scene(tmp_path / "data" / "images" / "later.png", 0)
    output = autolabel(write_cvat(tmp_path / "data", {"a.png": (PATCH, shapes)}))
    assert "Skipped points: 1" in output and "1 photo, such as later.png" in output
    found, labelled = masks_for_fit(tmp_path / "out")
    assert labelled.scheme.names[1] == "=Тріщина & <b>: 1"
    np.testing.assert_array_equal(found["a.png"][1], area((1, (70, 50, 74, 54)), (255, (0, 0, 20, 20))))


def test_gold_is_matched_by_pixels_and_not_by_name(autolabel, passes, tmp_path):
    photos = dict.fromkeys(("a.png", "b.png"), (PATCH, box("Hole", 0, 0, 96, 64)))
    data = write_cvat(tmp_path / "data", photos)
    other = (50, 30, 90, 60)
    true = {"a.jpg": (PATCH, outline("Hole", *PATCH)), "b.png": (other, outline("Hole", *other))}
    gold = write_cvat(tmp_path / "gold", true)
    (gold / "images" / "a.jpg").write_bytes(batch_copy(data / "images" / "a.png"))
    assert "of 1 photo" in autolabel(data, "--gold", gold)
    assert metrics_of(tmp_path)["miou"] == 1
    (gold / "images" / "a.jpg").unlink()
    assert "none of these photos" in autolabel(data, "--gold", gold, status=2)


def test_a_dataset_among_other_inputs_is_refused(autolabel, scenes_run, tmp_path):
    data = write_cvat(tmp_path / "data", {"a.png": (PATCH, box("Hole", *PATCH))})
    inputs = (scenes_run.with_name("sorted"), shutil.make_archive(data, "zip", data))
    assert "data.zip is a dataset" in autolabel(*inputs, "--classifier", scenes_run, status=2)


def test_namesakes_keep_their_folders_labels_and_splits(autolabel, passes, tmp_path):
    patches = {"train/a.png": PATCH, "val/a.png": (0, 0, 9, 9), "val/a.bmp": (5, 5, 20, 20)}
    for name, patch in patches.items():
        (path := tmp_path / "data" / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene(0, patch)).save(path)
        (path := tmp_path / "data" / "labels" / name).parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".txt").write_text("0 0.5 0.5 1 1")
    (tmp_path / "data" / "data.yaml").write_text("names: [Hole]")
    assert "Labelled 3 photos" in autolabel(tmp_path / "data")
    found, _ = masks_for_fit(tmp_path / "out")
    copies = ("train/a.png", "val/a.png.png", "val/a.bmp.jpg")
    for name, patch in zip(copies, patches.values(), strict=True):
        assert name.startswith(found[name][0])
        np.testing.assert_array_equal(found[name][1], area((1, patch)))


def test_a_detector_run_prompts_sam_and_is_not_scored_on_what_it_learned(autolabel, passes, tmp_path):
    photos = dict.fromkeys(("a.png", "b.png", "c.png"), (PATCH, outline("Hole", *PATCH)))
    data = write_cvat(tmp_path / "data", photos, {"a.png": "train", "b.png": "train", "c.png": "val"})
    cli("fit", "--config", write_box_config(tmp_path, "detr"), "--data.root", data, "--out", tmp_path / "run")
    assert "trained on them: 2 photos" in autolabel(data, "--detector", tmp_path / "run", "--threshold", 0)
    mask = masks_for_fit(tmp_path / "out")[0]["c.png"][1]
    assert mask.any() and (mask <= area((1, PATCH))).all()
    assert metrics_of(tmp_path)["classes"]["Hole"]["iou"] == pytest.approx(mask.sum() / (40 * 32))
