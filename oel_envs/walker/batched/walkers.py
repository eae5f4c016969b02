"""The batched backend as Python sees it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oel_envs.compiled import always_called_alike
from oel_envs.walker import model
from oel_envs.walker.batched import layout
from oel_envs.walker.batched.courses import compile_terrain
from oel_envs.walker.batched.stepping import Outcome, Scratch, State, step, touch
from oel_envs.walker.terrain import Terrain

_touch, _step = always_called_alike(touch), always_called_alike(step)


class BatchedWalkers:
    """`count` walkers, with the methods of `Box2DWalkers`."""

    def __init__(self, count: int) -> None:
        self.state = State(
            walkers=np.zeros(count, layout.WALKER),
            parts=np.zeros((count, layout.PARTS), layout.PART),
            joints=np.zeros((count, layout.JOINTS), layout.JOINT),
            courses=np.zeros(count, layout.COURSE),
            shapes=np.zeros((count, layout.MAX_SHAPES), layout.SHAPE),
            observations=np.zeros((count, 24), np.float32),
        )
        self._scratch = _new_scratch(count)
        self._terrains: list[Terrain | None] = [None] * count
        self._any_new = False

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._scratch = _new_scratch(len(self._terrains))  # A copy of it would not be aligned.

    def start(self, index: int, terrain: Terrain, push: float, shift: Sequence[float] = (0, 0)) -> None:
        """The reset's own step waits for the next call, where it shares the lanes with the other walkers."""
        state = self.state
        if terrain is not self._terrains[index]:
            course, shapes = compile_terrain(terrain)
            # As bytes: NumPy copies records field by field.
            state.courses[index], self._terrains[index] = course[0], terrain
            state.shapes[index, : len(shapes)].view(np.uint8)[:] = shapes.view(np.uint8)
        state.walkers[index] = 0, push, True, False
        state.parts[index].view(np.uint8)[:], state.joints[index].view(np.uint8)[:] = _START.view(np.uint8), 0
        state.parts["x"][index] += shift[0]
        state.parts["y"][index] += shift[1]
        self._any_new = True

    def step(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        outcome = Outcome(np.zeros(len(moving)), np.zeros(len(moving), bool), np.zeros(len(moving), bool))
        if self._any_new:
            is_new = self.state.walkers["is_new"]
            if (is_new & moving).any():
                self.observe()
            moving, self._any_new = moving | is_new, False
        members = moving.nonzero()[0]
        _touch(self.state, self._scratch, members, crowding := np.empty(len(members), np.int16))
        # All lanes pay for the most contacts that any of them has, so like goes with like.
        members, actions = members[crowding.argsort(kind="stable")], np.ascontiguousarray(actions, np.float32)
        _step(self.state, self._scratch, members, actions, outcome)
        return outcome

    def observe(self) -> np.ndarray:
        if self._any_new:
            self.step(np.zeros((len(self._terrains), 4), np.float32), np.zeros(len(self._terrains), bool))
        return self.state.observations.copy()

    def poses(self, index: int) -> list[tuple[float, float, float]]:
        parts = self.state.parts[index]
        origins = parts["x"] + 1j * parts["y"] - np.exp(1j * parts["angle"]) * (layout.CENTRES @ [1, 1j])
        return list(zip(origins.real.tolist(), origins.imag.tolist(), parts["angle"].tolist(), strict=True))


def _new_scratch(count: int) -> Scratch:
    contacts = np.zeros((-(-count // layout.LANES), layout.PARTS, layout.MAX_CONTACTS), layout.CONTACT_LANES)
    return Scratch(_new_lanes(), _new_lanes(), _aligned((1,), layout.LIDAR), layout.OUTLINES, contacts)


def _new_lanes() -> layout.Lanes:
    return layout.Lanes(
        members=np.zeros(layout.LANES, np.int64),
        bodies=_aligned((layout.PARTS,), layout.BODY_LANES),
        joints=_aligned((layout.JOINTS,), layout.JOINT_LANES),
        contacts=_aligned((layout.PARTS + 1, layout.MAX_CONTACTS), layout.CONTACT_LANES),  # The last is for impacts.
        counts=np.zeros(layout.PARTS, np.int64),
        progress=_aligned((1,), layout.PROGRESS_LANES),
    )


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line, so that no SIMD load straddles two."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def _starting_parts() -> np.ndarray:
    parts = np.zeros(layout.PARTS, layout.PART)
    parts["angle"] = [part.angle for part in model.PARTS]
    # Only the hull's centre is off its origin, and the hull starts level.
    parts["x"], parts["y"] = (np.array([part.position for part in model.PARTS]) + layout.CENTRES).T
    return parts


_START = _starting_parts()
