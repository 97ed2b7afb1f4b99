import sys
from pathlib import Path

import pytest

from damageseg.errors import UserError
from damageseg.formats.photo_search import PREDICTIONS_MARKER, find_photos


@pytest.fixture
def found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def found(files, inputs):
        for name in files:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()
        return [photo.name for photo in find_photos([Path(name) for name in inputs])]

    return found


def test_clutter_and_earlier_outputs_are_not_photos(found):
    photos = ["B.JPG", "a [1].heic", "вулиця 1/дім.png"]
    clutter = ["._B.JPG", ".DS_Store", "Thumbs.db", "__MACOSX/B.JPG", ".thumbnails/a.png", "notes.txt"]
    outputs = [f"out/{PREDICTIONS_MARKER}", "out/masks/B.png", "runs/a/run.json", "runs/a/plots/loss.png"]
    assert found([f".hidden/in/{name}" for name in photos + clutter + outputs], [".hidden/in"]) == photos


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["x/a/1.jpg"], ["1.jpg"]),
        (["x/a", "x/b"], ["a/1.jpg", "b/1.jpg"]),
        (["x/a/1.jpg", "x/b/1.jpg"], ["a/1.jpg", "b/1.jpg"]),
        (["x/a", "y/a"], ["x/a/1.jpg", "y/a/1.jpg"]),
        (["x", "x/a", "x/b/1.jpg", "y/../x"], ["a/1.jpg", "b/1.jpg"]),
    ],
)
def test_several_inputs_give_unique_short_names(found, inputs, names):
    assert found(["x/a/1.jpg", "x/b/1.jpg", "y/a/1.jpg"], inputs) == names


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are not text")
def test_links_are_followed_once_and_names_are_text(found):
    found(["in/a\x01\udcff.jpg", "elsewhere/b.jpg"], ["in"])
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/loop").symlink_to(".")
    assert found([], ["in"]) == ["a%01%FF.jpg", "linked/b.jpg"]


@pytest.mark.parametrize(("path", "message"), [("typo", "typo: no such"), ("in", "no photos in in")])
def test_nothing_to_predict(found, path, message):
    with pytest.raises(UserError, match=message):
        found(["in/notes.txt"], [path])
