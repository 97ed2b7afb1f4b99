"""Loops that NumPy cannot express, compiled with numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. The result releases the GIL, and is kept on disk where that is possible."""
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(function, nogil=True, error_model="numpy")
