"""`damageseg study`: a grid of fits, each in a process of its own, and their comparison."""

import logging
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from damageseg.errors import UserError, bullets
from damageseg.files import check_unused, digest, file_digest, numbered, read_versioned, write_json
from damageseg.formats.datasets import read_dataset
from damageseg.jobs.compare import compare
from damageseg.runs import configs as packaged
from damageseg.runs.folder import MARKER, Run

log = logging.getLogger(__name__)

STUDY_FORMAT = 1
HARDWARE_FLAG = re.compile(r"--(data\.(device_batch|workers)|trainer\.(devices|num_nodes))[= ]+\S+")


def study(
    data: Path,
    *,
    configs: Sequence[str] = (),
    classes: str | None = None,
    embedder: str | None = None,
    flags: str = "",
    out: Path = Path("study"),
) -> int:
    """Fit a grid of configs, score each with and without superpixels, and compare them.

    Example: damageseg study DATA --configs "resnet_*_3cls.yaml" my_config.yaml

    Example: damageseg study DATA --flags="--trainer.max_epochs 5"

    Run again, it skips what is finished and resumes what is not.

    Args:
        data: The dataset's folder or zip.
        configs: Files, or patterns over the packaged names. By default the paper's 24, or 12 with --classes.
        classes: A class scheme in place of each config's own.
        embedder: An embedder in place of the config's, for those configs that have one.
        flags: More options for every `fit`, in quotes.
        out: A new folder for the runs and the comparison, or one to go on in.
    """
    shared = ["--data.root", str(data.resolve()), *(["--data.classes", classes] if classes else [])]
    shared += shlex.split(
        flags.replace("\\", "\\\\") if sys.platform == "win32" else flags
    )  # paths keep their \
    chosen = _choose(configs or ["*3cls.yaml" if classes else "*cls.yaml"])
    labels = sorted((sample.digest, sample.label_digest) for sample in read_dataset(data).samples)
    scheme = file_digest(Path(classes)) if classes and Path(classes).is_file() else classes
    common = (labels, scheme, embedder, HARDWARE_FLAG.sub("", flags).split())
    _claim(out, {name: digest(common, packaged.resolve(config)) for name, config in chosen.items()})
    failed = []
    for number, (name, config) in enumerate(chosen.items(), 1):
        run = Run(out / name)
        started = (run.folder / MARKER).exists()
        if started and run.record["finished"]:
            log.info("[%d/%d] %s is finished.", number, len(chosen), name)
            continue
        log.info("[%d/%d] %s", number, len(chosen), name)
        if run.last.exists():
            arguments = ["--ckpt_path", str(run.folder), *shared]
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


def _claim(out: Path, recipes: dict[str, str]) -> None:
    """Refuse to take a run for done if its data, config or options, digested in `recipes`, have changed."""
    if not (marker := out / "study.json").exists():
        check_unused(out)
    earlier = read_versioned(marker, STUDY_FORMAT)["recipes"] if marker.exists() else {}
    started = (name for name in recipes if (out / name / MARKER).exists())
    if changed := [name for name in started if earlier.get(name, recipes[name]) != recipes[name]]:
        raise UserError(
            f"{out} holds runs made with other data or options: {', '.join(changed)}. "
            "Move them away, or choose another --out."
        )
    write_json(marker, {"format": STUDY_FORMAT, "recipes": earlier | recipes})


def _fit(arguments: list[str]) -> int:
    with subprocess.Popen([sys.executable, "-m", "damageseg", "fit", *arguments]) as process:
        try:
            return process.wait()
        finally:
            process.terminate()  # when the study is stopped, the fit closes its run before both end
