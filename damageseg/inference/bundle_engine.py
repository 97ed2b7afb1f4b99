"""The engine behind a bundle's Segmenter: its ONNX graphs on OpenVINO, with no torch."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.errors import require
from damageseg.formats.photos import resize
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.settings import Settings
from damageseg.inference.threads import cores
from damageseg.runs.bundle import SCENE, WINDOWS, Bundle, reading

WINDOWS_PER_LANE = 4  # in one call, so that a lane seldom waits for the slowest


class Graph:
    """A compiled graph that `lanes` threads can call at once, each on its share of the cores."""

    def __init__(self, path: Path, lanes: int, exact: bool) -> None:
        import openvino

        core = openvino.Core()
        core.set_property({"ENABLE_MMAP": False})  # the file is about to go
        # Never float16, the default on ARM: transformers overflow it.
        has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16 and not exact else "f32",
            "NUM_STREAMS": str(lanes),
            "ENABLE_CPU_PINNING": False,  # the threads that read and write photos need the same cores
        }
        compiled = core.compile_model(core.read_model(path), "CPU", options)
        self.shapes = {port.get_any_name(): port.get_partial_shape() for port in compiled.inputs}
        self.idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(lanes):
            self.idle.put(compiled.create_infer_request())

    def __call__(self, **inputs: np.ndarray | None) -> np.ndarray:
        request = self.idle.get()
        try:
            return request.infer({name: inputs[name] for name in self.shapes})[0]
        finally:
            self.idle.put(request)


class BundleEngine:
    """Each lane takes one window at a time. Unlike the threads of one call, lanes never wait for another."""

    def __init__(self, folder: Path, lanes: int, exact: bool) -> None:
        self.graph = Graph(folder / WINDOWS, lanes, exact)
        self.embedder = Graph(folder / SCENE, lanes, exact) if "context" in self.graph.shapes else None
        self.batch, self.threads = lanes * WINDOWS_PER_LANE, ThreadPoolExecutor(lanes)

    def scene(self, pixels: np.ndarray) -> np.ndarray | None:
        if self.embedder is None:
            return None
        side = self.embedder.shapes["photos"][1].get_length()
        return self.embedder(photos=resize(pixels, (side, side))[None])[0]

    def __call__(self, windows: np.ndarray, positions: np.ndarray, context: np.ndarray | None) -> np.ndarray:
        def run(window: np.ndarray, position: np.ndarray) -> np.ndarray:
            return self.graph(windows=window[None], positions=position[None], context=context)

        return np.concatenate(list(self.threads.map(run, windows, positions)))


def bundle_segmenter(bundle: Bundle, lanes: int = 1, exact: bool = False) -> Segmenter:
    """One lane answers soonest, and more get through more. `exact` computes in float32 on any CPU."""
    require("bundle", "openvino")
    with bundle.unpacked() as folder, reading(bundle.path):
        scheme, settings = (
            Scheme.from_dict(bundle.manifest["scheme"]),
            Settings(**bundle.manifest["settings"]),
        )
        return Segmenter(BundleEngine(folder, min(lanes, cores()), exact), scheme, settings)
