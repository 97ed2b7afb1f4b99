"""Running `autolabel` again into a folder that people have worked in."""

import io
import shutil

import pytest
from PIL import Image, PngImagePlugin
from scene_makers import scene
from weak_makers import PATCH, area, box, masks_for_fit, outline, write_cvat

from damageseg.files import file_digest
from damageseg.formats.bare_copies import bare_copy
from damageseg.formats.cvat_batch import original_of
from damageseg.stopping import Stopped
from damageseg.weak import folder

BOXED = (PATCH, box("Hole", 0, 0, 96, 64))


def test_edits_are_moved_aside(autolabel, passes, tmp_path):
    data, out = write_cvat(tmp_path / "data", {"a.png": BOXED}), tmp_path / "out"
    autolabel(data, "--gold", write_cvat(tmp_path / "gold", {"a.png": (PATCH, outline("Hole", *PATCH))}))
    edited = (
        "annotations.xml",
        "classes.yaml",
        "metrics.json",
        "images/a.png",
        "masks/a.png",
        "images/b.png",
    )
    for name in edited:
        (out / name).write_text(name)
    autolabel(write_cvat(data, {"a.png": BOXED, "b.png": BOXED}))
    assert sorted(path.read_text() for path in out.rglob("*.edited-1.*")) == sorted(edited)
    assert set(masks_for_fit(out)[0]) == {"a.png", "b.png"}


def test_a_photo_that_is_renamed_or_left_out_keeps_no_old_labels(autolabel, passes, tmp_path):
    def export(name, photos):
        data = write_cvat(tmp_path / name, photos)
        return shutil.make_archive(data, "zip", data)

    out = tmp_path / "out"
    autolabel(export("first", {"a.png": BOXED, "b.png": (None, ""), "c.png": BOXED}), "--empty", "keep")
    shutil.rmtree(out / "overlays")
    autolabel(export("second", {"street/a.png": BOXED, "b.png": (None, "")}), "--empty", "skip")
    assert set(masks_for_fit(out)[0]) == {"street/a.png", "c.png"}
    assert not (out / "images" / "a.png").exists()


def test_a_call_that_is_stopped_while_it_writes_goes_on(autolabel, passes, tmp_path, monkeypatch):
    def stop(path, content):
        raise Stopped(2)

    data = write_cvat(tmp_path / "data", {"a.png": BOXED})
    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_json", stop)
        autolabel(data, status=130, out=data / "out")
    assert "edited" not in autolabel(data, out=data / "out").replace(str(tmp_path), "")
    assert (masks_for_fit(data / "out")[0]["a.png"][1] == area((1, PATCH))).all()


@pytest.mark.parametrize(("kind", "hidden"), [("JPEG", "after"), ("PNG", "after"), ("PNG", "text")])
def test_a_copy_holds_nothing_but_pixels_and_knows_its_original(tmp_path, kind, hidden):
    (text := PngImagePlugin.PngInfo()).add_text("Place", "Elm Street")
    Image.fromarray(scene(0)).save(saved := io.BytesIO(), kind, pnginfo=text if hidden == "text" else None)
    (photo := tmp_path / f"a.{kind}").write_bytes(saved.getvalue() + b"Elm Street" * (hidden == "after"))
    (copy := photo.with_stem("copy")).write_bytes(bare_copy(photo))
    assert b"Elm Street" not in copy.read_bytes()
    assert original_of(copy) == file_digest(photo)
