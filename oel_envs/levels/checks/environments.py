"""The checks of a level environment, its levels and its builder. Each gives its first fault, if any."""

import copy
import json
import math
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.level import Level, level_from_dict
from oel_envs.levels.space import LevelSpace
from oel_envs.levels.world import World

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
    checks: dict[str, Callable[[Any], Iterator[str | None]]] = {
        "levels": _check_levels,
        "rules": _check_rules,
        "episodes": _check_episodes,
        "batch": _check_batch,
        "builder": _check_builder,
    }
    faults: dict[str, str] = {}
    pinned = inner._pinned
    for topic, check in checks.items():
        # Rules that go out of bounds are unsafe to play, and a batch cannot repeat episodes that do not repeat.
        if (topic == "episodes" and "rules" in faults) or (topic == "batch" and faults):
            continue
        try:
            fault = next(check(inner), None)
        except Exception as error:  # Whatever the author's code raises is a finding too.
            fault = f"{type(error).__name__}: {error}"
        if fault:
            faults[topic] = fault
    inner.set_level(pinned)
    if faults:
        findings = "".join(f"\n- {topic}: {fault}" for topic, fault in faults.items())
        raise InputError(f"{type(inner).__name__} needs mending.{findings}")


def _are_equal(one: Any, other: Any) -> bool:
    from gymnasium.utils.env_checker import data_equivalence  # Here, since it would slow the package's import.

    return data_equivalence(one, other, exact=True)


def _some_levels(space: LevelSpace) -> list[Any]:
    rng = np.random.default_rng(0)
    samples = [space.simplest(), *(space.sample(rng) for _ in range(_SAMPLES))]
    return samples + [space.mutate(level, rng) for level in samples]


def _check_levels(env: LevelEnv) -> Iterator[str]:
    space = env.level_space
    levels = _some_levels(space)
    for level in levels:
        if not (isinstance(level, Level) and level in space):
            yield f"the space made {level!r}, which is not one of its levels"
        if level_from_dict(json.loads(json.dumps(level.to_dict()))) != level:
            yield "a level changes when saved as JSON and read back: call super().__post_init__() in your own"
        if hash(pickle.loads(pickle.dumps(level))) != hash(level):
            yield "a level changes when it is sent to a worker"
        if (numbers := space.describe(level)).keys() != space.describe(levels[0]).keys():
            yield "describe() must give the same names every time"
        if not all(map(math.isfinite, numbers.values())):
            yield f"describe() must give finite numbers, got {numbers}"
    if levels != _some_levels(space):
        yield "sample() and mutate() must draw all their noise from the rng they are given"
    if levels[: _SAMPLES + 1] == levels[_SAMPLES + 1 :]:
        yield "mutate() never changes a level"


def _check_rules(env: LevelEnv) -> Iterator[str | None]:
    if isinstance(env, World):
        from oel_envs.levels.checks.bounds import index_fault

        yield index_fault(env, _some_levels(env.level_space))


def _check_episodes(env: LevelEnv) -> Iterator[str]:
    first, *others = _some_levels(env.level_space)[:3]
    episodes: list[list[Any]] = [[] for _ in range(4)]
    for level, steps in zip((first, *others, first), episodes, strict=True):
        yield from _play(env, level, steps)
    if not _are_equal(episodes[0], episodes[-1]):
        noise = "the rng that load and rule take" if isinstance(env, World) else "self.np_random"
        yield (
            "the same level, seed and actions gave another episode: "
            f"reset all state when one starts, and draw noise only from {noise}"
        )


def _play(env: LevelEnv, level: Level, steps: list[Any]) -> Iterator[str]:
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    observation, _ = env.reset(seed=0, options={"level": level})
    is_over = False
    while True:
        if observation not in (space := env.observation_space):
            yield f"the observation {observation!r:.200} is not in {space}: check its dtype, shape and bounds"
        steps.append(kept := copy.deepcopy(observation))
        if is_over or env.steps_taken >= _STEPS:
            return
        earlier, (observation, reward, terminated, truncated, info) = observation, env.step(actions.sample())
        if not _are_equal(earlier, kept):
            yield "a step overwrote the last observation: return a copy"
        if info.get("level_id") != level.id or "is_success" not in info:
            yield "info needs level_id and is_success"
        steps.append((reward, terminated, env.team_size and tuple(env.agents)))
        is_over = terminated or truncated


def _check_batch(env: LevelEnv) -> Iterator[str | None]:
    from oel_envs.levels.checks.batches import batch_fault

    yield batch_fault(env, [*_some_levels(env.level_space)[:2], None])


def _check_builder(env: LevelEnv) -> Iterator[str]:
    if type(env.level_space).builder is LevelSpace.builder:  # Only PAIRED needs one, and it says so.
        return
    rules = env.level_space.builder("fixed")
    actions, seen = batch_space(rules.action_space, 2), batch_space(rules.observation_space, 2)
    actions.seed(0)
    observations = rules.reset(2, np.random.default_rng(0))
    while observations in seen and not rules.done:
        observations = rules.step(actions.sample())
    if observations not in seen:
        yield "its observations are not in its space"
    if len(built := rules.levels()) != 2 or not all(level is None or level in env.level_space for level in built):
        yield "levels() must give a level of the space, or None, for each member"
