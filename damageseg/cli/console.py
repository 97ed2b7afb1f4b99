"""The package's log, as plain lines that keep clear of progress bars."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich

PLAIN_SIGNS = str.maketrans("–−×²", "--x2")  # for a console that is not UTF-8


class PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print(self.format(record), file=sys.stderr, flush=True)
        else:
            console, text = rich.get_console(), self.format(record)
            console.out(text.translate(PLAIN_SIGNS) if console.options.ascii_only else text, highlight=False)


def show_log() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a photo's name may not fit the console's encoding
    log = logging.getLogger("damageseg")
    log.handlers = [PlainLines()]
    log.setLevel(logging.INFO)


@contextmanager
def unsaid() -> Iterator[None]:
    """Inside it only warnings are logged."""
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(before)
