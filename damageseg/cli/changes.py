"""Options that differ from those of the run in hand. None of them is ignored in silence."""

import logging
from collections.abc import Sequence

from jsonargparse import Namespace

from damageseg.cli.dispatch import Request
from damageseg.errors import UserError
from damageseg.files import read_yaml

log = logging.getLogger(__name__)

# These say where the data is and how to load it, so they always apply.
FREE = {"root", "classes", "damage", "empty", "group_by", "split_seed", "device_batch", "workers"}
FREE |= {"after", "before", "grade_column", "hold_out", "place_size"}
FOR_DATASETS = ("--data.root", "--data.classes", "--data.empty", "--data.split_seed")
AT_PREDICTION = {"data.max_side": "--max_side", "data.stride": "--stride"}


def check_changes(request: Request, options: Namespace, defining: Sequence[str]) -> None:
    """`defining` are the options that trained weights fix."""
    if not (source := request.run or request.init_from):
        return
    for option in FOR_DATASETS if request.command == "predict" else ():
        if any(flag.startswith(option) for flag in request.flags):
            log.warning("%s is not used: `predict` reads its PATHs, and draws the run's classes.", option)
    stored = read_yaml(source.config)
    for section in ("model", "data"):
        for key, trained in stored[section].items():
            option = f"{section}.{key}"
            if key in FREE or trained == (given := options[option]):
                continue
            clash = f"{source.folder} was trained with --{option} {trained}"
            if request.command != "fit":
                remedy = f" Use {AT_PREDICTION[option]} here." if option in AT_PREDICTION else ""
                log.warning("%s, so %s is not used.%s", clash, given, remedy)
            elif option in defining:
                raise UserError(f"{clash}, so its weights cannot go on with {given}. Pass the same.")
            elif request.run:
                raise UserError(f"{clash}, and resumes with it. To go on with {given}, use --init_from.")
