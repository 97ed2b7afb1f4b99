"""The report's overviews: each place's overlays, laid side by side as they lie on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rasterio import Affine

from damageseg.formats.geo.bands import Bands
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.rasters import Raster
from damageseg.formats.photos import photo_size
from damageseg.reports.map_files import grid_of
from damageseg.reports.pictures import MAX_PICTURE_SIDE, save_jpeg
from damageseg.reports.records import Record

MAX_OVERVIEWS = 6
MANY_FILES = 100  # past this, their thumbnails are sharp enough


@dataclass(frozen=True)
class Overview:
    picture: str
    names: list[str]  # of its inputs
    metres: tuple[float, float]  # across and down


def write_overviews(folder: Path, records: Sequence[Record]) -> list[Overview]:
    """Of the places that have the most pixels with data."""
    for stale in (folder / "report").glob("overview-*.jpg"):
        stale.unlink()
    pixels = {record.name: sum(record.pixels) for record in records if not record.is_blank}
    views = [_view(folder, record, len(records) > MANY_FILES) for record in records if record.name in pixels]
    places = Imagery(views).parts() if views else []
    places.sort(key=lambda place: -sum(pixels[file.name] for file in place.files))
    return [
        _draw(folder, f"report/overview-{n}.jpg", place) for n, place in enumerate(places[:MAX_OVERVIEWS], 1)
    ]


def _view(folder: Path, record: Record, small: bool) -> Raster:
    path, grid = folder / (record.files.thumbnail if small else record.files.overlay), grid_of(record)
    width, height = photo_size(path)
    transform = grid.transform @ Affine.scale(grid.width / width, grid.height / height)
    return Raster(record.name, path, Grid(grid.crs, transform, width, height), Bands((1, 2, 3), "uint8"))


def _draw(folder: Path, name: str, place: Imagery) -> Overview:
    grid = place.grid
    metres = grid.width * grid.pixel_size[0], grid.height * grid.pixel_size[1]
    picture, _ = place.read(grid.resampled(max(max(metres) / MAX_PICTURE_SIDE, grid.resolution)))
    save_jpeg(picture, folder / name, quality=85)
    return Overview(name, [file.name for file in place.files], metres)
