"""What every DataModule of photos with drawn labels shares: reading its datasets into splits."""

import logging
from collections.abc import Sequence
from typing import Any

from damageseg.data.base import SPLITS, TaskData, check_classes, global_seed
from damageseg.errors import UserError
from damageseg.formats.labelled import Empty, Labelled, load_labelled
from damageseg.formats.sample import Sample

log = logging.getLogger(__name__)


class LabelledData(TaskData):
    """A subclass sets these from its options, and `labelled` from `read_labelled`."""

    classes: str
    damage: Sequence[str] = ()
    empty: Empty | None
    group_by: str | None
    split_seed: int | None

    labelled: Labelled
    earlier: Any = None  # a model that is only a starting point
    trained: Any = None  # a model whose classes and scale hold

    def read_labelled(self) -> Labelled:
        labelled = load_labelled(
            self.roots,
            classes=self.trained.scheme if self.trained and self.classes == "auto" else self.classes,
            damage=self.damage,
            empty=self.empty,
            seed=global_seed() if self.split_seed is None else self.split_seed,
            group_by=self.group_by,
            earlier_scheme=self.earlier.scheme if self.earlier else None,
            earlier_split=self.earlier_split or None,
        )
        for note in labelled.notes:
            log.info(note)
        if self.trained:
            check_classes(labelled.scheme, self.trained.scheme)
        return labelled

    def samples_for(self, stage: str) -> dict[str, list[Sample]]:
        """By split. An empty one is an error, unless bad files, which are listed later, explain it."""
        splits = self.labelled.splits
        if not self.labelled.problems and (empty := [split for split in SPLITS[stage] if not splits[split]]):
            counts = ", ".join(f"{len(samples)} {split}" for split, samples in splits.items())
            raise UserError(
                f"The {empty[0]} split of {', '.join(map(str, self.roots))} is empty (photos: {counts}). "
                f"Label more photos, or list some in {empty[0]}.txt."
            )
        return {split: splits[split] for split in SPLITS[stage]}

    def split_record(self) -> list[dict[str, str]]:
        record = [
            {"name": sample.name, "digest": sample.digest, "labels": sample.label_digest, "split": split}
            | ({"original": sample.original} if sample.original else {})
            for split, samples in self.labelled.splits.items()
            for sample in samples
        ]
        return self.with_earlier_rounds(record)
