"""Where a trainer's tasks run: in its own process, in others on this machine, or on a Dask cluster."""

from oel_envs.errors import require_extra

require_extra("train")

from oel_envs.workers.opening import open_workers  # noqa: E402

__all__ = ["open_workers"]
