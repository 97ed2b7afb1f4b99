"""A metrics.json as a few lines for the terminal."""

from typing import Any

from damageseg.errors import counted
from damageseg.reports.tables import aligned


def score_text(metrics: dict[str, Any]) -> str:
    classes = list(metrics["classes"].items())[metrics["task"] == "boxes" :]  # no box is of the background
    rows = [[name, *map(figure, scores.values())] for name, scores in classes]
    unit = "tile" if "tiles" in metrics else "photo"
    lines = [
        aligned([["", *classes[0][1]], *rows]),
        f"{metrics['split']}, {counted(len(metrics[f'{unit}s']), unit)}: {_headline(metrics)}",
    ]
    for number, (name, scores) in enumerate(metrics.get("disasters", {}).items(), 1):
        buildings = sum(each["count"] for each in scores["classes"].values())
        lines.append(f"  disaster-{number}, {name}, {counted(buildings, 'building')}: {_headline(scores)}")
    counts = metrics["buildings"] if metrics["task"] == "footprints" else None
    if counts:
        lines.append(
            f"Buildings: {counts['predicted']} predicted, {counts['true']} true, "
            f"{counts['matched']} matched at an IoU over 0.5 (F1 {figure(counts['f1'])})."
        )
    variants = metrics.get("variants", {})
    if len(variants) > 1:
        lines.append(
            f"miou is {figure(variants['plain']['miou'])} without superpixels and "
            f"{figure(variants['superpixels']['miou'])} with them, "
            f"so this run predicts {'with' if metrics['superpixels'] else 'without'}."
        )
    elif variants and (metrics["superpixels"] or not counts):
        lines.append(
            f"Superpixels were {'on' if metrics['superpixels'] else 'off'} (--superpixels true|false)."
        )
    if (alarms := metrics.get("false_alarms")) and alarms["share_called_damage"] is not None:
        lines.append(
            f"In the {counted(alarms['undamaged_photos'], 'photo')} with no damage, "
            f"{alarms['share_called_damage']:.2%} of the pixels were called damage."
        )
    return "\n".join(lines)


def _headline(scores: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value:.3f}" for key, value in scores.items() if isinstance(value, float))


def figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
