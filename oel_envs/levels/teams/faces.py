"""A team under PettingZoo's two interfaces."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from oel_envs.errors import InputError
from oel_envs.levels.actions import check_action
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.making import make_level_env
from oel_envs.levels.observations import part_of
from oel_envs.levels.settings import Fixed, Shell
from oel_envs.levels.space import LevelLike
from oel_envs.levels.teams.agents import idle_action


class TeamParallelEnv(Shell, ParallelEnv):
    """A team, or its id and arguments, as a PettingZoo `ParallelEnv`. Its agents are `agent_0` and so on.

    An agent leaves `agents` when it has finished, and a later action for it is ignored. Each `info` has `level_id`,
    and each step's has the agent's own `is_success`. `reset(options={"level": level})` pins a level.
    """

    level = Fixed("team.level", "call set_level(level), which takes effect at the next reset")
    level_space = Fixed("team.level_space", "set team.level_space")
    render_mode = Fixed("team.render_mode", "set team.render_mode")

    def __init__(self, env: gymnasium.Env | str, prefix: str = "agent", **kwargs: Any) -> None:
        if kwargs and not isinstance(env, str):
            raise InputError(f"the environment is already made, so it cannot take {', '.join(kwargs)}")
        self._env = make_level_env(env, **kwargs) if isinstance(env, str) else env
        team = self._env.unwrapped
        if not isinstance(team, LevelEnv) or team.team_size is None:
            raise InputError(f"{type(team).__name__} is no team: a team calls set_team(...) in __init__")
        self.team = team
        self.metadata = {**team.metadata, "name": getattr(team.spec, "id", type(team).__name__)}
        self.possible_agents = [f"{prefix}_{number}" for number in range(team.team_size)]
        self.agents: list[str] = []
        self._has_begun = False
        self._numbers = {name: number for number, name in enumerate(self.possible_agents)}
        self.observation_spaces = dict.fromkeys(self.possible_agents, team.agent_observation_space)
        # Copies, so that each agent's can be seeded by itself.
        self.action_spaces = {name: deepcopy(team.agent_action_space) for name in self.possible_agents}
        self._idle = np.stack([idle_action(team.agent_action_space)] * team.team_size)
        self._guard_settings(team)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def set_level(self, level: LevelLike | None) -> None:
        """Pin a level from the next reset on. `None` unpins."""
        self.team.set_level(level)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        observation, info = self._env.reset(seed=seed, options=options)
        self.agents, self._has_begun = list(self.possible_agents), True
        return self._by_name(observation), {name: dict(info) for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            if self._has_begun and not actions:  # SuperSuit learns of the end from one further, empty step.
                return {}, {}, {}, {}, {}
            raise gymnasium.error.ResetNeeded("no agent is playing: call reset()")
        observation, _, _, is_out_of_time, info = self._env.step(self._joined(actions))
        agents = self.team.agents.timed_out() if is_out_of_time else self.team.agents  # A wrapper may have a limit.
        observations = self._by_name(observation)
        rewards, terminated, truncated, successes, playing = (self._by_name(array.tolist()) for array in agents)
        self.agents = [name for name in self.agents if playing[name]]
        infos = {name: info | {"is_success": success} for name, success in successes.items()}
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _by_name(self, values: Any) -> dict[str, Any]:
        return {name: part_of(values, self._numbers[name]) for name in self.agents}

    def _joined(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by the agents' names, got a {type(actions).__name__}")
        if unknown := [name for name in actions if name not in self._numbers]:
            raise InputError(f"there is no agent {unknown[0]!r}; they are {', '.join(self.possible_agents)}")
        joined = self._idle.copy()
        for name in self.agents:
            if name not in actions:
                raise InputError(f"{name} is playing, and needs an action")
            joined[self._numbers[name]] = _checked(self, name, actions[name])
        return joined


class _InTurns(parallel_to_aec_wrapper):
    level, level_space = Fixed("env.level"), Fixed("env.level_space")

    def set_level(self, level: LevelLike | None) -> None:
        self.env.set_level(level)

    def step(self, action: Any) -> None:
        name = self.agent_selection
        if not (self.terminations[name] or self.truncations[name]):
            action = _checked(self.env, name, action)  # Now, and not in the last agent's turn.
        super().step(action)


def team_aec_env(env: gymnasium.Env | str, prefix: str = "agent", **kwargs: Any) -> AECEnv:
    """`TeamParallelEnv` as an `AECEnv`. The agents choose in turn, and the level moves on after the last."""
    return OrderEnforcingWrapper(_InTurns(TeamParallelEnv(env, prefix, **kwargs)))


def _checked(env: ParallelEnv, name: str, action: Any) -> Any:
    try:
        return check_action(env.action_space(name), action)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
