"""Lightning's SIGTERM handler waits for the batch to end, and under DDP starts a collective out of turn."""

import signal

from lightning import Callback, LightningModule, Trainer

from damageseg.stopping import stop_on_signals


class StopAtOnce(Callback):
    def _take_over(self, trainer: Trainer, pl_module: LightningModule) -> None:
        stop_on_signals()

    on_train_start = on_validation_start = on_test_start = on_predict_start = _take_over

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if launcher := trainer.strategy.launcher:
            launcher.kill(signal.SIGTERM)  # else the ranks that this one started would wait for it
