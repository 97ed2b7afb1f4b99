"""Find building damage in photos, pixel by pixel."""

import os
from pathlib import Path
from typing import Any

# Libraries read these as they load: none of them may phone home.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")  # also for NNCF
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # what Apple's GPUs lack runs on the CPU
# Idle torch threads spin for milliseconds by default, which is ruinous once anything else wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def load(
    run_or_bundle: str | Path,
    *,
    max_side: int | None = None,
    stride: int | None = None,
    superpixels: bool | None = None,
) -> Any:
    """A trained model, whose `predict(path_or_array)` gives `.mask`, `.shares` and `.damage_share`.

    Options left out keep the run's own. A bundle loads without torch. With a footprint model, a
    georeferenced file gets a mask on its own grid, which is 255 where the file has no data.
    A detector's result also has `.boxes`, which its mask holds filled in. A photo classifier's
    has only `.name`, `.probabilities` and `.damage_probability`.
    """
    from damageseg.jobs.loading import load_for_files

    return load_for_files(Path(run_or_bundle), max_side, stride, superpixels)
