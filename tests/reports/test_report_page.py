"""report.html in a real browser, opened from disk."""

import shutil
import sys
from dataclasses import replace

import pytest
from prediction_makers import IDENTITY, SCHEME, make_photo, predict

from damageseg.reports.records import read_records
from damageseg.reports.report import write_report
from damageseg.reports.results import Results

playwright = pytest.importorskip("playwright.sync_api")

MARKUP = "</script><img src=x onerror=alert(1)>"
ODD_NAME = "=дім #1 %20 & [x].png" if sys.platform == "win32" else "=дім #1 %20 <img onerror=x>.png"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Predictions that were zipped and sent."""
    root = tmp_path_factory.mktemp("report")
    make_photo(root / "in/north/mild.png", damage=1, windows=4, north=51)
    make_photo(root / "in/north/sky.png", building=0)
    make_photo(root / "in/south" / ODD_NAME, building=2, damage=6, north=50)
    (root / "in/south/bad.jpg").touch()
    scheme = replace(SCHEME, classes=(*SCHEME.classes[:3], replace(SCHEME.classes[3], name=MARKUP)))
    predict(root / "out", root / "in", scheme=scheme, group_by="folder", locations=True)
    shutil.unpack_archive(shutil.make_archive(root / "sent", "zip", root / "out"), root / "received")
    shutil.rmtree(root / "in")
    shutil.rmtree(root / "out")
    return root / "received"


@pytest.fixture
def page(browser, folder):
    """Fails a test whose page has a script error, or asks for anything but its folder's files."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda r: r.url.startswith((folder.as_uri(), "data:")) or faults.append(r.url))
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()
    assert not faults


def names(page):
    return page.locator(".card .name").all_text_contents()


def test_ranking_filters_and_sorting(page):
    assert names(page) == [f"south/{ODD_NAME}", "north/mild.png", "north/sky.png"]
    assert page.locator(".card b").all_text_contents() == ["75.0%", "20.0%", "Not assessed"]
    assert "not a safety rating" in page.text_content(".lead")
    assert "south/bad.jpg" in page.text_content("#skipped")
    page.select_option("#sort", label=f"{MARKUP} pixels")
    assert names(page)[0] == "north/mild.png"
    page.select_option("#filter", label="With Damage")
    assert names(page) == ["north/mild.png", f"south/{ODD_NAME}"]
    page.fill("#search", "ДІМ")
    assert names(page) == [f"south/{ODD_NAME}"]


def test_a_building_leads_to_its_photos(page):
    page.locator("#buildings button").nth(1).click()
    assert names(page) == ["north/mild.png", "north/sky.png"]


@pytest.mark.parametrize("width", [1280, 360])
def test_a_photo_opens_beside_its_overlay(page, width):
    page.set_viewport_size({"width": width, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator(".card").first.click()
    page.wait_for_function(
        "[...document.querySelectorAll('.pair img, .card img')].every(i => i.naturalWidth == 20)"
    )
    plain, layer = (page.locator(part).bounding_box() for part in ("#plain", "#layer"))
    assert layer["x" if width > 400 else "y"] > plain["x" if width > 400 else "y"]
    assert layer["x"] + layer["width"] <= width
    assert MARKUP in page.text_content("#legend")
    page.keyboard.press("ArrowRight")
    assert page.text_content("#title") == "north/mild.png"
    page.fill("#opacity", "20")
    playwright.expect(page.locator("#layer")).to_have_css("opacity", "0.2")
    page.click("#close")
    assert page.is_hidden("#viewer")


def test_north_is_up_on_the_map(page):
    box = page.locator("#map").bounding_box()
    page.click("#map", position={"x": box["width"] / 2, "y": 35})
    assert page.text_content("#title") == "north/mild.png"


def test_five_thousand_photos_are_shown_a_page_at_a_time(page, folder):
    record = read_records(folder)["north/mild.png"]
    records = [replace(record, name=f"{n}.jpg", pixels=[0, 5000 - n, n, 0], width=500) for n in range(5000)]
    write_report(folder / "large.html", Results(folder, SCHEME, IDENTITY, records, {}, None, None))
    page.goto((folder / "large.html").as_uri())
    assert names(page) == [f"{n}.jpg" for n in range(4999, 4939, -1)]
    page.click("#more")
    assert len(names(page)) == 120
    page.fill("#search", "1234")
    assert names(page) == ["1234.jpg"]
    assert (folder / "large.html").stat().st_size < 1_500_000
