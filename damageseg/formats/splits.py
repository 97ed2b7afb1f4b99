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
    before = [max(map((earlier or {}).get, entry.digests), key=PRECEDENCE.index) for entry in entries]
    declared = [entry.split for entry in entries]
    awaits_val = first.lists_val  # an empty val.txt is a mistake to report, not a wish for a random split
    if first.lone_subset and _is_main_data(entries, earlier):
        declared, awaits_val = [entry.split if entry.origin else None for entry in entries], False
    elif "val" not in declared and not awaits_val:  # validation has to come out of the training photos
        declared = [None if split == "train" else split for split in declared]
    chosen = [split or past for split, past in zip(declared, before, strict=True)]
    notes = []

    # Only the first dataset with photos to spare gives validation photos, so later batches change nothing.
    main = min(
        (entry.origin for entry, split in zip(entries, declared, strict=True) if split != "test"), default=0
    )
    own = [index for index, entry in enumerate(entries) if entry.origin == main]
    if not awaits_val and all(chosen[index] != "val" for index in own):
        settled = {groups[index] for index in own if chosen[index]}
        pool = [index for index in own if groups[index] not in settled]
        drawn = draw_validation([groups[index] for index in pool], seed)
        for position in drawn:
            chosen[pool[position]] = "val"
        if drawn:
            notes.append(f"Set aside {len(drawn)} of {len(pool)} photos for validation, with seed {seed}.")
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


def _is_main_data(entries: Sequence[Entry], earlier: Mapping[str, str] | None) -> bool:
    """Whether a task called Test or Validation is all that there is to learn from, and so must be divided."""
    if any(entry.split in (None, "train") for entry in entries if entry.origin == 0):
        return False
    if earlier is None:
        return all(entry.split != "train" for entry in entries)
    own = {digest for entry in entries if entry.origin == 0 for digest in entry.digests}
    # For any run but one that was made from it, the task is what it says.
    drawn_from_it = all(digest in own for digest, split in earlier.items() if split == "val")
    return drawn_from_it and any(earlier.get(digest) == "train" for digest in own)


def draw_validation(groups: Sequence[Hashable], seed: int) -> list[int]:
    """Positions of whole groups that come to about 15 %; for single photos, scikit-learn's test_size=0.15."""
    sizes = Counter(groups)
    if len(sizes) < 2:
        return []
    names = list(sizes)
    missing = math.ceil(VAL_SHARE * len(groups))
    drawn: set[Hashable] = set()
    for index in np.random.RandomState(seed % 2**32).permutation(len(names)):
        if sizes[names[index]] < 2 * missing and len(drawn) < len(names) - 1:  # it brings the count nearer
            drawn.add(names[index])
            missing -= sizes[names[index]]
    drawn = drawn or {min(names, key=sizes.__getitem__)}
    return [position for position, group in enumerate(groups) if group in drawn]
