"""From the recipe's effective batch to what each device takes at once."""

import math
from dataclasses import dataclass, replace

MIN_STEPS = 15  # an epoch, so that a small dataset still trains
MIN_BATCH = 2  # batch norm needs company
VALIDATIONS = 10  # in a fit that is given in steps


@dataclass(frozen=True)
class Batching:
    per_device: int
    accumulate: int
    ranks: int
    steps: int  # an epoch

    @classmethod
    def plan(cls, items: int, batch_size: int, device_batch: int, ranks: int) -> "Batching":
        effective = min(batch_size, max(MIN_BATCH, items // MIN_STEPS))
        accumulate = math.ceil(effective / (device_batch * ranks))
        per_device = max(effective // (accumulate * ranks), min(MIN_BATCH, effective, device_batch))
        steps = max(MIN_STEPS, round(items / (per_device * accumulate * ranks)))
        return cls(per_device, accumulate, ranks, steps)

    @classmethod
    def for_steps(cls, total: int, batch_size: int, device_batch: int, ranks: int) -> "Batching":
        """Where only steps are given, the batch is kept, and an epoch is the way to the next validation."""
        whole = cls.plan(batch_size * MIN_STEPS, batch_size, device_batch, ranks)
        return replace(whole, steps=max(MIN_STEPS, math.ceil(total / VALIDATIONS)))

    @property
    def effective(self) -> int:
        return self.per_device * self.accumulate * self.ranks

    @property
    def draws(self) -> int:
        """Items in an epoch: whole batches only."""
        return self.steps * self.effective
