"""What Minigrid's wrappers and users read and set on an environment, for our worlds under its rules."""

import copy
import sys
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import gymnasium
from gymnasium import spaces

from oel_envs.errors import check_choice, check_int, require_extra
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelT

_USE_A_LEVEL = "pin another level with set_level(level)"
_OWN_PICTURE = "render() draws in our own way; get_frame() takes Minigrid's settings"


def _of_minigrid(name: str, advice: str = _USE_A_LEVEL) -> Any:
    return Fixed(f"_minigrid.{name}", advice)


def _refuse_edit(*_: Any) -> NoReturn:
    raise AttributeError(f"this grid is a copy, and cannot be edited: {_USE_A_LEVEL}")


class _AnswersMission(dict[str, Any]):
    """Gives the mission to those of Minigrid's wrappers that ask for it, without having it among its keys."""

    __slots__ = ("mission",)
    mission: str

    def __missing__(self, key: str) -> str:
        if key != "mission":
            raise KeyError(key)
        return self.mission


class MinigridFace(LevelEnv[LevelT]):
    """Answers to Minigrid's names by asking a real Minigrid environment, which must be installed, in the same state."""

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 10}  # noqa: RUF012
    draws_whole_level = True
    _grids: Any  # A batch of one.
    _mission: str
    view_size = Fixed()
    actions, carrying = _of_minigrid("actions"), _of_minigrid("carrying")
    mission = Fixed("_mission", "pass mission=True when you make the environment, and observations have it")
    width, height = _of_minigrid("width"), _of_minigrid("height")
    front_pos, dir_vec = _of_minigrid("front_pos", "set agent_pos"), _of_minigrid("dir_vec", "set agent_dir")
    highlight, tile_size = _of_minigrid("highlight", _OWN_PICTURE), _of_minigrid("tile_size", _OWN_PICTURE)
    agent_pov, screen_size = _of_minigrid("agent_pov", _OWN_PICTURE), _of_minigrid("screen_size", _OWN_PICTURE)
    agent_view_size = Fixed("view_size", "pass view_size when you make the environment")
    step_count = Fixed("steps_taken", "set max_steps")

    @abstractmethod
    def as_minigrid(self) -> Any:
        """A `MiniGridEnv` in the present state, only to be read. Before a reset it has the pinned or simplest level."""

    @abstractmethod
    def place_agent(self, x: int, y: int, direction: int) -> None:
        """Move the agent, in the episode under way, to a cell of the grid; or refuse if it cannot stand there."""

    def draw(self) -> Any:
        return self._grids.render(0, "rgb_array", self.see_through_walls)

    def render(self) -> Any:
        if self.render_mode == "ansi" and self._level is not None:
            return self._grids.render(0, "ansi", self.see_through_walls)
        return super().render()

    @property
    def see_through_walls(self) -> bool:
        return self._see_through_walls

    @see_through_walls.setter
    def see_through_walls(self, is_on: bool) -> None:
        check_choice("see_through_walls", is_on, (False, True))
        self._see_through_walls = bool(is_on)

    @property
    def agent_pos(self) -> tuple[int, int]:
        x, y = self._minigrid.agent_pos
        return int(x), int(y)

    @agent_pos.setter
    def agent_pos(self, position: Any) -> None:
        self._require_episode("agent_pos")
        x, y = position
        x, y = check_int("agent_pos's x", x, 0, self.width - 1), check_int("agent_pos's y", y, 0, self.height - 1)
        self.place_agent(x, y, self.agent_dir)

    @property
    def agent_dir(self) -> int:
        return int(self._minigrid.agent_dir)

    @agent_dir.setter
    def agent_dir(self, direction: int) -> None:
        self._require_episode("agent_dir")
        self.place_agent(*self.agent_pos, check_int("agent_dir", direction, 0, 3))

    @property
    def grid(self) -> Any:
        grid = copy.copy(self._minigrid.grid)
        grid.grid = list(grid.grid)
        grid.set = _refuse_edit
        return grid

    @grid.setter
    def grid(self, _: Any) -> None:
        _refuse_edit()

    @property
    def steps_remaining(self) -> int:
        return self.max_steps - self.steps_taken

    @property
    def gen_obs_grid(self) -> Callable[..., Any]:
        return self._minigrid.gen_obs_grid

    @property
    def get_frame(self) -> Callable[..., Any]:
        return self._minigrid.get_frame

    def _set_observation_space(self, image: spaces.Box, mission: bool) -> None:
        """No network can read a mission's text, so observations have one only on request."""
        check_choice("mission", mission, (False, True))
        parts: dict[str, spaces.Space] = {"image": image, "direction": spaces.Discrete(4)}
        self._shows_mission, self._checks_observations = mission, False  # The check costs a third of a step.
        if mission:
            require_extra("minigrid")
            parts["mission"] = self._minigrid.observation_space["mission"]
        self.observation_space = spaces.Dict(parts)

    def _with_mission(self, observation: dict[str, Any]) -> dict[str, Any]:
        """A subclass passes each observation through this."""
        if self._shows_mission:
            return observation | {"mission": self._mission}
        if "minigrid.wrappers" in sys.modules:
            observation = _AnswersMission(observation)
            observation.mission = self._mission
        return observation

    @property
    def _minigrid(self) -> Any:
        try:
            return self.as_minigrid()
        except ModuleNotFoundError as error:  # So that `hasattr` answers.
            raise AttributeError(f"Minigrid's attributes need Minigrid: {error}") from None

    def _require_episode(self, name: str) -> None:
        if self._level is None:
            raise gymnasium.error.ResetNeeded(f"{name} holds for one episode: call reset() before you set it")
