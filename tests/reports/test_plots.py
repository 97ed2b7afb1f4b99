from xml.etree import ElementTree

import numpy as np
from PIL import Image

from damageseg.classes import Scheme, SchemeClass
from damageseg.reports.plots import plot_confusion, plot_curves
from damageseg.reports.sheets import contact_sheet

NAMES = ["_background", "$x^{$ <b>", "屋根/Дах"]


def texts(svg):
    return [element.text for element in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_curves_show_every_score_and_name_as_written(tmp_path):
    header = ["epoch", "step", "train/loss", "train/photos_per_second", "lr", "val/miou"]
    header += [f"val/iou/{name}" for name in NAMES]
    (tmp_path / "metrics.csv").write_text(
        f"{','.join(header)}\n0,0,2,300,0.1,,,,\n0,1,inf,,,0.5,0.1,nan,0.3\n", encoding="utf-8"
    )
    plot_curves(tmp_path / "metrics.csv", tmp_path / "curves.svg")
    shown = texts(tmp_path / "curves.svg")
    assert {"loss", "miou", "Learning rate", *NAMES} <= set(shown)
    assert "photos_per_second" not in shown


def test_a_history_without_rows_still_gives_a_picture(tmp_path, drawn_plots):
    (tmp_path / "metrics.csv").write_text("epoch,step\n")
    plot_curves(tmp_path / "metrics.csv", tmp_path / "curves.png")
    assert Image.open(tmp_path / "curves.png").format == "PNG"


def test_confusion_is_shared_out_by_true_class(tmp_path):
    plot_confusion([[3, 1, 0], [0, 0, 0], [1, 1, 8]], NAMES, tmp_path / "confusion.svg")
    cells = [text for text in texts(tmp_path / "confusion.svg") if text.endswith(("%", "–"))]
    assert cells == ["75.0%", "25.0%", "0.0%", "–", "–", "–", "10.0%", "10.0%", "80.0%"]


def test_a_sheet_keeps_pictures_of_any_size_in_their_places(tmp_path):
    scheme = Scheme(tuple(SchemeClass(name, "#804080") for name in NAMES))
    red, green, blue = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    rows = [
        [np.full((900, 1200, 3), red, np.uint8), np.full((2, 1, 3), green, np.uint8)],
        [np.full((1, 3000, 3), blue, np.uint8)],
    ]
    contact_sheet(tmp_path / "sheet.png", rows, scheme, ["photo", "truth"], ["two\nlines.jpg", "\udcff.jpg"])
    pixels = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB"))
    first, beside, below, legend = (
        np.argwhere((pixels == color).all(-1)) for color in (red, green, blue, (128, 64, 128))
    )
    assert first[:, 1].max() < beside[:, 1].min()
    assert first[:, 0].max() < below[:, 0].min() < legend[:, 0].min()
    ink = np.flatnonzero((pixels.max(-1) < 60).any(1))  # rows with text
    assert ink.min() < first[:, 0].min() and np.isin(range(first[:, 0].max(), below[:, 0].min()), ink).any()
