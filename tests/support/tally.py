"""The smallest trainer: it adds to a number, a step at a time, and learns nothing."""

import os
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oel_envs import InputError, MazeLevel
from oel_envs.runs import Run, RunArgs, also, resolve_args, run_script


@dataclass(kw_only=True)
class Args(RunArgs):
    amount: Annotated[float, also("--increment")] = 1.0
    negate: bool = False


def train(args, gain=None):
    args = resolve_args("tally", args, {})
    if args.amount < 0:
        raise InputError("--amount must be at least 0")
    if args.amount == 13:
        os._exit(13)
    with Run("tally", args, {"gain": gain}, source=train) as run:
        total = np.zeros(1) if run.saved_state is None else run.saved_state["total"]
        for iteration in run.iterations(lambda: {"total": total, "best": np.full(1, -np.inf)}, dict):
            total[:] += (gain(iteration) if gain else args.amount) * (-1 if args.negate else 1)
            run.steps += 1
            run.log({"total": total[0]} | ({"even": np.float32(1)} if run.steps % 2 == 0 else {}))
            run.log_levels([MazeLevel.empty(3)], [total[0]])
    return run.path


if __name__ == "__main__":
    run_script(Args, train)
