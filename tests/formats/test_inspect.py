import json
import logging
import shutil

import pytest
from dataset_makers import box, write_cvat, write_photo
from PIL import Image

from damageseg.errors import UserError
from damageseg.jobs.inspect import inspect


def test_a_sound_dataset_gets_its_shares_and_a_sheet(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.chdir(write_cvat(tmp_path, 4))
    assert inspect(tmp_path) == 0
    report = json.loads((tmp_path / "inspection-1" / "damageseg-inspection.json").read_text())
    assert report["photos"] == {"train": 3, "val": 1, "test": 0}
    assert report["shares"]["val"] == [0.75, 0.25, 0] and "25.00%" in caplog.text
    assert Image.open(tmp_path / "inspection-1" / "sheet.png").width > 500
    with pytest.raises(UserError, match="will not be overwritten"):
        inspect(tmp_path, out=tmp_path / "inspection-1")


def test_all_problems_are_listed_at_once(tmp_path, caplog):
    photos = {f"{name}.jpg": box() for name in ("val", "copy", "gone", "small", "cut")}
    photos["odd.jpg"] = box("Tree") + box("Damage") + box(right=0)
    root = write_cvat(tmp_path / "data", photos, ["Validation"] + ["Train"] * 5, size=(200, 100))
    train = root / "images" / "Train"
    shutil.copy(root / "images/Validation/val.jpg", train / "copy.jpg")
    (train / "gone.jpg").unlink()
    write_photo(train / "small.jpg", 9)
    (train / "cut.jpg").write_bytes((train / "cut.jpg").read_bytes()[:-500])
    assert inspect(root, classes="war3", out=tmp_path / "out") == 1
    for problem in (
        "Unknown label 'Tree'",
        "gone.jpg is missing",
        "small.jpg is 20 × 10",
        "cut.jpg cannot be read",
        "degenerate",
        "'Damage' is absent from the val split",
        "two splits: val.jpg (val), copy.jpg (train)",
    ):
        assert problem in caplog.text
