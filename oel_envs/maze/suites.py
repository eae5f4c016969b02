"""The fixed suites: tune on "validation", report on "test". Released suites never change."""

from functools import cache
from itertools import count

from oel_envs.errors import check_choice
from oel_envs.levels.space import SUITES
from oel_envs.maze.generators import corridors, crossing, labyrinth, loops, perfect, rooms
from oel_envs.maze.level import MazeLevel

GENERATORS = (rooms, labyrinth, perfect, corridors, crossing, loops)
SIDES = (15, 21)
LEVELS_PER_FAMILY = 8


def suite(name: str) -> dict[str, MazeLevel]:
    """96 mazes named as in "perfect-21/3". No maze is in both suites."""
    check_choice("suite", name, SUITES)
    return dict(_suites()[name])


@cache
def _suites() -> dict[str, dict[str, MazeLevel]]:
    suites: dict[str, dict[str, MazeLevel]] = {name: {} for name in SUITES}
    used = set()
    for generator in GENERATORS:
        for side in SIDES:
            candidates = (generator(side, seed=seed) for seed in count())
            for name in SUITES:
                for number in range(1, LEVELS_PER_FAMILY + 1):
                    level = next(level for level in candidates if _layout(level) not in used)
                    used.add(_layout(level))
                    suites[name][f"{generator.__name__}-{side}/{number}"] = level
    return suites


def _layout(level: MazeLevel) -> tuple[object, ...]:
    """Mazes that differ only in the agent's direction count as the same."""
    return level.walls.tobytes(), level.start, level.goal
