"""The paper's six augmentations."""

import random
from typing import Any

import albumentations as A
import cv2
import numpy as np

COARSENESS = 8


def seed_transforms(transforms: A.Compose, rng: np.random.Generator) -> None:
    """Left alone, they repeat in every worker and epoch; `set_random_seed` gives all the same draws."""
    transforms.set_random_state(rng, random.Random(int(rng.integers(2**63))))
    cv2.setRNGSeed(int(rng.integers(2**31)))


class CoarseElastic(A.ElasticTransform):
    """The same smooth field, drawn on a coarse grid: blurring at full size costs 100 ms a window."""

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        height, width = params["shape"][:2]
        shape = (height // COARSENESS + 1, width // COARSENESS + 1, 2)
        noise = self.random_generator.standard_normal(shape, dtype=np.float32)
        # A blur over fewer samples leaves proportionally more of the noise.
        noise *= self.alpha / COARSENESS / np.abs(noise).max()
        shift = cv2.resize(cv2.GaussianBlur(noise, (0, 0), self.sigma / COARSENESS), (width, height))
        rows, columns = np.indices((height, width), np.float32)
        return {"map_x": columns + shift[..., 0], "map_y": rows + shift[..., 1]}


class Augment:
    def __init__(self, window: int) -> None:
        self.transforms = A.Compose(
            [
                A.RandomResizedCrop((window, window), scale=(0.6, 0.8)),
                A.HueSaturationValue(20, 30, 20, p=0.3),
                A.RandomBrightnessContrast(0.15, 0.15, p=0.4),
                A.GaussNoise(std_range=(0.1, 0.2), p=0.4),
                CoarseElastic(alpha=20, sigma=60, border_mode=cv2.BORDER_REFLECT, p=0.4),
            ]
        )

    def __call__(
        self, pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The changed pixels and mask, and whether they were mirrored: the position must follow."""
        seed_transforms(self.transforms, rng)
        if mirrored := rng.random() < 0.5:
            pixels, mask = cv2.flip(pixels, 1), cv2.flip(mask, 1)
        changed = self.transforms(image=pixels, mask=mask)
        return changed["image"], changed["mask"], mirrored
