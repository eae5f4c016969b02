"""Compiling kernels with Numba. Import this only where a kernel is about to run: Numba loads slowly."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, caching the machine code on disk if there is anywhere to write it."""
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # Both the install and the user's cache folder are read-only.
        return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inline(function: Function) -> Function:
    """A kernel that other kernels take in whole, so that their constants reach its loops."""
    return kernel(function, inline="always")
