"""Comparisons as terminal text, Markdown, CSV and one HTML page."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from damageseg.files import write_text
from damageseg.reports.compare_plots import plot_comparison
from damageseg.reports.compare_scores import CONFIDENCE, MIN_PHOTOS, Estimate
from damageseg.reports.compare_tables import Cell, Comparison, Table
from damageseg.reports.pages import data_url, write_page
from damageseg.reports.tables import aligned, write_csv

METHOD = (
    f"Ranges are {CONFIDENCE:.0%} bootstrap intervals. They show the luck of what was scored, "
    "not the luck of training, and hold for one row at a time: of many rows, about one in twenty misses."
)
APART = "The groups were scored on different images, labels or classes, so their scores do not compare."
SPEED_TITLE = "Accuracy against time"
SPEED_NOTE = "Numbers are ranks. Blue: nothing is both faster and better."
HOLLOW_NOTE = " Hollow: with superpixels."
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#@]|:(?=/)|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Section:
    title: str
    finding: str
    tables: list[Table]
    plots: dict[str, Path]
    speed_note: str


def write_comparison(comparisons: Sequence[Comparison], out: Path) -> str:
    """Write every file, and return the text for a terminal."""
    several = len(comparisons) > 1
    sections = [
        Section(
            f"Group {number}: {comparison.title}" if several else comparison.title,
            comparison.finding,
            comparison.tables(),
            plot_comparison(comparison, out / "plots", f"-{number}"),
            SPEED_NOTE + HOLLOW_NOTE * comparison.headline.has_masks,
        )
        for number, comparison in enumerate(comparisons, 1)
    ]
    has_intervals = any(comparison.photos >= MIN_PHOTOS for comparison in comparisons)
    lead = f"{METHOD * has_intervals} {APART * several}".strip()
    _write_tables(sections, out)
    write_text(out / "comparison.md", _markdown(sections, lead))
    write_page(
        out / "comparison.html",
        "compare.html",
        sections=sections,
        lead=lead,
        speed_title=SPEED_TITLE,
        figures=_figures,
        embedded=lambda plot: data_url("svg+xml", plot.read_bytes()),
    )
    return "\n\n".join([*map(_terminal, sections), lead]).rstrip()


def _figures(cell: Cell) -> tuple[str, str]:
    """A cell's text, and its interval's."""
    if isinstance(cell, Estimate) and cell.value is not None:
        form = "+.3f" if cell.is_difference else ".3f"  # -0.000 keeps the sign that the verdict rests on
        return f"{cell.value:{form}}", "" if cell.low is None else f"{cell.low:{form}} to {cell.high:{form}}"
    if isinstance(cell, str):
        return _one_line(cell), ""
    if isinstance(cell, int):
        return f"{cell:,}", ""
    if isinstance(cell, float):
        return f"{cell:,.{5 if 0 < cell < 0.001 else 3}f}", ""  # a GPU's seconds for a building
    return "–", ""


def _joined(cell: Cell) -> str:
    text, interval = _figures(cell)
    return f"{text} ({interval})" if interval else text


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _is_text(table: Table, column: str) -> bool:
    return isinstance(table.rows[0].get(column), str)


def _write_tables(sections: Sequence[Section], out: Path) -> None:
    stacked: dict[str, list[dict[str, object]]] = defaultdict(list)
    for group, section in enumerate(sections, 1):
        for table in section.tables:
            for row in table.rows:
                flat: dict[str, object] = {"group": group}
                for column, cell in row.items():
                    if isinstance(cell, Estimate):
                        flat |= {column: cell.value, f"{column} low": cell.low, f"{column} high": cell.high}
                    else:
                        flat[column] = cell
                stacked[table.name].append(flat)
    for name, rows in stacked.items():
        header = list(dict.fromkeys(column for row in rows for column in row))
        write_csv(out / f"{name}.csv", header, ([row.get(column) for column in header] for row in rows))


def _terminal(section: Section) -> str:
    blocks = [f"{_one_line(section.title)}\n{_one_line(section.finding)}"]
    for table in (table for table in section.tables if table.printed):
        has_room = sum(isinstance(table.rows[0][name], Estimate) for name in table.printed) == 1
        rows = [
            [_joined(row.get(name)) if has_room else _figures(row.get(name))[0] for name in table.printed]
            for row in table.rows
        ]
        left = {at for at, name in enumerate(table.printed) if _is_text(table, name)}
        blocks.append(f"{table.title}\n{aligned([list(map(_one_line, table.printed)), *rows], left)}")
    return "\n\n".join(blocks)


def _markdown(sections: Sequence[Section], lead: str) -> str:
    def escaped(text: str) -> str:
        return MARKDOWN_SYNTAX.sub(r"\\\g<0>", _one_line(text))

    blocks = ["# Comparison", lead]
    for section in sections:
        pictures = {name: f"![{name}](plots/{path.name})" for name, path in section.plots.items()}
        blocks += [f"## {escaped(section.title)}", f"Result: {escaped(section.finding)}"]
        for table in section.tables:
            columns = table.columns
            lines = [
                list(map(escaped, columns)),
                ["---" if _is_text(table, name) else "--:" for name in columns],
            ]
            lines += [[escaped(_joined(row.get(name))) for name in columns] for row in table.rows]
            blocks += [
                f"### {table.title}",
                table.note,
                "\n".join(f"| {' | '.join(line)} |" for line in lines),
            ]
            blocks += [pictures[table.name]] if table.name in pictures else []
        blocks += [f"### {SPEED_TITLE}", section.speed_note, pictures["speed"]]
    return "\n\n".join(filter(None, blocks)) + "\n"
