"""`oel/Maze-v0`."""

from functools import lru_cache
from types import MappingProxyType
from typing import Any, Literal

from gymnasium import spaces

from oel_envs.errors import InputError, check_choice, check_int
from oel_envs.grids.gridworld import FORWARD, TURN_LEFT, TURN_RIGHT, check_view_size
from oel_envs.grids.minigrid_face import MinigridFace
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelLike
from oel_envs.maze import kernel
from oel_envs.maze.batch import Mazes
from oel_envs.maze.cells import GOAL, MISSION, WALL, image_space
from oel_envs.maze.converters import to_minigrid
from oel_envs.maze.level import MazeLevel
from oel_envs.maze.space import MazeSpace

_NEW_SPACE = "set level_space to a MazeSpace that has it"


class MazeEnv(MinigridFace[MazeLevel]):
    """Reach the goal of a partly visible maze (Dennis et al., 2020), under Minigrid's rules.

    ## Actions and observations
    0 turns left, 1 turns right, 2 goes forward; with `n_actions=7` the other four only spend a step. The agent sees
    `image`, the `view_size` x `view_size` cells ahead in Minigrid's codes and axes, and its `direction`.
    Walls hide nothing unless `see_through_walls=False`. `mission=True` adds the text that Minigrid's wrappers read.
    ## Rewards and episode end
    Reaching the goal pays `1 - 0.9 * steps / max_steps` and terminates; running out of steps truncates.
    `max_steps="auto"` allows each level twice its number of cells.
    ## Levels
    Any `MazeLevel` can be pinned. Otherwise each reset draws `n_walls` walls on a `size` x `size` interior.
    """

    evaluation_kwargs = MappingProxyType({"max_steps": "auto"})
    recommended = MappingProxyType(
        {"one_hot": False, "encoder_size": 48, "memory_size": 32, "head_size": 32, "entropy": 0.01}
    )
    _mission = MISSION
    size, n_walls = Fixed("level_space.size", _NEW_SPACE), Fixed("level_space.n_walls", _NEW_SPACE)
    n_actions, fixed_limit = Fixed("action_space.n"), Fixed("_grids.max_steps", "set max_steps")
    largest_sample = property(lambda self: self.size + 2)

    def __init__(
        self,
        size: int = 13,
        n_walls: int = 60,
        view_size: int = 5,
        n_actions: int = 3,
        max_steps: int | Literal["auto"] = 250,
        level: LevelLike | None = None,
        render_mode: str | None = None,
        see_through_walls: bool = True,
        mission: bool = False,
    ) -> None:
        self.view_size = check_view_size(view_size)
        self._grids, self.see_through_walls = Mazes(1, self.view_size), see_through_walls
        limit: Any = max_steps  # This class's own setter checks it, and takes "auto" too.
        super().__init__(MazeSpace(size=size, n_walls=n_walls), max_steps=limit, level=level, render_mode=render_mode)
        check_choice("n_actions", n_actions, kernel.ACTION_COUNTS)
        self.action_space = spaces.Discrete(int(n_actions))
        self._set_observation_space(image_space(view_size), mission)

    @property
    def max_steps(self) -> int:
        """The time limit. Under "auto" it is that of the level in play, or of a sample before the first reset."""
        return self._grids.max_steps or int(self._grids.states[0, kernel.MAX_STEPS]) or 2 * (self.size + 2) ** 2

    @max_steps.setter
    def max_steps(self, limit: int | Literal["auto"]) -> None:
        self._grids.set_limit(None if limit == "auto" else check_int('max_steps, unless "auto",', limit, 1, 2**62))

    def new_batch(self, count: int) -> Mazes:
        return Mazes(count, self.view_size, self.fixed_limit)

    def start(self, level: MazeLevel) -> dict[str, Any]:
        self._grids.start(0, level)
        return self._with_mission(self._grids.step_first(None, self._see_through_walls)[1])

    def advance(self, action: int) -> tuple[dict[str, Any], float, bool, bool]:
        reward, observation = self._grids.step_first(action, self._see_through_walls)
        return self._with_mission(observation), reward, reward != 0, reward != 0

    def as_minigrid(self) -> Any:
        level = self.level or self.level_space.simplest()
        twin = _minigrid_twin(level, self.view_size, self.see_through_walls)
        x, y, direction = self._grids.states[0, : kernel.DIRECTION + 1].tolist()
        twin.agent_pos, twin.agent_dir = (level.start, level.direction) if self._level is None else ((x, y), direction)
        return twin

    def place_agent(self, x: int, y: int, direction: int) -> None:
        assert self._level is not None
        if (x, y) != self.agent_pos and self._level.cells[y, x] in (WALL, GOAL):
            raise InputError(f"agent_pos must be a cell of floor, got {(x, y)}")
        self._grids.states[0, : kernel.DIRECTION + 1] = x, y, direction

    def keys(self) -> dict[str, Any]:
        return {"left": TURN_LEFT, "right": TURN_RIGHT, "up": FORWARD}


@lru_cache(maxsize=256)
def _minigrid_twin(level: MazeLevel, view_size: int, see_through_walls: bool) -> Any:
    twin = to_minigrid(level, view_size, see_through_walls=see_through_walls)
    twin.reset()
    return twin
