"""Reading and writing level files: text, JSON, JSON Lines, and folders of them."""

import json
import re
import warnings
from collections.abc import Callable, Iterable
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from oel_envs.atomic import write_atomically
from oel_envs.errors import InputError, LevelError
from oel_envs.levels.level import LEVEL_KINDS, Level, level_from_dict
from oel_envs.levels.text_form import is_comment, text_rows
from oel_envs.text_file import decode_json, read_lines, read_text

SUFFIXES = (".txt", ".json", ".jsonl", ".xsb", ".sok")
TEXT_KIND = "maze"  # Of text that no other kind claims.
_HEADER = re.compile(r'^[ \t]*; *(\{"kind".*\})', re.MULTILINE)


def load_levels(path: str | PathLike[str], text_type: type[Level] | None = None) -> list[Level]:
    """Read a text, `.json` or `.jsonl` file, or a folder of them in name order. `text_type` says what text holds."""
    return list(load_named_levels(path, text_type).values())


def load_named_levels(path: str | PathLike[str], text_type: type[Level] | None = None) -> dict[str, Level]:
    """As `load_levels`, by name: the file's, followed by `/` and a number if it holds several levels."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    files = _level_files(path) if path.is_dir() else [path]
    if not files:
        raise LevelError(f"{path}: the folder has no {', '.join(SUFFIXES)} file")
    stems_differ = len({file.stem for file in files}) == len(files)
    named = {}
    for file in files:
        try:
            levels = _read(file, text_type)
        except InputError as error:
            raise LevelError(f"{file}: {error}") from None
        name = file.stem if stems_differ else file.name
        for number, level in enumerate(levels, 1):
            named[name if len(levels) == 1 else f"{name}/{number}"] = level
    return named


def save_levels(path: str | PathLike[str], levels: Iterable[Level]) -> None:
    """Write levels so that `load_levels` gives them back. A path with no suffix becomes a folder of JSON files."""
    path = Path(path)
    levels = list(levels)
    if not levels:
        raise LevelError(f"{path}: there are no levels to save")
    for level in levels:
        if not isinstance(level, Level):
            raise LevelError(f"{path}: can only save levels, got {type(level).__name__}")
    if path.is_dir() or not path.suffix:
        if path.is_dir() and _level_files(path):
            raise LevelError(f"{path}: the folder already holds level files")
        digits = len(str(len(levels)))
        files = {path / f"{number:0{digits}}.json": [level] for number, level in enumerate(levels, 1)}
    else:
        files = {path: levels}
    for file, content in files.items():
        text = _format(file, content)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, text.encode())


def _level_files(folder: Path) -> list[Path]:
    # Hidden files include the "._name.txt" twins that macOS leaves in archives.
    visible = (file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
    return sorted((file for file in visible if file.suffix.lower() in SUFFIXES), key=lambda file: file.name)


def _format(file: Path, levels: list[Level]) -> str:
    suffix = file.suffix.lower()
    if suffix == ".jsonl":
        return "".join(json.dumps(level.to_dict()) + "\n" for level in levels)
    if suffix == ".json":
        dicts = [level.to_dict() for level in levels]
        return json.dumps(dicts[0] if len(dicts) == 1 else dicts, indent=2) + "\n"
    if suffix not in SUFFIXES:
        raise LevelError(f"{file}: a level file's name must end in {', '.join(SUFFIXES)}")
    text = "\n".join(getattr(level, "to_text", str)() for level in levels)
    kind = _type_of_text(text).kind
    if header := getattr(levels[0], "text_header", None):
        text, kind = f"; {json.dumps(header)}\n{text}", levels[0].kind
    if others := {level.kind for level in levels} - {kind}:
        raise LevelError(f"{file}: text cannot hold these {min(others)} levels; save them as .json or .jsonl")
    return text


def _read(file: Path, text_type: type[Level] | None) -> list[Level]:
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise LevelError(f"a level file's name must end in {', '.join(SUFFIXES)}")
    if suffix == ".jsonl":
        levels = _parse_json_lines(read_lines(file))
    elif suffix != ".json":  # A name in a comment may be in any encoding; a stray byte in a row is refused there.
        levels = _parse_text(file, read_text(file, errors="replace"), text_type)
    elif not (text := read_text(file)).strip():
        levels = []
    else:
        levels = _parse_json(text)
    if not levels:
        raise LevelError("the file is empty: it holds no level")
    return levels


def _parse_text(file: Path, text: str, text_type: Any) -> list[Level]:
    if headers := set(_HEADER.findall(text)):
        if len(headers) > 1:
            raise LevelError(f"text holds levels of one kind, but this has {' and '.join(sorted(headers)[:2])}")
        fields = decode_json(headers.pop())
        return _paragraphs(text, lambda part: level_from_dict(fields | {"rows": text_rows(part)}))
    is_guess = not hasattr(text_type, "from_text")
    level_type = _type_of_text(text) if is_guess else text_type
    try:
        if hasattr(level_type, "all_from_text"):
            return level_type.all_from_text(text)
        levels = _paragraphs(text, level_type.from_text)
    except LevelError as error:
        raise LevelError(f"{error} (its kind was guessed: {level_type.kind})" if is_guess else error) from None
    if is_guess and not all(getattr(level, "is_plain_in_text", True) for level in levels):
        warnings.warn(
            f"{file} is taken for a {level_type.__name__}; a maze would use only # . G > v < ^. "
            "To leave no doubt, pass text_type or save it as .json",
            stacklevel=5,
        )
    return levels


def _type_of_text(text: str) -> Any:
    bare = "\n".join(text_rows(text))
    return next((kind for kind in LEVEL_KINDS.values() if kind.claims_text(bare)), LEVEL_KINDS[TEXT_KIND])


def _paragraphs(text: str, from_text: Callable[[str], Level]) -> list[Level]:
    """The levels between blank lines."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if not is_comment(line)]
    paragraphs = [list(group) for is_text, group in groupby(lines, lambda pair: bool(pair[1].strip())) if is_text]
    levels = []
    for paragraph in paragraphs:
        try:
            levels.append(from_text("".join(f"{line}\n" for _, line in paragraph)))
        except LevelError as error:
            try:  # Perhaps the blank lines are strays inside a single level.
                return [from_text("\n".join(line for _, line in lines))]
            except LevelError:
                first = paragraph[0][0]
                raise LevelError(f"the level from line {first}: {error}" if first > 1 else str(error)) from None
    return levels


def _parse_json(text: str) -> list[Level]:
    data = decode_json(text)
    if not isinstance(data, list):
        return [level_from_dict(data)]
    return [_located(f"level {number}", item) for number, item in enumerate(data, 1)]


def _parse_json_lines(lines: Iterable[str]) -> list[Level]:
    numbered = enumerate(lines, 1)
    return [_located(f"line {number}", decode_json(line, number)) for number, line in numbered if line.strip()]


def _located(place: str, data: Any) -> Level:
    try:
        return level_from_dict(data)
    except LevelError as error:
        raise LevelError(f"{place}: {error}") from None
