"""A comparison's ranking, effects and cost, drawn."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from damageseg.reports.compare_scores import Estimate
from damageseg.reports.compare_tables import Comparison
from damageseg.reports.plots import drawing, shorten

WIDTH, ROW_INCHES, MAX_NAME = 10, 0.23, 56
BLUE, GREY, RED = "#1f6fb2", "#8a8d94", "#c2491d"
VERDICT_COLORS = {"better": BLUE, "worse": RED}


def plot_comparison(comparison: Comparison, folder: Path, suffix: str) -> dict[str, Path]:
    """Returns each plot by the name of the table that it goes with."""
    painters = {"ranking": _ranking, "speed": _speed} | ({"effects": _effects} if comparison.effects else {})
    paths = {name: folder / f"{name}{suffix}.svg" for name in painters}
    for name, paint in painters.items():
        paint(comparison, paths[name])
    return paths


def _intervals(
    axes: Axes, labels: Sequence[str], estimates: Sequence[Estimate], colors: Sequence[str]
) -> None:
    value, low, high = np.array([(each.value, each.low, each.high) for each in estimates], float).T
    rows = np.arange(len(labels))
    axes.hlines(rows, low, high, colors=colors, linewidth=1.6)
    axes.scatter(value, rows, s=22, c=colors, zorder=3)
    axes.set_yticks(rows, [shorten(label, MAX_NAME) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _ranking(comparison: Comparison, out: Path) -> None:
    ranked = comparison.ranked
    colors = [GREY if comparison.gap(result).verdict == "worse" else BLUE for result in ranked]
    labels = [f"{result.name}  {rank:\u2007>2}" for rank, result in enumerate(ranked, 1)]
    with drawing(out, WIDTH, 0.9 + ROW_INCHES * len(ranked)) as figure:
        scores, gaps = figure.subplots(1, 2, sharey=True)
        _intervals(scores, labels, [comparison.score(result) for result in ranked], colors)
        _intervals(gaps, labels, [comparison.gap(result) for result in ranked], colors)
        gaps.axvline(0, color="black", linewidth=0.8)
        gaps.locator_params("x", nbins=6)
        scores.set_xlabel(comparison.headline.main)
        gaps.set_xlabel("paired gap to the first (grey: worse)")


def _effects(comparison: Comparison, out: Path) -> None:
    main = comparison.headline.main
    panels = {name: list(each) for name, each in groupby(comparison.effects, lambda effect: effect.name)}
    with drawing(out, WIDTH, 0.6 + 0.45 * len(panels) + ROW_INCHES * len(comparison.effects)) as figure:
        heights = [len(effects) for effects in panels.values()]
        column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (name, effects) in zip(column, panels.items(), strict=True):
            changes = [comparison.difference(effect.change[main]) for effect in effects]
            colors = [VERDICT_COLORS.get(change.verdict, GREY) for change in changes]
            _intervals(axes, [effect.having for effect in effects], changes, colors)
            axes.get_yticklabels()[0].set_fontweight("bold" if effects[0].is_mean else "normal")
            axes.axvline(0, color="black", linewidth=0.8)
            axes.set_title(name, loc="left")
        column[-1].set_xlabel(f"change in {main} (grey: within noise)")


def _speed(comparison: Comparison, out: Path) -> None:
    """A panel for each device, since seconds on one say nothing about another."""
    devices = sorted({result.device for result in comparison.ranked})
    with drawing(out, WIDTH, 4 * len(devices)) as figure:
        for axes, device in zip(figure.subplots(len(devices), squeeze=False).flat, devices, strict=True):
            front: list[tuple[float, float]] = []
            for rank, result in enumerate(comparison.ranked, 1):
                if result.device != device:
                    continue
                point = result.seconds, comparison.main_draws(result)[0]
                if unbeaten := not front or result.seconds < front[-1][0]:
                    front.append(point)
                color = BLUE if unbeaten else GREY
                axes.scatter(*point, s=30, edgecolors=color, color="white" if result.superpixels else color)
                label = f"{rank} {shorten(result.name)}" if unbeaten else str(rank)
                side = (-5, 4) if unbeaten else (5, -3)
                align = "right" if unbeaten else "left"
                axes.annotate(label, point, side, textcoords="offset points", ha=align, size=8, color=color)
            axes.plot(*np.transpose(front), color=BLUE, linewidth=0.8, drawstyle="steps-pre", zorder=0)
            headline = comparison.headline
            axes.set(xscale="log", xlabel=f"seconds per {headline.item} on {device}", ylabel=headline.main)
            axes.margins(0.3, 0.1)
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.grid()
