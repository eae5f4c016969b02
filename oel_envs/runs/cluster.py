"""A Dask cluster as a `concurrent.futures.Executor`."""

import importlib
import pickle
import sysconfig
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cloudpickle

from oel_envs.errors import InputError, require_extra
from oel_envs.runs.workers import tune_process

CONNECT_SECONDS = 10
MAX_TASKS_IN_FLIGHT = 4096


class ClusterWorkers(Executor):
    """Dask runs a task again if its worker dies. While the cluster has no worker, tasks wait for one."""

    def __init__(self, address: str, env_id: str) -> None:
        require_extra("cluster")
        from distributed import Client

        _check_address(address)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"--cluster: no Dask scheduler answers at {address} ({error})") from None
        self._address, self._waiters = address, ThreadPoolExecutor(MAX_TASKS_IN_FLIGHT)
        try:
            if (file := _own_module_file(env_id)) is not None:
                self._client.upload_file(str(file))
        except BaseException:
            self._client.close()
            raise

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._client.status != "running":
            raise ConnectionError(f"the connection to the cluster at {self._address} was lost")
        # As bytes, so that Dask reads no argument as a task or a key, and a copied trainer travels by value.
        task = self._client.submit(_run, cloudpickle.dumps((function, args, kwargs)), pure=False)
        return self._waiters.submit(self._result, task)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._client.close()
        self._waiters.shutdown(wait, cancel_futures=cancel_futures)

    def _result(self, task: Any) -> Any:
        from distributed import KilledWorker

        try:
            return pickle.loads(task.result())
        except (KilledWorker, CancelledError) as error:
            raise ConnectionError(f"the cluster at {self._address} could not finish a task: {error}") from None


def _run(task: bytes) -> bytes:
    tune_process()
    function, args, kwargs = pickle.loads(task)
    return cloudpickle.dumps(function(*args, **kwargs))


def _check_address(address: str) -> None:
    """Given no host, Dask would start a cluster of its own, or look for this machine's public address."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname not in (None, "0.0.0.0", "::") and parts.port
    except ValueError:
        is_whole = False
    if not is_whole:
        raise InputError(f"--cluster needs a scheduler's host and port, such as tcp://127.0.0.1:8786; got {address!r}")


def _own_module_file(env_id: str) -> Path | None:
    """The file of a `my_module:` id, unless it is a package or installed: those must be on the workers already."""
    name = env_id.rpartition(":")[0]
    if not name or "." in name:
        return None
    file = Path(importlib.import_module(name).__file__ or "")
    return file if file.name == f"{name}.py" and not file.is_relative_to(sysconfig.get_path("purelib")) else None
