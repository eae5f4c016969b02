"""A run's twin on Weights & Biases."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oel_envs.errors import InputError
from oel_envs.runs.arguments import RunArgs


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
            dir=args.run_dir,
        )
    except wandb.Error as error:
        raise InputError(f"--track: {error}") from None
    with twin:
        twin.define_metric("*", step_metric="step")
        yield twin
