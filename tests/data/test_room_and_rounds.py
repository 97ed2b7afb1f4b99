import errno
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from grade_makers import GRADES, write_xbd
from villages import Village, write_layer

from damageseg.data.cache import cached
from damageseg.data.grades import GradesData
from damageseg.data.segmentation import SegmentationData
from damageseg.errors import UserError


def layer_data(folder):
    (village := Village.draw()).write(folder)
    layer = write_layer(folder / "graded.geojson", village.outlines, [{"grade": each} for each in GRADES * 4])
    return GradesData(str(layer), after=str(folder / "after.tif"), span=32, place_size=50)


@pytest.mark.parametrize("kind", ["photos", "xbd", "layer"])
def test_data_too_large_for_the_disk_is_refused_before_it_is_cached(kind, sample_data, tmp_path, monkeypatch):
    def set_up(cache, free):
        monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / cache))
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
        if kind == "photos":
            data = SegmentationData(str(sample_data), classes="war3", window=64)
        else:
            data = GradesData(str(write_xbd(tmp_path / "xbd"))) if kind == "xbd" else layer_data(tmp_path)
        data.setup("fit")
        return sum(path.stat().st_size for path in (tmp_path / cache).rglob("*.npy"))

    taken = set_up("first", 10**12)
    assert set_up("first", 0) == set_up("second", taken) == taken
    with pytest.raises(UserError, match=r"needs .* of cache.*DAMAGESEG_CACHE"):
        set_up("third", int(0.95 * taken))
    assert not list((tmp_path / "third").rglob("*.npy"))


def test_a_disk_that_fills_up_is_named_with_the_remedy(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match=r"cache .* No space left.*DAMAGESEG_CACHE"):
        cached("photos", "never written", lambda: np.zeros(1))


def test_a_photo_keeps_its_split_through_a_round_that_lacks_it(sample_data, tmp_path):
    def split_after(earlier, root, seed):
        data = SegmentationData(str(root), classes="war3", split_seed=seed)
        data.earlier_split = earlier
        data.read("fit")
        return {row["digest"]: row["split"] for row in data.split_record()}

    for photo in shutil.copytree(sample_data, tmp_path / "other").rglob("*.jpg"):
        photo.write_bytes(photo.read_bytes() + b"\0")  # photos are known by content
    first = split_after({}, sample_data, seed=1)
    second = split_after(first, tmp_path / "other", seed=2)
    assert first.items() <= split_after(second, sample_data, seed=3).items()
