"""The package's log, as plain lines that keep clear of progress bars."""

import gc
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich

from damageseg.progress import waiting


class PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print(self.format(record), file=sys.stderr, flush=True)
        else:
            rich.get_console().out(self.format(record), highlight=False)


def show_log() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a photo's name may not fit the console's encoding
    log = logging.getLogger("damageseg")
    log.handlers = [PlainLines()]
    log.setLevel(logging.INFO)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Their objects all stay, so searching them for garbage would only add a tenth to the wait."""
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        with waiting("Loading PyTorch"):
            yield
    finally:
        gc.freeze()
        gc.enable()
