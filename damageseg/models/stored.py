"""Reading a run's model back. A checkpoint holds tensors and a plain description, never class paths."""

import pickle
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import check_format
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.settings import Settings
from damageseg.models.architectures import restore_network
from damageseg.models.embedder import Embedder, restore_embedder
from damageseg.models.engine import TorchEngine
from damageseg.models.network import Network
from damageseg.models.runtime import Runtime
from damageseg.runs.folder import Run

CHECKPOINT_FORMAT = 1
DESCRIPTION = "damageseg"  # its key in a checkpoint


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"{path} is missing. If `fit` was stopped early, resume it with --ckpt_path.")
    try:
        # Windows cannot replace a mapped file, as a resumed run does with this one.
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=sys.platform != "win32")
    except (pickle.UnpicklingError, RuntimeError, OSError) as error:
        raise UserError(f"{path} is damaged, or is not a damageseg checkpoint. Name another.") from error
    check_format(
        checkpoint.get(DESCRIPTION) if isinstance(checkpoint, dict) else None, CHECKPOINT_FORMAT, path
    )
    return checkpoint


def network_weights(checkpoint: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {name.removeprefix("network."): tensor for name, tensor in checkpoint["state_dict"].items()}


def stored_embedder(run: Run, fingerprint: str | None) -> Embedder | None:
    embedder = restore_embedder(run.embedder) if fingerprint else None
    if embedder and embedder.fingerprint != fingerprint:
        raise UserError(f"{run.embedder} is not the embedder that this checkpoint was trained with.")
    return embedder


@dataclass
class SegmentationModel:
    """Everything that predicting needs."""

    network: Network
    embedder: Embedder | None
    scheme: Scheme
    settings: Settings
    batch: int  # windows that fit on a device at once

    def describe(self) -> dict[str, Any]:
        return {
            "network": self.network.describe(),
            "embedder": self.embedder.fingerprint if self.embedder else None,
            "scheme": self.scheme.to_dict(),
            "settings": asdict(self.settings),
            "batch": self.batch,
        }

    @classmethod
    def load(cls, run: Run, checkpoint: Path | None = None) -> "SegmentationModel":
        stored = read_checkpoint(checkpoint or run.weights)
        description = stored[DESCRIPTION]
        network = restore_network(description["network"])
        network.load_state_dict(network_weights(stored))
        embedder = stored_embedder(run, description["embedder"])
        settings = Settings(**description["settings"]).override(superpixels=run.record["superpixels"])
        return cls(network, embedder, Scheme.from_dict(description["scheme"]), settings, description["batch"])

    def segmenter(self, runtime: Runtime) -> Segmenter:
        engine = TorchEngine(self.network, self.embedder, runtime, self.settings.window, self.batch)
        return Segmenter(engine, self.scheme, self.settings)
