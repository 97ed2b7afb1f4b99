"""`predict` on georeferenced imagery, with a run and a bundle."""

import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from command_line import cli, finish, start
from map_makers import PLACE, burned_back, painted, read_layer, read_mask, town, write_cut, write_raster
from PIL import ExifTags, Image
from rasterio import Affine

import damageseg
from damageseg.errors import UserError
from damageseg.runs.folder import Run

CPU = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")
PHOTO = Image.new("RGB", (20, 10), "grey")


@pytest.fixture(scope="module")
def roof_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("roofs")
    for number in range(4):
        mask = np.roll(town(), (17 * number, 29 * number), (0, 1))[:64, :96]
        place = Affine.translation(1000 * number, 0) @ PLACE
        write_raster(root / f"data/images/{number}.tif", painted(mask), place)
        write_raster(root / f"data/masks/{number}.tif", mask[None] * np.uint8(255), place)
    network = ("--config", "footprints_fcn.yaml", "--model.options", "{width: 8}", "--model.lr", 0.01)
    steps = ("--data.window", 32, "--data.stride", 24, "--data.batch_size", 4, "--trainer.max_steps", 40)
    cli("fit", *network, *steps, *CPU, "--data.root", root / "data", "--out", root / "run")
    return root / "run"


@pytest.fixture(scope="module")
def roof_bundle(roof_run):
    cli("export", "--ckpt_path", roof_run, "--out", bundle := roof_run.with_name("roofs.bundle"))
    return bundle


@pytest.fixture
def ortho(tmp_path):
    """Twice as fine as the run."""
    pixels = painted(town().repeat(2, 0).repeat(2, 1))
    pixels[:, :6] = 0
    return write_raster(tmp_path / "in/ortho.tif", pixels, PLACE @ Affine.scale(0.5), nodata=0)


@pytest.mark.parametrize("kind", ["roof_run", "roof_bundle"])
def test_the_command_and_python_give_the_same_right_mask(request, ortho, tmp_path, kind):
    trained, out = request.getfixturevalue(kind), tmp_path / "out"
    command = ("predict", ortho, "--ckpt_path", trained, "--out", out)
    assert "Imagery of 0.25 m a pixel, resampled to the run's 0.5 m" in cli(*command).output
    mask = read_mask(out / "masks/ortho.tif")
    assert (mask[:6] == 255).all() and (mask == town().repeat(2, 0).repeat(2, 1))[6:].mean() > 0.95
    assert burned_back(out / "buildings.gpkg", out / "masks/ortho.tif") > 0.99
    result = damageseg.load(trained).predict(str(ortho))
    np.testing.assert_array_equal(result.mask, mask)
    assert result.shares["building"] == pytest.approx(mask[6:].mean())
    assert "already done: 1 of 1" in cli(*command).output
    assert "stride" in cli(*command, "--stride", 16, status=2).output


@pytest.mark.parametrize("flags", [("--max_side", 100), ("--superpixels", "true")])
def test_options_for_photos_are_refused_by_name(roof_run, ortho, tmp_path, flags):
    output = cli(
        "predict", ortho, "--ckpt_path", roof_run, "--out", tmp_path / "out", *flags, status=2
    ).output
    assert flags[0] in output and not (tmp_path / "out").exists()


def test_photos_need_no_geo_library_and_a_bundle_maps_without_torch(roof_bundle, ortho, tmp_path):
    PHOTO.save(photo := tmp_path / "photo.png")
    script = """
import sys
from damageseg.cli.main import main
for path, unwanted in zip(sys.argv[2:], [{"rasterio", "shapely", "pyogrio", "torch"}, {"torch"}]):
    assert main(["predict", path, "--ckpt_path", sys.argv[1], "--out", path + "-out"]) == 0
    assert not unwanted & set(sys.modules), unwanted & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, roof_bundle, photo, ortho], check=True)


def test_a_street_run_names_the_imagery_that_it_skips(tiny_run, ortho, tmp_path):
    command = ("predict", ortho.parent, "--ckpt_path", tiny_run, "--out", tmp_path / "out")
    assert "ortho.tif is georeferenced" in cli(*command, status=2).output
    PHOTO.save(ortho.with_name("wall.png"))
    assert "ortho.tif is georeferenced" in cli(*command, status=1).output
    assert [path.name for path in (tmp_path / "out/masks").iterdir()] == ["wall.png"]
    with pytest.raises(UserError, match="footprint run"):
        damageseg.load(tiny_run).predict(ortho)


def test_the_default_run_is_the_newest_that_suits_the_input(roof_run, tiny_run, ortho, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Run.create(tmp_path / "runs/graded", "grades_fast", "grades").finish()
    for named in ((), ("--ckpt_path", "runs/graded")):
        assert "damageseg grade" in cli("predict", ortho, *named, status=2).output
    shutil.copytree(tiny_run, "runs/street")
    shutil.copytree(roof_run, "runs/roofs")
    Run(tmp_path / "runs/street").finish()
    assert "roofs (" in cli("predict", "--out", "a", "in", "--locations=false").output
    Run(tmp_path / "runs/roofs").finish()
    (exif := Image.Exif())[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50, 7, 24.42), 3: "E", 4: (36, 15, 0)}
    PHOTO.save(drone := ortho.with_name("drone.jpg"), exif=exif)
    assert "street (" in cli("predict", drone, "--out", "b", "--locations", "true").output
    assert (tmp_path / "b/masks/drone.png").exists() and "50.12" in (tmp_path / "b/summary.csv").read_text()
    mixed = cli("predict", "in", "--out", "c", status=2).output
    assert all(word in mixed for word in ("ortho.tif", "drone.jpg", "--ckpt_path"))


def test_two_ranks_give_what_one_does(roof_run, tmp_path):
    folder = write_cut(tmp_path / "in", painted(town()), 50, 70)
    write_raster(folder / "far.tif", painted(town()), Affine.translation(5000, 0) @ PLACE)
    command = ("predict", folder, "--ckpt_path", roof_run, *CPU, "--out")
    cli(*command, one := tmp_path / "one")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        loopback = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    launcher = loopback | {"OMP_NUM_THREADS": "1", "WORLD_SIZE": "2"}
    two = [
        start(*command, tmp_path / "two", "--trainer.devices", 2, env=launcher | {"LOCAL_RANK": rank})
        for rank in "01"
    ]
    assert [finish(rank).count("Predicted 5 files") for rank in two] == [1, 0]
    assert len(read_layer(one / "buildings.gpkg")[0]) >= 6
    for path in [one / "summary.csv", one / "buildings.geojson", *one.glob("masks/*")]:
        assert (tmp_path / "two" / path.relative_to(one)).read_bytes() == path.read_bytes()
