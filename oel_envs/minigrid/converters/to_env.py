"""A scene as a real Minigrid environment. Importing this needs the `minigrid` package."""

from typing import Any

from minigrid.core import world_object as objects
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.minigrid_env import MiniGridEnv

from oel_envs.grids.gridworld import PICK_UP, TOGGLE
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.scene import DEFAULT_MAX_STEPS, DEFAULT_VIEW_SIZE, MISSION, Scene


class FixedMinigrid(MiniGridEnv):
    """Minigrid's own engine on one scene. It adds only the rules of marks, and that beyond the grid there is wall."""

    def __init__(self, scene: Scene, view_size: int = DEFAULT_VIEW_SIZE, **kwargs: Any) -> None:
        self.scene = scene
        height, width = scene.cells.shape
        settings: dict[str, Any] = {"agent_view_size": view_size, "max_steps": DEFAULT_MAX_STEPS} | kwargs
        super().__init__(MissionSpace(mission_func=_mission), width=width, height=height, **settings)

    def lay_out(self) -> None:
        """Take the scene's state."""
        self.grid = _WalledGrid(self.width, self.height)
        self.ground_marks: dict[tuple[int, int], int] = {}
        for y, row in enumerate(self.scene.cells.tolist()):
            for x, cell in enumerate(row):
                self.grid.set(x, y, _object_of(cell))
                if cell & c.MARK and cell & c.KIND == c.EMPTY:
                    self.ground_marks[x, y] = cell & c.MARK
        self.agent_pos, self.agent_dir = self.scene.pose[:2], self.scene.pose[2]
        self.carrying = _object_of(self.scene.carried)

    def _gen_grid(self, width: int, height: int) -> None:
        self.lay_out()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = super().reset(seed=seed, options=options)
        self.carrying = _object_of(self.scene.carried)  # Minigrid's reset empties the agent's hands.
        return self.gen_obs(), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.scene.pickup_toggles and action == PICK_UP:
            action = TOGGLE
        place = int(self.front_pos[0]), int(self.front_pos[1])
        front = self.grid.get(*place)
        if action == self.actions.drop and place in self.ground_marks:
            action = self.actions.done
        observation, reward, terminated, truncated, info = super().step(action)
        is_opened = action == TOGGLE and isinstance(front, objects.Door) and front.is_open
        is_set_off = is_opened or tuple(self.agent_pos) == place or front is self.carrying is not None
        mark = self.ground_marks.get(place, getattr(front, "mark", 0)) if is_set_off else 0
        if mark in (c.WINS, c.LOSES):
            reward, terminated = self._reward() if mark == c.WINS else 0, True
        things: list[Any] = self.grid.grid
        if reward and any(getattr(door, "mark", 0) == c.COMES_FIRST and not door.is_open for door in things):
            reward = 0
        return observation, reward, terminated, truncated, info


class _WalledGrid(Grid):
    def get(self, i: int, j: int) -> Any:
        return super().get(i, j) if 0 <= i < self.width and 0 <= j < self.height else objects.Wall()


def _object_of(cell: int) -> Any:
    thing: Any = objects.WorldObj.decode(*c.CODES[cell & c.LOOK].tolist())
    if thing is not None:
        thing.mark = cell & c.MARK
        if cell >> c.CONTENTS_SHIFT:
            thing.contains = _object_of(cell >> c.CONTENTS_SHIFT)
    return thing


def _mission() -> str:
    return MISSION
