import numpy as np
from command_line import cli
from PIL import ExifTags, Image, ImageOps

STORED = {  # what a camera stores, by orientation, for an upright picture
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).transpose(1, 0, 2),
    8: lambda a: np.rot90(a, -1),
}


def test_eight_orientations_give_one_mask(tiny_run, real_data, tmp_path):
    upright = np.asarray(Image.open(min((real_data / "facades" / "images").iterdir())))
    (photos := tmp_path / "photos").mkdir()
    for orientation, store in STORED.items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(store(upright)).save(
            path := photos / f"{orientation}.png", exif=exif, compress_level=1
        )
        np.testing.assert_array_equal(ImageOps.exif_transpose(Image.open(path)), upright)
    cli("predict", photos, "--ckpt_path", tiny_run, "--out", tmp_path / "out")
    masks = np.stack([Image.open(path) for path in (tmp_path / "out" / "masks").iterdir()])
    assert masks.shape == (8, *upright.shape[:2]) and (masks == masks[0]).all()
    assert len(np.unique(masks)) > 1


def test_photos_of_every_kind_are_predicted(tiny_fast_run, real_data, tmp_path):
    photos = real_data / "formats" / "photos"
    cli("predict", photos, "--ckpt_path", tiny_fast_run, "--out", tmp_path)
    for path in photos.iterdir():
        assert (
            Image.open(tmp_path / "masks" / f"{path.stem}.png").size
            == ImageOps.exif_transpose(Image.open(path)).size
        )
