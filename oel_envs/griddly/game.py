"""Finding a game, and checking its GDY and its levels before the engine sees them."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from oel_envs.errors import InputError, LevelError
from oel_envs.griddly.engine import package_folder
from oel_envs.griddly.gdy import check_action, check_operands, field
from oel_envs.griddly.level import FLOOR, MAX_SIDE, GriddlyLevel
from oel_envs.text_file import read_text

MAX_GDY_BYTES = 16 * 2**20
_OUR_GAMES = Path(__file__).parent / "games"
_SYNTAX_OF_MAPS = "./[]"


@dataclass(frozen=True, eq=False)
class Game:
    text: str
    characters: dict[str, str]
    """The map character of each object that has one."""
    avatar: str
    has_own_view: bool
    """Whether the player sees a window of fixed size, and not the whole level."""
    shows_variables: bool
    levels: tuple[GriddlyLevel, ...] = ()

    def check(self, level: GriddlyLevel) -> None:
        cells, known = "".join(level.rows), {FLOOR, *self.characters.values()}
        if unknown := set(cells) - known:
            index = min(map(cells.index, unknown))
            raise LevelError(f"{level.place(index)}: unknown character {cells[index]!r}; use {' '.join(sorted(known))}")
        avatar = self.characters[self.avatar]
        if avatar not in cells:
            raise LevelError(f"the level has no avatar ({avatar})")
        if cells.count(avatar) > 1:
            first, second = level.place(cells.index(avatar)), level.place(cells.rindex(avatar))
            raise LevelError(f"{second}: a second avatar; the first is at {first}")


def named_games() -> dict[str, Path]:
    """Our own games and Griddly's bundled single-agent ones, by short name."""
    bundled = (package_folder() / "resources/games/Single-Player").rglob("*.yaml")
    return {path.stem: path for path in sorted([*_OUR_GAMES.glob("*.yaml"), *bundled], key=lambda path: path.stem)}


def load_game(game: str | PathLike[str]) -> Game:
    if not isinstance(game, str | PathLike):
        raise InputError(f"game must be a name or the path of a GDY file, got {game!r}")
    names = named_games()
    path = names.get(str(game), Path(game))
    if not path.is_file():
        raise InputError(f"game {str(game)!r} is neither a GDY file nor one of {', '.join(names)}")
    try:
        return _parse(read_text(path, MAX_GDY_BYTES))
    except InputError as error:
        raise type(error)(f"{game}: {error}") from None


@lru_cache(maxsize=32)
def _parse(text: str) -> Game:
    import yaml

    try:
        # All scalars stay strings, as in the engine: a map character may be 1, y or n.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"the file is not valid YAML: {' '.join(str(error).split())}") from None
    environment = field(document, "Environment", dict, "the file")
    player = field(environment, "Player", dict, "Environment")
    if (count := player.get("Count", "1")) != "1":
        raise InputError(f"only single-player games can be played, but this is a multi-player game (Count: {count})")
    names, characters = _objects(field(document, "Objects", list, "the file"))
    if (avatar := field(player, "AvatarObject", str, "Player")) not in characters:
        raise InputError(f"the AvatarObject {avatar!r} must be one of the Objects, with a MapCharacter")
    for action in field(document, "Actions", list, "the file"):
        check_action(action, names)
    check_operands(environment.get("Termination"), "Termination")

    observers = field(environment, "Observers", dict, "Environment", {})
    view = field(player, "Observer", dict, "Player", {}) | field(observers, "Vector", dict, "Observers", {})
    for side in view.keys() & {"Width", "Height"}:
        if not (re.fullmatch(r"\d{1,4}", str(view[side])) and int(view[side]) <= MAX_SIDE):
            raise InputError(f"the observer's {side} must be a whole number up to {MAX_SIDE}, got {view[side]!r}")
    has_own_view = all(int(view.get(side, 0)) for side in ("Width", "Height"))
    game = Game(text, characters, avatar, has_own_view, "IncludeVariables" in view)
    levels = []
    for number, level_text in enumerate(field(environment, "Levels", list, "Environment", []), 1):
        try:
            if isinstance(level_text, str) and "1" not in characters.values():
                level_text = re.sub(r"(?<=\S)1", "", level_text)  # Marks an object as the one player's own.
            levels.append(GriddlyLevel.from_text(level_text))
            game.check(levels[-1])
        except LevelError as error:
            raise LevelError(f"level {number}: {error}") from None
    return replace(game, levels=tuple(levels))


def _objects(objects: list[Any]) -> tuple[set[str], dict[str, str]]:
    names: set[str] = set()
    characters: dict[str, str] = {}
    for item in objects:
        if (name := field(item, "Name", str, "each of the Objects")) in names:
            raise InputError(f"two Objects are named {name!r}")
        names.add(name)
        if character := field(item, "MapCharacter", str, f"the object {name!r}", ""):
            if len(character) != 1 or not "!" <= character <= "~" or character in _SYNTAX_OF_MAPS:
                raise InputError(f"{name!r} needs a MapCharacter of one ASCII character, and none of {_SYNTAX_OF_MAPS}")
            if character in characters.values():
                raise InputError(f"two Objects have the MapCharacter {character!r}")
            characters[name] = character
    return names, characters
