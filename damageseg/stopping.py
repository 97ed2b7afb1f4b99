"""Stopping at once on Ctrl-C or SIGTERM. Everything stored is written atomically, so nothing is lost."""

import signal
from types import FrameType


class Stopped(BaseException):
    """Not a KeyboardInterrupt or SystemExit, which Lightning turns into exit statuses 1 and 0."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)  # a process group may get it twice; let the clean-up finish
    if hasattr(signal, "SIGCHLD"):  # loader workers may die of the same signal, which is no second error
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    raise Stopped(number)
