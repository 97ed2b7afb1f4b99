"""Datasets in, a class scheme and three splits out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets
from damageseg.formats.datasets import read_dataset
from damageseg.formats.groups import split_groups
from damageseg.formats.mask_values import value_labels
from damageseg.formats.merge import merge
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.schemes import is_auto, listed, resolve_scheme, spelled_as, unknown_labels, with_damage
from damageseg.formats.splits import assign_splits

SEED = 1212
MODEL_LABELLED = (
    "The labels are model-labelled, so scores on them measure agreement with that model. "
    "`damageseg validate --data.root TRUE_MASKS` measures accuracy."
)
Empty = Literal["keep", "skip"]


@dataclass(frozen=True)
class Labelled:
    scheme: Scheme
    splits: dict[str, list[Sample]]  # train, val and test; any may be empty
    notes: list[str]  # what was skipped or decided, a sentence each
    problems: list[str]  # photos that cannot be used and are in no split
    flaws: list[str]  # degenerate shapes and photos declared in two splits, both dealt with


def load_labelled(
    roots: Sequence[Path],
    *,
    classes: str | Scheme,
    damage: Sequence[str] = (),
    empty: Empty | None = None,
    seed: int = SEED,
    group_by: str | None = None,
    earlier_scheme: Scheme | None = None,
    earlier_split: Mapping[str, str] | None = None,
) -> Labelled:
    """`earlier_scheme` and `earlier_split` (by photo digest) come from the run being continued or scored."""
    if not roots:
        raise UserError(
            "No dataset is given. Set --data.root, or make one to try with: damageseg sample data"
        )
    datasets = [read_dataset(Path(root).expanduser()) for root in roots]
    scheme = choose_scheme(datasets, classes, damage, earlier_scheme)
    if problem := label_problem(datasets, scheme) or empty_problem(datasets, scheme, empty, "--data.empty"):
        raise UserError(problem)
    return split_datasets(datasets, scheme, empty == "keep", group_by, seed, earlier_split)


def label_uses(datasets: Sequence[Dataset]) -> Counter[str]:
    """How many shapes, or mask files, may carry each label."""
    uses: Counter[str] = Counter()
    for sample in (sample for dataset in datasets for sample in dataset.samples):
        uses.update(shape.label for shape in sample.shapes)
        uses.update(label for label, _ in (sample.mask.labelmap if sample.mask else ()))
    return uses


def choose_scheme(
    datasets: Sequence[Dataset], classes: str | Scheme, damage: Sequence[str], earlier: Scheme | None = None
) -> Scheme:
    uses = label_uses(datasets)
    colors = {label: color for dataset in datasets for label, color in dataset.colors.items()}
    labels = {label: colors.get(label) for label in uses}
    if is_auto(classes):
        labels |= dict.fromkeys(value_labels([s.mask for d in datasets for s in d.samples if s.mask]))
        if earlier and not unknown_labels(earlier, labels):
            classes = earlier
        elif not damage and (stated := [each for d in datasets for each in d.damage if each in labels]):
            damage = stated
        elif not labels and (problems := [problem for dataset in datasets for problem in dataset.problems]):
            raise UserError(f"No labelled photo can be read:{bullets(problems)}")
    scheme = (
        with_damage(classes, damage)
        if isinstance(classes, Scheme)
        else resolve_scheme(classes, labels, damage)
    )
    return spelled_as(scheme, {label: uses[label] for label in [*uses, *colors]})


def label_problem(datasets: Sequence[Dataset], scheme: Scheme) -> str | None:
    uses = label_uses(datasets)
    if not (unknown := unknown_labels(scheme, uses)):
        return None
    return (
        f"Unknown label{'s' * (len(unknown) > 1)} {listed(unknown)}: the class scheme has "
        f"{listed(scheme.names)}. The labels found are {listed(sorted(uses))}. Set the classes to `auto`, "
        "or to a file that lists each label under a class or under `ignore`."
    )


def empty_problem(
    datasets: Sequence[Dataset], scheme: Scheme, empty: Empty | None, option: str
) -> str | None:
    names = [sample.name for dataset in datasets for sample in dataset.samples if sample.is_empty]
    if empty or not names or scheme.ids("structure"):
        return None
    return (
        f"No labels were found for {len(names)} of the photos, such as {names[0]}. If they show only "
        f"background, pass `{option} keep`; if they are not labelled yet, pass `{option} skip`."
    )


def split_datasets(
    datasets: Sequence[Dataset],
    scheme: Scheme,
    keep_empty: bool,
    group_by: str | None,
    seed: int = SEED,
    earlier_split: Mapping[str, str] | None = None,
) -> Labelled:
    kept = [[s for s in dataset.samples if keep_empty or not s.is_empty] for dataset in datasets]
    notes = []
    for number, dataset in enumerate(datasets[1:], 1):
        if subset := _subset_of_batch(dataset):
            kept[number] = [replace(sample, split=None) for sample in kept[number]]
            if subset != "train":
                notes.append(
                    f"Dataset {number + 1} is a batch from `pick`, so it trains though its task's subset is "
                    f"{subset}. To hold it out, export it with the rest as one CVAT project."
                )
    entries = merge(kept)
    groups = split_groups([entry.sample.name for entry in entries], group_by)
    if group_by and (alone := sum(isinstance(group, int) for group in groups)):
        notes.append(f"Of no known building, and each split by itself: {alone} of the photos.")
    splits, split_notes = assign_splits(entries, datasets[0], groups, seed, earlier_split)
    skipped = sum((dataset.skipped for dataset in datasets), Counter[str]())
    skipped["photos with no labels"] = sum(len(d.samples) for d in datasets) - sum(map(len, kept))
    skipped[
        "repeats of a photo, which keeps its latest labels and stays out of training if it is held out"
    ] = sum(len(entry.copies) - 1 for entry in entries)
    flaws = [flaw for dataset in datasets for flaw in dataset.flaws] + [
        "The same photo is in two splits: "
        + ", ".join(f"{c.name} ({c.split})" for c in entry.copies if c.split)
        + "."
        for entry in entries
        if len({copy.split for copy in entry.copies} - {None}) > 1
    ]
    notes = [f"Skipped {what}: {count:,}." for what, count in skipped.items() if count] + notes + split_notes
    if any(dataset.model_labelled for dataset in datasets):
        notes.append(MODEL_LABELLED)
    return Labelled(scheme, splits, notes, [problem for d in datasets for problem in d.problems], flaws)


def _subset_of_batch(dataset: Dataset) -> str | None:
    """The split that a CVAT task's subset gave to the photos of a batch, which are meant for training."""
    named = [sample for sample in dataset.samples if sample.split] if dataset.lone_subset else []
    return next((sample.split for sample in named if sample.original), None)
