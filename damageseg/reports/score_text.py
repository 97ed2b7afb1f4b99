"""A metrics.json as a few lines for the terminal."""

from typing import Any


def score_text(metrics: dict[str, Any]) -> str:
    classes = metrics["classes"]
    width, columns = max(map(len, classes)), list(next(iter(classes.values())))
    lines = [f"{'':<{width}}" + "".join(f"{column:>11}" for column in columns)]
    lines += [
        f"{name:<{width}}" + "".join(f"{figure(value):>11}" for value in scores.values())
        for name, scores in classes.items()
    ]
    unit = "tiles" if "tiles" in metrics else "photos"
    lines.append(f"{metrics['split']}, {len(metrics[unit])} {unit}: {_headline(metrics)}")
    for number, (name, scores) in enumerate(metrics.get("disasters", {}).items(), 1):
        buildings = sum(each["count"] for each in scores["classes"].values())
        lines.append(f"  disaster-{number}, {name}, {buildings} buildings: {_headline(scores)}")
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
            f"In the {alarms['undamaged_photos']} photos with no damage, "
            f"{alarms['share_called_damage']:.2%} of the pixels were called damage."
        )
    return "\n".join(lines)


def _headline(scores: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value:.3f}" for key, value in scores.items() if isinstance(value, float))


def figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
