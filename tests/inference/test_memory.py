import platform

import psutil
import pytest

from damageseg.inference.memory import release_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators return memory themselves")
def test_memory_freed_between_live_blocks_goes_back_to_the_system(monkeypatch):
    monkeypatch.setattr("damageseg.inference.memory.WORTH_RELEASING", 0)
    blocks = [b"x" * size for size in [100_000] * 1000]
    blocks = blocks[::-50]
    before = psutil.Process().memory_info().rss
    release_memory()
    assert before - psutil.Process().memory_info().rss > 50e6
