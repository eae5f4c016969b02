"""Griddly's own notation for levels. Reading it needs no engine."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import GriddlyLevel, LevelError, level_from_dict, load_levels, save_levels

objects = st.tuples(*map(st.sampled_from, ("Awr3", ["", "", "1", "12"], ["", "", "[R]", "[U]"]))).map("".join)
cells = st.just(".") | st.lists(objects, min_size=1, max_size=3).map("/".join)
grids = st.integers(2, 5).flatmap(lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1))


@pytest.mark.parametrize(
    ("text", "rows", "details"),
    [
        ("w w w\nw A1[R]/r b", ("www", "wAb"), ((1, 1, "A1[R]/r"),)),
        ("www\nwA[R]r/b", ("www", "wAr"), ((1, 1, "A[R]"), (2, 1, "r/b"))),
        ("wwww\nwA3w", ("wwww", "wA3w"), ()),
        ("w w w w\nw A 3 w", ("wwww", "wA3w"), ()),
        ("www\nwA1w", ("www", "wAw"), ((1, 1, "A1"),)),
        ("A1 w\nb1 w", ("Aw", "bw"), ((0, 0, "A1"), (0, 1, "b1"))),
        ("A0 w\nb  w", ("Aw", "bw"), ()),
    ],
)
def test_stacks_directions_and_players_are_read_and_a_digit_can_still_be_an_object(text, rows, details):
    level = GriddlyLevel.from_text(text)
    assert (level.rows, level.details) == (rows, details)


@pytest.mark.parametrize("cell", ["A[X]", "A[R", "A]", "A/", "/A", "./A", "[R]", "A[R][L]"])
def test_a_malformed_cell_is_refused_with_the_notation(cell):
    with pytest.raises(LevelError, match=r"row 2, column \d: stray .* as in A\[R\]"):
        GriddlyLevel.from_text(f"w w w\nw {cell} w")


def test_a_level_of_version_1_has_no_details():
    plain, facing = GriddlyLevel.from_text("wA"), GriddlyLevel.from_text("w A[R]")
    assert plain == level_from_dict({"kind": "griddly", "version": 1, "rows": ["wA"]})
    assert facing.to_dict() == {"kind": "griddly", "version": 2, "rows": ["wA"], "details": [[1, 0, "A[R]"]]}
    assert plain.id != facing.id


@given(grids)
def test_text_and_json_give_every_level_back(grid):
    level = GriddlyLevel.from_text("\n".join(map(" ".join, grid)))
    assert level.cell_texts() == grid
    for twin in (GriddlyLevel.from_text(level.to_text()), level_from_dict(json.loads(json.dumps(level.to_dict())))):
        assert twin == level and twin.id == level.id


@pytest.mark.parametrize("name", ["a.txt", "a.json", "a.jsonl"])
def test_files_keep_the_details(tmp_path, name):
    levels = [GriddlyLevel.from_text(text) for text in ("w w w\nw r/p[L] b1", "w w\nw p1")]
    save_levels(tmp_path / name, levels)
    assert load_levels(tmp_path / name) == levels


@given(st.text("wA13./[]RU \t\r\né", max_size=30) | st.text(max_size=8))
def test_any_text_is_a_level_that_can_be_drawn_or_a_level_error(text):
    with contextlib.suppress(LevelError):
        level = GriddlyLevel.from_text(text)
        assert level.draw().shape == (24 * level.height, 24 * level.width, 3)


@given(st.recursive(st.none() | st.integers(-1, 2) | st.floats() | cells | st.text(max_size=3), st.lists, max_leaves=6))
def test_any_json_as_details_is_a_level_or_a_level_error(details):
    with contextlib.suppress(LevelError):
        level = level_from_dict({"kind": "griddly", "version": 2, "rows": ["Aw", "r."], "details": details})
        assert GriddlyLevel.from_text(level.to_text()) == level


@pytest.mark.parametrize("details", [[[2, 0, "A1"]], [[0, 0, "w1"]], [[0, 0, "A/"]], [[0, 0, "A1"]] * 2, [0, 0, "A1"]])
def test_details_must_fit_the_rows(details):
    with pytest.raises(LevelError):
        GriddlyLevel(rows=("Aw",), details=details)
