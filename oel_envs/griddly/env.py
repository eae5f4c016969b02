"""`oel/Griddly-v0` and `oel/GriddlyMaze-v0`."""

from os import PathLike
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from oel_envs.errors import check_choice
from oel_envs.griddly.board import Board, is_win
from oel_envs.griddly.level import GriddlyLevel, draw_cells
from oel_envs.griddly.space import GriddlySpace
from oel_envs.levels import LevelEnv
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelLike

_INT64 = np.dtype(np.int64)


class GriddlyEnv(LevelEnv[GriddlyLevel]):
    """Play a single-agent Griddly game: one of `oel list`, or a GDY file.

    ## Actions and observations
    Griddly's actions: an input's id, where 0 does nothing; or (action type, id) in a game with several types.
    In a game with no avatar, the x and y of the piece that acts come first.
    The observation is the engine's Vector view, indexed [y, x, object], with objects in alphabetical order.
    ## Rewards and episode end
    The game's own rewards; or with `reward="watts"`, `1 - steps / max_steps` for a win and its negative for a loss.
    A level that is over before it begins pays 0 and is no success. Running out of steps truncates.
    ## Levels
    Other keywords (`width`, `height`, `counts`) go to the level space.
    """

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 10}  # noqa: RUF012
    draws_whole_level = True
    level_space: GriddlySpace
    game, reward = Fixed(), Fixed()
    width, height, counts = Fixed("level_space.width"), Fixed("level_space.height"), Fixed("level_space.counts")

    def __init__(
        self,
        game: str | PathLike[str] = "zelda",
        reward: Literal["game", "watts"] = "game",
        max_steps: int = 500,
        level: LevelLike | None = None,
        render_mode: str | None = None,
        **space_kwargs: Any,
    ) -> None:
        check_choice("reward", reward, ["game", "watts"])
        super().__init__(GriddlySpace(game, **space_kwargs), max_steps=max_steps, level=level, render_mode=render_mode)
        self.game, self.reward, self.pays_as_watts = game, reward, reward == "watts"
        self._board = self.new_board()
        shape, rules = self._board.view().shape, self.level_space.game
        self._shape = shape if rules.has_own_view else (*self.level_space.largest[::-1], shape[2])
        self.observation_space = spaces.Box(0, 255 if rules.shows_variables else 1, self._shape, np.uint8)
        self.action_space = self._board.action_space
        self.sizes = self._board.sizes
        self._moves: dict[Any, np.ndarray] = {
            int(move[0, 0]) if move.size == 1 else move.astype(_INT64).tobytes(): move for move in self._board.moves
        }

    def new_board(self) -> Board:
        return Board(self.level_space.game, self.level_space.simplest(), self.level_space.largest)

    def start(self, level: GriddlyLevel) -> np.ndarray:
        self._board = self._board or self.new_board()
        self._board.start(level, int(self.np_random.integers(2**32)))
        height, width, _ = self._board.view().shape
        self._padded = np.zeros(self._shape, np.uint8)
        self._window = None if (height, width) == self._shape[:2] else self._padded[:height, :width].T
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The usual case, inlined: the general checks would cost as much as the engine's step."""
        kind = type(action)
        if kind is np.ndarray and action.dtype is _INT64 and action.ndim == 1:
            move = self._moves.get(action.tobytes())
        else:
            move = self._moves.get(action) if kind is int or kind is np.int64 else None
        is_usual = self._level is not None and self._ending is None and self.steps_taken < self._max_steps
        if move is None or not is_usual or self.render_mode == "human":
            return super().step(action)
        observation, reward, is_over, is_success = self._play(move)
        self.steps_taken += 1
        if is_over:
            self._ending = observation, is_success
        info = {"level_id": self._level_id, "is_success": is_success}
        return observation, reward, is_over, self.steps_taken >= self._max_steps, info

    def advance(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        return self._play(self._board.moves[np.ravel_multi_index(np.ravel(action), self.sizes)])

    def last_pay(self, board: Board, reward: float, info: dict[str, Any], steps: int) -> tuple[float, bool]:
        """The reward and `is_success` of the step on which the engine ended the game."""
        if steps == 1 and board.is_degenerate():
            return 0.0, False
        won = is_win(info)
        return (1 if won else -1) * (1 - steps / self.max_steps) if self.pays_as_watts else float(reward), won

    def keys(self) -> dict[str, Any]:
        """Griddly numbers its usual inputs left, up, right, down. Any further ones get the digits."""
        if self.level_space.game.avatar is None:
            return {}
        names = ["space", "left", "up", "right", "down"][
            : min(5, 1 + sum(not m[0, :-1].any() for m in self._board.useful_moves))
        ]
        moves = [move.squeeze().tolist() for move in (self._board.moves[0], *self._board.useful_moves)]
        return dict(zip([*names, *"1234567890"], moves, strict=False))

    def draw(self) -> np.ndarray:
        return self.render_board(self._board, "rgb_array")

    def render(self) -> Any:
        if self.render_mode == "ansi" and self._level is not None:
            return self.render_board(self._board, "ansi")
        return super().render()

    @staticmethod
    def render_board(board: Board, mode: str | None) -> Any:
        cells = board.characters()
        return GriddlyLevel.from_cells(cells).to_text() if mode == "ansi" else draw_cells(cells)

    def __getstate__(self) -> dict[str, Any]:
        """The engine's games cannot be copied, so a copy keeps its settings and its pin but must be reset."""
        return vars(self) | {"_board": None, "_level": None}

    def _play(self, move: np.ndarray) -> tuple[np.ndarray, float, bool, bool]:
        reward, is_over, info = self._board.player.step_multi(move, True)
        observation = self._observe()
        if not is_over:
            return observation, 0.0 if self.pays_as_watts else float(reward), False, False
        reward, won = self.last_pay(self._board, reward, info, self.steps_taken + 1)
        return observation, reward, True, won

    def _observe(self) -> np.ndarray:
        if self._window is None:
            return np.array(self._board.player.observe()).T
        self._window[...] = self._board.player.observe()
        return self._padded.copy()
