from pathlib import Path

import numpy as np

from damageseg.data.box_photos import BoxedPhoto, TrainingPhotos
from damageseg.formats.boxes import Boxes
from damageseg.formats.sample import Sample


def test_a_box_stays_on_its_object_through_every_change(tmp_path):
    pixels = np.zeros((60, 100, 3), np.uint8)
    pixels[10:40, 15:55] = 255
    np.save(path := tmp_path / "pixels.npy", pixels)
    sample = Sample("a.png", Path("a.png"), (1000, 600))
    photos = TrainingPhotos([BoxedPhoto(sample, path, Boxes([[150, 100, 550, 400]], [1]))])
    places = set()
    for seed in range(50):
        changed, boxes = photos[0, seed]
        rows, columns = np.nonzero(changed[..., 0] > 128)
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(boxes.corners[0] * (100, 60, 100, 60), seen, atol=1)
        places.add(tuple(seen))
    assert {(15, 10, 55, 40), (45, 10, 85, 40)} < places
