"""A synthetic street: sky, road, a row of houses and the trees around them."""

import numpy as np

from damageseg.jobs.street_canvas import HEIGHT, WIDTH, Canvas, blob, courses, onto, rectangle
from damageseg.jobs.street_house import SOOT, draw_house

SKIES = np.array(
    [
        [(84, 140, 212), (214, 230, 242)],
        [(150, 162, 180), (222, 224, 226)],
        [(112, 146, 200), (250, 224, 194)],
    ]
)
LEAVES = np.array([(62, 104, 52), (84, 118, 54), (52, 90, 62), (126, 124, 52)])
BARK = (88, 68, 52)


def draw_street(width: int, rng: np.random.Generator, damaged: bool) -> Canvas:
    canvas = Canvas(width, rng)
    ground = rng.uniform(305, 335)
    _sky(canvas, ground)
    _road(canvas, ground)
    count = rng.choice([2, 3, 3])
    plots = np.linspace(rng.uniform(-40, 5), WIDTH + rng.uniform(-5, 40), count + 1)
    plots[1:-1] += rng.uniform(-22, 22, count - 1)
    harms = rng.permutation([1, *rng.choice([0, 0.35, 0.7], count - 1)]) * damaged
    for left, right, harm in zip(plots[:-1], plots[1:], harms, strict=True):
        draw_house(
            canvas, left + rng.uniform(8, 20), right - rng.uniform(8, 20), ground - rng.uniform(0, 6), harm
        )
    for x in rng.choice(plots.clip(15, WIDTH - 15), rng.integers(1, 3), replace=False):
        _tree(canvas, x + rng.uniform(-12, 12), ground + rng.uniform(10, 16))
    return canvas


def _sky(canvas: Canvas, ground: float) -> None:
    rng = canvas.rng
    zenith, haze = rng.choice(SKIES) + rng.uniform(-8, 8, (2, 3))
    canvas.fade(zenith, haze)
    for cloud in rng.uniform((0, 15), (WIDTH, 130), (rng.integers(1, 5), 2)):
        for puff in rng.normal(cloud, (22, 4), (6, 2)):
            canvas.fill(blob(rng, puff, rng.uniform((20, 6), (42, 13)), 0.04, 24), (250, 250, 252), 4, 0.22)
    for x in rng.uniform(0, WIDTH, 16):  # far woods
        color = 0.7 * rng.choice(LEAVES) + 0.25 * haze
        canvas.fill(blob(rng, (x, ground - 30), rng.uniform((30, 20), (55, 60)), 0.08, 36), color, 45)


def _road(canvas: Canvas, ground: float) -> None:
    rng = canvas.rng
    kerb, grey = ground + rng.uniform(20, 26), rng.uniform(84, 116) + np.array([0, 1, 5])
    canvas.fill(rectangle(0, ground - 26, WIDTH, kerb), rng.choice(LEAVES) * 1.25, 50)
    canvas.fill(pavement := rectangle(0, ground + 4, WIDTH, kerb), grey + 74)
    canvas.stroke(onto(pavement, courses(2, 20)), grey + 48)
    canvas.fill(rectangle(0, kerb, WIDTH, HEIGHT), grey, 28)
    canvas.stroke([[(0, kerb), (WIDTH, kerb)]], grey * 0.7, 2)
    middle = (kerb + HEIGHT) / 2 + 6
    for x in np.arange(rng.uniform(-70, 0), WIDTH, 84):
        canvas.fill(rectangle(x, middle, x + 42, middle + 3), (226, 224, 212), 40)


def _tree(canvas: Canvas, x: float, foot: float) -> None:
    rng = canvas.rng
    radii, leaves = rng.uniform((22, 30), (36, 48)), rng.choice(LEAVES)
    center = np.array([x, foot - radii[1] - rng.uniform(30, 46)])
    canvas.fill(blob(rng, (x + 8, foot + 3), (radii[0], 4), 0.1), SOOT, opacity=0.3)
    trunk = np.array([center - (2, 0), center + np.array([2, 0]), (x + 4, foot), (x - 4, foot)])
    canvas.fill(trunk, BARK, 60)
    canvas.fill(crown := blob(rng, center, radii, 0.1, 36), leaves * 0.8, 90)
    for offset in (rng.choice(crown, 30) - center) / radii * rng.uniform(0.1, 0.8, (30, 1)):
        sunlit = rng.uniform(0.9, 1.25) - 0.22 * offset.sum()
        canvas.fill(blob(rng, center + offset * radii, radii / 5, corners=9), leaves * sunlit, 90)
    for outline in (trunk, crown):  # the background class is painted first, unless it is raised
        canvas.mark("Other", outline, z_order=2)
