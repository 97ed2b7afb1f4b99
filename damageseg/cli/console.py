"""The package's log, as plain lines that keep clear of progress bars."""

import io
import logging
import sys

import rich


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
