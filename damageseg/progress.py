"""Progress bars. They show only on a terminal, and only where the log would."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import rich
from rich.live import Live
from rich.progress import Progress

Item = TypeVar("Item")


def _is_shown() -> bool:
    return rich.get_console().is_terminal and logging.getLogger("damageseg").isEnabledFor(logging.INFO)


def bars() -> Progress:
    return Progress(transient=True, disable=not _is_shown(), refresh_per_second=4)


def waiting(description: str) -> AbstractContextManager[object]:
    """A line for work that cannot be counted. Libraries that load meanwhile must see the real streams."""
    if not _is_shown():
        return nullcontext()
    line = f"{description}..."
    return Live(line, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    display = bars()
    if display.disable:
        yield from items
        return
    with display:
        yield from display.track(items, total, description=description)
