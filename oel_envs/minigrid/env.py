"""`oel/Minigrid-v0`."""

from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any

from gymnasium import spaces

from oel_envs.errors import InputError, check_int
from oel_envs.grids.gridworld import check_view_size
from oel_envs.grids.minigrid_face import MinigridFace
from oel_envs.grids.tiles import tile_side
from oel_envs.levels.rendering import FrameSize
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelLike
from oel_envs.minigrid import kernel
from oel_envs.minigrid.batch import Grids
from oel_envs.minigrid.cells import can_stand_on, image_space
from oel_envs.minigrid.level import MinigridLevel
from oel_envs.minigrid.scene import DEFAULT_MAX_STEPS, DEFAULT_VIEW_SIZE, MISSION
from oel_envs.minigrid.space import MinigridSpace

_KEYS = ("left", "right", "up", "p", "d", "space", "return")


def _of_the_space(name: str) -> Fixed:
    return Fixed(f"level_space.{name}", "set level_space to a MinigridSpace that has it")


class MinigridEnv(MinigridFace[MinigridLevel]):
    """Keys, doors, lava, balls and boxes, step for step as in Minigrid (Chevalier-Boisvert et al., 2023).

    ## Actions and observations
    0 turns left, 1 turns right, 2 goes forward, 3 picks up, 4 drops, 5 toggles a door or a box, 6 waits. The agent
    sees `image`, the `view_size` x `view_size` cells ahead in Minigrid's codes and axes, and its `direction`. Walls and
    shut doors block sight unless `see_through_walls`. What it carries shows in its own cell. `mission=True` adds
    the text that Minigrid's wrappers read.
    ## Rewards and episode end
    Reaching a goal, or picking up or opening a marked object, pays `1 - 0.9 * steps / max_steps` and terminates. Lava
    terminates with nothing. Running out of steps truncates.
    ## Levels
    Any `MinigridLevel` can be pinned. Otherwise each reset draws one from a `MinigridSpace` of the other keywords.
    """

    training_kwargs = MappingProxyType({"max_steps": 250})  # An unsolvable level uses up the whole limit.
    evaluation_kwargs = MappingProxyType({"max_steps": DEFAULT_MAX_STEPS})
    recommended = MappingProxyType(
        {"one_hot": True, "memory_size": 64, "encoder_size": 64, "head_size": 32, "levels": 256, "entropy": 0.01}
    )
    _mission = MISSION
    min_size = _of_the_space("min_size")
    max_size, largest_sample = _of_the_space("max_size"), _of_the_space("max_size")
    parted_share, pickup_share = _of_the_space("parted_share"), _of_the_space("pickup_share")
    n_edits, builder_size, n_walls = _of_the_space("n_edits"), _of_the_space("builder_size"), _of_the_space("n_walls")

    def __init__(
        self,
        view_size: int = DEFAULT_VIEW_SIZE,
        see_through_walls: bool = False,
        max_steps: int = DEFAULT_MAX_STEPS,
        level: LevelLike | None = None,
        render_mode: str | None = None,
        *,
        min_size: int = 5,
        max_size: int = 25,
        parted_share: float = 0.5,
        pickup_share: float = 0.05,
        n_edits: int = 3,
        builder_size: int = 13,
        n_walls: int = 10,
        mission: bool = False,
    ) -> None:
        space = MinigridSpace(min_size, max_size, parted_share, pickup_share, n_edits, builder_size, n_walls)
        super().__init__(space, max_steps=max_steps, level=level, render_mode=render_mode)
        self.view_size = check_view_size(check_int("view_size", view_size, 3, kernel.MAX_VIEW_SIZE))
        self.see_through_walls = see_through_walls
        self.action_space = spaces.Discrete(len(_KEYS))
        self._grids = self.new_batch(1)
        self._set_observation_space(image_space(view_size), mission)

    def new_batch(self, count: int) -> Grids:
        return Grids(count, self.view_size)

    @cached_property
    def frame_size(self) -> FrameSize:
        """That of the level that was pinned at first, or else of the largest sample."""
        level = self._first_pinned
        height, width = (self.max_size, self.max_size) if level is None else (level.height, level.width)
        return height * tile_side(height, width), width * tile_side(height, width)

    def start(self, level: MinigridLevel) -> dict[str, Any]:
        self._grids.start(0, level)
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        if self._ending is not None and self._grids.is_on_lava(0):
            self._ending = None  # Play may go on, since Minigrid's NoDeath wrapper relies on that.
        return result

    def advance(self, action: int) -> tuple[dict[str, Any], float, bool, bool]:
        outcome = kernel.step(self._grids.cells, self._grids.states, 0, action)
        reward = kernel.reward(self.steps_taken + 1, self.max_steps) if outcome == kernel.WON else 0.0
        return self._observe(), reward, outcome != kernel.GOES_ON, outcome == kernel.WON

    def as_minigrid(self) -> Any:
        scene = self._grids.scene(0) if self._level else (self.level or self.level_space.simplest()).scene
        # Most steps only move the agent, and those share one environment.
        grid = MinigridLevel.from_scene(scene._replace(pose=(0, 0, 0)))
        twin = _minigrid_twin(grid, self.view_size, self.see_through_walls)
        twin.agent_pos, twin.agent_dir = scene.pose[:2], scene.pose[2]
        return twin

    def place_agent(self, x: int, y: int, direction: int) -> None:
        if (x, y) != self.agent_pos and not can_stand_on(int(self._grids.scene(0).cells[y, x])):
            raise InputError(f"agent_pos must be an empty cell, floor or an open door, got {(x, y)}")
        self._grids.place_agent(0, x, y, direction)

    def keys(self) -> dict[str, Any]:
        return {key: action for action, key in enumerate(_KEYS)}

    def _observe(self) -> dict[str, Any]:
        batch = self._grids.observe(self._see_through_walls)
        return self._with_mission({"direction": batch["direction"][0], "image": batch["image"][0]})


@lru_cache(maxsize=256)
def _minigrid_twin(level: MinigridLevel, view_size: int, see_through_walls: bool) -> Any:
    from oel_envs.minigrid.converters.to_env import FixedMinigrid

    twin = FixedMinigrid(level.scene, view_size, see_through_walls=see_through_walls)
    twin.lay_out()
    return twin
