"""Recognise a dataset from its files, and read it."""

from pathlib import Path
from pkgutil import resolve_name

from damageseg.errors import UserError, bullets
from damageseg.formats.names import File
from damageseg.formats.readers.mask_folders import MASK_VERSION
from damageseg.formats.sample import Dataset
from damageseg.formats.sample_checks import check_samples
from damageseg.formats.split_lists import apply_lists, find_lists, keep_listed
from damageseg.formats.tree import Tree
from damageseg.formats.written import apply_manifest

# A reader takes a Tree and returns a Dataset, or None for files of another kind. The first that answers wins.
READERS = {
    "CVAT for images 1.1": "damageseg.formats.readers.cvat:read",
    "xBD": "damageseg.formats.readers.xbd_footprints:read",
    "LabelMe": "damageseg.formats.readers.labelme:read",
    "COCO": "damageseg.formats.readers.coco:read",
    "images/ with masks/": "damageseg.formats.readers.mask_folders:read",
    "YOLO": "damageseg.formats.readers.yolo:read",
}
TRY_SAMPLE = "To try damageseg without data of your own, run: damageseg sample {}"


class Unlabelled(UserError):
    """Photos with no labels of any kind."""


def read_dataset(source: Path, *, keep_unlisted: bool = False) -> Dataset:
    """`source` may also be a part of a dataset: one version of its masks, or a list of photos to score."""
    if not source.exists():
        raise UserError(
            f"There is no dataset at {source}. Give the folder or zip that holds your labelled photos. "
            + TRY_SAMPLE.format(source.with_suffix("") if source.suffix == ".zip" else source)
        )
    is_list = source.is_file() and source.suffix.lower() == ".txt"
    if source.is_file() and source.suffix.lower() != ".zip" and not is_list:
        raise UserError(f"{source} is a single file. Give the folder or zip that holds photos and labels.")
    masks = source.name if MASK_VERSION.fullmatch(source.name) else None
    tree = Tree(source.parent, masks) if is_list or masks else Tree(source)
    dataset = next((found for read in READERS.values() if (found := resolve_name(read)(tree))), None)
    if dataset is None:
        raise _unrecognised(tree)
    if is_list:
        keep_listed(dataset, tree, File(source.name))
    else:
        apply_lists(dataset, tree, find_lists(tree), keep_unlisted)
    apply_manifest(dataset, tree)
    check_samples(dataset)
    # Users know the zip, and not where it is unpacked.
    dataset.problems = [text.replace(str(tree.root), str(tree.source)) for text in dataset.problems]
    if dataset.problems and not tree.photos and not dataset.samples:
        raise UserError(
            f'{source} holds labels but no photos. Add them, or export again with "Save images".'
            + bullets(dataset.problems[:1])
        )
    return dataset


def _unrecognised(tree: Tree) -> UserError:
    kinds = f"The supported kinds are: {'; '.join(READERS)}."
    if any(b"<annotation>" in tree.head(file) for file in tree.with_suffix(".xml")[:10]):
        return UserError(f"{tree.source} holds Pascal VOC boxes, which are not supported. {kinds}")
    if tree.photos:
        return Unlabelled(
            f"{tree.source} holds photos but no labels. {kinds} `damageseg pick` chooses photos to label, "
            "and a folder for each class trains with `fit --config scenes.yaml`."
        )
    return UserError(f"{tree.source} holds no dataset. {kinds} {TRY_SAMPLE.format('FOLDER')}")
