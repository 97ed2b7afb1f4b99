"""Whether a building can be seen well enough to grade. One that cannot must never pass as undamaged."""

from collections.abc import Callable

import cv2
import numpy as np

from damageseg.formats.geo.buildings import Building, Reader, Scene
from damageseg.inference.crops import BLACK, draw_outline

NODATA, CLOUD, TOO_LARGE = "nodata", "cloud", "too large for a building"
MAX_HIDDEN = 0.2  # of a roof
MAX_LENGTH = 2048  # pixels
PALE, FLAT = 170, 14  # a washed-out pixel's least value in any channel, and the most contrast around it
OVERHANG = 3  # metres by which a plain roof may reach past its outline


def obstacle(
    scene: Scene,
    building: Building,
    needs_before: bool,
    clouds: Callable[[slice, slice], np.ndarray] | None = None,
) -> str | None:
    """What hides the building, if anything does. `clouds` are those of the later image."""
    if np.ptp(building.bounds, axis=0).max() > MAX_LENGTH:
        return TOO_LARGE
    window, roof = _roof(building, 2)
    if clouds and clouds(*window)[roof].mean() > MAX_HIDDEN:
        return CLOUD
    if cause := _blank(scene.after, building, scene.resolution):
        return cause
    if needs_before and scene.before and (cause := _blank(scene.before, building, scene.resolution)):
        return f"{cause} in the earlier image"
    return None


def _blank(read: Reader, building: Building, resolution: float) -> str | None:
    """Cloud, and black fill that nothing declares, are blank areas wider than the roof.

    A white or black roof is blank too, but ends at its eaves.
    """
    window, roof = _roof(building, 2)
    rgb, valid = read(*window)
    if 1 - valid[roof].mean() > MAX_HIDDEN:
        return NODATA
    if (_washed_out(rgb) | _black(rgb))[roof].mean() <= MAX_HIDDEN:
        return None
    radius = _depth(roof).max() + OVERHANG / resolution
    window, roof = _roof(building, int(2 * radius) + 1)
    rgb, _ = read(*window)
    black = _black(rgb)  # so is all that is not valid
    in_wide_blank = _depth(_depth(_washed_out(rgb) | black) < radius) <= radius
    if in_wide_blank[roof].mean() <= MAX_HIDDEN:
        return None
    return NODATA if black[roof & in_wide_blank].mean() > 0.5 else CLOUD


def _roof(building: Building, margin: int) -> tuple[tuple[slice, slice], np.ndarray]:
    """A window around the building, and its pixels there, less the rim that they share with the ground."""
    left, top = (np.floor(building.bounds[0]).astype(int) - margin).tolist()
    side = int(np.ptp(building.bounds, axis=0).max()) + 2 * margin + 2
    drawn = draw_outline(building, (left, top), side, side)
    inner = cv2.erode(drawn, np.ones((3, 3), np.uint8))
    return (slice(top, top + side), slice(left, left + side)), (inner if inner.any() else drawn) > 0


def _washed_out(rgb: np.ndarray) -> np.ndarray:
    darkest = cv2.blur(np.minimum.reduce(cv2.split(rgb)), (3, 3))
    contrast = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return (darkest >= PALE) & (contrast <= FLAT)


def _black(rgb: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(cv2.split(rgb)) <= BLACK


def _depth(area: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest one outside the area."""
    return cv2.distanceTransform(area.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
