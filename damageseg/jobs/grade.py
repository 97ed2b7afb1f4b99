"""`damageseg grade`: a damage grade for every building in imagery."""

from collections.abc import Sequence
from pathlib import Path

from damageseg.errors import require
from damageseg.files import check_unused
from damageseg.runs.bundle import open_run
from damageseg.runs.folder import Run


def grade(
    after: list[Path],
    *,
    footprints: str | None = None,
    before: Sequence[Path] = (),
    clouds: Path | None = None,
    ckpt_path: Path | None = None,
    out: Path = Path("grades"),
) -> int:
    """Give each building a damage grade, as layers for QGIS, a table and a report with a map.

    Example: damageseg grade after.tif --before before.tif --footprints outlines.gpkg

    Buildings outside the imagery, on nodata or under cloud are listed as not assessed.

    Args:
        after: Imagery from after the event: georeferenced files, folders of them, or one xBD folder.
        footprints: A layer of outlines, or a footprint run that finds them in the earlier imagery.
            An xBD folder brings its own outlines; with a run it also gets the xView2 score.
        before: Imagery from before the event, on any grid and in any CRS.
        clouds: A cloud mask of the later imagery: polygons, or a raster that is 0 where the sky is clear.
        ckpt_path: The run that grades. By default the newest finished run that suits.
        out: A new folder for the layers, the tables and the report.
    """
    require("geo")
    check_unused(out)
    run = open_run(ckpt_path) if ckpt_path else Run.newest(["grades"])
    from damageseg.jobs.grading import grade_imagery, grade_tiles, xbd_tiles

    if tiles := xbd_tiles(after, footprints, before, clouds):
        return grade_tiles(tiles, footprints, run, out)
    return grade_imagery(after, footprints, before, clouds, run, out)
