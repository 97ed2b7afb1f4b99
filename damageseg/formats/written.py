"""The dataset that `tiles` and `clean` write: images/, masks/, split lists, a labelmap and a manifest."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import PARTIAL, check_format, check_unused, write_json, write_text
from damageseg.formats.names import File
from damageseg.formats.sample import SPLITS, Dataset
from damageseg.formats.tree import Tree

FORMAT = 1
MANIFEST = "damageseg-dataset.json"
MIN_METRES, MAX_METRES = 0.0001, 10_000


def check_destination(out: Path, inputs: Sequence[Path]) -> None:
    check_unused(out)
    for folder in inputs:
        if folder.is_dir() and out.resolve().is_relative_to(folder.resolve()):
            raise UserError(
                f"--out lies in {folder}, and would be read as part of it. Choose a folder outside."
            )


@contextmanager
def new_dataset(out: Path) -> Iterator[Path]:
    """Yield a hidden folder, whose content becomes that of `out` only once it is whole."""
    existed = out.exists()
    (scratch := out / PARTIAL).mkdir(parents=True)
    try:
        yield scratch
        for path in sorted(scratch.iterdir(), key=lambda path: path.name == "images"):
            path.rename(out / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed and not any(out.iterdir()):
            out.rmdir()


def describe(
    folder: Path,
    scheme: Scheme,
    splits: Mapping[str, str | None],
    resolutions: Mapping[str, float],
    lists_val: bool = False,
) -> None:
    """`splits` and `resolutions` are by image name; the latter only for images that cannot state theirs.

    `lists_val` writes even an empty val.txt, so that `fit` does not validate on neighbouring tiles.
    """
    for split in SPLITS:
        names = [name for name in splits if splits[name] == split]
        if names or (lists_val and split == "val"):
            write_text(folder / f"{split}.txt", "".join(f"{name}\n" for name in names))
    rows = (
        f"{name.replace(':', ' ')}:{red},{green},{blue}::\n"
        for name, (red, green, blue) in zip(scheme.names, scheme.palette, strict=True)
    )
    write_text(folder / "labelmap.txt", "".join(rows))
    write_json(folder / MANIFEST, {"format": FORMAT, "resolutions": dict(resolutions)})


def apply_manifest(dataset: Dataset, tree: Tree) -> None:
    if (file := File(MANIFEST)) not in tree.files:
        return
    content = check_format(tree.read_json(file), FORMAT, tree.shown(file))
    with tree.reading(file):
        resolutions, vacant = content.get("resolutions", {}), content.get("vacant", [])
        if not all(MIN_METRES <= metres <= MAX_METRES for metres in resolutions.values()):
            raise ValueError(f"a resolution is not from {MIN_METRES} to {MAX_METRES:,} m a pixel")
        dataset.model_labelled = content.get("model_labelled", False)
        if not isinstance(dataset.model_labelled, bool) or not isinstance(vacant, list):
            raise ValueError("`model_labelled` must be true or false, and `vacant` a list of photos")
        names, dataset.damage = set(vacant), [label.strip() for label in content.get("damage", [])]
    dataset.samples = [
        replace(s, resolution=resolutions.get(s.name, s.resolution), is_vacant=s.is_vacant or s.name in names)
        for s in dataset.samples
    ]
