"""A metrics.json as a few lines for the terminal."""

from typing import Any


def score_text(metrics: dict[str, Any]) -> str:
    classes = metrics["classes"]
    width, columns = max(map(len, classes)), list(next(iter(classes.values())))
    lines = [f"{'':<{width}}" + "".join(f"{column:>11}" for column in columns)]
    lines += [
        f"{name:<{width}}" + "".join(f"{_figure(value):>11}" for value in scores.values())
        for name, scores in classes.items()
    ]
    headline = ", ".join(f"{key} {value:.3f}" for key, value in metrics.items() if isinstance(value, float))
    lines.append(f"{metrics['split']}, {len(metrics['photos'])} photos: {headline}")
    variants = metrics.get("variants", {})
    if len(variants) > 1:
        lines.append(
            f"miou is {_figure(variants['plain']['miou'])} without superpixels and "
            f"{_figure(variants['superpixels']['miou'])} with them, "
            f"so this run predicts {'with' if metrics['superpixels'] else 'without'}."
        )
    elif variants:
        lines.append(
            f"Superpixels were {'on' if metrics['superpixels'] else 'off'} (--superpixels true|false)."
        )
    if (alarms := metrics.get("false_alarms")) and alarms["share_called_damage"] is not None:
        lines.append(
            f"In the {alarms['undamaged_photos']} photos with no damage, "
            f"{alarms['share_called_damage']:.2%} of the pixels were called damage."
        )
    return "\n".join(lines)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
