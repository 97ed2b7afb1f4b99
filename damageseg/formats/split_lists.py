"""train.txt, val.txt and test.txt."""

from collections import defaultdict
from dataclasses import replace

from damageseg.formats.sample import Dataset
from damageseg.formats.tree import File, Tree, name_key, split_named, without_suffix

PER_PHOTO_FOLDERS = {"labels", "obj_train_data"}  # where test.txt holds the labels of test.jpg


def find_lists(tree: Tree) -> list[tuple[str, File]]:
    """The lists nearest the top, with their splits. CVAT's ImageSets/Main repeats ImageSets/Segmentation."""
    lists = [
        (split, file)
        for file in tree.with_suffix(".txt")
        if (split := split_named(file.stem)) and file.parent.name.lower() not in PER_PHOTO_FOLDERS
    ]
    top = min((len(file.parts) for _, file in lists), default=0)
    return [(split, file) for split, file in lists if len(file.parts) == top]


def apply_lists(dataset: Dataset, tree: Tree, lists: list[tuple[str, File]]) -> None:
    """Give each photo the split that lists it. A photo in two lists is repeated, and merged later."""
    exact, by_tail = defaultdict(list), defaultdict(list)
    for index, sample in enumerate(dataset.samples):
        for key in _spellings(name_key(sample.name)):
            exact[key].append(index)
        for tail in _tails(name_key(sample.photo.relative_to(tree.root).as_posix())):
            for key in _spellings(tail):
                by_tail[key].append(index)

    splits: dict[int, dict[str, None]] = defaultdict(dict)
    for split, file in lists:
        dataset.lists_val |= split == "val"
        for line in tree.read_lines(file):
            entry = line.strip("\"'")
            if not entry or (entry.startswith("#") and name_key(entry) not in by_tail):
                continue
            key = name_key(entry)
            # Lists often keep folders from the computer that wrote them, so those are dropped one by one.
            found = exact.get(key) or next((by_tail[tail] for tail in _tails(key) if tail in by_tail), [])
            if len(found) > 1:
                found = [index for index in found if dataset.samples[index].split == split] or found
            if len(found) == 1:
                splits[found[0]][split] = None
            else:
                cause = "fits several photos. Add its folder and extension" if found else "is missing"
                dataset.problems.append(f"{entry}, listed in {tree.shown(file)}, {cause}.")

    lists_training = any(split == "train" for split, _ in lists)
    samples, dataset.samples = dataset.samples, []
    for index, sample in enumerate(samples):
        if index in splits:
            dataset.samples += [replace(sample, split=split) for split in splits[index]]
        elif sample.split or not lists_training:
            dataset.samples.append(sample)
        else:
            dataset.skipped["photos in no split list"] += 1
    dataset.lone_subset &= not lists


def _spellings(key: str) -> set[str]:
    return {key, without_suffix(key)}


def _tails(key: str) -> list[str]:
    parts = key.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
