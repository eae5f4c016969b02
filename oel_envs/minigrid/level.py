"""A Minigrid level as a value."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import gymnasium
import numpy as np

from oel_envs.errors import LevelError, require_extra
from oel_envs.levels.level import Level
from oel_envs.levels.text_form import text_rows
from oel_envs.minigrid import words
from oel_envs.minigrid.cells import CELL, KIND, PORTABLE, can_stand_on
from oel_envs.minigrid.drawing import draw_scene
from oel_envs.minigrid.scene import Scene

if TYPE_CHECKING:
    from oel_envs.minigrid.solving.solver import Solution

MIN_SIDE, MAX_SIDE = 3, 512


@dataclass(frozen=True, kw_only=True, eq=False)
class MinigridLevel(Level):
    """A grid of Minigrid's objects with one agent. It may be unsolvable. All that lies beyond the grid is wall.

    Positions are (x, y) from the top left. Error messages count rows and columns from 1.
    """

    kind: ClassVar[str] = "minigrid"

    rows: tuple[str, ...]
    """A word for each cell: `.` empty, `#` wall, `G` goal, `~` lava, `>v<^` the agent, `Ky` a yellow key, and so on."""
    carrying: str = ""
    """The word for what the agent holds at the start."""
    pickup_toggles: bool = False
    """Whether the action that picks up toggles instead, as in Minigrid's Memory tasks."""

    def __post_init__(self) -> None:
        if not isinstance(self.rows, tuple | list) or set(map(type, self.rows)) - {str}:
            raise LevelError(f"rows must be a list of strings, got {self.rows!r:.60}")
        if not any(self.rows):
            raise LevelError("the minigrid level is empty")
        if not isinstance(self.pickup_toggles, bool):
            raise LevelError(f"pickup_toggles must be true or false, got {self.pickup_toggles!r}")
        cells, (x, y, direction) = words.read_rows(self.rows, MAX_SIDE)
        if not MIN_SIDE <= min(cells.shape) <= max(cells.shape) <= MAX_SIDE:
            raise LevelError(f"each side needs {MIN_SIDE} to {MAX_SIDE} cells, got {cells.shape[1]}x{cells.shape[0]}")
        if not can_stand_on(under := int(cells[y, x])):
            raise LevelError(f"{words.place(x, y)}: the agent cannot start on {words.word_of(under)}")
        carried = words.cell_of(self.carrying) if isinstance(self.carrying, str) and self.carrying else 0
        if self.carrying != "" and carried & KIND not in PORTABLE:
            raise LevelError(f"carrying must be a key, a ball or a box, such as 'Ky', got {self.carrying!r:.60}")
        self._hold(Scene(cells, (x, y, direction), carried, self.pickup_toggles))
        del vars(self)["rows"]

    @classmethod
    def from_scene(cls, scene: Scene) -> Self:
        """Make a level from a valid scene, whose cells it keeps, with no checks and no text."""
        level = object.__new__(cls)
        level._hold(scene)
        return level

    def _hold(self, scene: Scene) -> None:
        cells, (x, y, direction), carried, pickup_toggles = scene
        cells.setflags(write=False)
        header = b"minigrid %d %d %d %d %d %d " % (cells.shape[1], x, y, direction, carried, pickup_toggles)
        vars(self).update(
            _scene=scene,
            carrying=words.word_of(carried) if carried else "",
            pickup_toggles=pickup_toggles,
            id=hashlib.sha256(header + cells.tobytes()).hexdigest()[:16],  # Of the cells, so that it needs no rows.
        )

    def __getattr__(self, name: str) -> Any:
        # Writing the rows costs more than sampling a level and playing it, so it waits until they are read.
        if name != "rows":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return vars(self).setdefault("rows", words.write_rows(self.scene.cells, self.scene.pose))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read the text form, or a maze's. A byte-order mark, blank lines, comments and spaces are ignored."""
        rows: list[str] = []
        options: dict[str, Any] = {}
        for line in text_rows(text):
            match [part.strip() for part in line.split(":")]:
                case ["carrying", word]:
                    options["carrying"] = word
                case ["pickup", "toggles"]:
                    options["pickup_toggles"] = True
                case [_]:
                    rows.append(line)
                case _:
                    raise LevelError(f"unknown line {line!r:.40}; the two are 'carrying: Ky' and 'pickup: toggles'")
        return cls(rows=tuple(rows), **options)

    def to_text(self) -> str:
        return words.write_text(self.scene)

    @classmethod
    def claims_text(cls, text: str) -> bool:
        return words.is_minigrid_text(text)

    @classmethod
    def from_env(cls, env: gymnasium.Env) -> Self:
        """The present state of a Minigrid environment that has been reset. Its view and time limit are not included.

        A task with rules that a level cannot hold, such as a mission or moving obstacles, raises `LevelError`.
        """
        from oel_envs.minigrid.converters.from_env import read_scene

        scene = read_scene(env)
        unchecked = cls.from_scene(scene)
        return cls(rows=unchecked.rows, carrying=unchecked.carrying, pickup_toggles=scene.pickup_toggles)

    def to_env(self, **kwargs: Any) -> gymnasium.Env:
        """A real Minigrid environment that plays this level as `oel/Minigrid-v0` does, with the same defaults.

        It takes `view_size`, `see_through_walls` and `max_steps`. Other keywords go to `MiniGridEnv`.
        """
        require_extra("minigrid")
        from oel_envs.minigrid.converters.to_env import FixedMinigrid

        return FixedMinigrid(self.scene, **kwargs)

    @property
    def scene(self) -> Scene:
        """The level as numbers. Its cells are read-only."""
        return vars(self)["_scene"]

    @property
    def width(self) -> int:
        return self.scene.cells.shape[1]

    @property
    def height(self) -> int:
        return self.scene.cells.shape[0]

    @property
    def start(self) -> tuple[int, int]:
        return self.scene.pose[:2]

    @property
    def direction(self) -> int:
        """The way the agent faces at the start: 0 right, 1 down, 2 left, 3 up."""
        return self.scene.pose[2]

    @cached_property
    def solution(self) -> "Solution":
        """What the solver's quick search finds."""
        from oel_envs.minigrid.solving.solver import solve

        return solve(self.scene)

    @property
    def solvable(self) -> bool:
        return self.solution.actions is not None

    def solve(self) -> tuple[int, ...] | None:
        """The fewest actions that win; `None` if none do. See `solver.solve` for the limits of the search."""
        from oel_envs.minigrid.solving.solver import solve

        return solve(self.scene, thorough=True).actions

    def shortest_path(self) -> int | None:
        actions = self.solve()
        return None if actions is None else len(actions)

    def draw(self) -> np.ndarray:
        return draw_scene(self.scene)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MinigridLevel) and self.id == other.id

    def __hash__(self) -> int:
        return int(self.id, 16)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self.scene.cells.tobytes(), self.width, *self.scene[1:])


def _unpickle(level_type: type[MinigridLevel], cells: bytes, width: int, *rest: Any) -> MinigridLevel:
    return level_type.from_scene(Scene(np.frombuffer(cells, CELL).reshape(-1, width), *rest))
