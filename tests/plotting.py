"""Rendering its plots is a third of a tiny fit, so most tests build each figure and save a blank."""

from unittest.mock import patch

from matplotlib.figure import Figure
from PIL import Image

RENDER = Figure.savefig


def blank_plots():
    def save(figure, path, format):
        return (
            Image.new("L", (8, 8)).save(path, format)
            if format == "png"
            else RENDER(figure, path, format=format)
        )

    return patch.object(Figure, "savefig", save)


def real_plots():
    return patch.object(Figure, "savefig", RENDER)
