"""`predict` without Lightning: for a bundle, and for a run that needs no Trainer and so starts sooner."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

from jsonargparse import Namespace

from damageseg.cli.options import survey_options
from damageseg.cli.usage import brief_parser
from damageseg.errors import UserError
from damageseg.files import file_digest
from damageseg.formats.photo_search import find_photos
from damageseg.inference.bundle_engine import bundle_segmenter
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.threads import ahead, photo_threads
from damageseg.progress import waiting
from damageseg.runs.bundle import Bundle
from damageseg.runs.configs import TRAINING_KEYS, Config, as_text
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

LIGHTNING_FLAGS = (*(f"--{key}" for key in TRAINING_KEYS), "--print_config")
# As torchrun, SLURM, MPI and LSF set them.
RANK_COUNTS = ("WORLD_SIZE", "SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JSM_NAMESPACE_SIZE")


def predict_with_bundle(bundle: Bundle, config: Config, flags: list[str]) -> int:
    if unusable := [flag for flag in flags if flag.startswith(("--trainer", "--model", "--data"))]:
        raise UserError(
            f"{unusable[0]} does not apply to a bundle, which holds its own model and runs on the CPU. "
            "Leave it out, or give --ckpt_path the run folder."
        )
    if unused := [key for key in TRAINING_KEYS if key in config]:
        log.info("A bundle holds its own model, so --config is not used for: %s.", ", ".join(unused))
    options = _parse({key: value for key, value in config.items() if key not in unused}, flags)
    lanes = photo_threads()
    with ThreadPoolExecutor(1) as thread:  # the graphs compile while the rest is imported
        loading = thread.submit(bundle_segmenter, bundle, lanes)
        import_module("damageseg.reports.survey")
    return _survey(loading.result(), bundle.digest, options, lanes)


def predict_with_run(run: Run, config: Config, flags: list[str]) -> int | None:
    """None where a Trainer is needed: for its options, or to share the photos among devices."""
    if (
        run.record["task"] not in ("segmentation", "footprints")
        or config
        or any(flag.startswith(LIGHTNING_FLAGS) for flag in flags)
        or any(os.environ.get(name, "1") != "1" for name in RANK_COUNTS)
    ):
        return None
    options = _parse({}, flags)
    with waiting("Loading the model"):
        import torch

        from damageseg.jobs.loading import load_segmenter

        if torch.accelerator.device_count() > 1:
            return None
        segmenter = load_segmenter(run.chosen or run.folder, None, None, None)
    return _survey(segmenter, file_digest(run.weights), options, lanes=1)


def _parse(config: Config, flags: list[str]) -> Namespace:
    parser = brief_parser("predict")
    parser.add_argument("--config", action="config", help="A YAML file with any of these options.")
    options = parser.parse_args(["--config", as_text(config), *flags])
    if missing := [path for path in options.paths if not path.exists()]:
        find_photos(missing)  # which names them, before the wait for a model
    return options


def _survey(segmenter: Segmenter, digest: str, options: Namespace, lanes: int) -> int:
    from damageseg.reports.survey import Survey

    settings = segmenter.settings.override(options.max_side, options.stride, options.superpixels)
    segmenter = replace(segmenter, settings=settings)
    survey = Survey(options.paths, survey_options(options), segmenter.scheme, settings, digest)
    # A photo may be a single window, and then only more photos keep the lanes busy.
    in_turn = lanes == 1 or settings.is_large
    photos = survey.read()
    for prediction in map(segmenter.predict, photos) if in_turn else ahead(segmenter.predict, photos, lanes):
        survey.write(prediction)
    survey.map(segmenter)
    survey.wait()
    return survey.finish()
