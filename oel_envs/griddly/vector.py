"""Griddly's native vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.griddly.env import GriddlyEnv
from oel_envs.griddly.level import GriddlyLevel
from oel_envs.levels.batched import BatchedLevelEnv


class GriddlyVectorEnv(BatchedLevelEnv):
    """Many games, stepped in one tight loop. Other keywords are those of `GriddlyEnv`."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._rules = GriddlyEnv(**kwargs)
        super().__init__(self._rules, num_envs, autoreset_mode, max_episode_steps)
        self._boards = [self._rules.new_board() for _ in range(num_envs)]
        self._moves, self._steps = list(self._boards[0].moves), np.zeros(num_envs, np.int64)
        self._views = np.zeros((num_envs, *(self.single_observation_space.shape or ())), np.uint8)
        self._windows: list[Any] = [None] * num_envs

    def _start(self, index: int, level: GriddlyLevel, rng: np.random.Generator) -> None:
        self._boards[index].start(level, int(rng.integers(2**32)))
        view = self._boards[index].view()
        self._views[index], self._steps[index] = 0, 0
        self._windows[index] = self._views[index, : len(view), : view.shape[1]].T  # In the engine's order of axes.
        self._windows[index][:] = view.T

    def _advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, is_success = np.zeros(self.num_envs), np.zeros_like(moving), np.zeros_like(moving)
        if actions.ndim > 1:
            actions = actions[:, 0] * self._rules.sizes[1] + actions[:, 1]
        self._steps += moving
        for index, action in zip(moving.nonzero()[0].tolist(), actions[moving].tolist(), strict=True):
            board = self._boards[index]
            reward, is_over, info = board.player.step_multi(self._moves[action], True)
            self._windows[index][:] = board.player.observe()
            if is_over:
                terminated[index] = True
                rewards[index], is_success[index] = self._rules.last_pay(board, reward, info, int(self._steps[index]))
            elif reward and not self._rules.pays_as_watts:
                rewards[index] = reward
        return rewards, terminated, moving & (self._steps >= self._rules.max_steps), is_success

    def _observe(self) -> np.ndarray:
        return self._views.copy()

    def _render(self, index: int) -> Any:
        return self._rules.render_board(self._boards[index], self.render_mode)
