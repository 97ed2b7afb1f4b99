"""Writing a model's graphs as ONNX. Each takes one window, or one photo, at a time."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import onnx_ir
import torch
from onnx_ir.passes.common import (
    ClearMetadataAndDocStringPass,
    IdentityEliminationPass,
    RemoveUnusedNodesPass,
)
from onnxscript.rewriter import pattern
from torch import Tensor, nn

from damageseg.errors import UserError
from damageseg.formats.photos import Size
from damageseg.models.engine import EmbeddingGraph, WindowGraph
from damageseg.models.stored import SegmentationModel
from damageseg.runs.bundle import SCENE, WEIGHTS, WINDOWS

OPSET = 20  # the first with Gelu

# torch guards attention against rows that are masked whole. No image model has any, and the guard
# keeps runtimes from fusing attention into one kernel.
NO_NAN_GUARD = pattern.RewriteRule(
    lambda op, x, zero: op.Where(op.IsNaN(x), zero, x), lambda op, x, zero: op.Identity(x)
)


def write_graphs(model: SegmentationModel, folder: Path) -> None:
    inputs = {"windows": _blank(*example_size(model)), "positions": torch.zeros(1, 2)}
    if (embedder := model.embedder) and not model.network.takes_tokens:
        photos = {"photos": _blank(embedder.side, embedder.side)}
        _write(EmbeddingGraph(embedder), photos, "embeddings", folder / SCENE)
        inputs["context"] = torch.zeros(embedder.width, dtype=torch.float16)
    shapes: dict[str, Any] = dict.fromkeys(inputs)
    if model.network.takes_tokens:  # its window is the whole photo
        shapes["windows"] = {1: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC}
    _write(WindowGraph(model.network, model.embedder), inputs, "probabilities", folder / WINDOWS, shapes)


def example_size(model: SegmentationModel, patches: Size = (16, 12)) -> Size:
    """Of a window. Sides that may vary are unequal here, or tracing would take them to be the same."""
    window, patch = model.settings.window, model.settings.multiple
    return (patches[0] * patch, patches[1] * patch) if model.network.takes_tokens else (window, window)


def _blank(width: int, height: int) -> Tensor:
    return torch.zeros(1, height, width, 3, dtype=torch.uint8)


def _write(
    graph: nn.Module, inputs: dict[str, Tensor], output: str, path: Path, shapes: dict[str, Any] | None = None
) -> None:
    try:
        with quiet():
            program = torch.onnx.export(
                graph.eval(), kwargs=inputs, output_names=[output], dynamic_shapes=shapes, opset_version=OPSET
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"This model cannot be written as ONNX: {cause}\nPredict with the run itself."
        ) from error
    assert program
    NO_NAN_GUARD.apply_to_model(program.model)
    IdentityEliminationPass()(program.model)
    RemoveUnusedNodesPass()(program.model)
    save(program.model, path)


def save(model: onnx_ir.Model, path: Path) -> None:
    # Every node comes with a stack trace, full of this machine's paths.
    ClearMetadataAndDocStringPass()(model)
    onnx_ir.save(model, path, external_data=path.name + WEIGHTS)


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter and the quantiser print, log and warn about matters that a user cannot act on."""
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(StringIO()),
            redirect_stderr(StringIO()),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)
