"""The drawn levels of the suites. Released suites never change."""

import math

import numpy as np

from oel_envs.navigation.level import NavigationLevel

# Validation on the left, and test on the right. Robots go from A to B, B to A, C to D and D to C.
_DRAWINGS = {
    "room": """
        ###########   ###########
        #.........#   #.........#
        #.A.....C.#   #....A....#
        #.........#   #.........#
        #.........#   #.........#
        #.........#   #.C.....D.#
        #.........#   #.........#
        #.........#   #.........#
        #.D.....B.#   #....B....#
        #.........#   #.........#
        ###########   ###########
    """,
    "crossing": """
        ###########   ###########
        ####C..####   #####C.####
        ####...####   #####..####
        ####...####   #####..####
        #A........#   #A........#
        #........B#   #........B#
        ####...####   ###..######
        ####...####   ###..######
        ####...####   ###..######
        ####..D####   ###.D######
        ###########   ###########
    """,
    "corridor": """
        ###########   ###########
        ###########   #A..#######
        #..#####..#   #..C#######
        #A.#####.D#   #...#######
        #.........#   ##..#######
        #.........#   ##......###
        #C.#####.B#   ##......###
        #..#####..#   ######....#
        ###########   ######D...#
        ###########   ######...B#
        ###########   ###########
    """,
    "lay-by": """
        ###########   ###########
        ###########   #A......###
        #####.#####   ####.##.###
        #A.......B#   #######..##
        ###########   #######B###
        ###########   ###C#######
        #C.......D#   ##..#######
        ###..######   ###.##.####
        ###########   ###......D#
        ###########   ###########
        ###########   ###########
    """,
    "corner": """
        ###########   ###########
        #A.......##   #.........#
        #.C......##   #.........#
        #######..##   #..#####..#
        #######..##   #..#A..#..#
        #######..##   #..#..C#..#
        #######..##   #..#...#..#
        ###.D....##   #.........#
        ###B.....##   #.........#
        ###########   #D.......B#
        ###########   ###########
    """,
    "doorway": """
        ###########   ###########
        #....#....#   #....#....#
        #.A..#..D.#   #.A.....C.#
        #....#....#   #....#....#
        #.........#   #....#....#
        #.........#   ##.#####.##
        #....#....#   #....#....#
        #.C..#..B.#   #....#....#
        #....#....#   #.D.....B.#
        #....#....#   #....#....#
        ###########   ###########
    """,
}
_ROUTES = ("AB", "BA", "CD", "DC")


def drawn_levels(suite: str, num_robots: int) -> dict[str, NavigationLevel]:
    """Four levels of each drawing, which differ in their headings, and in their routes if not all are taken."""
    if num_robots > len(_ROUTES):
        return {}
    levels = {}
    for family, drawing in _DRAWINGS.items():
        rows = drawing.split()[suite == "test" :: 2]
        walls, cells = np.array([list(row) for row in rows]) == "#", "".join(rows)
        for number in range(len(_ROUTES)):
            first = number - number % 2 if num_robots == 2 else number  # A pair always meets head on.
            routes = (2 * _ROUTES)[first : first + num_robots]
            starts, goals = ([cells.index(route[end]) for route in routes] for end in (0, 1))
            headings = [((number + robot) % 4 - 2) * math.pi / 2 for robot in range(num_robots)]
            levels[f"{family}/{number + 1}"] = NavigationLevel.from_cells(walls, starts, headings, goals)
    return levels
