"""`damageseg study`: a grid of fits, each in a process of its own, and their comparison."""

import logging
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from damageseg.errors import UserError, bullets
from damageseg.files import check_unused, numbered, read_versioned, write_json
from damageseg.jobs.compare import compare
from damageseg.runs import configs as packaged
from damageseg.runs.folder import MARKER, Run

log = logging.getLogger(__name__)

STUDY_FORMAT = 1


def study(
    data: Path,
    *,
    configs: Sequence[str] = ("*cls.yaml",),
    classes: str | None = None,
    embedder: str | None = None,
    flags: str = "",
    out: Path = Path("study"),
) -> int:
    """Fit a grid of configs, score each with and without superpixels, and compare them.

    Example: damageseg study DATA --configs 'resnet_*_3cls.yaml' my_config.yaml

    Run again, it skips what is finished and resumes what is not.

    Args:
        data: The dataset's folder or zip.
        configs: Config files, or patterns over the packaged names. By default, the paper's 24.
        classes: A class scheme in place of each config's own.
        embedder: An embedder in place of the config's, for those configs that have one.
        flags: More options for every `fit`, such as --flags="--trainer.max_epochs 5".
        out: The folder for the runs and the comparison.
    """
    if not data.exists():
        raise UserError(f"{data} does not exist. Name a dataset, or make one with `damageseg sample {data}`.")
    shared = [
        "--data.root",
        str(data.resolve()),
        *(["--data.classes", classes] if classes else []),
        *shlex.split(flags),
    ]
    chosen = _choose(configs)
    _claim(out, {"flags": shared, "embedder": embedder})
    failed = []
    for number, (name, config) in enumerate(chosen.items(), 1):
        run = Run(out / name)
        started = (run.folder / MARKER).exists()
        if started and run.record["finished"]:
            log.info("[%d/%d] %s is finished.", number, len(chosen), name)
            continue
        log.info("[%d/%d] %s", number, len(chosen), name)
        if run.last.exists():
            arguments = ["--ckpt_path", str(run.folder)]
        else:
            if started:  # stopped before its first step, so it holds nothing to keep
                shutil.rmtree(run.folder)
            arguments = ["--config", config, "--out", str(run.folder), *shared]
            if embedder and packaged.resolve(config).get("data", {}).get("embedder"):
                arguments += ["--data.embedder", embedder]
        if _fit(arguments):
            failed.append(name)
    finished = [out / name for name in chosen if name not in failed]
    if not finished:
        raise UserError("No fit finished. The messages above say why.")
    status = compare(finished, out=numbered(out / "comparison"))
    if failed:
        log.warning("These fits failed, and their messages above say why:%s", bullets(failed))
    return status or int(bool(failed))


def _choose(patterns: Sequence[str]) -> dict[str, str]:
    """Config paths by run name."""
    chosen: dict[str, str] = {}
    for pattern in patterns:
        for name in [name for name in packaged.packaged_names() if fnmatch(name, pattern)] or [pattern]:
            path = packaged.find(name)
            if chosen.setdefault(path.stem, str(path)) != str(path):
                raise UserError(f"{path} and {chosen[path.stem]} would share a run's name. Rename one.")
    return chosen


def _claim(out: Path, settings: dict[str, object]) -> None:
    marker, content = out / "study.json", {"format": STUDY_FORMAT} | settings
    if not any(out.glob(f"*/{MARKER}")) or not marker.exists():
        if not marker.exists():
            check_unused(out)
        write_json(marker, content)
    elif read_versioned(marker, STUDY_FORMAT) != content:
        raise UserError(
            f"{out} holds a study with other data or options (see {marker}). Choose another --out."
        )


def _fit(arguments: list[str]) -> int:
    with subprocess.Popen([sys.executable, "-m", "damageseg", "fit", *arguments]) as process:
        try:
            return process.wait()
        finally:
            process.terminate()  # when the study is stopped, the fit closes its run before both end
