"""The entry point. It imports a command only to run it, so that `--help` is instant."""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence
from difflib import get_close_matches

from damageseg.errors import UserError
from damageseg.stopping import Stopped, stop_on_signals

log = logging.getLogger("damageseg")

TRAINER_COMMANDS = ("fit", "validate", "test", "predict")
LESS_MEMORY = dict.fromkeys(
    TRAINER_COMMANDS, "Lower --data.device_batch. Training keeps its effective batch."
)
# Any other command is the function of its name in damageseg/jobs/NAME.py.
COMMANDS = {
    "sample": "Draw a synthetic dataset to try things on",
    "inspect": "Show a dataset's class shares and label problems",
    "pick": "Choose the next photos to label in CVAT, or buildings to grade",
    "fit": "Train a model",
    "validate": "Score a run on the val split",
    "test": "Score a run on the test split",
    "predict": "Write masks, overlays, a summary and a report for photos",
    "export": "Write a run as one bundle that predicts without torch",
    "tiles": "Cut an orthophoto and building outlines into a dataset",
    "clean": "Repair a dataset's masks by the consensus of several runs",
    "grade": "Give each building in imagery a damage grade",
    "autolabel": "Make masks from sorted photos or boxes, with SAM",
    "study": "Fit a grid of configs and compare them",
    "compare": "Rank runs, with error bars",
    "configs": "List the packaged configs, or print one",
    "cache": "List or clear the cache",
}
HELP = f"""usage: damageseg COMMAND [--help] ...

Find building damage in photos, pixel by pixel. For example:

  damageseg sample data
  damageseg fit --config fast.yaml
  damageseg predict data/images

commands:
{"".join(f"  {name:<10} {summary}{chr(10)}" for name, summary in COMMANDS.items())}"""


def main(argv: Sequence[str] | None = None) -> int:
    command, *args = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        sys.stdout.write(HELP)
        return 0
    from damageseg.cli.console import show_log

    if argv is None:
        # The objects of torch and transformers all stay, and searching them for garbage takes seconds.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    show_log()
    stop_on_signals()
    try:
        return _run(command, args)
    except (UserError, OSError) as error:
        log.error("Error: %s", error)
        return 2
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError" and "MPS backend out of memory" not in str(error):
            raise
        log.error(
            "Error: The GPU ran out of memory. %s", LESS_MEMORY.get(command, "Close what else uses it.")
        )
        return 2
    except Stopped as stopped:
        notes = getattr(stopped, "__notes__", ["Run it again to go on."] * (command in ("predict", "study")))
        log.warning("Stopped by %s. %s", stopped, " ".join(notes))
        return 128 + stopped.number


def _run(command: str, args: list[str]) -> int:
    if command == "--version":
        from importlib.metadata import version

        log.info("damageseg %s", version("damageseg"))
        return 0
    if command not in COMMANDS:
        close = get_close_matches(command, COMMANDS, n=1)
        hint = f"Did you mean `damageseg {close[0]}`?" if close else "`damageseg --help` lists them."
        raise UserError(f"There is no command {command!r}. {hint}")
    if command in TRAINER_COMMANDS:
        from damageseg.cli.dispatch import dispatch

        return dispatch(command, args)
    from damageseg.cli.jobs import run_job

    return run_job(command, args)
