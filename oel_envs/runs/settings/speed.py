"""How fast a run's environment is, so that a budget in minutes can be planned."""

import time
from contextlib import closing
from typing import Any

from oel_envs.levels import LevelEnv, make_env, make_vec
from oel_envs.levels.making import find_spec
from oel_envs.runs.settings.arguments import RunArgs

_SECONDS, _MEMBERS = 0.1, 32


def has_native_batch(env_id: str) -> bool:
    return find_spec(env_id).vector_entry_point is not None


def steps_per_second(args: RunArgs) -> float:
    """The rate of the run's environment under random actions. It is measured once, in a tenth of a second."""
    if "rate" not in args._memo:
        env: Any = make_env(args.env_id, **args.training_arguments())
        if is_batch := has_native_batch(args.env_id) and isinstance(env.unwrapped, LevelEnv):
            env.close()
            env = make_vec(args.env_id, _MEMBERS, **args.training_arguments())
        with closing(env):
            env.reset(seed=0)
            steps, start = -1, 0.0  # The first step may compile a kernel, so it does not count.
            while steps < 1 or time.perf_counter() - start < _SECONDS:
                _, _, terminated, truncated, _ = env.step(env.action_space.sample())
                if not is_batch and (terminated or truncated):
                    env.reset()
                steps, start = steps + 1, start or time.perf_counter()
            args._memo["rate"] = steps * (_MEMBERS if is_batch else 1) / (time.perf_counter() - start)
    return args._memo["rate"]
