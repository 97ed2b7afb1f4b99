"""Which photos train and which are held out."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from damageseg.formats.merge import PRECEDENCE, Entry
from damageseg.formats.sample import SPLITS, Dataset, Sample

VAL_SHARE = 0.15


def assign_splits(
    entries: Sequence[Entry],
    first: Dataset,
    groups: Sequence[Hashable],
    seed: int,
    earlier: Mapping[str, str] | None,
) -> tuple[dict[str, list[Sample]], list[str]]:
    """The samples of each split, and notes on them. `groups` holds each entry's building."""
    before = [
        max(((earlier or {}).get(copy.digest) for copy in entry.copies), key=PRECEDENCE.index)
        for entry in entries
    ]
    declared = _declared(entries, first, before, earlier is None)
    chosen = [split or past for split, past in zip(declared, before, strict=True)]
    notes = []

    own = [index for index, entry in enumerate(entries) if entry.origin == 0]
    if not first.lists_val and all(chosen[index] != "val" for index in own):
        settled = {groups[index] for index in own if chosen[index]}
        pool = [index for index in own if groups[index] not in settled]
        drawn = draw_validation([groups[index] for index in pool], seed)
        for position in drawn:
            chosen[pool[position]] = "val"
        if drawn:
            notes.append(
                f"No validation split is declared: drew {len(drawn)} of {len(pool)} photos, seed {seed}."
            )
        elif len(pool) > 1:
            notes.append("All photos belong to one building, so none can be held out for validation.")

    held_out = {group for group, split in zip(groups, chosen, strict=True) if split in ("val", "test")}
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    counts: Counter[str] = Counter()
    for entry, group, split, past in zip(entries, groups, chosen, before, strict=True):
        split = split or "train"
        if split == "train" and past in ("val", "test"):
            counts["Kept out of training, because the earlier run held them out"] += 1
        elif split == "train" and group in held_out:
            counts["Kept out of training, because their building is in validation or test"] += 1
        else:
            splits[split].append(entry.sample)
            if split != "train" and past == "train":
                counts["Held out now, but trained on by the earlier run, which flatters its scores"] += 1
    return splits, notes + [f"{what}: {count} of the photos." for what, count in counts.items()]


def _declared(
    entries: Sequence[Entry], first: Dataset, before: Sequence[str | None], is_new_run: bool
) -> list[str | None]:
    """Each entry's split, without the declarations that would leave `fit` nothing to train or validate on."""
    declared = [entry.split for entry in entries]
    # CVAT asks for a subset when a task is made. One task called Test is all the data that a new run has,
    # but for a run trained on other photos it is what it says.
    alone = first.lone_subset and all(split in ("val", "test") for split in declared)
    if alone and (is_new_run or "train" in before):
        return [None] * len(entries)
    if "val" not in declared and not first.lists_val:
        return [None if split == "train" else split for split in declared]
    return declared


def draw_validation(groups: Sequence[Hashable], seed: int) -> list[int]:
    """Positions of whole groups that come to about 15 %; for single photos, scikit-learn's test_size=0.15."""
    sizes = Counter(groups)
    if len(sizes) < 2:
        return []
    names = list(sizes)
    missing = math.ceil(VAL_SHARE * len(groups))
    drawn = set()
    for index in np.random.RandomState(seed % 2**32).permutation(len(names)):
        if sizes[names[index]] < 2 * missing and len(drawn) < len(names) - 1:  # it brings the count nearer
            drawn.add(names[index])
            missing -= sizes[names[index]]
    drawn = drawn or {min(names, key=sizes.__getitem__)}
    return [position for position, group in enumerate(groups) if group in drawn]
