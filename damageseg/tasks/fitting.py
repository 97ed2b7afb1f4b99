"""A whole `fit`: the run folder, its loggers, training, and the scores of the best checkpoint."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from lightning import Trainer

from damageseg.data.base import TaskData
from damageseg.errors import UserError, counted, quoted
from damageseg.files import check_unused, write_text
from damageseg.models.stored import read_checkpoint
from damageseg.reports.plots import plot_curves
from damageseg.runs.configs import packaged_names
from damageseg.runs.folder import Run
from damageseg.stopping import Stopped
from damageseg.tasks.base import TaskModule
from damageseg.tasks.checkpoints import AtomicCheckpointIO, KeepCheckpoints
from damageseg.tasks.evaluating import write_scores
from damageseg.tasks.history import HistoryLogger
from damageseg.tasks.pace import duration
from damageseg.tasks.tracking import Tracker, start_tracking

log = logging.getLogger(__name__)

PRECISIONS = {"32-true": "float32", "bf16-mixed": "bfloat16", "16-mixed": "float16"}
# Text in a config can be a path or a place, so W&B gets only the text that is a fixed choice.
PUBLIC = {
    "task",
    "architecture",
    "schedule",
    "activation",
    "class_weights",
    "empty",
    "accelerator",
    "precision",
    "token_depths",
    "balance",
    "keep",
}


@dataclass
class Fit:
    trainer: Trainer
    module: TaskModule
    data: TaskData
    keeper: KeepCheckpoints
    config: dict[str, Any]

    def start(self, name: str, out: Path | None, init_from: Run | None) -> None:
        began = time.monotonic()
        if out and self.trainer.is_global_zero:
            check_unused(out)
        if init_from:
            self.module.start_from(init_from, self.data)
            self.data.earlier_split = init_from.read_split()
        # Whatever a user can get wrong comes before the folder is made.
        self.data.read("fit")
        self.module.build(self.data)
        self.data.setup("fit")
        if self.config["trainer"]["fast_dev_run"]:
            self.trainer.callbacks.remove(self.keeper)  # type: ignore[attr-defined]
            self.trainer.fit(self.module, datamodule=self.data)
            return
        if self.trainer.is_global_zero:
            self.keeper.run = run = Run.create(out, name, self.module.task)
            self._write_config(run)
            run.write_split(self.data.split_record())
            self.module.save_fixed(run)
        self._train(None, 0, began)

    def resume(self, run: Run) -> None:
        began, checkpoint = time.monotonic(), run.chosen or run.last
        stored = read_checkpoint(checkpoint)
        if "optimizer_states" not in stored:
            raise UserError(f"{checkpoint} holds only weights. Resume {run.folder}, or use --init_from.")
        self.data.first_epoch = done = stored["epoch"] + 1 if stored["global_step"] else 0
        step = stored["global_step"]
        del stored  # it is large, and Windows cannot replace a file that is mapped
        if 0 <= (self.trainer.max_epochs or -1) < done:
            raise UserError(
                f"{run.folder} has done {counted(done, 'epoch')}: more than --trainer.max_epochs."
            )
        self.module.restore(run, self.data, checkpoint)
        self.data.earlier_split = run.read_split()
        self.data.setup("fit")
        if _contents(self.data.split_record()) != _contents(run.split_photos()):
            raise UserError(
                f"The photos, labels or splits have changed since {run.folder} began, so its scores "
                "would not compare. Restore them, or start a new run from this one with --init_from."
            )
        self.keeper.run = run
        if self.trainer.is_global_zero:
            self._write_config(run)
            run.update(finished=None)
        self._train(checkpoint, step, began)

    def _write_config(self, run: Run) -> None:
        write_text(run.config, yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True))

    def _train(self, checkpoint: Path | None, step: int, began: float) -> None:
        trainer, batching = self.trainer, self.data.batching
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()
        tracker = self._start_logging(step, resume=bool(checkpoint)) if trainer.is_global_zero else None
        try:
            log.info(self.data.describe())
            log.info(
                "Training on %s, in %s: %s an epoch at a batch of %d.",
                *(self.data.runtime.name, PRECISIONS.get(trainer.precision, trainer.precision)),
                *(counted(batching.steps, "step"), batching.effective),
            )
            trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint, weights_only=True)
            run = self.keeper.run
            self.module.load_state_dict(read_checkpoint(run.best)["state_dict"])
            trainer.limit_val_batches = 1.0  # a run's scores are always on all of the split
            trainer.loggers = []  # this scoring is no point on the curves
            findings = self.module.score_best()
            if tracker:
                self._report(run, tracker)
                run.finish(**findings)
        except Stopped as stopped:
            if tracker and self.keeper.run.last.exists():
                stopped.add_note(f"To resume: damageseg fit --ckpt_path {quoted(self.keeper.run.folder)}")
            raise
        finally:
            if tracker and (whereabouts := tracker.close()):
                log.info(whereabouts)
        if tracker:
            took = duration(time.monotonic() - began)
            log.info("Finished in %s.\nNext: %s", took, self.module.next_command(run))

    def _start_logging(self, step: int, resume: bool) -> Tracker:
        run, recipe = self.keeper.run, self.module.recipe(self.data)
        log.info("Run: %s", run.folder)
        record = run.record
        name = record["name"] if f"{record['name']}.yaml" in packaged_names() else recipe["architecture"]
        tracker = start_tracking(
            run.folder,
            run_id=record["id"],
            name=f"{name}-{record['id'][:4]}",
            config=_public(self.config) | recipe | {"config": name, "precision": self.trainer.precision},
            group=recipe["encoder"],
            tags=[
                recipe["encoder"],
                "emb" if recipe.get("embedder") else "no-emb",
                f"{recipe['classes']}cls",
            ],
            resume=resume,
        )
        self.trainer.loggers = [
            *self.trainer.loggers,
            HistoryLogger(run.history, keep_until_step=step),
            tracker,
        ]
        return tracker

    def _report(self, run: Run, tracker: Tracker) -> None:
        metrics = self.module.metrics
        pictures = write_scores(self.module, run.folder)
        if run.history.exists():
            plot_curves(run.history, run.folder / "plots" / "curves.png")
        tracker.log_confusion(metrics["confusion"], list(metrics["classes"]))
        choices = {key: value for key, value in metrics.items() if isinstance(value, bool)}
        tracker.log_summary({f"best/{key}": value for key, value in (self.module.scores | choices).items()})
        for picture in pictures if self.config["log_images"] else ():
            tracker.log_picture(picture.stem, picture)


def _contents(photos: list[dict[str, str]]) -> set[tuple[str, str, str]]:
    return {(photo["digest"], photo["labels"], photo["split"]) for photo in photos}


def _public(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _public(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if isinstance(value, dict | int | float) or key in PUBLIC
    }
