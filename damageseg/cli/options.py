"""The options of fit, validate, test and predict, beyond `--trainer.*`, `--model.*` and `--data.*`."""

from pathlib import Path
from typing import TYPE_CHECKING

from jsonargparse import Namespace

from damageseg.cli.parsing import Parser

if TYPE_CHECKING:
    from damageseg.reports.survey import SurveyOptions

NEWEST = "By default the newest finished run that suits."


def add_options(parser: Parser, command: str) -> None:
    add = parser.add_option
    if command == "fit":
        add("out", Path | None, "A new folder for the run. By default runs/CONFIG-N.")
        add("ckpt_path", Path | None, "Resume this run from its latest finished epoch.")
        add("init_from", Path | None, "Start a new run from this run's best weights, data and split.")
        add("log_images", bool, "Also send validation photos and masks to W&B.", False)
        return
    if command == "predict":
        parser.add_argument(
            "paths", type=Path, nargs="+", metavar="PATH", help="Photos, GeoTIFFs or folders."
        )
        add("ckpt_path", Path | None, f"A run, a checkpoint in it, or a bundle. {NEWEST}")
        add("out", Path, "A new folder for the results, or one to add to.", Path("predictions"))
        linked = "Add buildings.csv, with a building for each folder, or as a CSV file links them to photos."
        parser.add_argument("--group_by", type=str | None, metavar="folder|CSV", help=linked)
        add("locations", bool, "Add each photo's GPS position and time, photos.geojson and a map.", False)
    else:
        add("ckpt_path", Path | None, f"A run, or a checkpoint in it. {NEWEST}")
        add("out", Path | None, "A new folder for metrics.json, plots and, for footprints, error maps.")
        add("attributes", Path | None, "A CSV with a row for each tile or photo, to score by its columns.")
        add("by", list[str], "Those columns. By default all.")
    add("superpixels", bool | None, "Refine masks by superpixels. By default as scored best for the run.")
    add("max_side", int | None, "Scale larger photos down to this; 0 is native. By default the run's own.")
    add("stride", int | None, "Distance between windows. By default as in training.")


def survey_options(options: Namespace) -> "SurveyOptions":
    from damageseg.reports.survey import SurveyOptions

    return SurveyOptions(out=options.out, group_by=options.group_by, locations=options.locations)
