"""The options of fit, validate, test and predict, beyond `--trainer.*`, `--model.*` and `--data.*`."""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from damageseg.reports.survey import SurveyOptions

USAGE = {
    "fit": """Train a model.

  damageseg fit --config fast.yaml --data.root DATA
  damageseg fit --config resnet_emb_3cls.yaml --data.root DATA --data.classes classes.yaml
  damageseg fit --ckpt_path RUN                                   # resume
  damageseg fit --init_from RUN --data.root+ CORRECTED.zip        # the next round

`damageseg configs` lists the packaged configs. A flag beats a config, and a config beats the run.""",
    "validate": """Score a run on the val split, on whole photos.

  damageseg validate --ckpt_path RUN --superpixels true --out scores
  damageseg validate --ckpt_path RUN --attributes tiles.csv --by district --out scores""",
    "test": """Score a run on the test split, on whole photos.

  damageseg test --ckpt_path RUN --data.root DATA --out scores""",
    "predict": """Write masks, overlays, summary.csv, annotations.xml and report.html for photos.

  damageseg predict PHOTOS --ckpt_path RUN_OR_BUNDLE --out predictions
  damageseg predict PHOTOS --group_by folder --locations true
  damageseg predict ORTHOPHOTO.tif --ckpt_path FOOTPRINT_RUN      # a GeoTIFF mask, and buildings.gpkg

Run again into the same folder, it does only what is new, changed or unfinished.""",
}


def add_options(parser: ArgumentParser, command: str) -> None:
    def add(name: str, kind: object, text: str, default: object = None) -> None:
        parser.add_argument(f"--{name}", type=kind, default=default, help=text)

    if command == "fit":
        add("out", Path | None, "The new run's folder; by default runs/<config>-<n>.")
        add("ckpt_path", Path | None, "Resume this run from its latest finished epoch.")
        add("init_from", Path | None, "Start a new run from this run's best weights, data and split.")
        add("log_images", bool, "Also send validation photos and masks to W&B.", False)
        return
    add("ckpt_path", Path | None, "A run or a checkpoint in it; by default the newest finished run.")
    add("superpixels", bool | None, "Refine masks by superpixels; by default as scored best for the run.")
    add("max_side", int | None, "Scale larger photos down to this; by default the run's own. 0 is native.")
    add("stride", int | None, "Distance between windows; by default as in training.")
    if command == "predict":
        parser.add_argument(
            "paths", type=Path, nargs="+", metavar="PATH", help="Photos, GeoTIFFs or folders."
        )
        parser.add_class_arguments(SurveyOptions, as_group=False)
    else:
        add("out", Path | None, "A new folder for metrics.json, plots and, for footprints, error maps.")
        add("attributes", Path | None, "A CSV with a row for each tile or photo, to score by its columns.")
        parser.add_argument("--by", nargs="+", metavar="COLUMN", help="Those columns; by default all.")


def survey_options(config: Namespace) -> SurveyOptions:
    return SurveyOptions(**{name: config[name] for name in SurveyOptions.__dataclass_fields__})
