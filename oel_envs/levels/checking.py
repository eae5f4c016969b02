"""Telling the author of a level environment what the trainers would stumble on."""

import copy
import json
import math
import pickle
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.level import Level, level_from_dict
from oel_envs.levels.space import LevelSpace

_SAMPLES, _STEPS = 8, 50


def check_level_env(env: gymnasium.Env) -> None:
    """Raise an `InputError` that lists all that is wrong with `env`. It is played, and its pin is left as it was."""
    inner = getattr(env, "unwrapped", env)
    if not isinstance(inner, LevelEnv):
        raise InputError(f"{type(inner).__name__} is not a LevelEnv: subclass oel_envs.LevelEnv")
    if not isinstance(getattr(inner, "level_space", None), LevelSpace):
        raise InputError("the environment has no LevelSpace: call super().__init__(level_space, max_steps=...)")
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(inner, name, None), gymnasium.Space):
            raise InputError(f"the environment must set its {name} in __init__")
    faults, pinned = [], inner._pinned
    checks: dict[str, Callable[[Any], None]] = {
        "levels": _check_levels,
        "episodes": _check_episodes,
        "builder": _check_builder,
    }
    for topic, check in checks.items():
        try:
            check(inner)
        except _Fault as fault:
            faults.append(f"{topic}: {fault}")
        except Exception as error:  # Whatever the author's code raises is a finding too.
            faults.append(f"{topic}: {type(error).__name__}: {error}")
    inner.set_level(pinned)
    if faults:
        raise InputError(f"{type(inner).__name__} needs mending.\n- " + "\n- ".join(faults))


class _Fault(Exception):
    pass


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise _Fault(fault)


def _are_equal(one: Any, other: Any) -> bool:
    from gymnasium.utils.env_checker import data_equivalence  # Here, since it would slow the package's import.

    return data_equivalence(one, other, exact=True)


def _some_levels(space: LevelSpace) -> list[Any]:
    rng = np.random.default_rng(0)
    samples = [space.simplest(), *(space.sample(rng) for _ in range(_SAMPLES))]
    return samples + [space.mutate(level, rng) for level in samples]


def _check_levels(env: LevelEnv) -> None:
    space = env.level_space
    levels = _some_levels(space)
    for level in levels:
        _require(
            isinstance(level, Level) and level in space, f"the space made {level!r}, which is not one of its levels"
        )
        _require(level_from_dict(json.loads(json.dumps(level.to_dict()))) == level, (
            "a level changes when saved as JSON and read back: turn lists into tuples in __post_init__"
        ))  # fmt: skip
        _require(hash(pickle.loads(pickle.dumps(level))) == hash(level), "a level changes when it is sent to a worker")
        numbers = space.describe(level)
        _require(numbers.keys() == space.describe(levels[0]).keys(), "describe() must give the same names every time")
        _require(all(map(math.isfinite, numbers.values())), f"describe() must give finite numbers, got {numbers}")
    _require(
        levels == _some_levels(space), "sample() and mutate() must draw all their noise from the rng they are given"
    )
    _require(levels[: _SAMPLES + 1] != levels[_SAMPLES + 1 :], "mutate() never changes a level")


def _check_episodes(env: LevelEnv) -> None:
    first, *others = _some_levels(env.level_space)[:3]
    before = _play(env, first)
    for level in others:
        _play(env, level)
    _require(_are_equal(before, _play(env, first)), (
        "the same level, seed and actions gave another episode: "
        "reset all state in start(), and draw noise only from self.np_random"
    ))  # fmt: skip


def _play(env: LevelEnv, level: Level) -> list[Any]:
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    observation, _ = env.reset(seed=0, options={"level": level})
    steps: list[Any] = []
    is_over = False
    while True:
        _require(observation in env.observation_space, (
            f"the observation {observation!r:.200} is not in {env.observation_space}: check its dtype, shape and bounds"
        ))  # fmt: skip
        steps.append(kept := copy.deepcopy(observation))
        if is_over or env.steps_taken >= _STEPS:
            return steps
        earlier, (observation, reward, terminated, truncated, info) = observation, env.step(actions.sample())
        _require(_are_equal(earlier, kept), "a step overwrote the last observation: return a copy")
        _require(math.isfinite(reward), f"a reward was {reward}")
        _require(info.get("level_id") == level.id and "is_success" in info, "info needs level_id and is_success")
        steps.append((reward, terminated))
        is_over = terminated or truncated


def _check_builder(env: LevelEnv) -> None:
    if type(env.level_space).builder is LevelSpace.builder:  # Only PAIRED needs one, and it says so.
        return
    rules = env.level_space.builder("fixed")
    actions, seen = batch_space(rules.action_space, 2), batch_space(rules.observation_space, 2)
    actions.seed(0)
    _require(rules.reset(2, np.random.default_rng(0)) in seen, "its first observations are not in its space")
    while not rules.done:
        _require(rules.step(actions.sample()) in seen, "its observations are not in its space")
    built = rules.levels()
    _require(len(built) == 2 and all(level is None or level in env.level_space for level in built), (
        "levels() must give a level of the space, or None, for each member"
    ))  # fmt: skip
