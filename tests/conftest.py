import gc
import os
from pathlib import Path

import pytest
from command_line import cli, finish, start
from hypothesis import settings
from plotting import blank_plots, real_plots
from scene_makers import fit_scenes
from tiny_models import write_configs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # the libraries' objects all stay, and each full collection would walk them


@pytest.fixture(scope="session", autouse=True)
def quick_plots():
    with blank_plots():
        yield


@pytest.fixture
def drawn_plots():
    with real_plots():
        yield


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests out of the user's cache and W&B account."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAMAGESEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WANDB_MODE", "offline")
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DAMAGESEG_DATA"):
        pytest.skip("DAMAGESEG_DATA is not set")
    return Path(os.environ["DAMAGESEG_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample_data(tmp_path_factory):
    """17 training and 3 validation photos. Shared: copy it before changing it."""
    folder = tmp_path_factory.mktemp("sample") / "data"
    cli("sample", folder, "--photos", 20, "--width", 128)
    return folder


@pytest.fixture(scope="session")
def tiny_configs(tmp_path_factory):
    return write_configs(tmp_path_factory.mktemp("configs"))


@pytest.fixture(scope="session")
def fit(tiny_configs, sample_data):
    """`damageseg fit` of a tiny config on the sample data."""

    def run(out, *flags, config="tiny.yaml", status=0):
        given = ("--config", tiny_configs / config, "--data.root", sample_data, "--out", out)
        if "--data.workers" in flags:  # forked loaders would inherit the pipes of pytest's own workers
            return finish(start("fit", *given, *flags), status)
        return cli("fit", *given, *flags, status=status)

    return run


@pytest.fixture(scope="session")
def tiny_run(fit, tmp_path_factory):
    fit(run := tmp_path_factory.mktemp("runs") / "tiny", "--trainer.max_epochs", 4)
    return run


@pytest.fixture(scope="session")
def tiny_fast_run(fit, tmp_path_factory):
    fit(run := tmp_path_factory.mktemp("runs") / "tiny_fast", config="tiny_fast.yaml")
    return run


@pytest.fixture(scope="session")
def scenes_run(tmp_path_factory):
    return fit_scenes(tmp_path_factory.mktemp("scenes"))
