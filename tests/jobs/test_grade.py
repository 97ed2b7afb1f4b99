"""`damageseg grade`, and `pick` on imagery, with tiny runs that tell grades by the colour of a roof."""

import csv
import json
import shlex
import shutil
from collections import Counter

import numpy as np
import pyogrio
import pytest
import shapely
import yaml
from command_line import cli
from grade_makers import GRADES, write_grades_config, write_xbd
from PIL import Image
from shapely.affinity import translate
from villages import NORTH, SIDE, WEST, Village, in_degrees, write_layer, write_raster

FINDER = (
    *("--config", "footprints_fcn.yaml", "--model.options", "{width: 8}", "--model.lr", 0.01),
    *("--data.window", 64, "--data.stride", 64, "--data.batch_size", 4, "--trainer.max_steps", 60),
    *("--trainer.precision", "32-true"),
)
# A random backbone tells colours apart only in tight crops, and bears loose outlines only with jitter.
TOLERANT = (
    *("--data.span", 24, "--data.context", 1.2, "--data.jitter", 4, "--data.views", 4),
    *("--model.intact", 0, "--model.penalty", 0.05, "--trainer.max_epochs", 4),
)
IMAGERY = ("after.tif", "--before", "before.tif")


@pytest.fixture(scope="module")
def xbd(tmp_path_factory):
    return write_xbd(tmp_path_factory.mktemp("xbd"))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_grades_config(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="module")
def grader(xbd, config, tmp_path_factory):
    run = tmp_path_factory.mktemp("grader")
    cli("fit", "--config", config, "--data.root", xbd, *TOLERANT, "--out", run)
    return run


@pytest.fixture(scope="module")
def finder(xbd, tmp_path_factory):
    cli("fit", *FINDER, "--data.root", xbd, "--out", run := tmp_path_factory.mktemp("finder"))
    return run


@pytest.fixture
def village(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (village := Village.draw()).write(tmp_path)
    return village


@pytest.fixture
def grade(grader):
    def run(*flags, footprints="outlines.geojson", status=0):
        given = ("--footprints", footprints) if footprints else ()
        return cli("grade", *flags, *given, "--ckpt_path", grader, status=status).output

    return run


def features(path):
    return json.loads(path.read_text())["features"]


def column(folder, name):
    return [feature["properties"][name] for feature in features(folder / "grades/buildings.geojson")]


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_every_output_holds_the_grades_of_misaligned_imagery(village, grade, tmp_path):
    write_raster(tmp_path / "after.tif", village.after, east=-6, north=8, crs="EPSG:3857", zoom=2)
    output = grade(*IMAGERY)
    assert "The later one was moved" in output and "Shift" in (tmp_path / "grades/report.html").read_text()
    assert column(tmp_path, "grade") == village.grades
    assert all(0.25 < confidence <= 1 for confidence in column(tmp_path, "confidence"))
    meta, _, shapes, values = pyogrio.raw.read("grades/buildings.gpkg")
    assert values[list(meta["fields"]).index("grade")].tolist() == village.grades
    rows = table(tmp_path / "grades/summary.csv")
    for row, shape, outline in zip(rows, shapely.from_wkb(shapes), village.outlines, strict=True):
        assert shape.equals(in_degrees(outline))
        assert shape.contains(shapely.Point(float(row["longitude"]), float(row["latitude"])))
        assert float(row[f"p_{row['grade']}"]) == pytest.approx(float(row["confidence"]), abs=1e-4)
    counts = {row["grade"]: int(row["buildings"]) for row in table(tmp_path / "grades/counts.csv")}
    assert counts == {**Counter(village.grades), "not assessed": 0}
    assert "already exists" in grade(*IMAGERY, status=2)


def test_no_supplied_outline_is_merged_or_dropped(village, grade, tmp_path):
    first = village.outlines[0]
    bow_tie = shapely.Polygon(np.array(first.exterior.coords)[[0, 1, 3, 2]])
    other_continent = shapely.box(-60, 1, -59.9999, 1.0001).__geo_interface__
    beyond, touching = (
        shapely.box(WEST - 50, NORTH, WEST - 40, NORTH + 9),
        shapely.box(*first.centroid.buffer(1).bounds),
    )
    shapes = [first, first, None, bow_tie, first.centroid, beyond, other_continent, touching]
    own = [{"Grade": f"old {n}", "fid": 7, "floors": n or None, "note": "=1+1"} for n in range(len(shapes))]
    write_layer(tmp_path / "outlines.geojson", shapes, own)
    assert "Repaired 1" in grade(*IMAGERY)
    outside = "outside the imagery"
    assert column(tmp_path, "reason") == [
        None,
        None,
        "no outline",
        None,
        "no outline",
        outside,
        outside,
        None,
    ]
    assert column(tmp_path, "grade")[:3] == [village.grades[0]] * 2 + ["not assessed"]
    assert column(tmp_path, "confidence")[2] is None
    assert column(tmp_path, "Grade_1") == [each["Grade"] for each in own]
    assert column(tmp_path, "floors") == [None, *range(1, len(shapes))]
    assert pyogrio.read_info("grades/buildings.gpkg")["features"] == len(shapes)
    assert [row["note"] for row in table(tmp_path / "grades/summary.csv")] == ["'=1+1"] * len(shapes)


@pytest.mark.parametrize("mask", ["clouds.tif", "clouds.geojson"])
def test_hidden_buildings_are_not_assessed(village, grade, tmp_path, mask):
    village.after[village.roof(0, 4)] = village.before[village.roof(1, 4)] = 1
    village.after[village.roof(2, 14)] = village.after[village.roof(3)] = 250
    write_raster(tmp_path / "before.tif", village.before, nodata=1)
    write_raster(
        tmp_path / "after.tif", village.after, east=10, nodata=1
    )  # and its mask is misplaced with it
    cloudy = np.zeros((SIDE, SIDE), np.uint8)
    cloudy[village.roof(4, 4)] = 255
    write_raster(tmp_path / "clouds.tif", cloudy, east=10, crs="EPSG:4326", zoom=0.25)
    write_layer(tmp_path / "clouds.geojson", [translate(village.outlines[4].buffer(2), 10)])
    assert "2: cloud" in grade(*IMAGERY, "--clouds", mask)
    reasons = ["nodata", "nodata in the earlier image", "cloud", None, "cloud"]
    assert column(tmp_path, "reason") == reasons + [None] * 11
    assert [name == "not assessed" for name in column(tmp_path, "grade")[:5]] == list(map(bool, reasons))
    assert column(tmp_path, "grade")[5:] == village.grades[5:]


@pytest.mark.parametrize("kept", [0, 0.4])  # of its bytes: none of its header, or some of its pixels
def test_an_unreadable_file_costs_only_its_own_buildings(village, grade, tmp_path, kept):
    (tmp_path / "after").mkdir()
    write_raster(tmp_path / "after/west.tif", village.after[:, :160])
    east = write_raster(tmp_path / "after/east.tif", village.after[:, 160:], east=80)
    east.write_bytes(east.read_bytes()[: int(kept * east.stat().st_size)])
    assert "No imagery from after the event" in grade(east, "--before", "before.tif", status=2)
    assert not (tmp_path / "grades").exists()

    output = grade("after", "--before", "before.tif", status=1)
    assert "Skipped 1:" in output and "east.tif cannot be read" in output
    assert "east.tif (after)" in (tmp_path / "grades/report.html").read_text("utf-8")
    for (x, _), expected, found in zip(
        village.corners, village.grades, column(tmp_path, "grade"), strict=True
    ):
        assert x in range(128, 160) or found == (expected if x < 160 else "not assessed")


def test_mistakes_name_their_remedy_and_write_nothing(village, grade, grader, finder, xbd, tmp_path):
    write_raster(tmp_path / "far.tif", village.before, east=5000)
    assert "Give it with --before" in grade("after.tif", status=2)
    assert "destroyed buildings are gone" in grade("after.tif", footprints=finder, status=2)
    assert "do not overlap" in grade("after.tif", "--before", "far.tif", status=2)
    assert "cloud mask far.tif" in grade(*IMAGERY, "--clouds", "far.tif", status=2)
    assert "--footprints is missing" in grade(*IMAGERY, footprints=None, status=2)
    assert "makes no masks" in grade(*IMAGERY, footprints=grader, status=2)
    write_raster(tmp_path / "coarse.tif", village.after, zoom=1 / 8)
    assert "coarse.tif has 4.00 m a pixel" in grade("coarse.tif", "--before", "before.tif", status=2)
    assert "is xBD" in grade(xbd, status=2)
    swapped = cli("grade", *IMAGERY, "--footprints", "outlines.geojson", "--ckpt_path", finder, status=2)
    assert "cannot grade" in swapped.output
    assert not (tmp_path / "grades").exists()


def test_two_geotiffs_without_outlines_become_a_graded_layer_in_the_right_place(
    village, grade, finder, tmp_path
):
    write_raster(tmp_path / "after.tif", village.after, east=8, north=-5, crs="EPSG:4326", zoom=1.5)
    grade(*IMAGERY, footprints=finder)
    found = features(tmp_path / "grades/buildings.geojson")
    assert len(found) == len(village.grades)
    for outline, expected in zip(map(in_degrees, village.outlines), village.grades, strict=True):
        shapes = ((shapely.geometry.shape(each["geometry"]), each["properties"]) for each in found)
        ((shape, own),) = (each for each in shapes if each[0].intersects(outline))
        assert (shape & outline).area / (shape | outline).area > 0.7
        assert own["grade"] == expected


def test_imagery_without_buildings_gives_empty_outputs(village, grade, finder, tmp_path):
    write_raster(tmp_path / "before.tif", np.full((96, 96, 3), 110, np.uint8))
    write_raster(tmp_path / "after.tif", village.after, zoom=1 / 4)
    assert "0 buildings" in grade(*IMAGERY, footprints=finder)
    report = (tmp_path / "grades/report.html").read_text()
    assert column(tmp_path, "grade") == [] and "lacks 91% of" in report and "unreliable" in report


def test_xbd_brings_its_outlines_and_a_broken_tile_is_skipped(village, grade, xbd, tmp_path):
    shutil.copytree(xbd / "test", "xbd")
    next(tmp_path.glob("xbd/images/sumy*post*")).write_bytes(b"cut short")
    assert "Skipped 1:\n  - sumy-storm_00000007" in grade("xbd", footprints=None, status=1)
    assert column(tmp_path, "grade")[1:] == column(tmp_path, "subtype")[1:]
    assert column(tmp_path, "uid") == [f"6-{number}" for number in range(16)]
    assert not (tmp_path / "grades/xview2.json").exists()


def test_xbd_with_a_footprint_run_gets_the_xview2_score(village, grade, xbd, finder, tmp_path):
    shutil.copytree(xbd / "test", "test")
    for phase in ("pre", "post"):  # open country, as many tiles are
        name = f"sumy-storm_00000009_{phase}_disaster"
        Image.new("RGB", (128, 128), (110,) * 3).save(f"test/images/{name}.png")
        (tmp_path / f"test/labels/{name}.json").write_text(
            json.dumps({"features": {"xy": [], "lng_lat": []}})
        )
    grade("test", footprints=finder)
    right = json.loads((tmp_path / "grades/xview2.json").read_text())["test"]
    assert right["localization_f1"] > 0.8 and right["score"] > 0.75
    assert {round(float(row["longitude"])) for row in table(tmp_path / "grades/summary.csv")} == {6, 7}
    for labels in tmp_path.glob("test/labels/*"):
        labels.write_text(labels.read_text().replace("destroyed", "major-damage"))
    grade("test", "--out", "wrong", footprints=finder)
    wrong = json.loads((tmp_path / "wrong/xview2.json").read_text())["test"]
    assert wrong["score"] == pytest.approx(0.3 * right["localization_f1"], abs=1e-4)


def test_a_picked_layer_is_varied_and_fit_reads_it_back(village, config, tmp_path):
    village.after[village.roof(0, 14)] = 255
    village.write(tmp_path)
    pick = ("pick", *IMAGERY, "--footprints", "outlines.geojson", "--embedder", config.parent / "dinov2")

    def picked(out, *flags):
        advice = cli(*pick, "--out", out, *flags).output.partition("  damageseg ")[2]
        meta, _, _, (names, grades) = pyogrio.raw.read(out)
        assert (
            list(meta["fields"]) == ["name", "damage" if "--ckpt_path" in flags else "grade"]
            and not grades.any()
        )
        return [int(name.split()[1]) for name in names], shlex.split(advice)

    def fill(path, grades, column="grade"):
        """As QGIS would."""
        meta, _, shapes, (names, _) = pyogrio.raw.read(path)
        fields = {"fields": ["name", column], "field_data": [names, np.array(grades, object)]}
        pyogrio.raw.write(path, shapes, **fields, crs=meta["crs"], geometry_type="Polygon")

    first, _ = picked("1.gpkg", "--n", 5)
    assert len(first) == 5 and {village.grades[number] for number in first} == set(GRADES)
    second, advice = picked("2 b.geojson", "--n", 7, "--labelled", "1.gpkg", "--classes", "grades3")
    assert len({0, *first, *second}) == 13
    worded = [name.replace("no-damage", "None-or-minor") for name in village.grades]
    fill("1.gpkg", ["un-classified", *(worded[number] for number in first[1:])], "damage")
    fill("2 b.geojson", [None, *(worded[number] for number in second[1:])], "damage")
    cli(*advice, "--config", config, "--data.place_size", 30, "--data.grade_column", "damage", "--out", "run")

    third, advice = picked("3.gpkg", "--ckpt_path", "run")  # which knows its own buildings
    assert sorted(first + second[1:] + third) == list(range(1, 16))
    fill("3.gpkg", [worded[number] for number in third], "damage")
    cli(*advice, "--out", "more")
    roots = yaml.safe_load((tmp_path / "more/config.yaml").read_text())["data"]["root"]
    assert roots == [str(tmp_path / name) for name in ("1.gpkg", "2 b.geojson", "3.gpkg")]
    assert "such as 4.gpkg" in cli(*pick, "--out", "4.zip", status=2).output
    assert "Give --footprints" in cli("pick", "after.tif", "--out", "4.gpkg", status=2).output
