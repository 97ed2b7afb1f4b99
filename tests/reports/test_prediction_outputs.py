import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from prediction_makers import IDENTITY, SCHEME, make_photo, predict, rows

from damageseg.classes import IGNORE, Scheme, SchemeClass
from damageseg.formats.photo_search import find_photos
from damageseg.formats.photos import read_photo
from damageseg.inference.prediction import Prediction
from damageseg.reports.hatching import INK, hatched
from damageseg.reports.overlay import overlay
from damageseg.reports.predictions import PredictionFolder
from damageseg.reports.tables import write_csv


def everything(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_masks_and_summary(tmp_path):
    out = tmp_path / "out"
    mask = make_photo(tmp_path / "in/вул/a.v2.png", building=4, damage=1, windows=3)
    make_photo(tmp_path / "in/b.png", building=2, damage=6)
    make_photo(tmp_path / "in/a sky.png", building=0)
    (tmp_path / "in/bad.jpg").write_text("no photo")
    _, outcome = predict(out, tmp_path / "in")

    assert outcome.predicted == 3 and outcome.skipped["bad.jpg"].startswith("bad.jpg is damaged")
    with Image.open(out / "masks/вул/a.v2.png") as saved:
        assert saved.mode == "P" and np.array_equal(saved, mask)
        assert saved.getpalette()[6:9] == [0xAA, 0, 0xFF]
    assert (out / "overlays/вул/a.v2.jpg").exists()
    summary = rows(out / "summary.csv")
    shares = [(name, row["damage_share"]) for name, row in summary.items()]
    assert shares == [("b.png", "0.75"), ("вул/a.v2.png", "0.23"), ("a sky.png", "")]
    expected = {"share_Other": "0.5", "share_Window": "0.015", "regions_Window": "3", "uncertainty": "0.25"}
    assert expected.items() <= summary["вул/a.v2.png"].items()
    assert tmp_path.name.encode() not in everything(out)


def test_without_a_damage_class_another_ranks(tmp_path):
    scheme = Scheme(tuple(replace(entry, role=None) for entry in SCHEME.classes))
    make_photo(tmp_path / "in/a.png", building=2)
    make_photo(tmp_path / "in/b.png", building=7)
    _, outcome = predict(tmp_path / "out", tmp_path / "in", scheme=scheme)
    summary = rows(tmp_path / "out/summary.csv")
    assert [(name, row["damage_share"]) for name, row in summary.items()] == [("b.png", ""), ("a.png", "")]
    assert "Share of Building" in outcome.report.read_text(encoding="utf-8")


def test_a_close_up_does_not_outrank_a_collapse(tmp_path):
    make_photo(tmp_path / "in/window.png", building=1, damage=9)
    make_photo(tmp_path / "in/collapse.png", building=2, damage=3)
    make_photo(tmp_path / "in/front.png")
    make_photo(tmp_path / "in/detail.png", building=0, damage=10)
    make_photo(tmp_path / "in/sky.png", building=0)
    table = tmp_path / "survey.csv"
    table.write_text(
        "photo;building;Street;Score\nwindow;A;=1+1\ncollapse;B;High St;7\nfront;C\ndetail;C\nsky;D"
    )
    predict(tmp_path / "out", tmp_path / "in", group_by=str(table))

    buildings = rows(tmp_path / "out/buildings.csv")
    ranking = [(name, row["rank"], row["score"]) for name, row in buildings.items()]
    assert ranking == [("B", "1", "0.6"), ("A", "2", "0.225"), ("C", "3", "0.2"), ("D", "", "")]
    assert (buildings["B"]["Street"], buildings["B"]["survey_Score"]) == ("High St", "7")
    assert (buildings["A"]["Street"], buildings["C"]["worst_photo"]) == ("'=1+1", "detail.png")
    assert rows(tmp_path / "out/summary.csv")["front.png"]["building"] == "C"


def test_positions_are_there_only_while_asked_for(tmp_path):
    out, secrets = tmp_path / "out", (b"50.12345", b"2019-03", b"2019:03", b"SecretCam", b"Exif", b"eXIf")
    make_photo(tmp_path / "one/a.png", north=50)
    make_photo(tmp_path / "two/b.png")
    predict(out, tmp_path / "one")
    assert not any(secret in everything(out) for secret in secrets)

    assert predict(out, tmp_path / "one", locations=True)[0] == []
    predict(out, tmp_path / "two", locations=True)
    [point] = json.loads((out / "photos.geojson").read_bytes())["features"]
    assert point["geometry"] == {"type": "Point", "coordinates": [36.25, 50.12345]}
    assert [row["time"] for row in rows(out / "summary.csv").values()] == ["2019-03-09T14:05:00", ""]

    predict(out, tmp_path / "two")
    assert not any(secret in everything(out) for secret in secrets)


@pytest.mark.parametrize("max_side", [224, 0])
def test_pictures_are_sharp_but_bounded_whatever_the_working_size(tmp_path, max_side):
    Image.new("RGB", (4000, 400)).save(tmp_path / "a.jpg")
    [photo] = find_photos([tmp_path / "a.jpg"])
    folder = PredictionFolder(tmp_path / "out", SCHEME, IDENTITY, [photo])
    folder.write(
        photo, read_photo(photo.path, max_side).pixels, Prediction(np.ones((400, 4000), np.uint8), SCHEME, 0)
    )
    assert read_photo(tmp_path / "out/overlays/a.jpg").size == (1000, 100)
    assert read_photo(tmp_path / "out/masks/a.png").size == (4000, 400)


def test_overlay_tints_classes_and_leaves_the_rest_clear():
    drawn = overlay(np.full((5, 15, 3), 101, np.uint8), np.uint8([[0, 3, IGNORE]]), SCHEME)
    assert (drawn[:, :5] == 101).all() and (drawn[:, 10:] == 101).all()
    assert drawn[2, 5].tolist() == [0x29, 0x62, 0xFF]
    assert np.abs(drawn[2, 7] - [71, 99.5, 178]).max() < 1


def test_twelve_classes_of_one_colour_differ_by_pattern():
    scheme = Scheme(tuple(SchemeClass(str(n), "#808080") for n in range(13)))
    inks = [np.asarray(hatched(np.full((48, 48), n, np.uint8), scheme)) == INK for n in range(13)]
    assert len({ink.tobytes() for ink in inks}) == 13
    assert not inks[0].any() and all(0.03 < ink.mean() < 0.4 for ink in inks[1:])


def test_cells_never_run_as_formulas(tmp_path):
    cells = ["=cmd|x.jpg", " @a", "-1+1", "a;=b", "-1,5", "a=b", "дім", -0.1234567, None]
    write_csv(tmp_path / "a.csv", [f"+{name}" for name in "abcdefghi"], [cells])
    [row] = rows(tmp_path / "a.csv").values()
    assert list(row.values()) == [
        "'=cmd|x.jpg",
        "' @a",
        "'-1+1",
        "a;'=b",
        "-1,5",
        "a=b",
        "дім",
        "-0.123457",
        "",
    ]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf'+a,")
