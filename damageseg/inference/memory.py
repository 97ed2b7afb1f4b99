"""Giving freed memory back to the system."""

import ctypes
import platform

import psutil

WORTH_RELEASING = 1.4e9  # resident bytes; below it, fetching the pages again costs more than it saves


def release_memory() -> None:
    """glibc keeps what a thread freed for that thread, so the peaks of separate steps would add up."""
    if psutil.Process().memory_info().rss > WORTH_RELEASING and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
