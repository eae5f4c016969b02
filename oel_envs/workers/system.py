"""What differs between operating systems: cores and signals."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


def usable_cores() -> int:
    """Only Linux says which cores a process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def signal_main_thread(number: int) -> None:
    """From another thread. Windows cannot wake a thread that waits for a lock."""
    if sys.platform == "win32":
        _thread.interrupt_main(signal.Signals(number))
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Have Ctrl-C and SIGTERM call `handle` with their number. Only the main thread can."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, lambda number, _: handle(number))
                stack.callback(signal.signal, number, before or signal.SIG_DFL)  # `None` if it was set from C.
        yield
