"""Turning and moving bodies."""

import math

import numpy as np

from oel_envs.walker.batched.layout import HALF, ONE, Record, f32, inline

_TURN, _PER_TURN = f32(2 * math.pi), f32(1 / (2 * math.pi))
_SIN = tuple(f32((-1) ** term / math.factorial(2 * term + 1)) for term in range(6))
_COS = tuple(f32((-1) ** term / math.factorial(2 * term)) for term in range(7))
_MAX_MOVE, _MAX_TURN = f32(2), f32(math.pi / 2)


@inline
def cos_sin(angle: float) -> tuple[float, float]:
    """By series for half the angle, since calls to the C library would keep loops from vectorising."""
    x = HALF * (angle - _TURN * np.floor(angle * _PER_TURN + HALF))
    xx = x * x
    sin = x * (_SIN[0] + xx * (_SIN[1] + xx * (_SIN[2] + xx * (_SIN[3] + xx * (_SIN[4] + xx * _SIN[5])))))
    cos = _COS[0] + xx * (_COS[1] + xx * (_COS[2] + xx * (_COS[3] + xx * (_COS[4] + xx * (_COS[5] + xx * _COS[6])))))
    return cos * cos - sin * sin, (sin + sin) * cos


@inline
def rotate(cos: float, sin: float, x: float, y: float) -> tuple[float, float]:
    return cos * x - sin * y, sin * x + cos * y


@inline
def clamp(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@inline
def place(body: Record, lane: int, x: float, y: float, angle: float) -> None:
    body.x[lane], body.y[lane], body.angle[lane] = x, y, angle
    body.cos[lane], body.sin[lane] = cos_sin(angle)


@inline
def coast(body: Record, lane: int, seconds: float) -> None:
    """Move on at the present velocity, slowed to Box2D's limits for one step, and remember where from."""
    distance = seconds * np.sqrt(body.vx[lane] * body.vx[lane] + body.vy[lane] * body.vy[lane])
    turn = seconds * abs(body.spin[lane])
    slowed = _MAX_MOVE / distance if distance > _MAX_MOVE else ONE
    body.vx[lane] *= slowed
    body.vy[lane] *= slowed
    body.spin[lane] *= _MAX_TURN / turn if turn > _MAX_TURN else ONE
    x, y, angle = body.x[lane], body.y[lane], body.angle[lane]
    body.old_x[lane], body.old_y[lane], body.old_angle[lane] = x, y, angle
    place(body, lane, x + seconds * body.vx[lane], y + seconds * body.vy[lane], angle + seconds * body.spin[lane])
