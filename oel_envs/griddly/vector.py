"""Griddly's native vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.griddly.env import GriddlyEnv
from oel_envs.griddly.level import GriddlyLevel
from oel_envs.levels import BatchedLevelEnv


class GriddlyVectorEnv(BatchedLevelEnv):
    """Many games, stepped in one tight loop. Other keywords are those of `GriddlyEnv`."""

    max_envs = 4096  # Each is a whole game of the engine.
    template: GriddlyEnv

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(GriddlyEnv(**kwargs), num_envs, autoreset_mode, max_episode_steps)
        self._boards: list[Any] = [None] * num_envs
        self._moves, self._steps = list(self.template.new_board().moves), np.zeros(num_envs, np.int64)
        self._views = np.zeros((num_envs, *(self.single_observation_space.shape or ())), np.uint8)
        self._windows: list[Any] = [None] * num_envs

    def __getstate__(self) -> dict[str, Any]:
        """The engine's games cannot be copied, so a copy keeps its settings and its pins but must be reset."""
        return vars(self) | {"_boards": [None] * self.num_envs, "_windows": [None] * self.num_envs, "_started": False}

    def start(self, index: int, level: GriddlyLevel, rng: np.random.Generator) -> None:
        self._boards[index] = self._boards[index] or self.template.new_board()
        self._boards[index].start(level, int(rng.integers(2**32)))
        view = self._boards[index].view()
        self._views[index], self._steps[index] = 0, 0
        self._windows[index] = self._views[index, : len(view), : view.shape[1]].T  # In the engine's order of axes.
        self._windows[index][:] = view.T

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, is_success = np.zeros(self.num_envs), np.zeros_like(moving), np.zeros_like(moving)
        if actions.ndim > 1:
            actions = np.asarray(np.ravel_multi_index(tuple(actions.T), self.template.sizes))
        self._steps += moving
        for index, action in zip(moving.nonzero()[0].tolist(), actions[moving].tolist(), strict=True):
            board = self._boards[index]
            reward, is_over, info = board.player.step_multi(self._moves[action], True)
            self._windows[index][:] = board.player.observe()
            if is_over:
                terminated[index] = True
                rewards[index], is_success[index] = self.template.last_pay(board, reward, info, int(self._steps[index]))
            elif reward and not self.template.pays_as_watts:
                rewards[index] = reward
        return rewards, terminated, moving & (self._steps >= self.template.max_steps), is_success

    def observe(self) -> np.ndarray:
        return self._views.copy()

    def draw(self, index: int) -> Any:
        return self.template.render_board(self._boards[index], self.render_mode)
