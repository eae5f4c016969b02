"""A ready level space for games on a grid."""

import json
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from oel_envs.errors import InputError, LevelError, check_int
from oel_envs.grids.builder import GridBuilder, Piece
from oel_envs.grids.tile_level import MAX_SIDE, TileLevel, tile_level_type
from oel_envs.levels import Builder, LevelSpace
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelLike

_WALL, _AGENT = b"#A"
_NEW_SPACE = "make a new GridSpace"


class GridSpace(LevelSpace[TileLevel]):
    """Levels of `width` x `height` characters, which include a border of `#`. Floor is `.`.

    `tiles` gives each character's fewest and most inside the border, as in `{"#": (0, 24), "A": (1, 1)}`. The
    characters of one key come in equal numbers: `"KD": (1, 3)` has a key for each door. `shared` names the character
    of two tiles on one cell: with `{"a": "AG"}` an `A` may stand on a `G`. A mutation makes `n_edits` edits.
    """

    suite_size = 128
    kind, width, height = Fixed(advice=_NEW_SPACE), Fixed(advice=_NEW_SPACE), Fixed(advice=_NEW_SPACE)
    tiles, shared = Fixed(advice=_NEW_SPACE), Fixed(advice=_NEW_SPACE)

    def __init__(
        self,
        kind: str,
        width: int,
        height: int,
        tiles: Mapping[str, Sequence[int]],
        shared: Mapping[str, str] | None = None,
        n_edits: int = 3,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed=seed)
        self.kind, floor = kind, tile_level_type(kind).floor
        self.width, self.height = check_int("width", width, 3, MAX_SIDE), check_int("height", height, 3, MAX_SIDE)
        self.tiles, self.shared = _checked(tiles, {} if shared is None else shared, floor, (width - 2) * (height - 2))
        self.n_edits = check_int("n_edits", n_edits, 1, MAX_SIDE**2)
        self._floor = ord(floor)
        self._blank = np.pad(np.full((height - 2, width - 2), self._floor, np.uint8), 1, constant_values=_WALL)
        self._known = "".join(dict.fromkeys(["#", floor, *"".join(self.tiles), *self.shared]))
        # For each tile, what a cell becomes when the tile comes or goes; 0 where it cannot.
        self._with = {tile: np.zeros(256, np.uint8) for tile in "".join(self.tiles)}
        self._without = {tile: np.zeros(256, np.uint8) for tile in self._with}
        for tile in self._with:
            pairs = {both: parts.replace(tile, "") for both, parts in self.shared.items() if tile in parts}
            for after, before in (pairs | {tile: floor}).items():
                self._with[tile][ord(before)], self._without[tile][ord(after)] = ord(after), ord(before)
        self._holders = {tile: np.flatnonzero(table).tolist() for tile, table in self._without.items()}
        self._recipe = self._make_recipe()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "sample" in vars(cls) and "from_seeds" not in vars(cls):
            cls.from_seeds = None  # type: ignore[assignment]  # A batch must then call the subclass's own `sample`.

    @property
    def level_type(self) -> type[TileLevel]:
        return tile_level_type(self.kind)

    def sample(self, rng: np.random.Generator | None = None) -> TileLevel:  # type: ignore[override]
        """Each count is uniform in its range, and the tiles lie uniformly on distinct cells."""
        from_seeds = next(filter(None, (vars(parent).get("from_seeds") for parent in type(self).__mro__)))
        return from_seeds(self, self._rng(rng).bit_generator.random_raw(1))[0]

    def from_seeds(self, seeds: np.ndarray) -> list[TileLevel]:
        """A sample for each of these uint64, in one compiled call. `sample` draws its seed with `random_raw`."""
        cells, texts = _scatter_kernel()(seeds, *self._recipe)
        return self.level_type._from_valid(cells.reshape(len(seeds), *self._blank.shape), texts)

    def mutate(self, level: TileLevel, rng: np.random.Generator | None = None) -> TileLevel:
        """Each edit adds, removes or moves a tile, within the counts. Tiles of equal numbers come and go together."""
        cells, rng = self.coerce(level).cells.copy(), self._rng(rng)
        inside = cells[1:-1, 1:-1]
        for _ in range(self.n_edits):
            counts, room = self._count(cells), inside.tobytes().count(self._floor)
            edits: list[tuple[str, str]] = []  # The tiles that go, and those that come.
            for group, (fewest, most) in self.tiles.items():
                count = counts[group[0]]
                edits += [("", group)] * (count < most and room >= len(group)) + [(group, "")] * (count > fewest)
                edits += [(tile, tile) for tile in group if count]
            going, coming = edits[int(rng.random() * len(edits))]
            for tables, tiles in ((self._without, going), (self._with, coming)):
                for tile in tiles:
                    changed = tables[tile][inside].ravel()
                    places = changed.nonzero()[0]
                    place = places[int(rng.random() * len(places))]
                    inside.flat[place] = changed[place]
        return self.level_type.from_cells(cells)

    def simplest(self) -> TileLevel:
        """The fewest tiles allowed, evenly spread from the top left to the bottom right."""
        cells = self._blank.copy()
        codes = list("".join(group * fewest for group, (fewest, _) in self.tiles.items()).encode())
        inside = cells[1:-1, 1:-1]
        inside.flat[np.linspace(0, inside.size - 1, len(codes)).round().astype(int)] = codes
        return self.level_type.from_cells(cells)

    def describe(self, level: TileLevel) -> dict[str, float]:
        """The count of each tile inside the border: `walls`, a letter or digit itself, or else a sign's name."""
        return {_name_of(tile): float(count) for tile, count in self._count(self.coerce(level).cells).items()}

    def builder(self, mode: str = "fixed") -> Builder:
        pieces = [Piece(ord(tile), *counts) for group, counts in self.tiles.items() for tile in group]
        return GridBuilder(mode, self._blank, self._floor, pieces, self._built, self._draw)

    def default_score(self, level: TileLevel) -> float:
        """The share of the inner cells that hold a tile. Only the rules know what makes a level hard."""
        return float(np.mean(level.cells[1:-1, 1:-1] != self._floor))

    def draw_state(self, level: TileLevel, state: Any) -> np.ndarray:
        """A `World`'s picture: its field `cells`, or else the level's, with the `A` at any fields `x` and `y`."""
        fields = state.dtype.names
        has_cells = "cells" in fields and state["cells"].shape == level.cells.shape
        cells = np.array(state["cells"] if has_cells else level.cells, np.uint8)
        if "x" in fields and "y" in fields and np.ndim(state["x"]) == 0 and self.tiles.get("A") == (1, 1):
            cells[cells == _AGENT] = self._floor
            cells[int(np.clip(state["y"], 0, len(cells) - 1)), int(np.clip(state["x"], 0, level.width - 1))] = _AGENT
        return self._draw(cells)

    def coerce(self, level: LevelLike) -> TileLevel:
        level = super().coerce(level)
        self.check(level)
        return level

    def check(self, level: TileLevel) -> None:
        """Refuse a level that the rules do not expect: it has the space's size and counts, but any number of walls."""
        if level.cells.shape != self._blank.shape:
            raise LevelError(f"the level is {level.width}x{level.height}, but must be {self.width}x{self.height}")
        if unknown := level.cells.tobytes().translate(None, self._known.encode()):
            place = level.place(level.cells.tobytes().index(unknown[0]))
            raise LevelError(f"{place}: unknown character {chr(unknown[0])!r}; use {' '.join(self._known)}")
        counts = self._count(level.cells)
        for group, (fewest, most) in self.tiles.items():
            if group != "#" and not fewest <= (count := counts[group[0]]) <= most:
                raise LevelError(f"the level has {count} of {group[0]!r}, but must have {fewest} to {most}")
            if len(group) > 1 and len({counts[tile] for tile in group}) > 1:
                found = " and ".join(f"{counts[tile]} of {tile!r}" for tile in group)
                raise LevelError(f"the level has {found}, which must come in equal numbers")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(self) == repr(other)

    def __repr__(self) -> str:
        sizes = f"{self.kind!r}, {self.width}, {self.height}"
        return f"{type(self).__name__}({sizes}, {self.tiles}, shared={self.shared}, n_edits={self.n_edits})"

    def _count(self, cells: np.ndarray) -> dict[str, int]:
        inside = cells[1:-1, 1:-1].tobytes()
        return {tile: sum(map(inside.count, holders)) for tile, holders in self._holders.items()}

    def _draw(self, cells: np.ndarray) -> np.ndarray:
        return self.level_type.draw_cells(cells)

    def _built(self, cells: np.ndarray) -> TileLevel:
        """Of tiles that come in equal numbers, the last in reading order go if they lack a partner."""
        cells, counts = cells.copy(), self._count(cells)
        inside = cells[1:-1, 1:-1]
        for group in self.tiles:
            for tile in group:
                inside.flat[np.flatnonzero(inside == ord(tile))[min(map(counts.__getitem__, group)) :]] = self._floor
        return self.level_type.from_cells(cells)

    def _make_recipe(self) -> tuple[np.ndarray, ...]:
        """The tables that `scatter` takes."""
        content = {"kind": self.kind, "rows": [row.tobytes().decode() for row in self._blank]}
        text = np.frombuffer(json.dumps(content, separators=(",", ":")).encode(), np.uint8).copy()
        free = np.flatnonzero(self._blank == self._floor)
        places = np.stack([free, np.flatnonzero(text == self._floor)[-len(free) :]], 1)
        rows = [
            (ord(tile), fewest if tile == group[0] else -1, most)
            for group, (fewest, most) in self.tiles.items()
            for tile in group
        ]
        return np.array(rows), places, self._blank.ravel(), text


def _checked(tiles: Any, shared: Any, floor: str, room: int) -> tuple[dict[str, tuple[int, int]], dict[str, str]]:
    if not isinstance(tiles, Mapping) or not isinstance(shared, Mapping):
        raise InputError(f"tiles and shared must be dicts, such as {{'#': (0, 24)}}, got {tiles!r} and {shared!r}")
    if not all(isinstance(key, str) and key for key in (*tiles, *shared)):
        raise InputError(f"the keys of tiles and shared must be characters, got {[*tiles, *shared]}")
    characters = "".join([*tiles, *shared])
    for tile in characters:
        if not "!" <= tile <= "~" or tile in f'"\\{floor}' or characters.count(tile) > 1:
            raise InputError(f'{tile!r} cannot be a tile: use each visible ASCII character once, and not " \\ {floor}')
    checked = {}
    for group, counts in tiles.items():
        if not isinstance(counts, tuple | list) or len(counts) != 2:
            raise InputError(f"the count of {group!r} must be (fewest, most), got {counts!r}")
        fewest = check_int(f"the fewest of {group!r}", counts[0], 0)
        checked[group] = fewest, check_int(f"the most of {group!r}", counts[1], fewest)
    if not 0 < (total := sum(len(group) * most for group, (_, most) in checked.items())) <= room:
        raise InputError(f"tiles allows up to {total} tiles, but that must be 1 to the {room} cells inside the border")
    for both, parts in shared.items():
        is_pair = isinstance(parts, str) and len(parts) == len(set(parts) & set("".join(tiles)) - {"#"}) == 2
        if len(both) != 1 or both == "#" or not is_pair:
            raise InputError(f"shared must map a new character to two tiles other than #, got {both!r}: {parts!r}")
    return checked, dict(shared)


def _name_of(tile: str) -> str:
    return "walls" if tile == "#" else tile if tile.isalnum() else unicodedata.name(tile).lower().replace(" ", "_")


@cache
def _scatter_kernel() -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    from oel_envs.grids.scattering import scatter

    return scatter
