"""`predict` with a bundle, which needs neither Lightning nor torch."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from damageseg.errors import UserError
from damageseg.inference.bundle_engine import bundle_segmenter
from damageseg.inference.threads import ahead, photo_threads
from damageseg.runs.bundle import Bundle
from damageseg.runs.configs import Config, as_text

log = logging.getLogger(__name__)

TRAINING_KEYS = ("task", "seed_everything", "log_images", "trainer", "model", "data")


def predict(bundle: Bundle, config: Config, flags: list[str]) -> int:
    if unusable := [flag for flag in flags if flag.startswith(("--trainer", "--model", "--data"))]:
        raise UserError(
            f"{unusable[0]} does not apply to a bundle, which holds its own model and runs on the CPU. "
            "Leave it out, or give --ckpt_path the run folder."
        )
    if unused := [key for key in TRAINING_KEYS if key in config]:
        log.info("A bundle holds its own model, so --config is not used for: %s.", ", ".join(unused))
    stored = {key: value for key, value in config.items() if key not in unused}
    if {"-h", "--help"} & set(flags):
        _parse(stored, flags)  # which prints it, and exits

    lanes = photo_threads()
    with ThreadPoolExecutor(1) as thread:  # the graphs compile while the rest is imported
        loading = thread.submit(bundle_segmenter, bundle, lanes)
        from damageseg.cli.options import survey_options
        from damageseg.reports.survey import Survey

        options = _parse(stored, flags)
    segmenter = loading.result()
    settings = segmenter.settings.override(options.max_side, options.stride, options.superpixels)
    segmenter = replace(segmenter, settings=settings)
    survey = Survey(options.paths, survey_options(options), segmenter.scheme, settings, bundle.digest)
    # A photo may be a single window, and then only more photos keep the lanes busy.
    at_once = 1 if settings.is_large else lanes
    for prediction in ahead(segmenter.predict, survey.read(), at_once):
        survey.write(prediction)
    survey.map(segmenter)
    survey.wait()
    return survey.finish()


def _parse(config: Config, flags: list[str]) -> Any:
    from damageseg.cli.options import USAGE, add_options
    from damageseg.cli.parsing import Parser

    parser = Parser(
        prog="damageseg predict", description=USAGE["predict"], usage="damageseg predict PATH... [options]"
    )
    add_options(parser, "predict")
    parser.add_argument("--config", action="config", help="A YAML file with any of these options.")
    return parser.parse_args(["--config", as_text(config), *flags])
