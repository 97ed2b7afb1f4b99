"""A synthetic house, and what has happened to it."""

import numpy as np

from damageseg.jobs.street_canvas import Canvas, blob, courses, onto, rectangle, shrink

WALLS = np.array([(232, 220, 192), (226, 192, 130), (220, 174, 152), (186, 204, 208), (182, 196, 164)])
ROOFS = np.array([(178, 88, 60), (146, 70, 54), (98, 106, 120), (88, 124, 108), (134, 104, 82)])
DOORS = np.array([(112, 74, 46), (56, 96, 84), (66, 88, 132), (140, 56, 50)])
FRAME, GLASS, SOOT = np.array([(242, 240, 234), (122, 160, 192), (30, 26, 24)])
BRICK, MORTAR, TIMBER = np.array([(150, 92, 68), (136, 126, 114), (168, 130, 86)])
GLAZING_BARS = np.array([[(0.5, 0), (0.5, 1)], [(0, 0.35), (1, 0.35)]])


def draw_house(canvas: Canvas, left: float, right: float, ground: float, harm: float) -> None:
    """`harm` runs from 0 (intact) to 1. Parts are drawn in class order, as their labels are painted."""
    rng = canvas.rng
    bays = max(2, round((right - left) / rng.uniform(48, 60)))
    floors = rng.choice([1, 2, 2, 3])
    wall = rectangle(left, ground - floors * rng.uniform(54, 64) - 16, right, ground)
    _wall(canvas, wall)
    windows = _windows_and_door(canvas, wall, floors, bays)
    roof = _roof(canvas, wall)
    broken = rng.random(len(windows)) < 0.65 * harm
    if rng.random() < 0.6 * harm:
        _crack(canvas, wall)
    if rng.random() < harm:
        hole = _breach(canvas, wall)
        broken &= ((windows[:, 2] < hole.min(0)) | (windows[:, 0] > hole.max(0))).any(1)
    if broken.any() and rng.random() < 0.7 * harm:
        _scorch(canvas, wall, rng.choice(windows[broken]))
    for window in windows[broken]:
        _break_window(canvas, window)
    if rng.random() < 0.7 * harm:
        _break_roof(canvas, roof)


def _wall(canvas: Canvas, wall: np.ndarray) -> None:
    rng = canvas.rng
    color, (width, height) = rng.choice(WALLS) + rng.uniform(-10, 10, 3), wall[2] - wall[0]
    canvas.fill(wall, color, rng.uniform(8, 18))
    if (finish := rng.random()) < 0.6:  # boards or blockwork, and else plaster
        joints = courses(round(height / 7), round(width / 16))
        canvas.stroke(onto(wall, joints[: round(height / 7) - 1] if finish < 0.3 else joints), color * 0.88)
    canvas.fill(onto(wall, rectangle(0, 1 - 9 / height, 1, 1)), color * 0.4 + 60, 35)
    for depth in (4, 7, 11):  # the shadow of the eaves
        canvas.fill(onto(wall, rectangle(0, 0, 1, depth / height)), SOOT, opacity=0.13)
    canvas.mark("Building", wall)


def _windows_and_door(canvas: Canvas, wall: np.ndarray, floors: int, bays: int) -> np.ndarray:
    rng = canvas.rng
    (left, eaves), (right, ground) = wall[0], wall[2]
    storey, half, door_bay = (ground - eaves - 16) / floors, rng.uniform(11, 16), rng.integers(bays)
    windows = []
    for floor, bay in np.ndindex(floors, bays):
        x, top = left + (bay + 0.5) * (right - left) / bays, ground - (floor + 1) * storey
        if (floor, bay) == (0, door_bay):
            door, color = rectangle(x - 12, top, x + 12, ground - 2), rng.choice(DOORS)
            canvas.fill(shrink(door, 1.07), FRAME, 8)
            canvas.fill(door, color)
            for panel in (rectangle(0.2, 0.1, 0.8, 0.45), rectangle(0.2, 0.58, 0.8, 0.9)):
                canvas.fill(onto(door, panel), color * 1.2)
            canvas.fill(onto(door, rectangle(0.8, 0.5, 0.92, 0.54)), FRAME)
            continue
        window = rectangle(x - half, top, x + half, top + 0.6 * storey)
        glass = GLASS * rng.uniform(0.75, 1.15)
        canvas.fill(window + np.array([1.5, 2.5]), SOOT, opacity=0.3)
        canvas.fill(window, FRAME, 8)
        canvas.fill(pane := shrink(window, 0.86), glass, 6)
        canvas.fill(onto(pane, [(0, 0), (rng.uniform(0.4, 1), 0), (0, rng.uniform(0.5, 1))]), glass + 35, 6)
        canvas.stroke(onto(pane, GLAZING_BARS), FRAME, 1.2)
        windows.append(window)
    return np.array(windows)  # [windows, 4, 2]


def _roof(canvas: Canvas, wall: np.ndarray) -> np.ndarray:
    rng = canvas.rng
    (left, eaves), right = wall[0], wall[1, 0]
    ridge, hip = eaves - rng.uniform(38, 62), rng.uniform(0.03, 0.25) * (right - left)
    roof = np.array([(left + hip, ridge), (right - hip, ridge), (right + 7, eaves), (left - 7, eaves)])
    if rng.random() < 0.7:
        x = rng.uniform(left + hip + 4, right - hip - 18)
        canvas.fill(chimney := rectangle(x, ridge - 20, x + 14, ridge), BRICK * 1.2)
        canvas.stroke(onto(chimney, courses(5, 2)), FRAME * 0.8)
        canvas.mark("Building", chimney)
    color = rng.choice(ROOFS) + rng.uniform(-10, 10, 3)
    canvas.fill(roof, color, 30)
    canvas.stroke(onto(roof, courses(round((eaves - ridge) / 7), round((right - left) / 10))), color * 0.7)
    canvas.mark("Roof", roof)
    canvas.trace("Roof", roof[:2])
    return roof


def _crack(canvas: Canvas, wall: np.ndarray) -> None:
    rng = canvas.rng
    across = rng.uniform(0.15, 0.85) + np.cumsum(rng.normal(0, 0.04, 10))
    path = onto(wall, np.stack([across.clip(0.05, 0.95), np.linspace(0.1, rng.uniform(0.6, 0.9), 10)], 1))
    canvas.stroke([path], MORTAR, 9, 80)
    canvas.stroke([path + rng.normal(0, 0.8, path.shape)], SOOT, 2.2)
    canvas.brush("Damage", [path], 9)


def _scorch(canvas: Canvas, wall: np.ndarray, window: np.ndarray) -> None:
    plume = blob(canvas.rng, window.mean(0) - (0, 12), (window[2] - window[0]) * (0.95, 1), 0.15, 24)
    for factor, opacity in ((1, 0.45), (0.9, 0.3), (0.78, 0.3), (0.65, 0.3)):
        canvas.fill(shrink(plume, factor).clip(wall[0], wall[2]), SOOT, 90, opacity)
    canvas.mark("Damage", plume.clip(wall[0], wall[2]))


def _breach(canvas: Canvas, wall: np.ndarray) -> np.ndarray:
    rng = canvas.rng
    center, radii = onto(wall, rng.uniform(0.2, 0.8, 2)), rng.uniform(24, 44, 2)
    rim = blob(rng, center, radii, 0.2, 26).clip(wall[0], wall[2])
    canvas.fill(rim, MORTAR, 70)
    for x, y in shrink(rim, 0.85):
        canvas.fill(rectangle(x - 3.5, y - 1.8, x + 3.5, y + 1.8), BRICK * rng.uniform(0.8, 1.25), 50)
    canvas.fill(shrink(rim, 0.76), BRICK * 0.6, 90)
    canvas.fill(shrink(rim, 0.64) + rng.normal(0, 1.2, rim.shape), SOOT, 110)
    canvas.mark("Damage", rim)

    foot = np.array([center[0], wall[2, 1]])
    heap = blob(rng, foot, radii * (1.1, 0.6), 0.2, 24).clip(wall[0], wall[2] + (0, 7))
    canvas.fill(heap, MORTAR * 0.85, 110)
    for spot in foot + (rng.choice(heap, 24) - foot) * rng.uniform(0.2, 0.85, (24, 1)):
        canvas.fill(blob(rng, spot, (4, 2.6), corners=5), rng.choice([BRICK, MORTAR]) * rng.uniform(0.6, 1.5))
    canvas.mark("Damage", heap)
    return rim


def _break_window(canvas: Canvas, window: np.ndarray) -> None:
    rng = canvas.rng
    canvas.fill(window, FRAME * rng.uniform(0.45, 0.8), 60)
    canvas.fill(pane := shrink(window, 0.88), GLASS * rng.uniform(0.7, 1), 30)
    gap = blob(rng, rng.uniform(0.45, 0.55, 2), (0.62, 0.62), 0.2, 18)
    gap[::2] = shrink(gap[::2], rng.uniform(0.5, 0.7))  # shards stand between the points
    canvas.fill(onto(pane, gap), SOOT * rng.uniform(0.6, 1.5), 60)
    canvas.mark("Broken Window", window, "box", z_order=1)  # over cracks and soot of any size


def _break_roof(canvas: Canvas, roof: np.ndarray) -> None:
    rng = canvas.rng
    center, radii = rng.uniform((0.25, 0.35), (0.75, 0.6)), rng.uniform((0.15, 0.35), (0.32, 0.55))
    canvas.fill(gap := onto(roof, blob(rng, center, radii, 0.2, 22)), SOOT * 1.3, 110)
    for offset in np.linspace(-0.66, 0.66, round(radii[0] * 24)):
        reach, lean = 0.78 * np.sqrt(1 - offset**2), rng.normal(0, 0.06)
        rafter = center + radii * [(offset, -reach), (offset + lean, reach * rng.choice([1, 1, 0.1]))]
        canvas.stroke([onto(roof, rafter)], TIMBER * rng.uniform(0.6, 1.1), 2.2)
    battens = center + radii * [[(-0.72, v), (0.72, v + rng.normal(0, 0.1))] for v in (-0.3, 0.3)]
    canvas.stroke(onto(roof, battens), TIMBER * 0.7, 1.2)
    canvas.mark("Damaged Roof", gap)
