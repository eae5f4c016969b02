"""Where a trainer's tasks run. Tasks are pure, so one whose worker died is simply run again."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

import torch

ATTEMPTS = 3


@contextmanager
def open_workers(
    requested: int | None, useful: int, *, cluster: str | None = None, env_id: str = "", busy_trainer: bool = False
) -> Iterator[Executor]:
    """An executor with `requested` workers (by default one a core), but no more than are `useful`.

    With `cluster`, it is the Dask cluster at that address, which is sent any module that `env_id` names.
    A `busy_trainer` works while its tasks run, so its own process counts as a worker.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(requested or cores, useful)
    threads = torch.get_num_threads()
    tune_process()
    try:
        if cluster is not None:
            from oel_envs.runs.cluster import ClusterWorkers

            executor: Executor = ClusterWorkers(cluster, env_id)
        else:
            executor = InlineExecutor() if count == 1 else _LocalWorkers(count - busy_trainer)
        with executor:
            yield executor
    finally:
        torch.set_num_threads(threads)


class InlineExecutor(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


class _LocalWorkers(ThreadPoolExecutor):
    """Each thread minds one process. In a shared pool, one death would fail every task."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._processes: dict[int, ProcessPoolExecutor] = {}

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._run, function, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        for process in self._processes.values():
            process.shutdown(wait)

    def _run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        me = threading.get_ident()
        for _ in range(ATTEMPTS):
            if me not in self._processes:
                self._processes[me] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
            try:
                return self._processes[me].submit(function, *args, **kwargs).result()
            except BrokenProcessPool:
                self._processes.pop(me).shutdown()
        raise ChildProcessError(
            f"a worker died {ATTEMPTS} times on the same task. Memory may be short, or a script calls train() "
            "outside `if __name__ == '__main__':`; --workers 1 needs no other process"
        )


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group; the parent decides.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tune_process()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def tune_process() -> None:
    torch.set_num_threads(1)  # The last bits of a sum depend on the number of threads.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc hands each large tensor back to the kernel, and every minibatch faults its pages in anew.
        trim_threshold, mmap_max = -1, -4
        mallopt(trim_threshold, 256 * 2**20)
        mallopt(mmap_max, 0)
