"""Logging to W&B: online when logged in, otherwise into the run folder, and never in the way of training."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from lightning.pytorch.loggers import WandbLogger

from damageseg import files
from damageseg.errors import UserError, quoted

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

IDENTITY_FORMAT = 1
MAX_TAG = 64
STEP = "trainer/global_step"

# What the user's own variables leave open.
DEFAULTS = {
    "WANDB_ERROR_REPORTING": "false",  # else even an offline run reports errors and usage
    "WANDB_DOCKER": "",  # else, in a Kubernetes pod, it asks the cluster for the image's name
    "WANDB_SILENT": "true",
    "WANDB_INIT_TIMEOUT": "10",
    "WANDB_FINISH_TIMEOUT": "30",
}
# Each of these would record a path, a user, a host or a command line.
PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "program": "damageseg",
    "sagemaker_disable": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


class Tracker(WandbLogger):
    """Made by `start_tracking`. Once W&B fails, it says so and logs no more."""

    def __init__(self, run: "wandb.Run", folder: Path) -> None:
        super().__init__(experiment=run, save_dir=folder, project=run.project)
        self.folder = folder
        self.exit_code = 0
        self.failed = False

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not self.failed:
            with self._surviving():
                super().log_metrics(metrics, step)

    def log_summary(self, summary: Mapping[str, Any]) -> None:
        with self._surviving():
            self.experiment.summary.update(dict(summary))

    def log_picture(self, key: str, path: Path) -> None:
        import wandb

        self.log_metrics({key: wandb.Image(os.fspath(path))})

    def log_confusion(self, confusion: np.ndarray | Sequence[Sequence[int]], names: Sequence[str]) -> None:
        """As a picture and as counts. A W&B table is an artifact, whose record holds a local path."""
        from damageseg.reports.plots import plot_confusion

        with tempfile.TemporaryDirectory() as scratch:
            plot_confusion(confusion, names, picture := Path(scratch, "confusion.png"))
            self.log_picture("confusion_matrix", picture)
        self.log_summary({"confusion": {"classes": list(names), "counts": np.asarray(confusion).tolist()}})

    def finalize(self, status: str) -> None:
        self.exit_code = int(status == "failed")

    def close(self) -> str | None:
        """Finish the run. Returns a sentence on where to see it, or on how to upload it."""
        import wandb

        run = self.experiment
        with self._surviving():
            run.finish(self.exit_code)
        with self._surviving():
            wandb.teardown(self.exit_code)
        if run.disabled:
            return None
        current = Path(run.dir).parent
        found = {
            record.parent.resolve()
            for root in (self.folder / "wandb", current.parent)
            for record in root.glob("offline-run-*/*.wandb")
            if record.stem == f"run-{run.id}" and not record.with_suffix(".wandb.synced").exists()
        }
        cut_short = self.failed and not run.offline
        command = _sync_command([*(("--include-online", current) if cut_short else ()), *sorted(found)])
        if run.offline:
            return f"W&B logged offline. To upload the run: {command}"
        if found or cut_short:
            return f"Part of the run is not yet at {run.url}. To upload it: {command}"
        return f"W&B run: {run.url}"

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # its service can end in many ways, and none is worth a training run
            if not self.failed:
                log.warning("W&B stopped responding (%s). metrics.csv is complete.", error)
            self.failed = True


def start_tracking(
    folder: Path,
    *,
    run_id: str,
    name: str,
    config: dict[str, Any],
    group: str | None = None,
    tags: Sequence[str] = (),
    resume: bool = False,
) -> Tracker:
    """Start a W&B run for the run in `folder`, or continue it. W&B's variables beat these arguments."""
    for variable, value in DEFAULTS.items():
        os.environ.setdefault(variable, value)
    import wandb

    try:
        given = wandb.setup().settings
    except (ValueError, wandb.Error) as error:
        raise UserError(
            f"W&B cannot start: {error}\nCheck the WANDB_* variables, or set WANDB_MODE=disabled."
        ) from error

    # A sweep or a variable may have chosen these, and be gone when the run is resumed.
    identity_file = folder / "wandb" / "identity.json"
    identity = {
        "run_id": given.run_id or run_id,
        "project": given.project or "damageseg",
        "entity": given.entity,
    }
    if resume and identity_file.exists():
        stored = files.read_versioned(identity_file, IDENTITY_FORMAT)
        identity = {key: stored.get(key, value) for key, value in identity.items()}
    settings = {
        **PRIVATE,
        **identity,
        "root_dir": os.environ.get("WANDB_DIR") or os.fspath(folder),
        "run_name": given.run_name or name,
        "run_group": given.run_group or group,
        "run_tags": tuple(dict.fromkeys(tag[:MAX_TAG] for tag in (*tags, *(given.run_tags or ())))),
        "resume": given.resume or "allow",  # also at first: segments may be uploaded in any order
        "allow_val_change": True,
        "finish_timeout_raises": True,
        "symlink": False,
    }
    mode = "offline" if given.mode == "online" else given.mode
    run = _start_online(settings, config) if given.mode == "online" else None
    run = run or wandb.init(config=config, settings=settings | {"mode": mode})
    if not run.disabled:
        files.write_json(identity_file, {"format": IDENTITY_FORMAT} | identity)
    run.define_metric(STEP)
    run.define_metric("*", step_metric=STEP, step_sync=True)
    return Tracker(run, folder)


def _start_online(settings: dict[str, Any], config: dict[str, Any]) -> "wandb.Run | None":
    import wandb

    try:
        if wandb.login(prompt=False, verify=False):
            return wandb.init(config=config, settings=settings)
    except (wandb.Error, TimeoutError) as error:
        log.warning("W&B is not available, so this run logs offline: %s", error)
        wandb.teardown()  # else its service would go on trying
    return None


def _sync_command(arguments: Sequence[object]) -> str:
    """Without the variable it uploads where wandb is installed. On Windows this is for PowerShell."""
    variable = "$env:WANDB_PROGRAM='damageseg';" if sys.platform == "win32" else "WANDB_PROGRAM=damageseg"
    return f"{variable} {quoted('wandb', 'sync', *arguments)}"
