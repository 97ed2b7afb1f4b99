"""Someone who types a page's examples in order, in a folder of their own."""

import ast
import shutil
from importlib import import_module
from pathlib import Path

from command_line import cli
from stand_ins import CONFIGS

from damageseg.cli.jobs import job_parser
from damageseg.cli.main import TRAINER_COMMANDS

TOO_SLOW = ("export", "study")
# These options, and positional arguments, name something that must be there.
INPUTS = {
    *("--config", "--ckpt_path", "--init_from", "--runs", "--classifier", "--detector", "--gold"),
    *("--data.root", "--data.root+", "--data.after", "--data.before", "--attributes", "--labelled"),
    *("--footprints", "--before", "--aoi", "--clouds"),
    *("--model.encoder", "--data.embedder", "--embedder", "--model.detector", "--sam"),
}
NO_INPUT = ("sample", "configs")  # whatever their positional argument is
DEFAULT_OUT = {"predict": "predictions", "grade": "grades"}
DEFAULT_RUN = dict.fromkeys(("validate", "predict", "compare"), "fast") | {"grade": "grades_fast"}


def by_option(args):
    """The values of each option, and under None the positional ones."""
    values = {(option := None): []}
    for arg in args:
        if arg.startswith("--"):
            values.setdefault(option := arg, [])
        else:
            values[option].append(arg)
    return values


def is_elsewhere(arg):
    """No example may read, write or remove anything outside its folder."""
    return Path(arg).is_absolute() or ".." in Path(arg).parts or "://" in arg or "=/" in arg


def parser_of(job):
    return job_parser(job, getattr(import_module(f"damageseg.jobs.{job}"), job))


class Reader:
    def __init__(self, store):
        self.store = store

    def type(self, command, *args):
        """Returns whether the command was run, and not only parsed."""
        given = by_option(args)
        config = Path(given.get("--config", [""])[0]).stem
        too_much = command in TOO_SLOW or "--trainer.devices" in given or any(map(is_elsewhere, args))
        if too_much or not self._prepare(command, config, given):
            self.parse(command, *args)
            return False
        for out in given.get("--out") or filter(None, [DEFAULT_OUT.get(command)]):
            self._remove(Path(out))
        if command == "fit" and self._is_usual_fit(config, given):
            self.provide(f"runs/{config}-1")
        else:
            resumes = command == "fit" and "--ckpt_path" in given
            cli(command, *args, *["--trainer.max_epochs", 2] * resumes)
        return True

    def parse(self, command, *args):
        if command not in TRAINER_COMMANDS:
            parser_of(command).parse_args(args)
            return
        args = list(args)
        for option in {"--ckpt_path", "--init_from"} & set(args):  # a run is opened before the rest is parsed
            if not self.provide(run := args[at := args.index(option) + 1]) or Path(run).is_file():
                del args[at - 1 : at + 1]
        cli(command, *args, "--print_config")

    def execute(self, code):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.provide(node.value)
        exec(code, {"damageseg": import_module("damageseg")})

    def provide(self, name, source=None):
        """Whether it is there, or has a stand-in. Runs are copied, since commands may change them."""
        path = Path(name)
        if len(path.parts) > 1:  # a part of a dataset comes with the whole
            self.provide(path.parts[0])
        if path.exists() and path.suffix != ".gpkg":  # a layer from `pick` is graded by its reader
            return True
        if source := source or self.store.find(name):
            self._remove(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            if source.name.startswith("run-"):
                shutil.copytree(source, path)
            else:
                path.symlink_to(source)
        return path.exists()

    def _prepare(self, command, config, given):
        """Whether all that the command reads is there."""
        if command == "fit" and config in CONFIGS:
            for root in {"DATA", "data"} & set(given.get("--data.root", ["data"])):
                if root == "DATA":
                    self._remove(Path(root))
                self.provide(root, self.store.get(CONFIGS[config][0]))
        if command in DEFAULT_RUN and "--ckpt_path" not in given and not Path("runs").exists():
            self.provide(f"runs/{DEFAULT_RUN[command]}-1")
        if ["RUN"] in given.values() and not Path("RUN").exists() and Path("runs").exists():
            shutil.copytree(max(Path("runs").iterdir()), "RUN")
        names = [name for option in INPUTS & set(given) for name in given[option]]
        names += given[None] * (command not in NO_INPUT)
        for name in given.get("--group_by", ()):
            self.provide(name)
        return all(self.provide(name) for name in names)

    def _is_usual_fit(self, config, given):
        """The store has run this very command."""
        if config not in CONFIGS or set(given) - {None, "--config", "--data.root"} or Path("runs").exists():
            return False
        return Path(*given.get("--data.root", ["data"])).resolve() == self.store.get(CONFIGS[config][0])

    def _remove(self, path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
