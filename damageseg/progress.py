"""Progress bars. They show only on a terminal, and only where the log would."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

import rich
from rich.progress import Progress

Item = TypeVar("Item")


def bars() -> Progress:
    console = rich.get_console()
    shown = console.is_terminal and logging.getLogger("damageseg").isEnabledFor(logging.INFO)
    return Progress(console=console, transient=True, disable=not shown, refresh_per_second=4)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    display = bars()
    if display.disable:
        yield from items
        return
    with display:
        yield from display.track(items, total, description=description)
