"""Sampling, mutating and describing the levels of a Griddly game."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from oel_envs.errors import InputError, LevelError, check_choice, check_int
from oel_envs.griddly.game import Game, load_game
from oel_envs.griddly.level import MAX_SIDE, GriddlyLevel, draw_cells
from oel_envs.griddly.notation import FLOOR
from oel_envs.griddly.search import distance_to_farthest, search
from oel_envs.grids.builder import GridBuilder, Piece
from oel_envs.levels import Builder, LevelSpace
from oel_envs.levels.space import SUITES, LevelLike

_EMPTY, _STACK = ord(FLOOR), 0
_SUITE_SIZE, _SUITE_DRAWS, _STEPS_PER_DRAW = 64, 4096, 4000
_SUITE_WORK = 30_000_000  # Steps of search times cells: a few seconds.
_SUITES: dict[tuple[Game, str, str], dict[str, GriddlyLevel]] = {}


class GriddlySpace(LevelSpace[GriddlyLevel]):
    """Levels of `width` x `height`, with each object's count in its range of `counts`, inside the game's usual border.

    By default the size is that of the game's first level, and the ranges follow its own levels.
    """

    level_type = GriddlyLevel

    def __init__(
        self,
        game: str | PathLike[str],
        width: int | None = None,
        height: int | None = None,
        counts: Mapping[str, int | Sequence[int]] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed=seed)
        self.game, self._name = load_game(game), str(game)
        own = self.game.levels
        if not own and None in (width, height):
            raise InputError(f"{game} has no playable level of its own to take a size from: give width and height")
        self.width = check_int("width", own[0].width if width is None else width, 3, MAX_SIDE)
        self.height = check_int("height", own[0].height if height is None else height, 3, MAX_SIDE)
        self.largest = (
            max(level.width for level in own) if width is None else self.width,
            max(level.height for level in own) if height is None else self.height,
        )
        """The size that a view of the whole level is padded to."""
        self.wall = _usual_border(own)
        """The character of the border, if the game has one."""
        self.blank = np.full((self.height, self.width), ord(self.wall or FLOOR), np.uint8)
        self._inside(self.blank)[:] = _EMPTY
        self.counts = self._usual_counts() | self._checked_counts({} if counts is None else counts)
        """The fewest and most of each object inside the border, the avatar first."""
        if not self.counts:
            raise InputError(f"{game} has no object with a MapCharacter, so no level can be made for it")
        self._codes = np.array([ord(self.game.characters[name]) for name in self.counts], np.uint8)
        self._lows, self._highs = np.array(list(self.counts.values())).T
        if self._lows.sum() > (room := self._inside(self.blank).size):
            raise InputError(f"counts asks for at least {self._lows.sum()} objects, but there is room for {room}")

    def sample(self, rng: np.random.Generator | None = None) -> GriddlyLevel:  # type: ignore[override]
        """Each count is uniform in its range, as far as there is room, and each place is uniform."""
        rng, cells = self._rng(rng), self.blank.copy()
        inside = self._inside(cells)
        extras = rng.permutation(self._codes.repeat(rng.integers(self._highs - self._lows + 1)))
        objects = np.concatenate([self._codes.repeat(self._lows), extras])[: inside.size]
        inside.flat[rng.permutation(inside.size)[: len(objects)]] = objects
        return GriddlyLevel.from_cells(cells)

    def mutate(self, level: GriddlyLevel, rng: np.random.Generator | None = None) -> GriddlyLevel:
        """PINSKY's edits: add (50%), remove or move an object of a random kind, then go on with even odds.

        A moved object keeps its direction and its owner. Stacks stay as they are.
        """
        rng, level = self._rng(rng), self.coerce(level)
        cells, details = level.cells.copy(), np.full(level.cells.shape, "", object)
        for x, y, cell in level.details:
            details[y, x] = cell
        for x, y, _ in (stacked := level.stacked()):
            cells[y, x] = _STACK
        inside, inner_details = self._inside(cells), self._inside(details)
        in_stacks = (self._census(level) - np.bincount(inside.ravel(), minlength=128))[self._codes]
        for _ in range(rng.geometric(0.5)):
            free, loose = np.flatnonzero(inside == _EMPTY), np.bincount(inside.ravel(), minlength=128)[self._codes]
            can_add = (loose + in_stacks < self._highs) & (len(free) > 0)
            can_add[0] &= self.game.avatar is None  # The avatar may stand in the border of a level made by hand.
            can_remove = (loose > 0) & (loose + in_stacks > self._lows)
            allowed = np.stack([can_add, can_remove, (loose > 0) & (len(free) > 0)])
            if not (chances := np.array([2, 1, 1]) * allowed.any(1)).any():
                break
            edit = rng.choice(3, p=chances / chances.sum())
            code, adds, removes, detail = rng.choice(self._codes[allowed[edit]]), edit != 1, edit != 0, ""
            if removes:
                place = rng.choice(np.flatnonzero(inside == code))
                detail, inside.flat[place], inner_details.flat[place] = inner_details.flat[place], _EMPTY, ""
            if adds:
                place = rng.choice(free)
                inside.flat[place], inner_details.flat[place] = code, detail
        child = GriddlyLevel.from_cells(np.where(cells == _STACK, level.cells, cells) if stacked else cells)
        if level.details:
            child = replace(child, details=tuple((x, y, details[y, x]) for y, x in np.argwhere(details).tolist()))
        return child

    def simplest(self) -> GriddlyLevel:
        """The fewest objects allowed, evenly spread from the avatar at the top left."""
        cells, objects = self.blank.copy(), self._codes.repeat(self._lows)
        inside = self._inside(cells)
        inside.flat[np.linspace(0, inside.size - 1, len(objects)).round().astype(int)] = objects
        return GriddlyLevel.from_cells(cells)

    def describe(self, level: GriddlyLevel) -> dict[str, float]:
        """Each object's count, and the `shortest_path` in cells to the farthest one (0 if any is walled off)."""
        level = self.coerce(level)
        counts = dict(zip(self.counts, self._census(level)[self._codes].astype(float).tolist(), strict=True))
        counts.pop(self.game.avatar or "", None)
        return counts | {"shortest_path": float(distance_to_farthest(level, self.game.pieces, self.wall))}

    def is_solvable(self, level: GriddlyLevel) -> bool | None:
        """Whether a bounded search, played on the engine, finds a win. In our maze a search of the grid is exact."""
        level = self.coerce(level)
        if self.game.is_our_maze:
            return distance_to_farthest(level, self.game.pieces, self.game.characters["wall"]) > 0
        return search(self.game, level)[0] or (None if level in self.game.levels else False)  # Trust its authors.

    def builder(self, mode: str = "fixed") -> Builder:
        pieces = [Piece(ord(self.game.characters[name]), *ends) for name, ends in self.counts.items()]
        return GridBuilder(mode, self.blank, _EMPTY, pieces, GriddlyLevel.from_cells, draw_cells)

    def default_score(self, level: GriddlyLevel) -> float:
        """The described shortest path per cell."""
        return self.describe(level)["shortest_path"] / (level.width * level.height)

    def suite(self, name: str) -> dict[str, GriddlyLevel]:
        """Up to 64 samples that a short search wins. In a game where it wins none, the game's own levels."""
        check_choice("suite", name, SUITES)
        if (key := (self.game, repr(self), name)) not in _SUITES:
            _SUITES[key] = self._won_samples(np.random.default_rng(list(name.encode())))
        own = {f"own/{number}": level for number, level in enumerate(self.game.levels, 1) if level in self}
        if not (_SUITES[key] or own):
            raise InputError(f"there is no {name} suite: a search won no sample of {self!r}")
        return dict(_SUITES[key] or own)

    def coerce(self, level: LevelLike) -> GriddlyLevel:
        level = super().coerce(level)
        self.game.check(level)
        if not self.game.has_own_view and (level.width > self.largest[0] or level.height > self.largest[1]):
            raise LevelError(
                f"the level is {level.width}x{level.height}, but the player sees {self.largest[0]}x{self.largest[1]}: "
                "give a larger width and height"
            )
        return level

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GriddlySpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return f"GriddlySpace({self._name!r}, width={self.width}, height={self.height}, counts={self.counts})"

    def _won_samples(self, rng: np.random.Generator) -> dict[str, GriddlyLevel]:
        won: dict[str, GriddlyLevel] = {}
        steps_left = _SUITE_WORK // self.blank.size
        for _ in range(_SUITE_DRAWS):
            if len(won) < _SUITE_SIZE and steps_left > 0 and self.describe(level := self.sample(rng))["shortest_path"]:
                is_won, steps = (True, 0) if self.game.is_our_maze else search(self.game, level, _STEPS_PER_DRAW)
                steps_left -= steps
                if is_won:
                    won[f"random/{len(won) + 1}"] = level
        return won

    def _inside(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.wall is None else cells[1:-1, 1:-1]

    def _census(self, level: GriddlyLevel) -> np.ndarray:
        """How many of each character stand inside the border, stacked or not, by its code."""
        census, margin = np.bincount(self._inside(level.cells).ravel(), minlength=128), self.wall is not None
        for x, y, character in level.stacked():
            census[ord(character)] += margin <= x < level.width - margin and margin <= y < level.height - margin
        return census

    def _usual_counts(self) -> dict[str, tuple[int, int]]:
        """At least one of what every level has, and up to the highest density in any. What is unique stays so."""
        censuses, room = [self._census(level) for level in self.game.levels], self._inside(self.blank).size
        sizes = [self._inside(level.cells).size for level in self.game.levels]
        counts = {} if self.game.avatar is None else {self.game.avatar: (1, 1)}
        for name, character in self.game.characters.items():
            found = [int(census[ord(character)]) for census in censuses] or [1]
            most = max(found)
            if most > 1:
                densest = max(count / size for count, size in zip(found, sizes, strict=True) if count)
                most = max(1, round(densest * room))
            counts.setdefault(name, (int(all(found) and character != self.wall), most))
        return counts

    def _checked_counts(self, counts: Any) -> dict[str, tuple[int, int]]:
        if not isinstance(counts, Mapping):
            raise InputError(f"counts must map object names to a count or to [fewest, most], got {counts!r}")
        checked = {}
        for name, ends in counts.items():
            check_choice("an object in counts", name, self.game.characters)
            low, high = ends if isinstance(ends, list | tuple) and len(ends) == 2 else (ends, ends)
            low = check_int(f"the count of {name}", low, 0, MAX_SIDE**2)
            checked[name] = low, check_int(f"the highest count of {name}", high, low, MAX_SIDE**2)
        if self.game.avatar and checked.get(self.game.avatar, (1, 1)) != (1, 1):
            raise InputError(f"a level has exactly one {self.game.avatar}")
        return checked


def _usual_border(levels: Sequence[GriddlyLevel]) -> str | None:
    """The object that makes up most of the levels' outermost cells, if one does."""
    edge = "".join(level.rows[0] + level.rows[-1] + "".join(row[0] + row[-1] for row in level.rows) for level in levels)
    commonest = Counter(edge).most_common(1)
    return next((cell for cell, count in commonest if cell != FLOOR and count > 0.6 * len(edge)), None)
