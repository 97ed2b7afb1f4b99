import io
import json
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import cli
from PIL import ExifTags, Image

import damageseg
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint


@pytest.fixture
def pick(tiny_configs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("sample", "new", "--photos", 9, "--width", 128, "--seed", 4)
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "a name"
    for number, path in enumerate(sorted(tmp_path.glob("new/**/*.jpg"))):
        Image.open(path).rotate(90, expand=True).save(f"photos/фото {number}.PNG", exif=exif)

    def run(out, *flags, status=0):
        cli("pick", "photos", "--out", out, "--embedder", tiny_configs / "dinov2", *flags, status=status)
        with zipfile.ZipFile(out) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return run


def photos_in(batch):
    return {name for name in batch if name.endswith(".jpg")}


def test_a_batch_holds_upright_photos_without_exif_and_the_labels(pick):
    batch = pick("1.zip", "--n", 4, "--classes", "war6")
    images = ElementTree.fromstring(batch["annotations.xml"]).findall("image")
    assert [image.get("name") for image in images] == sorted(photos_in(batch))
    assert len(images) == 4 and len(json.loads(batch["labels.json"])) == 5
    for name in photos_in(batch):
        photo = Image.open(io.BytesIO(batch[name]))
        assert (photo.format, photo.width, dict(photo.getexif())) == ("JPEG", 128, {})


def test_earlier_batches_and_copies_are_not_picked_again(pick):
    shutil.copy("photos/фото 0.PNG", "photos/copy.png")
    first, second = pick("1.zip", "--n", 4), pick("2.zip", "--n", 40, "--labelled", "1.zip")
    assert len(photos_in(second)) == 5 and not photos_in(first) & photos_in(second)
    assert pick("2.zip", status=2) == second


def test_another_photo_under_a_labelled_name_is_still_picked(pick, sample_data):
    pick("1.zip", "--n", 40)
    Image.open(next(sample_data.rglob("*.jpg"))).save("photos/фото 3.PNG")
    assert photos_in(pick("2.zip", "--labelled", "1.zip")) == {"фото 3.jpg"}


def test_a_run_adds_predictions_and_keeps_its_own_photos_out(pick, tiny_run, sample_data, tmp_path):
    shutil.copytree(sample_data / "images", "photos/known")
    assert not any("known" in name for name in pick("1.zip", "--n", 40, "--ckpt_path", tiny_run))
    model = damageseg.load(tiny_run)
    samples = load_labelled([tmp_path / "1.zip"], classes="war3").splits["train"]
    assert samples
    for sample in samples:
        original = tmp_path / "photos" / sample.name.replace(".jpg", ".PNG")
        np.testing.assert_array_equal(paint(sample, model.scheme), model.predict(original).mask)
