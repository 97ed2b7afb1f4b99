"""`damageseg export`."""

import logging
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.filesize import decimal

from damageseg.errors import UserError, counted, quoted, require
from damageseg.files import atomic, check_unused
from damageseg.runs.bundle import SCENE, WINDOWS, Bundle, open_run, write_bundle
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

USUAL_LOSS = 0.005  # of miou, to int8
EXPORTED_TASKS = ("segmentation", "footprints")


def export(
    *, ckpt_path: Path | None = None, out: Path, int8: bool = False, root: list[Path] | None = None
) -> None:
    """Write a run as one file that predicts without torch, and holds no paths or photo names.

    Example: damageseg export --ckpt_path runs/fast-1 --out survey.bundle --int8 true

    Args:
        ckpt_path: A run, or a checkpoint in it. By default the newest finished run that suits.
        out: The new file. `damageseg predict --ckpt_path` and `damageseg.load` take it.
        int8: Make it smaller and faster. Calibrates on the run's photos, and reports the change in miou.
        root: With --int8, where the run's datasets are now, if they have moved.
    """
    require("export", *(("nncf", "onnxruntime") if int8 else ()))
    check_unused(out, for_file=True)
    if root and not int8:
        raise UserError(
            "--data.root names the photos that --int8 calibrates on. Add --int8 true, or leave it out."
        )
    run = open_run(ckpt_path) if ckpt_path else Run.newest(EXPORTED_TASKS)
    if (task := run.record["task"]) not in EXPORTED_TASKS:
        raise UserError(f"{run.folder} is a {task} run. Only runs that draw masks can be exported.")
    with atomic(out) as scratch, TemporaryDirectory(prefix="damageseg-") as graphs:
        scratch.touch()  # an --out that cannot be written shows before the work
        _build(run, scratch, Path(graphs), int8, root)
        check_unused(out, for_file=True)
    log.info("Wrote %s (%s).", out, decimal(out.stat().st_size))
    log.info("Next: damageseg predict PHOTOS --ckpt_path %s", quoted(out))


def _build(run: Run, file: Path, graphs: Path, int8: bool, roots: list[Path] | None) -> None:
    from damageseg.inference.bundle_engine import bundle_segmenter
    from damageseg.jobs.export_checks import calibration_inputs, mious, run_photos, verify
    from damageseg.models.onnx_graphs import write_graphs
    from damageseg.models.runtime import Runtime
    from damageseg.models.stored import SegmentationModel

    model = SegmentationModel.load(run)
    photos = run_photos(run, model.scheme, roots) if int8 else {}
    manifest = {"scheme": model.scheme.to_dict(), "settings": asdict(model.settings), "int8": False}
    log.info("Writing the model as ONNX, and checking it against the run.")
    write_graphs(model, graphs)
    write_bundle(file, manifest, graphs)
    verify(Bundle.open(file), model)
    if not int8:
        return
    from damageseg.models.quantise import quantise, quantise_weights

    original = model.segmenter(Runtime.best())
    log.info("Calibrating int8 on the run's training photos.")
    quantise(graphs / WINDOWS, calibration_inputs(photos["train"], original))
    if (graphs / SCENE).exists():
        quantise_weights(graphs / SCENE)
    write_bundle(file, manifest | {"int8": True}, graphs)
    before, after = mious(photos["val"], original, bundle_segmenter(Bundle.open(file)))
    scores = f"run {before:.4f}, int8 bundle {after:.4f}, change {after - before:+.4f}"
    log.info("miou on %s: %s.", counted(len(photos["val"]), "val photo"), scores)
    if before - after > USUAL_LOSS:
        log.warning("That is a loss of over %s. Without --int8, a bundle scores as the run does.", USUAL_LOSS)
