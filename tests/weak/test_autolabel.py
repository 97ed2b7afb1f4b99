import csv
import json

import numpy as np
import pytest
from box_makers import save_detector
from command_line import cli
from PIL import ExifTags, Image
from scene_makers import save_scene, scene
from weak_makers import PATCH, ROOF, area, box, masks_for_fit, outline, write_cvat

from damageseg.files import file_digest
from damageseg.formats.scheme_file import read_scheme
from damageseg.runs.folder import Run


def test_drawn_boxes_keep_their_classes_and_outlines_stay(autolabel, passes, tmp_path):
    sill = ROOF.replace("Roof", "Sill")
    shapes = box("Hole", 0, 0, 30, 64) + box("Soot", 40, 0, 56, 20) + sill
    photos = {"a.png": (PATCH, shapes), "b.png": (None, sill), "c.png": (None, "")}
    data = write_cvat(tmp_path / "data", photos, {"a.png": "train", "b.png": "val", "c.png": "train"})
    assert "1 photo has no boxes" in autolabel(data)
    found, labelled = masks_for_fit(tmp_path / "out", empty="skip")
    assert labelled.scheme.names == ["Background", "Hole", "Sill", "Soot"]
    assert {name: split for name, (split, _) in found.items()} == {"a.png": "train", "b.png": "val"}
    kept = found["b.png"][1]
    assert (kept == 2).sum() == pytest.approx(36 * 30 / 2, abs=10)
    np.testing.assert_array_equal(found["a.png"][1], kept + area((1, (10, 8, 30, 40)), (3, (40, 8, 50, 20))))
    assert len(passes) == 1
    assert any("model-labelled" in note for note in labelled.notes)


def test_it_resumes_and_follows_edited_boxes(autolabel, passes, tmp_path):
    photos = {name: (PATCH, box("Hole", 0, 0, 96, 64)) for name in ("a.png", "b.png")}
    data, masks = write_cvat(tmp_path / "data", photos), tmp_path / "out" / "masks"
    autolabel(data)
    written = (masks / "a.png").stat().st_mtime_ns
    write_cvat(data, photos | {"b.png": (PATCH, box("Hole", 0, 0, 20, 64))})
    assert "1 of 2 photos are already done" in autolabel(data)
    assert (masks / "a.png").stat().st_mtime_ns == written
    np.testing.assert_array_equal(Image.open(masks / "b.png"), area((1, (10, 8, 20, 40))))
    assert len(passes) == 2
    assert "with sam_side 672, not 96" in autolabel(data, "--sam_side", 96, status=2)


def test_an_undamaged_photo_costs_no_pass_and_fit_reads_the_result(
    autolabel, passes, scenes_run, tiny_configs, tmp_path
):
    photos, out = tmp_path / "photos", tmp_path / "out"
    for seed in range(4):
        save_scene(photos / f"{seed}.png", 200 + seed, damaged=seed % 2)
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "Surveyor", 6
    Image.fromarray(np.rot90(scene(0, PATCH))).save(photos / "phone.png", exif=exif)
    Image.fromarray(scene(1)).save(photos / "scan.bmp")
    (photos / "broken.jpg").write_bytes(b"no photo")
    assert "broken.jpg" in autolabel(photos, "--classifier", scenes_run, status=1)
    assert len(passes) == 3

    found, labelled = masks_for_fit(out)
    assert labelled.scheme.names == ["Background", "collapsed"]
    assert {name: bool(mask.any()) for name, (_, mask) in found.items()} == {
        **{"0.png": False, "1.png": True, "2.png": False, "3.png": True},
        **{"phone.png": True, "scan.jpg": False},
    }
    np.testing.assert_array_equal(found["phone.png"][1], area((1, PATCH)))
    assert (out / "images" / "1.png").read_bytes() == (photos / "1.png").read_bytes()
    assert not any(b"Surveyor" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    first = next(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    assert float(first["damage_share"]) == pytest.approx(40 * 32 / (96 * 64), abs=1e-5)
    flags = ("--data.root", out, "--data.classes", "auto", "--trainer.max_steps", 2)
    flags += ("--out", tmp_path / "run")
    assert "model-labelled" in cli("fit", "--config", tiny_configs / "tiny_fast.yaml", *flags).output
    run = Run.open(tmp_path / "run")
    assert read_scheme(run.classes).ids("damage") == [1]
    assert file_digest(photos / "phone.png") in run.read_split()


def test_each_source_is_scored_against_true_masks(autolabel, passes, scenes_run, tmp_path):
    data = write_cvat(tmp_path / "data", {"a.png": (PATCH, box("Damage", 10, 0, 30, 64))})
    gold = write_cvat(tmp_path / "gold", {"a.png": (PATCH, outline("Debris", 10, 8, 50, 24) + ROOF)})
    output = autolabel(data, "--classifier", scenes_run, "--gold", gold)
    assert "Debris as Damaged, Roof as Undamaged" in output
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    ious = {source: each["classes"]["Damaged"]["iou"] for source, each in metrics["prompts"].items()}
    assert ious == pytest.approx({"points": 1 / 2, "filled boxes": 1 / 5, "boxes": 1 / 3, "both": 1 / 2})
    assert metrics["pixel_accuracy"] == pytest.approx(1 - 40 * 16 / (96 * 64))
    autolabel(data, "--classifier", scenes_run)
    assert not (tmp_path / "out" / "metrics.json").exists()


def test_true_masks_score_the_result_and_stay_out_of_it(autolabel, passes, scenes_run, tmp_path):
    data = write_cvat(tmp_path / "data", {"a.png": (PATCH, outline("Collapsed", 0, 0, 96, 64))})
    autolabel(data, "--classifier", scenes_run)
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / "masks" / "a.png"), area((1, PATCH)))
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert metrics["classes"]["collapsed"]["iou"] == pytest.approx(40 * 32 / (96 * 64))

    split = json.loads((scenes_run / "split.json").read_text())["photos"]
    seen = next(photo["name"] for photo in split if photo["split"] == "train")
    (data / "images" / "a.png").write_bytes((scenes_run.with_name("sorted") / seen).read_bytes())
    assert "a run trained on them: 1 photo" in autolabel(data, "--classifier", scenes_run)
    assert not (tmp_path / "out" / "metrics.json").exists()


def test_text_alone_prompts_an_untrained_sam(autolabel, tmp_path):
    save_scene(photo := tmp_path / "photos" / "a.png", 0, damaged=True)
    detector = save_detector(tmp_path / "detector")
    autolabel(photo, "--detector", detector, "--text", "broken window", "debris", "--threshold", 0)
    assert masks_for_fit(tmp_path / "out")[1].scheme.names == ["Background", "broken window", "debris"]
    assert np.array(Image.open(tmp_path / "out" / "masks" / "a.png")).any()


def test_mistakes_name_the_classes_and_write_nothing(autolabel, scenes_run, tmp_path):
    outlined = write_cvat(tmp_path / "outlined", {"a.png": (None, ROOF)})
    boxed = write_cvat(
        tmp_path / "boxed", {"a.png": (None, box("Hole", 0, 0, 9, 9) + box("Soot", 9, 9, 20, 20))}
    )
    points = ("--classifier", scenes_run)
    for args, message in {
        (scenes_run.with_name("sorted"),): "no source of prompts",
        (outlined,): "Its labels are 'Roof'. --boxes regions",
        (boxed, *points): "Name it with --damage, from 'Hole', 'Soot'",
        (boxed, *points, "--damage", "rubble"): "'collapsed', 'Background', 'Hole', 'Soot'",
        (boxed, "--detector", scenes_run): "is a scenes run",
        (boxed, "--threshold", 0.5): "--detector",
    }.items():
        assert message in autolabel(*args, status=2)
    assert "--sam" in cli("autolabel", boxed, "--sam", boxed, "--out", tmp_path / "out", status=2).output
    assert not (tmp_path / "out").exists()
