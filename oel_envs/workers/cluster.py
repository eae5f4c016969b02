"""A Dask cluster as a `concurrent.futures.Executor`."""

import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from oel_envs.errors import InputError, require_extra
from oel_envs.workers.tasks import Setup, pack_task, unpack_result

CONNECT_SECONDS = 10
MAX_TASKS_IN_FLIGHT = 4096


class ClusterWorkers(Executor):
    """Dask runs a task again if its worker dies. While the cluster has no worker, tasks wait for one."""

    def __init__(self, address: str, setup: Setup) -> None:
        require_extra("cluster")
        from distributed import Client

        _check_address(address)
        security = _security(address)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=security)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"--cluster: no Dask scheduler answers at {address} ({error})") from None
        self._address, self._waiters = address, ThreadPoolExecutor(MAX_TASKS_IN_FLIGHT)
        # As a task's result, it reaches each worker once, and is made again if those that hold it die.
        self._setup = self._client.submit(pickle.loads, pickle.dumps(setup), pure=False)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._client.status != "running":
            raise ConnectionError(f"the connection to the cluster at {self._address} was lost")
        # As bytes, so that Dask reads no argument as a task or a key.
        task = self._client.submit(Setup.run, self._setup, pack_task(function, args, kwargs), pure=False)
        return self._waiters.submit(self._result, task)

    def abandon(self) -> None:
        self._client.close()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._client.close()
        self._waiters.shutdown(wait, cancel_futures=cancel_futures)

    def _result(self, task: Any) -> Any:
        from distributed import KilledWorker

        try:
            packed = task.result()
        except (KilledWorker, CancelledError) as error:
            raise ConnectionError(f"the cluster at {self._address} could not finish a task: {error}") from None
        except ModuleNotFoundError as error:  # A task's own errors come packed, so this one is from before it.
            raise InputError(f"the workers at {self._address} lack this version of oel-envs: {error}") from None
        return unpack_result(packed)


def _security(address: str) -> Any:
    """The certificates that Dask's own configuration names."""
    from distributed import Security

    security = Security()
    try:
        has_certificates = security.get_connection_args("client")["ssl_context"] is not None
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: the TLS certificates in Dask's configuration cannot be read ({error})") from None
    if address.lower().startswith("tls://") and not has_certificates:
        raise InputError(
            f"--cluster {address} needs certificates: set ca-file, client.cert and client.key "
            "under distributed.comm.tls in Dask's configuration"
        )
    return security


def _check_address(address: str) -> None:
    """Given no host, Dask would start a cluster of its own, or look for this machine's public address."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname not in (None, "0.0.0.0", "::") and parts.port
    except ValueError:
        is_whole = False
    if not is_whole:
        raise InputError(f"--cluster needs a scheduler's host and port, such as tcp://127.0.0.1:8786; got {address!r}")
