import contextlib
import warnings

import pytest
from helpers import BLOCKED, CORRIDOR, mazes
from hypothesis import given
from hypothesis import strategies as st
from slider import SliderLevel

from oel_envs import (
    GriddlyLevel,
    LevelError,
    MazeLevel,
    MinigridLevel,
    WalkerLevel,
    level_from_dict,
    load_levels,
    save_levels,
)
from oel_envs.text_file import MAX_FILE_BYTES

NAMES = ["levels.txt", "levels.json", "levels.jsonl"]


@given(st.lists(mazes(), min_size=1, max_size=12), st.sampled_from([*NAMES, "folder"]))
def test_loading_is_the_inverse_of_saving(tmp_path_factory, levels, name):
    path = tmp_path_factory.mktemp("saved") / name
    save_levels(path, levels)
    assert load_levels(path) == levels


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n"])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(tmp_path, name, encoding, line_end):
    path = tmp_path / name
    save_levels(path, [CORRIDOR, BLOCKED])
    path.write_bytes(f"\n\n{path.read_text()}\n\n".replace("\n", line_end).encode(encoding))
    assert load_levels(path) == [CORRIDOR, BLOCKED]


def test_stray_blank_lines_inside_a_single_maze_are_ignored(tmp_path):
    (tmp_path / "a.txt").write_bytes(CORRIDOR.to_text().replace("\n", "\r\r\n").encode())
    assert load_levels(tmp_path / "a.txt") == [CORRIDOR]


def test_a_folder_is_read_in_name_order_and_other_files_are_passed_over(tmp_path):
    save_levels(tmp_path / "b.json", [CORRIDOR])
    save_levels(tmp_path / "b.txt", [CORRIDOR])
    save_levels(tmp_path / "a.TXT", [BLOCKED])
    for name in ("SOURCE.md", "LICENSE", "._a.txt"):
        (tmp_path / name).write_bytes(b"\0\xff")
    assert load_levels(tmp_path) == [BLOCKED, CORRIDOR, CORRIDOR]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n", "empty"),
        ("a.json", b"[]", "empty"),
        ("a.txt", b"#####\n#>.G#\n###", "row 3 .*cut off"),
        ("a.txt", b"####\n#>G#\n####\n\n####\n#>?#\n####", "from line 5: row 2, column 3"),
        ("a.txt", b"##\xff\xfe##", "row 1, column 3: unknown character"),
        ("a.json", b'{"kind": "maze",\n"ro', "line 2, column 1: .*cut off"),
        ("a.json", b"[" * 100_000, "invalid"),
        ("a.json", b"[3]", "level 1: a level must be a JSON object"),
        ("a.jsonl", b'\n{"kind": "cave"}', "line 2: .*'cave'"),
        ("a.json", b'{"kind": "maze", "version": 2}', "format version 2"),
        ("a.json", b'{"kind": "maze", "version": 1}', "lacks the field 'rows'"),
        ("a.json", b'{"kind": "maze", "version": 1, "row": []}', "unknown field 'row'"),
        ("a.pkl", b"\x80\x04.", "must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LevelError, match=f"{name}: .*{message}"):
        load_levels(tmp_path / name)


def test_whole_numbers_may_be_written_with_a_point():
    level = level_from_dict({"kind": "walker", "version": 1.0, "stair_steps": 3.0, "seed": 7.0})
    assert level.id == WalkerLevel(stair_steps=3, seed=7).id


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(LevelError, match="limit of 256 MiB"):
        load_levels(tmp_path / "a.txt")


def test_a_log_is_limited_by_the_line_and_not_by_its_size(tmp_path, monkeypatch):
    save_levels(tmp_path / "a.jsonl", [CORRIDOR] * 50)
    monkeypatch.setattr("oel_envs.text_file.MAX_FILE_BYTES", 100)
    assert load_levels(tmp_path / "a.jsonl") == [CORRIDOR] * 50
    monkeypatch.setattr("oel_envs.text_file.MAX_FILE_BYTES", 10)
    with pytest.raises(LevelError, match="a line is longer"):
        load_levels(tmp_path / "a.jsonl")


def test_text_that_may_be_a_mistyped_maze_is_not_silently_taken_for_griddly(tmp_path):
    (path := tmp_path / "a.txt").write_text("XXXXX\nXA.GX\nXXXXX\n")
    with pytest.warns(UserWarning, match="taken for a GriddlyLevel; a maze would use only #"):
        guessed = load_levels(path)
    with warnings.catch_warnings(action="error"):
        assert load_levels(path, GriddlyLevel) == guessed
        for text in ("wwww\nwAxw\nwwww", "G G\nG p/G"):
            path.write_text(text)
            assert load_levels(path) == [GriddlyLevel.from_text(text)]
    path.write_text("All of these were drawn by hand\n")
    with pytest.raises(LevelError, match=r"use # \. G"):
        load_levels(path)


@given(st.text("#.>G\n wA1/[R]K~", max_size=40), st.sampled_from(NAMES))
@pytest.mark.filterwarnings("ignore:.*is taken for")
def test_any_text_is_levels_or_a_level_error(tmp_path_factory, text, name):
    (path := tmp_path_factory.getbasetemp() / name).write_text(text)
    with contextlib.suppress(LevelError):
        assert all(level_from_dict(level.to_dict()) == level for level in load_levels(path))


json_values = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=5)


@given(st.sampled_from(["kind", "version", "rows"]), json_values)
def test_any_json_in_any_field_is_a_level_or_a_level_error(field, value):
    data = CORRIDOR.to_dict() | {field: value}
    if data != CORRIDOR.to_dict():
        with pytest.raises(LevelError):
            level_from_dict(data)


@pytest.mark.parametrize("levels", [[], [CORRIDOR, "text"], [CORRIDOR, SliderLevel()]])
def test_a_refused_save_keeps_the_old_file(tmp_path, levels):
    save_levels(tmp_path / "a.txt", [BLOCKED])
    with pytest.raises(LevelError):
        save_levels(tmp_path / "a.txt", levels)
    with pytest.raises(LevelError, match="already holds"):
        save_levels(tmp_path, [CORRIDOR])
    assert load_levels(tmp_path) == [BLOCKED]


@pytest.mark.parametrize("start", ["", "; one\n", "// 1\n\n", "# A key, and its door\n", "#level 3\n", "# TODO\n\n"])
@pytest.mark.parametrize(
    ("level_type", "text"),
    [
        (MazeLevel, "####\n#>G#\n####\n"),
        (MinigridLevel, "# # # #\n# > G #\n# # # #\n"),
        (MinigridLevel, "carrying: Ky\n# # # #\n# > Ly G\n# # # #\n"),
        (MinigridLevel, "pickup: toggles\n####\n#>G#\n####\n"),
        (MinigridLevel, "######\n#>KyLyG#\n######\n"),
        (GriddlyLevel, "wwww\nwAxw\nwwww\n"),
    ],
)
def test_the_kind_of_a_text_is_told_whatever_it_starts_with(tmp_path, start, level_type, text):
    (tmp_path / "a.txt").write_text(f"{start}{text}\n{start}{text}")
    assert load_levels(tmp_path / "a.txt") == [level_type.from_text(text)] * 2


@pytest.mark.parametrize("row", ["# . Key #", "# Key . .", "#.key", "#key#"])
def test_a_mistyped_row_is_not_taken_for_a_comment(row):
    with pytest.raises(LevelError, match="row 3"):
        MinigridLevel.from_text(f"# # # #\n# > G #\n{row}\n# # # #")
