"""Playing the batch that trainers use beside single environments."""

import copy
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import iterate

from oel_envs.levels.batches.copies import SyncLevelVectorEnv
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.making import make_level_env, make_vec
from oel_envs.levels.observations import part_of, stacked

_MOST_STEPS, _HELD = 300, 3


def batch_fault(env: LevelEnv, levels: Sequence[Any]) -> str | None:
    """The first difference. A level of `None` is a member that samples its own."""
    if env.spec is None or env.spec.id not in gymnasium.registry:  # No trainer could make it.
        return None
    name, kwargs = env.spec.id, {key: value for key, value in env.spec.kwargs.items() if key != "render_mode"}
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    actions = [[space.sample() for _ in levels] for _ in range(min(3 * env.max_steps + 1, _MOST_STEPS))]
    with (
        closing(make_vec(name, len(levels), "Disabled", **kwargs)) as batch,
        closing(SyncLevelVectorEnv([lambda: make_level_env(name, **kwargs)], autoreset_mode="Disabled")) as single,
    ):
        for method, moves in (("step", actions), ("step_only", actions[::_HELD]), ("step_held", actions[::_HELD])):
            together = _play(batch, method, levels, 0, moves)
            for member, level in enumerate(levels):
                alone = _play(single, method, [level], member, [row[member : member + 1] for row in moves])[0]
                for call, (ours, theirs) in enumerate(zip(together[member], alone, strict=False)):
                    if wrong := [part for part in theirs if not data_equivalence(ours.get(part), theirs[part])]:
                        return (
                            f"{type(batch).__name__} plays unlike the single environment, after {call} calls of "
                            f"{method} and reset: its {wrong[0]} is {ours.get(wrong[0])!r:.200}, not "
                            f"{theirs[wrong[0]]!r:.200}. Members must share neither state nor noise"
                        )
    return None


def _play(envs: Any, method: str, levels: Sequence[Any], seed: int, moves: list[list[Any]]) -> list[list[dict]]:
    """What each member gives in each call that concerns it."""
    records: list[list[dict]] = [[] for _ in levels]

    def note(members: np.ndarray, observations: Any, **arrays: Any) -> None:
        for member, observation in enumerate(iterate(envs.observation_space, observations)):
            if members[member]:
                agents = envs.team_size and tuple(part_of(tuple(envs.agents), member))
                own = {name: np.array(array).tolist()[member] for name, array in arrays.items()}
                records[member].append({"observation": copy.deepcopy(observation), "agents": agents, **own})

    everyone = np.ones(len(levels), bool)
    note(everyone, envs.reset(seed=seed, options={"levels": levels})[0])
    for call, row in enumerate(moves):
        actions, moving = stacked(envs.single_action_space, row), everyone
        if method == "step_only":
            moving = (np.arange(len(levels)) + seed + call) % 4 > 0
            observations, rewards, ended, successes = envs.step_only(actions, moving)
            flags = {"ended": ended, "is_success": successes}
        else:
            results = envs.step(actions) if method == "step" else envs.step_held(actions, _HELD)
            observations, rewards, terminated, truncated, last = results
            info, ended = last if method == "step" else {"is_success": last}, terminated | truncated
            flags = {key: info[key] for key in ("is_success", "level_id") if key in info}
            flags |= {"terminated": terminated, "truncated": truncated}
        note(everyone, observations, reward=rewards, **flags)
        if ended.any():
            note(ended, envs.reset(options={"reset_mask": ended})[0])
    return records
