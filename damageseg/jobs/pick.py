"""`damageseg pick`: the photos or buildings most worth labelling next."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from damageseg.errors import UserError, bullets, counted, quoted, require
from damageseg.files import check_unused, file_digest
from damageseg.formats.cvat_batch import batch_copy, batch_stem, write_batch
from damageseg.formats.datasets import read_dataset
from damageseg.formats.photo_search import PhotoFile, find_photos
from damageseg.formats.photos import read_photo
from damageseg.formats.regions import find_regions
from damageseg.formats.schemes import resolve_scheme
from damageseg.inference.coverage import choose_covering
from damageseg.jobs.loading import load_segmenter
from damageseg.progress import progress
from damageseg.runs.bundle import open_run
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

LAYER_SUFFIXES = (".gpkg", ".geojson")
SHORTLIST = 3  # times n: only these are predicted, so a large folder costs one small embedding a photo


def pick(
    photos: list[Path],
    *,
    out: Path,
    n: int = 40,
    ckpt_path: Path | None = None,
    labelled: Sequence[Path] = (),
    classes: str | None = None,
    embedder: str = "facebook/dinov2-small",
    footprints: str | None = None,
    before: Sequence[Path] = (),
    clouds: Path | None = None,
) -> int:
    """Choose photos or buildings that are unlike each other, not yet labelled, and hard for the model.

    Example: damageseg pick photos --n 40 --out batch-1.zip
    Example: damageseg pick after.tif --footprints outlines.gpkg --n 40 --out batch-1.gpkg

    The zip is for a new CVAT task: upright JPEGs with no EXIF, the labels, and any predictions.
    The layer has an empty `grade` column to fill in QGIS, and `fit` reads it back.

    Args:
        photos: Photos, or folders of them. With --footprints, imagery from after the event.
        out: The zip to write; with --footprints, a .gpkg or .geojson.
        n: How many.
        ckpt_path: The run that predicts, whose own labels are left out. By default the newest, if any.
        labelled: More datasets or earlier batches whose photos or buildings are left out.
        classes: Pick without a run, for these labels: a preset or a file. By default war3, or grades4.
        embedder: The model that tells how alike two of them are.
        footprints: Pick buildings: a layer of their outlines, or a footprint run.
        before: With --footprints, imagery from before the event.
        clouds: With --footprints, a cloud mask of the later imagery.
    """
    check_unused(out, for_file=True)
    if n < 1:
        raise UserError(f"--n is {n}, but must be at least 1.")
    if ckpt_path and classes:
        raise UserError("A run brings its own classes. Give --ckpt_path or --classes, not both.")
    task = "grades" if footprints else "segmentation"
    run = open_run(ckpt_path) if ckpt_path else None if classes else Run.newest_if_any([task])
    if footprints:
        if out.suffix.lower() not in LAYER_SUFFIXES:
            raise UserError(f"Buildings are picked into a layer. Give --out a name such as {out.stem}.gpkg.")
        require("geo")
        from damageseg.jobs.pick_buildings import pick_buildings

        return pick_buildings(photos, before, footprints, clouds, run, labelled, classes, embedder, n, out)
    if before or clouds or out.suffix.lower() in LAYER_SUFFIXES:
        raise UserError("--before, --clouds and a layer as --out are for buildings. Give --footprints too.")
    segmenter = load_segmenter(run.weights, None, None, None) if run else None
    scheme = segmenter.scheme if segmenter else resolve_scheme(classes or "war3", {})
    is_known = _known_photos(run, labelled)
    pool, digests, vectors, skipped = _embed(find_photos(photos), embedder)
    labelled_digests = {
        digest for photo, digest in zip(pool, digests, strict=True) if is_known(photo, digest)
    }
    taken = np.array([digest in labelled_digests for digest in digests])
    candidates = sorted(
        index for index in np.unique(digests, return_index=True)[1].tolist() if not taken[index]
    )
    if not candidates:
        raise UserError(f"Every readable photo is already labelled.{bullets(skipped)}")

    shapes, worth = {}, None
    if segmenter:
        candidates = choose_covering(vectors, candidates, taken, SHORTLIST * n)
        worth = np.zeros(len(pool))
        for index in progress(candidates, "Predicting"):
            prediction = segmenter.predict(pool[index].path)
            worth[index], shapes[pool[index].name] = (
                prediction.uncertainty,
                find_regions(prediction.mask).shapes,
            )
    chosen = [pool[index] for index in choose_covering(vectors, candidates, taken, n, worth)]
    write_batch(out, chosen, scheme, shapes)
    if skipped:
        log.warning("Skipped %d:%s", len(skipped), bullets(skipped))
    log.info(
        "Picked %d of %s (%s already labelled) into %s.\n"
        "In CVAT, create a new task from this zip, with its labels.json under Labels > Raw. Then upload the "
        "same zip as its annotations, in the format CVAT 1.1. Never upload into a task that holds work.",
        *(len(chosen), counted(len(pool), "photo"), counted(taken.sum(), "is", "are"), out),
    )
    recipe = ("--init_from", run.folder, "--data.root+") if run else ("--config", "fast.yaml", "--data.root")
    classing = () if run else ("--data.classes", classes or "war3")
    log.info("Next, with CVAT's export: damageseg fit %s", quoted(*recipe, "EXPORT.zip", *classing))
    return int(bool(skipped))


def _known_photos(run: Run | None, datasets: Sequence[Path]) -> Callable[[PhotoFile, str], bool]:
    """Tells, given its digest too, whether a photo or the copy that a batch makes of it is labelled."""
    photos = [(photo["digest"], photo["name"]) for photo in run.split_photos()] if run else []
    for path in datasets:
        samples = read_dataset(path).samples
        drawn = [
            sample for sample in samples if not sample.is_empty
        ] or samples  # a first batch has no shapes
        photos += [(sample.digest, sample.name) for sample in drawn]
    digests, stems = {digest for digest, _ in photos}, {batch_stem(Path(name).name) for _, name in photos}
    # Cameras reuse names, so a name only says which photos are worth copying to compare.
    return lambda photo, digest: (
        digest in digests
        or (batch_stem(photo.path.name) in stems and file_digest(batch_copy(photo.path)) in digests)
    )


def _embed(photos: list[PhotoFile], name: str) -> tuple[list[PhotoFile], list[str], np.ndarray, list[str]]:
    """The readable photos, their digests and embeddings, and what is wrong with the others."""
    from damageseg.data.cache import cached
    from damageseg.models.embedder import load_embedder
    from damageseg.models.engine import Embed
    from damageseg.models.runtime import Runtime

    embed = Embed(load_embedder(name), Runtime.best())

    def embedded(photo: PhotoFile) -> tuple[str, np.ndarray] | str:
        try:
            digest = file_digest(photo.path)
            key = ("pick", digest, embed.embedder.fingerprint)
            return digest, np.load(
                cached(
                    "embeddings", key, lambda: embed(read_photo(photo.path, 2 * embed.embedder.side).pixels)
                )
            )
        except (UserError, OSError) as error:
            return str(error)

    outcomes = list(progress(map(embedded, photos), "Comparing photos", len(photos)))
    good = [
        (photo, *outcome)
        for photo, outcome in zip(photos, outcomes, strict=True)
        if not isinstance(outcome, str)
    ]
    skipped = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if not good:
        raise UserError(f"No photo can be read:{bullets(skipped)}")
    pool, digests, vectors = zip(*good, strict=True)
    return list(pool), list(digests), np.array(vectors, np.float32), skipped
