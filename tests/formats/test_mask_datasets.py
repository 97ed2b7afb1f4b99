import numpy as np
import pytest
from dataset_makers import names, samples, write_masks, write_photo
from PIL import Image

from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.presets import PRESETS

LABELMAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nDamage:128,0,0::\nBuilding:0,128,0::\n"
BLACK, RED, GREEN = (0, 0, 0), (128, 0, 0), (0, 128, 0)


def paletted(indexes, colors):
    image = Image.fromarray(np.array(indexes, np.uint8))
    image.putpalette(np.ravel(colors).tolist() + [0, 0, 0] * (256 - len(colors)))
    return image


def painted(root, classes="war3"):
    labelled = load_labelled([root], classes=classes)
    return [paint(sample, labelled.scheme).tolist() for sample in samples(labelled)]


@pytest.mark.parametrize(
    "mask",
    [
        [[0, 1, 2]],
        [[BLACK, RED, GREEN]],
        [[(0, 0, 0), (1, 1, 1), (2, 2, 2)]],
        [[(9, 9, 9, 0), (*RED, 255), (*GREEN, 255)]],
        Image.fromarray(np.array([[0, 1, 2]], np.uint16)),
        paletted([[0, 1, 2]], [BLACK, RED, GREEN]),
        paletted([[2, 1, 0]], [GREEN, RED, BLACK]),
        paletted([[0, 1, 2]], [BLACK, (1, 1, 1), (2, 2, 2)]),
        paletted([[0, 1, 2]], [BLACK]),
    ],
)
def test_every_kind_of_mask_follows_the_labelmap(tmp_path, mask):
    assert painted(write_masks(tmp_path, [mask], LABELMAP)) == [[[0, 2, 1]]]


def test_without_a_labelmap_masks_hold_the_schemes_ids_or_colours(tmp_path):
    palette = PRESETS["war3"].palette
    masks = [
        [[0, 2, 1]],
        palette[[[0, 2, 1]]],
        paletted([[0, 2, 1]], palette),
        paletted([[0, 2, 1]], [RED, GREEN]),
    ]
    assert painted(write_masks(tmp_path, masks)) == [[[0, 2, 1]]] * 4


def test_255_is_a_class_only_where_all_masks_are_black_and_white(tmp_path):
    binary = write_masks(tmp_path / "binary", [[[0, 255]], Image.new("1", (2, 1), 1)])
    assert painted(binary, "auto") == [[[0, 1]], [[1, 1]]]
    with pytest.raises(UserError, match="two classes"):
        painted(binary)
    assert painted(write_masks(tmp_path / "named", [[[0, 255]]], "background\nDamage")) == [[[0, 2]]]
    mixed = write_masks(tmp_path / "mixed", [[[0, 255]], [[1, 255]]])
    assert painted(mixed) == painted(mixed, "auto") == [[[0, 255]], [[1, 255]]]
    voc = write_masks(tmp_path / "voc", [paletted([[1, 255]], [BLACK, RED])], LABELMAP)
    assert painted(voc) == [[[2, 255]]]


def test_auto_numbers_the_values_that_it_finds(tmp_path):
    labelled = load_labelled([write_masks(tmp_path, [[[0, 100, 20]]])], classes="auto")
    assert labelled.scheme.names == ["Background", "value 20", "value 100"]
    assert painted(tmp_path, labelled.scheme) == [[[0, 2, 1]]]


@pytest.mark.parametrize(
    ("mask", "labelmap", "classes", "cause"),
    [
        ([[0, 3]], None, "war3", "value 3"),
        ([[0, 3]], LABELMAP, "auto", "value 3"),
        ([[RED, (127, 0, 0)]], LABELMAP, "war3", "colour #7f0000"),
        (paletted([[1, 2]], [BLACK, RED, (9, 8, 7)]), LABELMAP, "war3", "colour #090807"),
        ([[RED]], LABELMAP + "Roof:128,0,0::", "war3", "colour #800000"),
        ([[RED]], None, "auto", "labelmap.txt"),
    ],
)
def test_undeclared_values_are_errors(tmp_path, mask, labelmap, classes, cause):
    with pytest.raises(UserError, match=f"p0.png.*{cause}"):
        painted(write_masks(tmp_path, [mask], labelmap), classes)


@pytest.mark.parametrize("row", ["Title", "Roof:1;2;3::", "Roof:300,0,0::", "Roof,1,2,3"])
def test_a_malformed_labelmap_row_is_named(tmp_path, row):
    with pytest.raises(UserError, match=r"labelmap\.txt, line 5"):
        painted(write_masks(tmp_path, [[[0]]], LABELMAP + row))


def test_resizing_takes_the_value_at_each_pixel_centre(tmp_path):
    (sample,) = samples(load_labelled([write_masks(tmp_path, [[[0, 1, 0, 0, 2, 0]]])], classes="war3"))
    assert paint(sample, PRESETS["war3"], (2, 2)).tolist() == [[1, 2], [1, 2]]


def test_bad_masks_are_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 3, (40, 40))
    write_masks(tmp_path, [noise] * 3)
    (tmp_path / "images" / "p0.jpg").unlink()
    write_photo(tmp_path / "images" / "p1.jpg", 1)
    cut = tmp_path / "masks" / "p2.png"
    cut.write_bytes(cut.read_bytes()[:200])
    labelled = load_labelled([tmp_path], classes="war3")
    missing, wrong = labelled.problems
    assert "p0.png is missing" in missing and "p1.png is 40 × 40" in wrong
    with pytest.raises(UserError, match=r"p2\.png cannot be read"):
        paint(samples(labelled)[0], labelled.scheme)


def test_the_label_digest_follows_the_mask_and_the_labelmap(tmp_path):
    swapped = LABELMAP.replace("Damage", "Roof")
    versions = [([[0, 1]], LABELMAP), ([[1, 0]], LABELMAP), ([[0, 1]], swapped)]
    roots = [write_masks(tmp_path / str(n), [mask], text) for n, (mask, text) in enumerate(versions)]
    assert len({samples(load_labelled([root], classes="war3"))[0].label_digest for root in roots}) == 3


def test_cvat_mask_export_with_lists_as_windows_saves_them(tmp_path):
    write_masks(tmp_path, [[[RED, GREEN]]] * 5, "\ufeff" + LABELMAP.replace("\n", " \r\n\r\n"))
    (tmp_path / "images").rename(tmp_path / "JPEGImages")
    (tmp_path / "masks").rename(tmp_path / "SegmentationClass")
    lists = tmp_path / "ImageSets" / "Segmentation"
    lists.mkdir(parents=True)
    (lists / "Train.txt").write_bytes("\ufeffp0\r\n\r\n P1.JPG \r\n# later\r\ngone.jpg".encode())
    (lists / "Validation.txt").write_bytes(b'"C:\\survey\\JPEGImages\\p2.jpg"\r\n./p3.jpg\r\n')
    labelled = load_labelled([tmp_path], classes="war3")
    assert names(labelled) == {"train": ["p0.jpg", "p1.jpg"], "val": ["p2.jpg", "p3.jpg"], "test": []}
    assert labelled.notes == ["Skipped photos in no split list: 1."]
    assert ["gone.jpg is missing" in problem for problem in labelled.problems] == [True]
    assert paint(samples(labelled)[0], labelled.scheme).tolist() == [[2, 1]]


@pytest.mark.parametrize("layout", ["{split}/{kind}", "{kind}/{split}"])
def test_split_folders(tmp_path, layout):
    for n, split in enumerate(["train", "valid"]):
        write_photo(tmp_path / layout.format(split=split, kind="images") / "a.JPG", n)
        folder = tmp_path / layout.format(split=split, kind="masks")
        folder.mkdir(parents=True)
        Image.new("L", (20, 10), n + 1).save(folder / "a.png")
        (folder / "._a.png").write_bytes(b"\0")
    labelled = load_labelled([tmp_path], classes="war3")
    assert [paint(labelled.splits[split][0], labelled.scheme).max() for split in ("train", "val")] == [1, 2]
    assert not labelled.problems


def test_real_colour_masks(real_data):
    root = real_data / "facades"
    labelled = load_labelled([root], classes=str(root / "classes.yaml"))
    assert [len(split) for split in labelled.splits.values()] == [100, 60, 0]
    sample = labelled.splits["val"][0]
    colors, mask = np.asarray(Image.open(sample.mask.path).convert("RGB")), paint(sample, labelled.scheme)
    assert ((mask == 2) == ((colors == (0, 0, 128)).all(2) | (colors == (128, 128, 0)).all(2))).all()
    assert ((mask == 255) == (colors == 0).all(2)).all()
