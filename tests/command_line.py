"""Running damageseg as a user does, in this process or in a new one."""

import contextlib
import io
import logging
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import torch
from forking import Forked

from damageseg.cli.main import main


@dataclass
class Result:
    status: int
    output: str  # stdout and stderr


def cli(*args, status=0):
    """Run a command in this process, and check its exit status."""
    output, log = io.StringIO(), logging.getLogger("damageseg")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            result = Result(main([str(arg) for arg in args]), output.getvalue())
    except SystemExit as stop:  # --help and --print_config
        result = Result(stop.code or 0, output.getvalue())
    finally:
        log.handlers = []
        log.setLevel(logging.NOTSET)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert result.status == status, result.output
    return result


def start(*args, env=None, fresh=False, **options):
    """Run a command in a process of its own. A `fresh` one imports everything itself, which takes seconds."""
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}  # or sums would round differently
    args, env = [str(arg) for arg in args], os.environ | threads | (env or {})
    if not fresh and sys.platform == "linux":
        return Forked(args, env, **options)
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-m", "damageseg", *args], env=env, **output, **options)


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output
