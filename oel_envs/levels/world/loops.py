"""The loops over a batch's members, each compiled around one world's own functions."""

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np
from numba.extending import is_jitted

from oel_envs.compiled import kernel
from oel_envs.levels.world.helpers import contents, with_helpers
from oel_envs.levels.world.noise import Noise

Mode = Literal["compiled", "bounds checked", "plain"]
_MADE: dict[Any, "Loops"] = {}


class Turn(NamedTuple):
    """What a team's rule gets as `agents`. It writes the first three, of which it finds only `successes` set."""

    rewards: np.ndarray
    terminated: np.ndarray
    successes: np.ndarray
    playing: np.ndarray


class Loops(NamedTuple):
    step: Callable[..., bool]
    look: Callable[..., None]
    rule: Any


def loops_for(world: Any, is_noisy: bool, shape: tuple[int, ...], mode: Mode) -> Loops:
    """Worlds with the same code and constants share their loops, since trainers make a batch for every rollout."""
    options, is_team = {"forceinline": True, **world.compile_options}, world.team_size is not None
    code = *contents(world.rule, (), set()), *contents(world.see, (), set())
    key = code, repr(options), is_team, is_noisy, shape, mode
    if key not in _MADE:

        def convert(function: FunctionType, original: Any) -> Any:
            if is_jitted(original):
                own = {name: value for name, value in original.targetoptions.items() if name != "nopython"}
                return kernel(function, **own | {"boundscheck": True})
            if mode == "plain":
                return function
            return kernel(function, **options | ({"boundscheck": True} if mode == "bounds checked" else {}))

        rule, see = (with_helpers(function, convert, mode != "compiled") for function in (world.rule, world.see))
        step, look = (_step_teams if is_team else _step)(rule, is_noisy), _look(see, shape)
        _MADE[key] = Loops(step, look, rule) if mode == "plain" else Loops(kernel(step), kernel(look), rule)
    return _MADE[key]


def _step(rule: Any, is_noisy: bool) -> Callable[..., bool]:
    def step(episodes: Any, settings: Any, actions: Any, moving: Any, steps: int, limit: int, results: Any) -> bool:
        """Hold the actions of the moving members. Return whether all rewards were finite."""
        states, streams, steps_taken = episodes
        rewards, terminated, truncated, successes = results
        for member in range(len(states)):
            for _ in range(steps if moving[member] else 0):
                if is_noisy:
                    reward, is_over, has_won = rule(states[member], actions[member], Noise(streams[member]), *settings)
                else:
                    reward, is_over, has_won = rule(states[member], actions[member], *settings)
                steps_taken[member] += 1
                rewards[member] += reward
                terminated[member], successes[member] = is_over, has_won
                truncated[member] = steps_taken[member] >= limit
                if terminated[member] or truncated[member]:
                    break
        return math.isfinite(rewards.sum())

    return step


def _step_teams(rule: Any, is_noisy: bool) -> Callable[..., bool]:
    def step(episodes: Any, settings: Any, actions: Any, moving: Any, steps: int, limit: int, results: Any) -> bool:
        states, streams, steps_taken = episodes
        rewards, terminated, truncated, successes, team, idle = results
        paid, ended, timed_out, won, playing = team
        size = playing.shape[1]
        turn = Turn(np.zeros(size), np.zeros(size, np.bool_), np.zeros(size, np.bool_), np.zeros(size, np.bool_))
        for member in range(len(states)):
            for _ in range(steps if moving[member] else 0):
                for agent in range(size):
                    turn.rewards[agent], turn.terminated[agent] = 0.0, False
                    turn.successes[agent], turn.playing[agent] = won[member, agent], playing[member, agent]
                    if not playing[member, agent]:
                        actions[member, agent] = idle[0]
                if is_noisy:
                    rule(states[member], actions[member], turn, Noise(streams[member]), *settings)
                else:
                    rule(states[member], actions[member], turn, *settings)
                steps_taken[member] += 1
                is_late, is_over, has_won, total = steps_taken[member] >= limit, True, True, 0.0
                for agent in range(size):
                    if playing[member, agent]:
                        total += turn.rewards[agent]
                        paid[member, agent] += turn.rewards[agent]
                        won[member, agent] |= turn.successes[agent]
                        ended[member, agent] = turn.terminated[agent]
                        timed_out[member, agent] = is_late and not turn.terminated[agent]
                        playing[member, agent] = not (is_late or turn.terminated[agent])
                        is_over &= turn.terminated[agent]
                    has_won &= won[member, agent]
                rewards[member] += total / size
                terminated[member], truncated[member], successes[member] = is_over, is_late, has_won
                if is_over or is_late:
                    break
        return math.isfinite(rewards.sum())

    return step


def _look(see: Any, shape: tuple[int, ...]) -> Callable[..., None]:
    def look(states: np.ndarray, settings: Any, out: np.ndarray) -> None:
        shaped = out.reshape((len(out), *shape))  # With the shape as a constant, the compiler unrolls the view.
        for member in range(len(states)):
            see(states[member], shaped[member], *settings)

    return look
