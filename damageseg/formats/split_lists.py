"""train.txt, val.txt and test.txt."""

from collections import defaultdict
from dataclasses import replace

from damageseg.formats.names import File, name_key, spellings, split_named, tails, within
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.tree import Tree


def find_lists(tree: Tree) -> list[tuple[str, File]]:
    """The lists nearest the top, with their splits. CVAT's ImageSets/Main repeats ImageSets/Segmentation."""
    named = ((split, file) for file in tree.with_suffix(".txt") if (split := split_named(file.stem)))
    lists = [(split, file) for split, file in named if not _holds_labels(tree, file)]
    if any(split == "train" for split, _ in lists):  # CVAT lists the tasks that have no subset apart
        lists += [("train", f) for f in tree.files if f.match("ImageSets/*/default.txt")]
    top = min((len(file.parts) for _, file in lists), default=0)
    return [(split, file) for split, file in lists if len(file.parts) == top]


def _holds_labels(tree: Tree, file: File) -> bool:
    """As YOLO's test.txt does for test.jpg."""
    return bool(within(file, ("labels",))) or any(p.with_suffix(file.suffix) == file for p in tree.photos)


def apply_lists(
    dataset: Dataset, tree: Tree, lists: list[tuple[str, File]], keep_unlisted: bool = False
) -> None:
    """Give each photo the split that lists it. A photo in two lists is repeated, and merged later."""
    if not lists:
        return
    index = _Index(dataset.samples, tree)
    splits: dict[int, dict[str, None]] = defaultdict(dict)
    for split, file in lists:
        for line in filter(None, tree.read_lines(file)):
            entry = line.strip("\"'")
            found = index.find(name_key(entry), split)
            if len(found) == 1:
                splits[found[0]][split] = None
            elif found:
                dataset.problems.append(
                    f"{entry}, listed in {tree.shown(file)}, fits several photos. Write its whole path."
                )
            elif index.is_unlabelled(name_key(entry)):
                dataset.skipped["listed photos with no usable labels"] += 1
            elif not entry.startswith("#"):
                dataset.problems.append(
                    f"{entry} is missing, though {tree.shown(file)} lists it. Add it, or remove the line."
                )

    listed = {split for split, _ in lists}
    samples, dataset.samples = dataset.samples, []
    for position, sample in enumerate(samples):
        if position in splits:
            dataset.samples += [replace(sample, split=split) for split in splits[position]]
        elif sample.split or "train" not in listed or keep_unlisted:
            dataset.samples.append(sample)
        else:
            dataset.skipped["photos in no split list"] += 1
    dataset.lists_val = "val" in listed
    dataset.lone_subset = len(listed) == 1 and "ImageSets" in lists[0][1].parts  # CVAT's mask export


def keep_listed(dataset: Dataset, tree: Tree, file: File) -> None:
    """Keep only the photos of one list, such as a corrected subset, as the val split."""
    dataset.samples = [replace(sample, split=None) for sample in dataset.samples]
    apply_lists(dataset, tree, [("val", file)], keep_unlisted=True)
    dataset.samples = [sample for sample in dataset.samples if sample.split]


class _Index:
    """Finds a photo as lists write it: with or without its extension, and with fewer or more folders."""

    def __init__(self, samples: list[Sample], tree: Tree) -> None:
        self.samples = samples
        self.by_name, self.by_tail = defaultdict(list), defaultdict(list)
        for position, sample in enumerate(samples):
            for key in spellings(name_key(sample.name)):
                self.by_name[key].append(position)
            path = name_key(sample.photo.as_posix().removeprefix(f"{tree.root.as_posix()}/"))
            for key in {key for tail in tails(path) for key in spellings(tail)}:
                self.by_tail[key].append(position)
        used = {sample.photo for sample in samples} | {sample.mask.path for sample in samples if sample.mask}
        self.others = {name_key(file.name) for file in tree.photos if tree.root / file not in used}

    def find(self, key: str, split: str) -> list[int]:
        def fitting(found: list[int]) -> list[int]:
            return [position for position in found if self.samples[position].split in (None, split)]

        if found := self.by_name.get(key) or self.by_tail.get(key):
            return fitting(found) or found
        # Folders from the computer that wrote the list are dropped, but not to reach into another split.
        return fitting(next(filter(None, map(self.by_tail.get, tails(key))), []))

    def is_unlabelled(self, key: str) -> bool:
        """Whether it is there but gave no sample."""
        return tails(key)[-1] in self.others
