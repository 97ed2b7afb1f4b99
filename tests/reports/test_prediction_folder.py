"""Resuming, and sharing a folder with earlier calls, other processes and the user."""

import json
import os
import shutil
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from prediction_makers import IDENTITY, SCHEME, fill, make_photo, predict, rows

from damageseg.errors import UserError
from damageseg.formats.photo_search import PREDICTIONS_MARKER, find_photos
from damageseg.formats.photos import read_photo
from damageseg.inference.prediction import Prediction
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.records import record_path


@pytest.fixture
def photos(tmp_path):
    for damage, name in enumerate("abc"):
        make_photo(tmp_path / f"in/{name}.png", damage=damage)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path, photos):
    predict(tmp_path / "out", photos)
    return tmp_path / "out"


def listed(out):
    return sorted(rows(out / "summary.csv"))


def masks(out):
    return sorted(path.relative_to(out / "masks").as_posix() for path in out.glob("masks/**/*.png"))


def test_only_new_changed_and_unfinished_photos_are_done_again(out, photos):
    assert predict(out, photos)[0] == []
    os.utime(photos / "a.png", (1, 1))
    make_photo(photos / "b.png", damage=5)
    (out / "overlays/c.jpg").unlink()
    (out / "masks/.killed.partial").touch()
    make_photo(photos / "d.png")
    done, outcome = predict(out, photos)
    assert (done, outcome.predicted) == (["b.png", "c.png", "d.png"], 4)
    assert rows(out / "summary.csv")["b.png"]["damage_share"] == "0.5"
    assert not list(out.rglob("*.partial")) and not list(out.rglob("*edited*"))
    record_path(out, "a.png").write_text("{")
    assert predict(out, photos)[0] == ["a.png"]


def test_a_photo_that_changes_while_it_is_predicted_is_not_done(tmp_path, photos):
    [photo] = find_photos([photos / "a.png"])
    folder = PredictionFolder(tmp_path / "out", SCHEME, IDENTITY, [photo])
    pixels = read_photo(photo.path).pixels
    make_photo(photo.path, damage=4, windows=5)
    folder.write(photo, pixels, Prediction(pixels[..., 0] // 80, SCHEME, 0))
    assert predict(tmp_path / "out", photo.path)[0] == ["a.png"]


def test_both_folders_may_move(tmp_path, out, photos):
    out, photos = out.rename(tmp_path / "out2"), photos.rename(tmp_path / "in2")
    assert predict(out, photos)[0] == []
    make_photo(photos / "a.png", damage=4)
    assert predict(out, photos)[0] == ["a.png"]


def test_earlier_photos_stay_in_the_results(tmp_path, out, photos, caplog):
    caplog.set_level("INFO")
    shutil.copy(photos / "a.png", tmp_path / "copy.png")
    assert predict(out, tmp_path / "copy.png")[1].predicted == 1
    assert listed(out) == ["a.png", "b.png", "c.png", "copy.png"]
    assert (out / "annotations.xml").read_text().count("<image ") == 4
    assert "stay in the results: 3" in caplog.text


def test_a_photo_under_a_new_name_is_listed_once(tmp_path, out, photos):
    (photos / "house").mkdir()
    (photos / "a.png").rename(photos / "house/a.png")
    predict(out, photos)
    assert listed(out) == masks(out) == ["b.png", "c.png", "house/a.png"]
    predict(out, tmp_path)
    assert listed(out) == masks(out) == ["in/b.png", "in/c.png", "in/house/a.png"]


def test_a_photo_that_went_bad_has_no_row(out, photos):
    (photos / "a.png").write_text("overwritten")
    assert list(predict(out, photos)[1].skipped) == ["a.png"]
    assert listed(out) == ["b.png", "c.png"]


def test_another_photo_of_the_same_name_is_refused(tmp_path, out):
    make_photo(tmp_path / "day2/a.png", damage=4)
    with pytest.raises(UserError, match=r"another a\.png.*--out"):
        predict(out, tmp_path / "day2")


def test_photos_that_share_a_stem(tmp_path, out, photos):
    truth = {
        name: make_photo(photos / name, windows=n) for n, name in enumerate(["a.png", "A.jpg", "a.png.tif"])
    }
    predict(out, photos)
    assert masks(out) == ["A.jpg.png", "a.png.png", "a.png.tif.png", "b.png", "c.png"]
    truth["b.jpg"] = make_photo(tmp_path / "day2/b.jpg", windows=7)
    predict(out, tmp_path / "day2")
    summary = rows(out / "summary.csv")
    assert (summary["b.png"]["mask"], summary["b.jpg"]["mask"]) == ("masks/b.png", "masks/b.jpg.png")
    assert all(np.array_equal(Image.open(out / summary[name]["mask"]), mask) for name, mask in truth.items())


def test_edits_are_kept_beside_the_new_files(out, photos):
    for name in ("summary.csv", "annotations.xml", "masks/a.png"):
        (out / name).write_text("mine")
    make_photo(photos / "a.png", damage=4)
    predict(out, photos)
    (out / "summary.csv").write_text("mine too")
    predict(out, photos)
    assert {path.name: path.read_text() for path in out.rglob("*.edited-*")} == {
        "summary.edited-1.csv": "mine",
        "summary.edited-2.csv": "mine too",
        "annotations.edited-1.xml": "mine",
        "a.edited-1.png": "mine",
    }
    assert listed(out) == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize(
    ("change", "message"), [({"model": "x"}, "another model"), ({"stride": 4}, "stride 8, not 4")]
)
def test_other_settings_are_refused(out, photos, change, message):
    with pytest.raises(UserError, match=f"{message}\n.*another --out"):
        predict(out, photos, identity=IDENTITY | change)


def test_a_folder_without_results_passes_to_the_next_model(tmp_path, photos):
    first = PredictionFolder(tmp_path / "out", SCHEME, IDENTITY | {"model": "x"}, find_photos([photos]))
    assert predict(tmp_path / "out", photos)[1].predicted == 3
    with pytest.raises(UserError, match="Another model"):
        first.finish()


def test_refusals_leave_nothing_behind(tmp_path, out, photos):
    before = sorted(tmp_path.rglob("*"))
    for taken in (photos, photos / "a.png"):
        with pytest.raises(UserError, match="not damageseg's"):
            predict(taken, photos)
    with pytest.raises(UserError, match="holds photos of the input"):
        predict(out, out / "overlays")
    with pytest.raises(UserError, match="--group_by"):
        predict(tmp_path / "new", photos, group_by="missing.csv")
    (out / PREDICTIONS_MARKER).write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="newer damageseg"):
        predict(out, photos)
    assert sorted(tmp_path.rglob("*")) == before


def test_ranks_that_start_at_once_give_the_result_of_one(tmp_path, out, photos):
    found, start = find_photos([photos]), threading.Barrier(3)

    def rank(index):
        start.wait()
        folder = PredictionFolder(tmp_path / "shared", SCHEME, IDENTITY, found)
        fill(folder, found[index::3])
        return folder

    with ThreadPoolExecutor(3) as pool:
        folders = list(pool.map(rank, range(3)))
    folders[0].finish()
    for name in ("summary.csv", "annotations.xml", "report.html"):
        assert (tmp_path / "shared" / name).read_bytes() == (out / name).read_bytes()


def test_finishing_holds_the_shapes_of_one_photo_at_a_time(tmp_path, out):
    (tmp_path / "noisy").mkdir()
    noise = np.random.default_rng(0).integers(0, 2, (400, 400), np.uint8) * 80
    for n in range(24):
        Image.fromarray(noise).save(tmp_path / f"noisy/{n}.bmp")
    found = find_photos([tmp_path / "noisy"])
    folder = PredictionFolder(out, SCHEME, IDENTITY, found)
    fill(folder, found)
    tracemalloc.start()
    folder.finish()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (out / "annotations.xml").stat().st_size / 3
