"""Giving freed memory back to the system."""

import ctypes
import platform


def release_memory() -> None:
    """glibc keeps what a thread freed for that thread, so the peaks of separate steps would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
