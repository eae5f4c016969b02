"""One game in play on the engine."""

import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError
from oel_envs.griddly.engine import compiled_rules
from oel_envs.griddly.game import Game
from oel_envs.griddly.level import FLOOR, GriddlyLevel


class Board:
    """Give it only levels that the game has checked. `player` is the engine's own, for callers in a hurry."""

    def __init__(self, game: Game, level: GriddlyLevel) -> None:
        self.game, self._level, self._seed = game, level, 0
        rules = compiled_rules(game.text)
        try:
            self._process = rules.create_game("Vector")
            self._process.load_level_string(_engine_text(level))
            self.player = self._process.register_player("Player", "Vector")
            self._process.init(False)
            self.start(level, 0)
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(f"Griddly cannot start the game: {error}") from None

        inputs = rules.get_action_input_mappings()
        ids = [sorted(map(int, inputs[name]["InputMappings"])) for name in rules.get_action_names()]
        if not any(ids):
            raise InputError("the game gives its player no action")
        sizes = [len(ids)] * (len(ids) > 1) + [1 + max(itertools.chain(*ids))]
        self.action_space = spaces.Discrete(sizes[0]) if len(ids) == 1 else spaces.MultiDiscrete(sizes)
        self.moves = np.array(list(itertools.product(*map(range, sizes))), np.int32)[:, None]
        """Every action as the engine takes it, in order. The first does nothing."""
        self.useful_moves = [move for move in self.moves if move[0, -1] in ids[move[0, 0] if len(ids) > 1 else 0]]

    def start(self, level: GriddlyLevel, seed: int) -> None:
        if level != self._level:
            self._process.load_level_string(_engine_text(level))
        self._level, self._seed = level, seed
        self._process.seed(seed)  # Unseeded games would share one random stream.
        self._process.reset()

    def view(self) -> np.ndarray:
        """What the player sees, indexed [y, x, channel]. The engine's next call overwrites it."""
        return np.asarray(self.player.observe()).T

    def whole_view(self) -> np.ndarray:
        return np.asarray(self._process.observe()).T

    def is_degenerate(self) -> bool:
        """Whether the level was over before it began: doing nothing wins it, or ends it unpaid. This restarts it."""
        self.start(self._level, self._seed)
        reward, is_over, info = self.player.step_multi(self.moves[0], True)
        return bool(is_over and (is_win(info) or not reward))

    def characters(self) -> np.ndarray:
        """The present state as map characters. An object without one shows its initial, and the avatar lies on top."""
        channels, names = self.whole_view(), self._process.get_object_names()
        cells = np.full(channels.shape[:2], ord(FLOOR), np.uint8)
        for name in sorted(names, key=lambda name: name == self.game.avatar):
            cells[channels[..., names.index(name)] > 0] = min(ord(self.game.characters.get(name, name[0])), 126)
        return cells


def is_win(info: dict[str, Any]) -> bool:
    return "Win" in info.get("PlayerResults", {}).values()


def _engine_text(level: GriddlyLevel) -> str:
    """Without spaces a digit would be read as a player's number, and without a last newline the width is wrong."""
    return "".join(" ".join(row) + "\n" for row in level.rows)
