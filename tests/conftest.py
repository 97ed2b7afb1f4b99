import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
