"""Running frozen networks on numpy arrays, in the device's best precision and memory layout."""

from dataclasses import dataclass

import numpy as np
import psutil
import torch
from torch import Tensor, nn

CPU_BATCH_PIXELS = 8 * 224 * 224  # more falls out of a CPU's caches, and is slower


def best_device(accelerator: str = "auto") -> torch.device:
    if accelerator not in ("auto", "gpu"):
        return torch.device(accelerator)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_precision(device: torch.device) -> str:
    """In Lightning's words. Sixteen bits only where the hardware has them: emulated, they are slower."""
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return "bf16-mixed" if native else "32-true"


def unit_pixels(windows: Tensor) -> Tensor:
    """[n, h, w, 3] uint8 -> [n, 3, h, w] in 0..1, which is channels-last in memory."""
    return windows.permute(0, 3, 1, 2) / 255


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str

    @classmethod
    def best(cls) -> "Runtime":
        device = best_device()
        return cls(device, best_precision(device))

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return (
            f"CPU, {psutil.cpu_count(logical=False)} cores" if self.device.type == "cpu" else self.device.type
        )

    @property
    def dtype(self) -> torch.dtype:
        """Weights are cast to bfloat16, which has float32's range; float16 is left to autocast."""
        return torch.bfloat16 if self.precision.startswith("bf16") else torch.float32

    def at_once(self, batch: int, pixels: int) -> int:
        """How many of a batch's images, of so many pixels each, should run together."""
        return min(batch, max(1, CPU_BATCH_PIXELS // pixels)) if self.device.type == "cpu" else batch

    def place(self, module: nn.Module) -> nn.Module:
        return module.to(self.device, self.dtype, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def run(self, module: nn.Module, *arrays: np.ndarray | None) -> np.ndarray:
        inputs = [None if array is None else torch.tensor(array, device=self.device) for array in arrays]
        half = self.precision.startswith("16")
        with torch.inference_mode(), torch.autocast(self.device.type, torch.float16, enabled=half):
            return module(*inputs).cpu().numpy()
