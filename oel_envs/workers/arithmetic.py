"""How numbers are computed during training, and only then."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch


@contextmanager
def training_arithmetic() -> Iterator[None]:
    """One thread for torch, and denormal numbers taken as zero in this thread. Results depend on both.

    The last bits of a sum depend on the number of threads. An optimiser's moments decay into denormal numbers, with
    which Intel's processors are several times slower.
    """
    _keep_freed_memory()
    with ExitStack() as stack:
        if (threads := torch.get_num_threads()) != 1:  # Setting it is not free: torch empties its caches.
            torch.set_num_threads(1)
            stack.callback(torch.set_num_threads, threads)
        stack.callback(torch.set_flush_denormal, flushes_denormals())
        torch.set_flush_denormal(True)
        yield


def flushes_denormals() -> bool:
    """Torch can set this, but not tell it."""
    return sys.float_info.min / 2 == 0


@cache
def _keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the kernel, and every minibatch faults its pages in anew."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_max = -1, -4
        mallopt(trim_threshold, 256 * 2**20)
        mallopt(mmap_max, 0)
