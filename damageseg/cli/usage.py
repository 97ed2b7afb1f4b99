"""The first help of fit, validate, test and predict: the few options that matter, without loading torch."""

from typing import Literal

from damageseg.cli.options import add_options
from damageseg.cli.parsing import Parser

DESCRIPTIONS = {
    "fit": """Train a model. The config says what kind, and a flag beats a config.

Examples:
  damageseg fit --config fast.yaml --data.root DATA
  damageseg fit --ckpt_path RUN                              # resume
  damageseg fit --init_from RUN --data.root+ CORRECTED.zip   # the next round""",
    "validate": """Score a run on the val split.

Examples:
  damageseg validate --ckpt_path RUN --superpixels true --out scores
  damageseg validate --ckpt_path RUN --attributes tiles.csv --by district""",
    "test": """Score a run on the test split.

Example: damageseg test --ckpt_path RUN --data.root DATA --out scores""",
    "predict": """Write masks, overlays, summary.csv, annotations.xml and report.html for photos.
A boxes run draws boxes instead, and a scenes run ranks the photos.
Run again into the same folder, it does only what is new, changed or unfinished.

Examples:
  damageseg predict PHOTOS
  damageseg predict PHOTOS --ckpt_path RUN --group_by folder --locations true
  damageseg predict ORTHOPHOTO.tif --ckpt_path FOOTPRINT_RUN   # buildings.gpkg""",
}
CONFIG = (
    "A file, or a name from `damageseg configs`. Start with fast.yaml for street photos, "
    "footprints_fast.yaml for buildings from above, grades_fast.yaml to grade them, "
    "scenes.yaml for photos sorted into folders, or boxes.yaml for boxes."
)
# Some of the options that LightningCLI takes from the Trainer and the DataModule.
MAIN_OPTIONS = {
    "fit": (
        ("config", str, CONFIG),
        ("data.root", str, "A dataset's folder or zip; --data.root+ adds another.", "data"),
        ("data.classes", str, "war3, war6, eidseg, auto (the dataset's own labels) or a classes file."),
        ("data.damage", list[str], "With auto classes, the labels that mean damage."),
        ("data.empty", Literal["keep", "skip"], "Photos with no labels are empty, or not labelled yet."),
        ("data.embedder", str, "The frozen model that embeds photos: a timm or hub name, or a folder."),
        ("data.device_batch", int, "Most windows on a device at once. Lower it when memory runs out."),
        ("trainer.max_epochs", int, "How long to train. By default as the config says."),
    ),
    "validate": (("data.root", str, "A dataset's folder or zip. By default the run's own."),),
    "test": (("data.root", str, "A dataset's folder or zip. By default the run's own."),),
    "predict": (),
}


def heading(command: str) -> dict[str, str]:
    """For a parser."""
    needed = {"fit": " --config CONFIG", "predict": " PATH..."}.get(command, "")
    return {"usage": f"damageseg {command}{needed} [options]", "description": DESCRIPTIONS[command]}


def brief_parser(command: str) -> Parser:
    source = "--config CONFIG" if command == "fit" else "--ckpt_path RUN"
    rest = f"""Every --trainer.*, --model.* and --data.* option, and their values:

  damageseg {command} {source} --help all
  damageseg {command} {source} --print_config"""
    parser = Parser(prog=f"damageseg {command}", epilog=rest, **heading(command))
    for option in MAIN_OPTIONS[command]:
        parser.add_option(*option)
    add_options(parser, command)
    return parser
