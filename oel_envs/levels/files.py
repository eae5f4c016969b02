"""Reading and writing level files: text, JSON, JSON Lines, and folders of them."""

import json
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from oel_envs.atomic import write_atomically
from oel_envs.errors import LevelError
from oel_envs.levels.level import LEVEL_KINDS, Level, level_from_dict

SUFFIXES = (".txt", ".json", ".jsonl")
MAX_FILE_BYTES = 256 * 2**20
TEXT_KIND = "maze"  # A text file has no header to name its kind.
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*\S.*\n?)+", re.MULTILINE)


def load_levels(path: str | PathLike[str]) -> list[Level]:
    """Read a `.txt`, `.json` or `.jsonl` file, or a folder of them in name order."""
    return list(load_named_levels(path).values())


def load_named_levels(path: str | PathLike[str]) -> dict[str, Level]:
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
            levels = _read(file)
        except LevelError as error:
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
    if suffix != ".txt":
        raise LevelError(f"{file}: a level file's name must end in {', '.join(SUFFIXES)}")
    if others := {level.kind for level in levels} - {TEXT_KIND}:
        raise LevelError(f"{file}: text holds only {TEXT_KIND} levels; save {min(others)} levels as .json or .jsonl")
    return "\n".join(level.to_text() for level in levels)  # type: ignore[attr-defined]


def _read(file: Path) -> list[Level]:
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise LevelError(f"a level file's name must end in {', '.join(SUFFIXES)}")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise LevelError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    with file.open("rb") as raw:
        # JSON's rule for telling UTF-8 from the UTF-16 of Windows editors holds for any text that starts in ASCII.
        encoding = json.detect_encoding(raw.read(4))
    try:
        text = file.read_text(encoding=encoding)
    except UnicodeError as error:
        raise LevelError(f"the file is not text in UTF-8 or UTF-16 ({error})") from None
    parse = {".txt": _parse_text, ".json": _parse_json, ".jsonl": _parse_json_lines}[suffix]
    if not text.strip() or not (levels := parse(text)):
        raise LevelError("the file is empty: it holds no level")
    return levels


def _parse_text(text: str) -> list[Level]:
    from_text = LEVEL_KINDS[TEXT_KIND].from_text  # type: ignore[attr-defined]
    levels = []
    for paragraph in _PARAGRAPH.finditer(text):
        try:
            levels.append(from_text(paragraph.group()))
        except LevelError as error:
            try:  # Perhaps the blank lines are strays inside a single level.
                return [from_text(text)]
            except LevelError:
                line = text.count("\n", 0, paragraph.start()) + 1
                raise LevelError(f"the level from line {line}: {error}" if line > 1 else str(error)) from None
    return levels


def _parse_json(text: str) -> list[Level]:
    data = _decode(text, first_line=1)
    if not isinstance(data, list):
        return [level_from_dict(data)]
    return [_located(f"level {number}", item) for number, item in enumerate(data, 1)]


def _parse_json_lines(text: str) -> list[Level]:
    lines = enumerate(text.split("\n"), 1)
    return [_located(f"line {number}", _decode(line, number)) for number, line in lines if line.strip()]


def _decode(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise LevelError(f"{place}: the JSON is invalid or cut off ({error.msg})") from None
    except (RecursionError, ValueError) as error:  # Endless nesting, or an integer of thousands of digits.
        raise LevelError(f"line {first_line}: the JSON is invalid ({error})") from None


def _located(place: str, data: Any) -> Level:
    try:
        return level_from_dict(data)
    except LevelError as error:
        raise LevelError(f"{place}: {error}") from None
