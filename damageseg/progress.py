"""One progress bar for every long loop. It shows only where the log would, and only on a terminal."""

import logging
from collections.abc import Iterable
from typing import TypeVar

import rich
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    console = rich.get_console()
    shown = console.is_terminal and logging.getLogger("damageseg").isEnabledFor(logging.INFO)
    return track(items, description, total, console=console, transient=True) if shown else items
