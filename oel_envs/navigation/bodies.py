"""When a robot's square touches a wall or another robot. Plain arithmetic, which the rules compile."""

from typing import Any

import numpy as np

float32: Any = np.float32  # To a type checker, its values would be no floats.
HALF_SIDE, GOAL_RADIUS = float32(0.25), float32(0.3)


def touches_box(
    x: float, y: float, cos: float, sin: float, left: float, top: float, right: float, bottom: float
) -> bool:
    """Whether no side of either shape separates the robot at (x, y), turned by (cos, sin), from the box."""
    reach = HALF_SIDE * (abs(cos) + abs(sin))
    if x + reach < left or x - reach > right or y + reach < top or y - reach > bottom:
        return False
    to_x, to_y = (left + right) / 2 - x, (top + bottom) / 2 - y
    half_width, half_height = (right - left) / 2, (bottom - top) / 2
    ahead = abs(to_x * cos + to_y * sin) - half_width * abs(cos) - half_height * abs(sin)
    aside = abs(to_y * cos - to_x * sin) - half_width * abs(sin) - half_height * abs(cos)
    return bool(max(ahead, aside) <= HALF_SIDE)


def touches_robot(to_x: float, to_y: float, cos: float, sin: float, other_cos: float, other_sin: float) -> bool:
    """The same for two robots, of which the other stands (to_x, to_y) away."""
    reach = HALF_SIDE * (1 + abs(cos * other_cos + sin * other_sin) + abs(cos * other_sin - sin * other_cos))
    by_own_sides = max(abs(to_x * cos + to_y * sin), abs(to_y * cos - to_x * sin))
    by_other_sides = max(abs(to_x * other_cos + to_y * other_sin), abs(to_y * other_cos - to_x * other_sin))
    return bool(max(by_own_sides, by_other_sides) <= reach)
