import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from dataset_makers import box, names, samples, write_cvat, write_photo
from PIL import Image

from damageseg.errors import UserError
from damageseg.formats import tree
from damageseg.formats.archive import unpacked
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint


def load(root, classes="war6", **options):
    return load_labelled([root], classes=classes, **options)


def test_regions_are_read_in_file_order_and_the_rest_is_counted(tmp_path):
    shapes = (
        box("building")
        + '<mask label="Damaged roof" rle="1, 2, 2, 1" left="12" top="6" width="3" height="2"/>'
        + '<polyline label="Edge" points="0,0;5,5"/><tag label="Night"/>'
        + '<polygon label="Roof" points="0,8;4,8;4,10;0,10"/><polygon label="Roof" points="1,1;2,2;3,3"/>'
        + box("Damage", 0, 0, 2, 2)
    )
    labelled = load(write_cvat(tmp_path, {"будинок [1].png": shapes}))
    (sample,) = samples(labelled)
    assert [shape.label for shape in sample.shapes] == ["building", "Damaged roof", "Roof", "Damage"]
    assert sample.shapes[1].box == (12, 6, 15, 8)
    mask = paint(pickle.loads(pickle.dumps(sample)), labelled.scheme)
    assert mask[6:8, 12:15].tolist() == [[0, 5, 5], [0, 0, 5]]
    assert [(mask == index).sum() for index in (1, 2, 3)] == [46, 8, 4]
    assert {"Skipped polylines: 1.", "Skipped tags: 1."} <= set(labelled.notes)
    assert "degenerate" in labelled.flaws[0]


def test_the_label_digest_follows_the_labels_alone(tmp_path):
    versions = [box(), box(), box(right=10.5), box(z=1), box("Roof")]
    found = [samples(load(write_cvat(tmp_path / str(n), {"a.png": v})))[0] for n, v in enumerate(versions)]
    assert len({sample.digest for sample in found}) == 1
    assert found[0].label_digest == found[1].label_digest
    assert len({sample.label_digest for sample in found}) == 4


def test_eidseg_layout(tmp_path):
    for n, split in enumerate(["train", "val", "test"]):
        write_cvat(tmp_path / split, {"a.png": box("Debris")}, first_seed=n, file=f"{split}.xml")
    labelled = load(tmp_path, "eidseg")
    assert {split: sample.photo.parts[-4] for split, (sample,) in labelled.splits.items()} == {
        "train": "train",
        "val": "val",
        "test": "test",
    }


def test_copies_and_earlier_predictions_are_not_read(tmp_path):
    write_cvat(tmp_path, {"a.png": box("Roof")}, file="annotations_old.xml")
    write_cvat(tmp_path, {"a.png": box()})
    write_cvat(tmp_path / "predictions", {"b.png": box()}, first_seed=5)
    (tmp_path / "predictions" / "damageseg-predictions.json").write_text("{}")
    assert [shape.label for sample in samples(load(tmp_path)) for shape in sample.shapes] == ["Building"]


def test_every_bad_photo_is_listed_and_left_out(tmp_path):
    write_cvat(tmp_path, 5)
    folder = tmp_path / "images" / "default"
    (folder / "p000.png").unlink()
    (folder / "p001.png").write_bytes(b"not a photo")
    write_photo(folder / "p002.png", 2, (10, 20))
    turned = Image.Exif()
    turned[274] = 6
    write_photo(folder / "p003.png", 3, (10, 20), exif=turned)
    labelled = load(tmp_path)
    assert [sample.name for sample in samples(labelled)] == ["p003.png", "p004.png"]
    missing, damaged, wrong = labelled.problems
    assert "p000.png is missing" in missing and "p001.png" in damaged and "10 × 20" in wrong


def test_names_cannot_leave_the_dataset_but_links_can(tmp_path):
    root = write_cvat(tmp_path / "data", 3)
    write_photo(tmp_path / "private.png", 9)
    xml = (root / "annotations.xml").read_text()
    xml = xml.replace("p000.png", "../private.png").replace("p001.png", str(tmp_path / "private.png"))
    (root / "annotations.xml").write_text(xml)
    (root / "images").rename(tmp_path / "elsewhere")
    (root / "images").symlink_to(tmp_path / "elsewhere")
    (root / "loop").symlink_to(root)
    labelled = load(root)
    assert [sample.name for sample in samples(labelled)] == ["p002.png"]
    assert "outside the dataset" in labelled.problems[0] and len(labelled.problems) == 2


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ("<annotations><image", "not well-formed"),
        ("", "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><annotations>&x;</annotations>', "entities"),
        ('<annotations><track id="0"/></annotations>', "video tracks"),
        ("<annotations>" + "<a>" * 99 + "</a>" * 99 + "</annotations>", "nested deeper"),
        ("<html/>", "not a CVAT export"),
    ],
)
def test_bad_xml_is_refused_by_name(tmp_path, xml, cause):
    (tmp_path / "annotations.xml").write_text(xml)
    with pytest.raises(UserError, match=f"annotations.xml.*{cause}"):
        load(tmp_path)


@pytest.mark.parametrize(
    "shape",
    [
        box(right="nan"),
        '<polygon label="Roof" points="1,5,2,5;3,4"/>',
        '<polygon label="Roof"/>',
        '<mask label="Roof" rle="1, 999999999999" left="0" top="0" width="2" height="2"/>',
    ],
)
def test_a_malformed_shape_names_its_photo(tmp_path, shape):
    (problem,) = load(write_cvat(tmp_path, {"a.png": box(), "b.png": shape})).problems
    assert "annotations.xml cannot be read at photo b.png" in problem


def test_an_annotation_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ANNOTATION_BYTES", 50)
    with pytest.raises(UserError, match="over the limit"):
        load(write_cvat(tmp_path, 1))


def test_no_dataset_names_the_sample_command(tmp_path):
    for root in (tmp_path / "data", tmp_path):
        with pytest.raises(UserError, match="damageseg sample"):
            load(root)


def test_a_zip_reads_as_its_folder_and_unpacks_once(tmp_path):
    root = write_cvat(tmp_path / "export", 7)
    (root / "__MACOSX").mkdir()
    (root / "__MACOSX" / "annotations.xml").write_bytes(b"\0")
    archive = tmp_path / "export.zip"
    shutil.make_archive(tmp_path / "export", "zip", tmp_path, "export")
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(unpacked, [archive] * 3))
    (folder / "kept").touch()
    assert names(load(archive)) == names(load(root))
    assert (folder / "kept").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../x", "outside itself"),
        ("/x", "outside itself"),
        ("a\\..\\..\\x", "outside itself"),
        ("C:/x", "outside itself"),
        ("a/" * 40 + "x", "deeper"),
    ],
)
def test_unsafe_zips_are_refused(tmp_path, name, cause):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(UserError, match=cause):
        load(tmp_path / "bad.zip")


def test_zip_bombs_and_cut_zips_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("damageseg.formats.archive.ALWAYS_ALLOWED_BYTES", 1000)
    path = tmp_path / "bad.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", " " * 10**6)
    with pytest.raises(UserError, match="over the limit"):
        load(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match="cannot be unpacked"):
        load(path)


def test_real_exports(real_data):
    project = load(real_data / "formats/cvat-project", "auto")
    assert len(samples(project)) == 2 and len(project.problems) == 18
    exports = real_data / "formats/datumaro/cvat_dataset"
    subsets = load(exports / "for_images/export_project", "auto")
    assert [sample.photo.parent.name for sample in samples(subsets)] == ["Validation"] * 2
    with pytest.raises(UserError, match="video tracks"):
        load(exports / "for_video", "auto")


def test_a_manifest_says_that_a_model_labelled_it_and_where_it_found_nothing(tmp_path):
    write_cvat(tmp_path, {"a.png": box(), "b.png": "", "c.png": ""})
    manifest = '{"format": 1, "model_labelled": true, "vacant": ["b.png"]}'
    (tmp_path / "damageseg-dataset.json").write_text(manifest)
    labelled = load(tmp_path)
    assert [sample.name for sample in samples(labelled)] == ["a.png", "b.png"]
    assert "model-labelled" in labelled.notes[-1]


def test_a_label_that_no_xml_could_hold_is_refused(tmp_path):
    with pytest.raises(UserError, match="control character"):
        load(write_cvat(tmp_path, {"a.png": box("Da\nmage")}), "auto")
