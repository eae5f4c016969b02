"""A run's metrics in TensorBoard and on Weights & Biases."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2, summary_pb2

from oel_envs.errors import InputError
from oel_envs.runs.settings.arguments import RunArgs

FLUSH_SECONDS = 10


class EventFile:
    """TensorBoard's log. `SummaryWriter` writes from a thread that dies on a full disk, and then blocks for ever."""

    def __init__(self, run_dir: Path, first_step: int) -> None:
        self._writer = EventsWriter(str(run_dir.absolute() / "events"), filename_suffix=f".{first_step}")
        self._flushed_at = -math.inf
        # This hides what an earlier start logged after its last checkpoint.
        self._write(first_step, session_log=event_pb2.SessionLog(status=event_pb2.SessionLog.START))

    def log(self, metrics: Mapping[str, float], step: int) -> None:
        values = [summary_pb2.Summary.Value(tag=name, simple_value=float(value)) for name, value in metrics.items()]
        self._write(step, summary=summary_pb2.Summary(value=values))

    def close(self) -> None:
        self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write_event(event_pb2.Event(wall_time=time.time(), step=int(step), **content))
        if time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self._writer.flush()
            self._flushed_at = time.monotonic()


@contextmanager
def tracked(trainer: str, args: RunArgs) -> Iterator[Any]:
    """Each start is a W&B run of its own, since W&B cannot rewind to a checkpoint. The folder's name groups them."""
    import wandb

    assert args.run_dir is not None
    try:
        twin = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "oel-envs"),
            name=args.run_dir.name,
            group=args.run_dir.name,
            job_type=trainer,
            config=args.as_json(),
            dir=str(args.run_dir),
        )
    except wandb.Error as error:
        raise InputError(f"--track: {error}") from None
    with twin:
        twin.define_metric("*", step_metric="step")
        yield twin
