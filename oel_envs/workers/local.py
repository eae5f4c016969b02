"""Workers on this machine. Tasks are pure, so one whose worker died is simply run again."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any
from unittest.mock import patch

from oel_envs.workers.arithmetic import training_arithmetic
from oel_envs.workers.borrowing import lending
from oel_envs.workers.tasks import Setup, pack_task, unpack_result

ATTEMPTS = 3
EXIT_SECONDS = 5
SPAWN = multiprocessing.get_context("spawn")
_starting = threading.Lock()


class InlineExecutor(Executor):
    """Runs each task at once, in the thread that submits it."""

    def __init__(self) -> None:
        self._token, self._is_abandoned = uuid.uuid4().hex, False
        self._busy_threads: set[int] = set()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._busy_threads.add(threading.get_ident())
        try:
            if self._is_abandoned:
                raise CancelledError
            with training_arithmetic(), lending(self._token):
                future.set_result(function(*args, **kwargs))
        finally:
            self._busy_threads.discard(threading.get_ident())
        return future

    def abandon(self) -> None:
        """Interrupt the tasks of other threads, as Ctrl-C does the main one's."""
        self._is_abandoned = True
        for thread in self._busy_threads - {threading.get_ident()}:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


class LocalWorkers(Executor):
    """Each thread minds one process. In a shared pool, one death would fail every task."""

    def __init__(self, count: int, setup: Setup) -> None:
        self._setup, self._minders, self._is_abandoned = setup, ThreadPoolExecutor(count), False
        self._workers: dict[int, tuple[BaseProcess, Any]] = {}

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._minders.submit(self._run, pack_task(function, args, kwargs))

    def abandon(self) -> None:
        self._is_abandoned = True
        for process, _ in list(self._workers.values()):
            process.kill()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._minders.shutdown(wait, cancel_futures=cancel_futures)
        for _, connection in self._workers.values():
            connection.close()
        for process, _ in self._workers.values():
            process.join(EXIT_SECONDS)
            process.kill()
            process.join()

    def _run(self, task: bytes) -> Any:
        for _ in range(ATTEMPTS):
            if (result := self._attempt(task)) is not None:
                return unpack_result(result)
        raise ChildProcessError(
            f"a worker died {ATTEMPTS} times on the same task. Memory may be short, or a script calls train() "
            "outside `if __name__ == '__main__':`; --workers 1 needs no other process"
        )

    def _attempt(self, task: bytes) -> bytes | None:
        me = threading.get_ident()
        is_new = me not in self._workers
        if is_new and not self._is_abandoned:
            ours, theirs = SPAWN.Pipe()
            self._workers[me] = _start_process(_serve, theirs), ours
            theirs.close()
        if self._is_abandoned:
            self.abandon()  # It may have missed the process that was starting.
            raise CancelledError
        process, connection = self._workers[me]
        with suppress(EOFError, OSError):
            if is_new:
                connection.send(self._setup)
            connection.send_bytes(task)
            return connection.recv_bytes()
        del self._workers[me]
        connection.close()
        process.kill()
        process.join()
        return None


def _start_process(function: Callable[..., None], *args: Any) -> BaseProcess:
    process = SPAWN.Process(target=function, args=args)
    # A new process begins as `python -c`, which would let a file in the current folder stand in for a library.
    with _starting, _without_missing_script(), patch.dict(os.environ, PYTHONSAFEPATH="1"):
        process.start()
    return process


@contextmanager
def _without_missing_script() -> Iterator[None]:
    """A new process imports the running script, and would die on one that was piped in, or has been deleted."""
    main = vars(sys.modules["__main__"])
    file = main.pop("__file__") if main.get("__file__") and not os.path.isfile(main["__file__"]) else None
    try:
        yield
    finally:
        if file is not None:
            main["__file__"] = file


def _serve(connection: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group; the parent decides.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with training_arithmetic(), suppress(EOFError, ConnectionError):
        setup = connection.recv()
        while True:
            connection.send_bytes(setup.run(connection.recv_bytes()))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
