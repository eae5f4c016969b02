"""Sampling, mutating and describing Minigrid levels."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from oel_envs.errors import check_choice, check_float, check_int
from oel_envs.levels import Builder, LevelSpace
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.builder import MinigridBuilder
from oel_envs.minigrid.edits import Mutation
from oel_envs.minigrid.level import MAX_SIDE, MinigridLevel
from oel_envs.minigrid.scene import Scene
from oel_envs.minigrid.suites import suite

_SIMPLEST_SIDE = 9


class MinigridSpace(LevelSpace[MinigridLevel]):
    """Samples rooms cut by walls and lava, with doors and keys, and uses no planner. Mutates levels of any size.

    Sides run from `min_size` to `max_size`, border included. In `parted_share` of the levels, the first line stands
    between the agent with the keys and the goal; in the others all lie anywhere. In `pickup_share` of them, the goal is
    to pick up a ball or a box. A builder has `builder_size` free cells a side, and `n_walls` single walls.
    """

    level_type = MinigridLevel

    def __init__(
        self,
        min_size: int = 5,
        max_size: int = 25,
        parted_share: float = 0.5,
        pickup_share: float = 0.05,
        n_edits: int = 3,
        builder_size: int = 13,
        n_walls: int = 10,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed=seed)
        self.min_size = check_int("min_size", min_size, 5, MAX_SIDE)
        self.max_size = check_int("max_size", max_size, self.min_size, MAX_SIDE)
        self.parted_share = check_float("parted_share", parted_share, 0, 1)
        self.pickup_share = check_float("pickup_share", pickup_share, 0, 1)
        self.n_edits = check_int("n_edits", n_edits, 1, MAX_SIDE**2)
        self.builder_size = check_int("builder_size", builder_size, 5, MAX_SIDE - 2)
        self.n_walls = check_int("n_walls", n_walls, 0, MAX_SIDE**2)

    def sample(self, rng: np.random.Generator | None = None) -> MinigridLevel:  # type: ignore[override]
        seed = int(self._rng(rng).random() * 2**53)
        cells, x, y, direction = _sampler()(seed, self.min_size, self.max_size, self.parted_share, self.pickup_share)
        return MinigridLevel.from_scene(Scene(cells, (x, y, direction)))

    def mutate(self, level: MinigridLevel, rng: np.random.Generator | None = None) -> MinigridLevel:
        """Make `n_edits` random edits, which `Mutation` lists. A lock comes and goes with its key."""
        mutation = Mutation(self.coerce(level).scene, self._rng(rng), self.min_size, self.max_size)
        for _ in range(self.n_edits):
            mutation.edit()
        return MinigridLevel.from_scene(mutation.scene())

    def simplest(self) -> MinigridLevel:
        """An empty room, to be crossed from the top left to the bottom right."""
        side = min(max(_SIMPLEST_SIDE, self.min_size), self.max_size)
        cells = c.walled_room(side, side)
        cells[-2, -2] = c.GREEN_GOAL
        return MinigridLevel.from_scene(Scene(cells, (1, 1, 0)))

    def describe(self, level: MinigridLevel) -> dict[str, float]:
        """Counts of inner cells, and from the quick search `solvable`, `shortest_path` (0 if none) and `needs_key`."""
        level = self.coerce(level)
        counts = np.bincount((level.scene.cells[1:-1, 1:-1] & c.KIND).ravel(), minlength=c.KIND + 1).tolist()
        return {
            "cells": float(sum(counts)),
            "walls": float(counts[c.WALL]),
            "lava": float(counts[c.LAVA]),
            "doors": float(sum(counts[kind] for kind in c.DOORS)),
            "locked_doors": float(counts[c.LOCKED_DOOR]),
            "solvable": float(level.solvable),
            "shortest_path": float(len(level.solution.actions or ())),
            "needs_key": float(level.solution.needs_key),
        }

    def is_solvable(self, level: MinigridLevel) -> bool | None:
        level = self.coerce(level)
        return None if level.solution.gave_up else level.solvable

    def builder(self, mode: str = "fixed") -> Builder:
        return MinigridBuilder(mode, self.builder_size, self.n_walls)

    def default_score(self, level: MinigridLevel) -> float:
        """The shortest path per inner cell; 0 if unsolvable."""
        numbers = self.describe(level)
        return numbers["shortest_path"] / numbers["cells"]

    def suite(self, name: str) -> dict[str, MinigridLevel]:
        check_choice("suite", name, self.suite_names)
        return dict(suite(name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MinigridSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in vars(self).items() if not name.startswith("_"))
        return f"MinigridSpace({settings})"


@cache
def _sampler() -> Callable[..., Any]:
    from oel_envs.minigrid.sampler import sample

    return sample
