"""The report of `damageseg grade` in a real browser, opened from disk."""

import io

import numpy as np
import shapely
from PIL import Image
from rasterio.crs import CRS
from villages import NORTH, UTM, WEST, Village, in_degrees

from damageseg.formats.geo.areas import Area
from damageseg.formats.geo.buildings import Scene, array_reader
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.grade_schemes import GRADE_PRESETS
from damageseg.inference.grading import Grades
from damageseg.reports.grade_report import write_grade_report

MARKUP = "</script><img src=x onerror=alert(1)>"
CHANCES = [[0.9, 0.1, 0, 0], [0, 0.1, 0.2, 0.7], [0.3, 0.4, 0.3, 0], [0, 0, 0.05, 0.95], [np.nan] * 4]


def open_report(browser, path, count):
    """Buildings in rows of 250 that run south, with the five CHANCES in turn."""
    east, south = 20 * np.array(divmod(np.arange(count), 250))
    boxes = shapely.box(WEST + east, NORTH - south - 8, WEST + east + 8, NORTH - south)
    outlines = Outlines(boxes, {"name": np.full(count, MARKUP, object)}, CRS.from_string(UTM))
    village = Village.draw()
    scene = Scene(array_reader(village.after), array_reader(village.before), 0.5)
    area = Area("", outlines, np.full(count, shapely.box(40, 40, 56, 56)), lambda: scene)
    reasons = np.resize(np.array([None] * 4 + ["cloud"]), count)
    grades = Grades(GRADE_PRESETS["grades4"], np.resize(CHANCES, (count, 4)), reasons)
    write_grade_report(path, [area], outlines, grades)
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or faults.append(r.url))
    page.goto(path.as_uri())
    return page, faults, boxes


def test_counts_crops_and_the_map(browser, tmp_path):
    page, faults, boxes = open_report(browser, tmp_path / "report.html", 5)
    assert page.locator("#counts td:nth-child(2)").all_text_contents() == ["1", "1", "0", "2", "1"]
    assert "cloud (1)" in page.text_content("#reasons")
    rows = "cards => cards.map(card => +card.dataset.row)"
    assert page.locator("#worst .card").evaluate_all(rows) == [3, 1, 2]
    assert page.locator("#unsure .card").evaluate_all(rows) == [2, 1, 0, 3]
    assert page.locator("#worst .card").first.locator("small").all_text_contents() == ["Before", "After"]
    assert MARKUP in page.text_content("#worst")

    box = page.locator("#map").bounding_box()
    page.click("#map", position={"x": box["width"] / 2, "y": box["height"] - 50})
    assert page.text_content("#chosen").startswith("No. 5: not assessed (cloud)")  # the southernmost
    page.click("#worst .card")
    what, _, place = page.text_content("#chosen").partition(", at ")
    assert what == "No. 4: destroyed (95% confidence)"
    assert in_degrees(boxes[3]).contains(shapely.Point([float(each) for each in place.split(",")][::-1]))

    pictures = (Image.open(io.BytesIO(each.screenshot())) for each in page.locator("#counts .symbol").all())
    inked = [np.asarray(picture.convert("RGB")).min(2) < 200 for picture in pictures]
    assert all((one != other).sum() > 20 for at, one in enumerate(inked) for other in inked[:at])
    assert not faults


def test_a_city_is_a_small_page_with_few_symbols(browser, tmp_path):
    count = 50_000
    page, faults, _ = open_report(browser, tmp_path / "report.html", count)
    counting = (
        "() => { let n = 0; CanvasRenderingContext2D.prototype.drawImage = () => n++; map.draw(); return n; }"
    )
    assert 1000 < page.evaluate(counting) < count / 5
    assert page.locator(".card").count() == 48
    assert (tmp_path / "report.html").stat().st_size < 4_500_000
    assert not faults
