"""Turning ONNX graphs to int8 with NNCF. The results are plain ONNX, with quantise and dequantise nodes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
import onnxruntime

from damageseg.models.onnx_graphs import quiet, save
from damageseg.runs.bundle import WEIGHTS

with quiet():
    import nncf
    from nncf.onnx.quantization.backend_parameters import BackendParameters

ERRORS_ONLY = 3
SMOOTHING = 0.6  # SmoothQuant's alpha: how much of a transformer's outliers moves into its weights


def quantise(path: Path, examples: Sequence[dict[str, np.ndarray]]) -> None:
    """Replace the graph at `path`, with ranges calibrated on `examples` of its inputs."""
    model = onnx.load(path, load_external_data=False)
    weights = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    nodes = model.graph.node
    linear = {node.name for node in nodes if node.op_type == "MatMul" and node.input[1] in weights}
    kept = [node.name for node in nodes if node.name not in linear and _stays_float(node, weights)]
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)  # NNCF calibrates with it
    with quiet():
        quantised = nncf.quantize(
            model,
            nncf.Dataset(examples),
            subset_size=len(examples),
            preset=nncf.QuantizationPreset.MIXED,
            model_type=nncf.ModelType.TRANSFORMER if linear else None,
            ignored_scope=nncf.IgnoredScope(names=kept, validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=SMOOTHING),
                backend_params=_weights_folder(path),
            ),
        )
    _replace(path, quantised)


def quantise_weights(path: Path) -> None:
    """For an embedder: it runs once a photo, and int8 activations would blur what every window is told."""
    options = nncf.AdvancedCompressionParameters(backend_params=_weights_folder(path))
    with quiet():
        model = onnx.load(path, load_external_data=False)
        compressed = nncf.compress_weights(
            model,
            mode=nncf.CompressWeightsMode.INT8_SYM,
            # NNCF writes invalid scales for convolutions.
            ignored_scope=nncf.IgnoredScope(types=["Conv"], validate=False),
            advanced_parameters=options,
        )
    _replace(path, compressed)


def _weights_folder(path: Path) -> dict[str, str]:
    return {BackendParameters.EXTERNAL_DATA_DIR: str(path.parent.absolute())}


def _replace(path: Path, model: onnx.ModelProto) -> None:
    onnx.load_external_data_for_model(model, str(path.parent))
    path.with_name(path.name + WEIGHTS).unlink()
    save(onnx_ir.from_proto(model), path)


def _stays_float(node: onnx.NodeProto, weights: dict[str, Sequence[int]]) -> bool:
    """Attention, resizing, layers on one vector and depthwise convolutions lose much and gain little."""
    is_depthwise = node.op_type == "Conv" and node.input[1] in weights and weights[node.input[1]][1] == 1
    return is_depthwise or node.op_type in ("MatMul", "Gemm", "Resize", "Slice", "Reshape", "Transpose")
