"""From a Trainer command's arguments to its run, task and merged config, before torch is imported."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from damageseg.cli.choice import run_to_predict_with
from damageseg.cli.console import unsaid
from damageseg.cli.parsing import DATA_OPTIONS
from damageseg.cli.usage import brief_parser
from damageseg.errors import UserError
from damageseg.files import read_yaml
from damageseg.progress import waiting
from damageseg.runs import configs
from damageseg.runs.bundle import Bundle, open_model, open_run
from damageseg.runs.folder import Run

# The LightningModule and DataModule that a config's `task:` names.
TASKS = {
    "segmentation": (
        "damageseg.tasks.segmentation:Segmentation",
        "damageseg.data.segmentation:SegmentationData",
    ),
    "footprints": ("damageseg.tasks.footprints:Footprints", "damageseg.data.footprints:FootprintData"),
    "grades": ("damageseg.tasks.classification:Classification", "damageseg.data.grades:GradesData"),
    "scenes": ("damageseg.tasks.classification:Classification", "damageseg.data.scenes:ScenesData"),
    "boxes": ("damageseg.tasks.detection:Detection", "damageseg.data.boxes:BoxData"),
}


@dataclass(frozen=True)
class Request:
    command: str
    task: str
    name: str  # of the config
    config: configs.Config  # the configs given, merged over the run's
    flags: list[str]
    run: Run | None  # to resume, score or predict with
    init_from: Run | None


def dispatch(command: str, args: list[str]) -> int:
    known, flags = _split_arguments(command, args)
    if known.help and known.help != "all":
        brief_parser(command).print_help()
        return 0
    config = configs.merge(*map(configs.resolve, known.config))
    named = {key: getattr(known, key, None) or config.get(key) for key in ("ckpt_path", "init_from")}
    config = {key: value for key, value in config.items() if key not in named}
    ckpt_path, init_from = named["ckpt_path"], named["init_from"] if command == "fit" else None
    only_asking = any(flag.startswith(("--help", "--print_config")) for flag in flags)
    if ckpt_path and init_from:
        raise UserError("--ckpt_path resumes a run and --init_from starts a new one. Give only one of them.")
    if command == "fit" and not (known.config or ckpt_path or init_from or only_asking):
        raise UserError("`fit` needs --config, such as --config fast.yaml. `damageseg configs` lists them.")

    run = (open_model if command == "predict" else open_run)(Path(ckpt_path)) if ckpt_path else None
    if isinstance(run, Bundle):
        from damageseg.cli.direct import predict_with_bundle

        return predict_with_bundle(run, config, flags)
    if not run and command != "fit":
        with _if_any() if only_asking else nullcontext():
            tasks = [config["task"]] if "task" in config else list(TASKS)
            by_input = command == "predict" and config.get("task") in (None, "grades")
            run = run_to_predict_with(flags) if by_input else Run.newest(tasks)
    if run and command == "predict" and not only_asking:
        from damageseg.cli.direct import predict_with_run

        if (status := predict_with_run(run, config, flags)) is not None:
            return status
    start = open_run(Path(init_from)) if init_from else None
    if source := run or start:
        config = configs.merge(_inherited(source, command, resuming=bool(run)), config)
    task = config.pop("task", "segmentation")
    if not isinstance(task, str) or task not in TASKS:
        raise UserError(f"The config's `task: {task}` is unknown. Choose from: {', '.join(TASKS)}.")
    if source and task != source.record["task"]:
        raise UserError(f"{source.folder} is a {source.record['task']} run, but --config is for {task}.")
    if command != "fit":
        config.pop("log_images", None)
    if only_asking and source:  # otherwise LightningCLI would load the checkpoint its own way
        config["ckpt_path" if run else "init_from"] = source.chosen or source.folder
    name = Path(known.config[-1]).stem if known.config else source.record["name"] if source else ""

    with waiting("Loading PyTorch"):
        from damageseg.cli.lightning import run_lightning

        module, data = map(resolve_name, TASKS[task])
    return run_lightning(Request(command, task, name, config, flags, run, start), module, data)


@contextmanager
def _if_any() -> Iterator[None]:
    """Help needs no run, and a printed config names its own."""
    with unsaid(), suppress(UserError):
        yield


def _split_arguments(command: str, args: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Those that choose the config and run, and the flags that go on to the command's own parser."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-h", "--help", nargs="?", const="brief")
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--ckpt_path")
    if command == "fit":
        parser.add_argument("--init_from")
    parser.add_argument("--data.damage", dest="damage", nargs="+")  # jsonargparse takes only [A,B]
    try:
        known, flags = parser.parse_known_args([_spelled(command, arg) for arg in args])
    except argparse.ArgumentError as error:
        raise UserError(f"{error}\n`damageseg {command} --help` lists the options.") from error
    flags += ["--help"] if known.help else []
    if labels := known.damage:
        flags += ["--data.damage", labels[0] if labels[0].startswith("[") else configs.as_text(labels)]
    return known, flags


def _spelled(command: str, arg: str) -> str:
    """The one of an option's two spellings that this command's parser knows."""
    option = re.fullmatch(rf"--(?:data\.)?({'|'.join(DATA_OPTIONS)})(\+?(?:=.*)?)", arg, re.DOTALL)
    if not option:
        return arg
    section = "" if (command, option[1]) == ("predict", "group_by") else "data."
    return f"--{section}{option[1]}{option[2]}"


def _inherited(run: Run, command: str, resuming: bool) -> configs.Config:
    config = read_yaml(run.config)
    if config["data"]["classes"] != "auto":
        config["data"]["classes"] = str(run.classes)  # the file that it was fitted with may be gone
    for key in ("devices", "num_nodes", "strategy") if command == "fit" else list(config["trainer"]):
        config["trainer"].pop(key, None)  # this may well be another machine
    if not resuming:
        config["log_images"] = False  # consent was for that run's photos
    return config
