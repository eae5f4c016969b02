"""Choosing the executor for a run, and giving up on its tasks."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from oel_envs.workers.arithmetic import training_arithmetic
from oel_envs.workers.cluster import ClusterWorkers
from oel_envs.workers.local import InlineExecutor, LocalWorkers
from oel_envs.workers.rehearsal import REHEARSAL
from oel_envs.workers.system import usable_cores
from oel_envs.workers.tasks import Setup

_Workers = InlineExecutor | LocalWorkers | ClusterWorkers
_open_workers: list[_Workers] = []


@contextmanager
def open_workers(
    requested: int | None,
    useful: int,
    *,
    cluster: str | None = None,
    env_id: str = "",
    imports: Iterable[str] = (),
    busy_trainer: bool = False,
) -> Iterator[Executor]:
    """An executor with `requested` workers (by default one a core), but no more than are `useful`.

    With `cluster`, it is the Dask cluster at that address. `env_id` and `imports` (each a `module:Name`) are what the
    workers will need; if one is out of their reach, that is an error here, before any work.
    A `busy_trainer` works while its tasks run, so its own process counts as a worker.
    """
    is_rehearsal = REHEARSAL.get() is not None
    count = 1 if is_rehearsal else min(requested or usable_cores(), useful)
    workers: _Workers
    if cluster is None and count <= 1:
        workers, checks = InlineExecutor(), 0
    else:
        setup, count = Setup([env_id, *imports], send_modules=cluster is not None), count - busy_trainer
        workers = LocalWorkers(count, setup) if cluster is None else ClusterWorkers(cluster, setup)
        # One for each, so that all start side by side.
        checks = max(count, 1) if setup.has_own_parts and not is_rehearsal else 0
    with training_arithmetic(), workers:
        _open_workers.append(workers)
        try:
            for check in [workers.submit(bool) for _ in range(checks)]:
                check.result()
            yield workers
        except BaseException:
            workers.abandon()
            raise
        finally:
            _open_workers.remove(workers)


def abandon_tasks() -> None:
    """Make all tasks fail at once, so that no thread is left waiting for them."""
    for workers in _open_workers:
        workers.abandon()
