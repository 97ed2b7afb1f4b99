import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from damageseg.errors import UserError
from damageseg.formats.locations import Location, read_location
from damageseg.formats.photos import Photo, photo_size, read_photo, resize, scaled_size

NOISE = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
RAMP = np.dstack([*np.mgrid[:200, :248], np.full((200, 248), 90)]).astype(np.uint8)


def as_stored(upright, orientation):
    """By the EXIF standard's words: which side of the scene the first row and first column show."""
    rows, columns = (
        slice(None, None, step) for step in ((1, 1), (1, -1), (-1, -1), (-1, 1))[(orientation - 1) % 4]
    )
    flipped = upright[rows, columns]
    return Image.fromarray(flipped if orientation < 5 else flipped.swapaxes(0, 1))


def save_turned(upright, orientation, path, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    as_stored(upright, orientation).save(
        path, exif=exif.tobytes() if path.suffix == ".heic" else exif, **options
    )
    return path


def png_header(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_lossless_orientations_give_identical_pixels(tmp_path, orientation, suffix):
    path = save_turned(NOISE, orientation, tmp_path / f"a{suffix}", lossless=True)
    assert photo_size(path) == (53, 37)
    assert np.array_equal(read_photo(path).pixels, NOISE)
    scaled = read_photo(path, 20)
    assert scaled.size == (53, 37)
    assert np.array_equal(scaled.pixels, resize(NOISE, scaled_size(NOISE.shape[1::-1], 20)))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".heic"])
def test_lossy_orientations_come_upright_when_scaled(tmp_path, orientation, suffix):
    path = save_turned(RAMP, orientation, tmp_path / f"a{suffix}", quality=95)
    photo = read_photo(path, 62)
    assert photo.size == photo_size(path) == (248, 200)
    assert np.abs(photo.pixels - RAMP.reshape(50, 4, 62, 4, 3).mean((1, 3))).mean() < 2


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", ".png"), ("P", ".png"), ("CMYK", ".tif"), ("RGB", ".bmp")]
)
def test_colour_modes(tmp_path, mode, suffix):
    colors = np.array([[[255, 0, 0], [0, 0, 255], [255, 255, 255]]], np.uint8)
    Image.fromarray(colors).convert(mode).save(tmp_path / f"a{suffix}")
    pixels = read_photo(tmp_path / f"a{suffix}").pixels
    assert np.array_equal(pixels, colors) and pixels.flags.writeable


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_of_either_depth(tmp_path, suffix, scale):
    Image.fromarray(NOISE[..., 0] * scale).save(tmp_path / f"a{suffix}")
    assert np.array_equal(read_photo(tmp_path / f"a{suffix}").pixels, NOISE[..., [0, 0, 0]])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = save_turned(NOISE, 1, tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"cut{suffix}"):
        read_photo(path, 20)


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP"]), st.integers(0, 150), st.binary(min_size=1, max_size=2)
)
def test_a_damaged_header_is_read_or_refused(tmp_path_factory, kind, at, damage):
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(NOISE[:8, :8]).save(buffer, kind, exif=exif)
    buffer.seek(at)
    buffer.write(damage)
    path = tmp_path_factory.getbasetemp() / "damaged.jpg"
    path.write_bytes(buffer.getvalue())
    assert read_location(path) == Location()
    try:
        assert read_photo(path, 8).pixels.shape[2] == 3
    except UserError as error:
        assert "damaged.jpg" in str(error)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_the_pixel_limit_is_above_phones_and_needs_no_decoding(tmp_path, side):
    (tmp_path / "phone.png").write_bytes(png_header(16320, 12240))
    (tmp_path / "huge.png").write_bytes(png_header(side, side))
    assert photo_size(tmp_path / "phone.png") == (16320, 12240)
    with pytest.raises(UserError, match=r"huge\.png is over the limit of 250 megapixels"):
        read_photo(tmp_path / "huge.png")


def test_scaled_size_only_shrinks():
    sizes = [scaled_size((4000, 3000), side) for side in (0, 5000, 2048)]
    assert sizes == [(4000, 3000), (4000, 3000), (2048, 1536)]
    assert scaled_size((1, 9000), 100) == (1, 100)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (100, 500))
    assert np.abs(resize(stripes, (70, 7)) - 127.5).max() < 10


@pytest.mark.parametrize("array", [NOISE / 255, NOISE.transpose(2, 0, 1), NOISE[:0], NOISE[0, 0]])
def test_arrays_that_are_no_photo_are_refused(array):
    with pytest.raises(UserError, match="uint8"):
        Photo.from_array(array)


@pytest.mark.parametrize(
    ("gps", "position"),
    [
        ({1: "S", 2: (33, 30, 36), 3: "W", 4: (70, 45, 0)}, (-33.51, -70.75)),
        ({1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)}, (None, None)),
        ({1: "N", 2: (95, 0, 0), 3: "E", 4: (1, 0, 0)}, (None, None)),
        ({2: (50, 0, 0)}, (None, None)),
    ],
)
def test_locations(tmp_path, gps, position):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = gps
    exif[ExifTags.IFD.Exif] = {0x9003: "2024:03:09 14:05:00", 0x9011: "+02:00"}
    Image.fromarray(NOISE).save(tmp_path / "a.jpg", exif=exif)
    assert read_location(tmp_path / "a.jpg") == (*position, "2024-03-09T14:05:00+02:00")


def test_real_photos(real_data):
    folder = real_data / "formats/photos"
    photos = {path.name: read_photo(path, 120) for path in folder.iterdir()}
    assert all(photo.size == photo_size(folder / name) for name, photo in photos.items())
    first = photos["Landscape_1.jpg"].pixels.astype(int)
    assert all(np.abs(photos[f"Landscape_{n}.jpg"].pixels - first).mean() < 5 for n in range(2, 9))
    assert read_location(folder / "DSCN0010.jpg") == (43.467448, 11.885127, "2008-10-22T16:28:39")
