"""Real processes that start at once: each is forked from a server that has imported the libraries."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from threading import Timer

# damageseg first, for its environment variables. Not Lightning, which reads its rank as it is imported.
LIBRARIES = [
    *("damageseg", "torch", "torchmetrics", "albumentations", "matplotlib.figure", "numba", "wandb"),
    *(f"transformers.models.{name}.modeling_{name}" for name in ("resnet", "dinov2")),
]


class Forked:
    """`python -m damageseg ARGS`, with as much of Popen as the tests use."""

    def __init__(self, args, env, cwd=None, start_new_session=False):
        server = multiprocessing.get_context("forkserver")
        server.set_forkserver_preload(LIBRARIES)
        reader, writer = server.Pipe(duplex=False)
        with reader, writer:
            place = (env, cwd or Path.cwd(), start_new_session)
            self.process = server.Process(target=_run, args=(args, writer, *place))
            self.process.start()
            self.stdout = os.fdopen(os.dup(reader.fileno()))
        self.pid, self.kill = self.process.pid, self.process.kill

    def poll(self):
        return self.process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        os.kill(self.pid, number)

    def communicate(self, timeout):
        (timer := Timer(timeout, self.kill)).start()
        with self.stdout:
            output = self.stdout.read()
        self.process.join()
        timer.cancel()
        return output, None


def _run(args, output, env, cwd, start_new_session):
    import torch

    for number in (1, 2):
        os.dup2(output.fileno(), number)
    output.close()
    sys.stdout, sys.stderr = os.fdopen(1, "w", closefd=False), os.fdopen(2, "w", 1, closefd=False)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    if start_new_session:
        os.setsid()
    torch.set_num_threads(int(env["OMP_NUM_THREADS"]))
    multiprocessing.set_start_method(None, force=True)  # loaders start as they would for a user
    sys.argv[1:] = args
    runpy.run_module("damageseg", run_name="__main__", alter_sys=True)
