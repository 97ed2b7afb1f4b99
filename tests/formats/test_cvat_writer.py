from xml.dom import minidom

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from skimage.measure import label

from damageseg.classes import IGNORE, Scheme, SchemeClass
from damageseg.formats.cvat_writer import write_annotations
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.regions import MAX_SHAPES_PER_CLASS, find_regions

SCHEME = Scheme(
    (
        SchemeClass("Other", "#cccccc"),
        SchemeClass("Wall", "#00ff00", labels=('<b a="1">стіна & ', "wall")),
        SchemeClass("Hole", "#ff0000"),
    ),
    ignore=("unsure",),
)
IDS = {'<b a="1">стіна & ': 1, "Hole": 2, "unsure": IGNORE}
MASKS = arrays(
    np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.sampled_from([0, 1, 2, IGNORE])
)


def write(path, masks):
    sizes = {name: mask.shape[::-1] for name, mask in masks.items()}
    write_annotations(path, SCHEME, sizes, lambda name: find_regions(masks[name]).shapes)
    return minidom.parse(str(path)).getElementsByTagName("image")


def decode(image):
    """Pixel by pixel, sharing nothing with the package."""
    mask = np.zeros([int(image.getAttribute(side)) for side in ("height", "width")], np.uint8)
    for shape in image.getElementsByTagName("mask"):
        left, top, width, height = (
            int(shape.getAttribute(key)) for key in ("left", "top", "width", "height")
        )
        runs = [int(run) for run in shape.getAttribute("rle").split(",")]
        assert sum(runs) == width * height and len(runs) > 1 and all(runs[1:])
        assert (shape.getAttribute("z_order"), shape.getAttribute("source")) == ("-1", "auto")
        for at, filled in enumerate(index % 2 for index, run in enumerate(runs) for _ in range(run)):
            if filled:
                assert not mask[top + at // width, left + at % width]
                mask[top + at // width, left + at % width] = IDS[shape.getAttribute("label")]
    return mask


@given(MASKS)
def test_an_independent_reader_gets_the_mask_with_a_shape_a_region(tmp_path_factory, mask):
    [image] = write(tmp_path_factory.getbasetemp() / "one.xml", {"a.jpg": mask})
    assert np.array_equal(decode(image), mask)
    assert len(image.getElementsByTagName("mask")) == label(mask, connectivity=2).max()
    assert find_regions(mask).counts[2] == label(mask == 2, connectivity=2).max()


def test_specks_are_kept_but_not_counted(tmp_path):
    mask = np.zeros((300, 300), np.uint8)
    mask[200::3, ::3] = 2
    mask[10:60, 10:60], mask[20:30, 20:30] = 2, 0
    mask[100:105, ::2] = 1
    [image] = write(tmp_path / "a.xml", {"a.jpg": mask})
    assert np.array_equal(decode(image), mask)
    assert find_regions(mask).counts == {1: 150, 2: 1}
    assert len(image.getElementsByTagName("mask")) == (MAX_SHAPES_PER_CLASS + 1) + 2


def test_ids_follow_cvats_default_order(tmp_path):
    names = ["a/b.jpg", "10.jpg", "a.jpg", "<img>&.jpg", "B.jpg", "9.jpg"]
    images = write(tmp_path / "a.xml", dict.fromkeys(names, np.zeros((2, 3), np.uint8)))
    expected = ["10.jpg", "9.jpg", "<img>&.jpg", "B.jpg", "a.jpg", "a/b.jpg"]
    assert [(int(image.getAttribute("id")), image.getAttribute("name")) for image in images] == list(
        enumerate(expected)
    )


def test_the_dataset_reader_gets_the_masks_back(tmp_path):
    rng = np.random.default_rng(0)
    masks = {f"{n}.png": rng.choice(np.uint8([0, 1, 2, IGNORE]), (30, 40)) for n in range(4)}
    (tmp_path / "images").mkdir()
    for name, mask in masks.items():
        Image.fromarray(mask).save(tmp_path / "images" / name)
    write(tmp_path / "annotations.xml", masks)
    samples = [
        sample for split in load_labelled([tmp_path], classes=SCHEME).splits.values() for sample in split
    ]
    assert len(samples) == len(masks)
    assert all(np.array_equal(paint(sample, SCHEME), masks[sample.name]) for sample in samples)
