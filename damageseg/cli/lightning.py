"""The LightningCLI behind fit, validate, test and predict."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from jsonargparse import Namespace
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.utilities import rank_zero_only

from damageseg.cli.changes import check_changes
from damageseg.cli.dispatch import Request
from damageseg.cli.options import add_options, survey_options
from damageseg.cli.parsing import FullHelp, Parser
from damageseg.cli.usage import heading
from damageseg.errors import UserError
from damageseg.formats.labelled import SEED
from damageseg.models.runtime import best_device, best_precision
from damageseg.runs.configs import TRAINING_KEYS, as_text
from damageseg.tasks.bar import Bar
from damageseg.tasks.checkpoints import KeepCheckpoints
from damageseg.tasks.evaluating import evaluate
from damageseg.tasks.fitting import Fit
from damageseg.tasks.pace import Pace
from damageseg.tasks.predicting import predict
from damageseg.tasks.signals import StopAtOnce

log = logging.getLogger(__name__)

TRAINER_DEFAULTS = {
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}


class LightningParser(Parser, LightningArgumentParser):
    formatter, help_flag = FullHelp, "--help all"


def run_lightning(request: Request, module: type, data: type) -> int:
    # Lightning's advice is for those who set up its Trainer, which is done here.
    warnings.filterwarnings("ignore", module=r"lightning\.")
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        return Cli(request, module, data).status
    except MisconfigurationException as error:
        raise UserError(f"--trainer: {error}") from error


class Cli(LightningCLI):
    def __init__(self, request: Request, module: type, data: type) -> None:
        self.request, self.status = request, 0
        command = request.command
        super().__init__(
            module,
            data,
            args=[command, "--config", as_text(request.config), *request.flags],
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=SEED,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_class=LightningParser,
            parser_kwargs={"prog": f"damageseg {command}", command: heading(command)},
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Only the one asked for, since each parser takes time to build."""
        command = self.request.command
        return {
            command: LightningCLI.subcommands()[command]
            | {"ckpt_path", "weights_only", "verbose", "return_predictions"}
        }

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        assert isinstance(parser, Parser)
        task = self.request.task  # an option so that --print_config gives a whole config
        parser.add_argument("--task", choices=[task], default=task, help="Set by the config or the run.")
        add_options(parser, self.request.command)
        super().add_default_arguments_to_parser(parser)

    @property
    def options(self) -> Namespace:
        return self.config[self.request.command]

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init[self.request.command].trainer
        callbacks = (
            given.callbacks if isinstance(given.callbacks, list) else list(filter(None, [given.callbacks]))
        )
        fitting = self.request.command == "fit"
        self.keeper = KeepCheckpoints()
        callbacks += [StopAtOnce(), *([Pace(), self.keeper] if fitting else [])]
        if self.request.command == "predict":
            kwargs["enable_progress_bar"] = False  # the survey has its own
        elif given.enable_progress_bar is not False and not any(
            isinstance(each, ProgressBar) for each in callbacks
        ):
            callbacks.append(Bar())
        if SLURMEnvironment.detect():
            # Lightning would leave a checkpoint in the working folder when requeued, and load any that it
            # finds there in place of the run's weights.
            self.scratch = TemporaryDirectory(prefix="damageseg-")
            kwargs["default_root_dir"] = self.scratch.name
        try:
            # Chosen here, and not stored in the config, so that a run can resume on other hardware.
            accelerator = given.accelerator if isinstance(given.accelerator, str) else "auto"
            precision = given.precision or best_precision(best_device(accelerator))
            trainer = super().instantiate_trainer(
                callbacks=callbacks, precision=precision, enable_checkpointing=fitting, **kwargs
            )
            if cluster := getattr(trainer.strategy, "cluster_environment", None):
                cluster.validate_settings(trainer.num_devices, trainer.num_nodes)  # before a run is made
            if trainer.world_size == 1 and rank_zero_only.rank:  # type: ignore[attr-defined]
                raise ValueError(
                    "several tasks were launched for one device, and each would do all of the work. "
                    "Set --trainer.devices and --trainer.num_nodes to match, or launch one task."
                )
            return trainer
        except (ValueError, RuntimeError) as error:
            raise UserError(f"--trainer: {error}") from error

    def after_instantiate_classes(self) -> None:
        if not self.trainer.is_global_zero:
            logging.getLogger("damageseg").setLevel(logging.ERROR)
        self.datamodule.trainer = self.trainer
        check_changes(self.request, self.options, self.model.defining_options)

    def fit(self, model: Any, datamodule: Any) -> None:
        dumped = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))["fit"]
        config = {key: dumped[key] for key in TRAINING_KEYS}
        config["data"]["root"] = [str(root.resolve()) for root in datamodule.roots]
        for key in ("classes", "group_by", "after", "before"):
            if (value := config["data"].get(key)) and (key in ("after", "before") or Path(value).is_file()):
                config["data"][key] = str(Path(value).expanduser().resolve())
        fit = Fit(self.trainer, model, datamodule, self.keeper, config)
        if self.request.run:
            if self.options.out and self.options.out.resolve() != self.request.run.folder.resolve():
                raise UserError(
                    "--ckpt_path resumes in the run's own folder. Leave --out out, or use --init_from."
                )
            fit.resume(self.request.run)
        else:
            fit.start(self.request.name, self.options.out, self.request.init_from)

    def _restore(self, model: Any, datamodule: Any) -> None:
        model.restore(self.request.run, datamodule)
        model.override(self.options.max_side, self.options.stride, self.options.superpixels, datamodule)

    def validate(self, model: Any, datamodule: Any) -> None:
        assert self.request.run
        self._restore(model, datamodule)
        wanted = self.options.out, self.options.attributes, self.options.by or ()
        evaluate(self.trainer, model, datamodule, self.request.run, self.request.command, *wanted)

    test = validate

    def predict(self, model: Any, datamodule: Any) -> None:
        assert self.request.run
        self._restore(model, datamodule)
        paths = [Path(path) for path in self.options.paths]
        self.status = predict(self.trainer, model, self.request.run, paths, survey_options(self.options))
