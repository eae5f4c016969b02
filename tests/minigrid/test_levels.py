"""Minigrid levels: their forms, their solver, and the space that makes them."""

import dataclasses
import json
import pickle
from collections import deque

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from key_levels import DOOR_KEY, any_level

import oel_envs
from oel_envs import InputError, LevelError, MazeLevel, MinigridLevel, MinigridSpace
from oel_envs.minigrid import cells, kernel
from oel_envs.minigrid.batch import Grids
from oel_envs.minigrid.edits import Mutation
from oel_envs.minigrid.solving import solver

SPACE = MinigridSpace()


def corridor(row, *more):
    return MinigridLevel.from_text("\n".join(["#" * len(row.split()), row, "#" * len(row.split()), *more]))


def outcome_of(level, actions):
    grids = Grids(1, 3)
    grids.start(0, level)
    return [kernel.step(grids.cells, grids.states, 0, action) for action in actions]


def fewest_actions(level, most_states=3000):
    """Breadth-first search with no cleverness: None if there is no win, and -1 if there are too many states."""
    grids = Grids(1, 3)
    grids.start(0, level)
    queue, seen = deque([(grids.cells, grids.states)]), set()
    while queue and len(seen) < most_states:
        before = queue.popleft()
        for action in range(6):
            grid, state = before[0].copy(), before[1].copy()
            outcome = kernel.step(grid, state, 0, action)
            if outcome == kernel.WON:
                return state[0, kernel.STEPS]
            key = grid.tobytes(), state[0, : kernel.STEPS].tobytes()
            if outcome == kernel.GOES_ON and key not in seen:
                seen.add(key)
                queue.append((grid, state))
    return -1 if queue else None


@given(any_level())
def test_every_form_gives_the_level_back(level):
    forms = [
        MinigridLevel.from_text(level.to_text()),
        MinigridLevel.from_text("\ufeff\r\n" + level.to_text().replace("\n", " \r\n\r\n")),
        MinigridLevel.from_text(level.to_text().replace(" ", "")),
        oel_envs.level_from_dict(json.loads(json.dumps(level.to_dict()))),
        pickle.loads(pickle.dumps(level)),
        dataclasses.replace(level),
    ]
    assert {(form, form.id, form.rows) for form in forms} == {(level, level.id, level.rows)}
    assert dataclasses.replace(level, pickup_toggles=not level.pickup_toggles) != level
    assert MinigridLevel.claims_text(level.to_text()) and not forms[4].scene.cells.flags.writeable


@given(st.text("#.G~>v<^KOBDLUFrgbpye*!+()@: \n", max_size=60), st.integers(0, 80))
def test_any_text_is_a_level_or_a_level_error(noise, at):
    for text in (noise, DOOR_KEY.to_text()[:at] + noise[:4] + DOOR_KEY.to_text()[at + len(noise[:4]) :]):
        try:
            level = MinigridLevel.from_text(text)
        except LevelError:
            continue
        assert MinigridLevel.from_text(level.to_text()) == level


@pytest.mark.parametrize("name", ["levels.txt", "levels.json", "levels.jsonl", "folder"])
def test_level_files_give_the_levels_back(tmp_path, name):
    levels = [corridor("> Be(Ky) Ly Ob*", "carrying: Or"), DOOR_KEY]
    oel_envs.save_levels(tmp_path / name, levels)
    assert oel_envs.load_levels(tmp_path / name) == levels


def test_a_mazes_text_reads_as_the_same_task():
    maze = MazeLevel.from_text("#####\n#>#G#\n#...#\n#####")
    assert MinigridLevel.from_text(maze.to_text()).shortest_path() == maze.shortest_path()
    assert not MinigridLevel.claims_text(maze.to_text())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("###\n>X.\n###", "row 2, column 2: unknown cell 'X'"),
        ("###\n>K.\n###", "'K' needs a colour"),
        ("###\n>~b.\n###", "takes no colour"),
        ("###\n>#*.\n###", r"the mark \* goes only on"),
        ("###\n>Ky(Or).\n###", "only a box"),
        ("###\n>Br(Br(Br(Or))).\n###", "too deeply"),
        ("###\n>.<\n###", "a second agent; the first is at row 2, column 1"),
        ("###\n..G\n###", "no agent"),
        ("###\nG@>..\n###", "cannot start on G"),
        ("###\n>.G\n##", "row 3 has 2 cells where others have 3"),
        (">.G", "each side needs 3 to 512 cells"),
        ("#" * 600 + "\n>" + "." * 599 + "\n" + "#" * 600, "512"),
        ("###\n>.G\n###\ncarrying: G", "carrying must be a key"),
        ("###\n>.G\n###\nholding: Ky", "unknown line"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_text_is_refused_with_its_place(text, message):
    with pytest.raises(LevelError, match=message):
        MinigridLevel.from_text(text)


@pytest.mark.parametrize(
    ("row", "path", "needs_key"),
    [
        ("> . G", 2, False),
        ("> Dy G", 3, False),
        ("> Ky Ly G", 5, True),
        ("> Be(Ky) Ly G", 6, True),
        ("G . > Ky Ly", 4, False),
        ("> Ky Ly Ob*", 10, True),
        ("> Ly G", 0, False),
        ("> Ly Ky G", 0, False),
        ("> Kr Ly G", 0, False),
        ("> ~ G", 0, False),
        ("> . .", 0, False),
        ("Ob # > Or Or Or Ob*", 22, False),
    ],
)
def test_describe_tells_whether_and_how_a_level_is_won(row, path, needs_key):
    numbers = SPACE.describe(level := corridor(row))
    assert (numbers["solvable"], numbers["shortest_path"], numbers["needs_key"]) == (path > 0, path, needs_key)
    assert SPACE.is_solvable(level) == (path > 0) and (fewest_actions(level) or 0) == path


@settings(max_examples=150)
@given(any_level(max_side=4))
def test_the_solver_agrees_with_a_plain_search(level):
    expected = fewest_actions(level, 500)
    if expected != -1:
        assert level.shortest_path() == expected and level.solvable == (expected is not None)
    for actions in filter(None, (level.solution.actions, level.solve())):
        assert outcome_of(level, actions) == [kernel.GOES_ON] * (len(actions) - 1) + [kernel.WON]


def test_a_search_that_runs_out_of_room_says_that_it_cannot_tell(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STATES", 2048)
    rows = [". Or . Og . Ob . # #", "> . . . . . . Db* Dr+", ". Op . Oy . Oe . # #"]
    assert SPACE.is_solvable(MinigridLevel(rows=rows)) is None


def test_samples_are_valid_varied_and_unfiltered():
    rng = np.random.default_rng(0)
    levels = [SPACE.sample(rng) for _ in range(400)]
    assert all(MinigridLevel(rows=level.rows) == level for level in levels)
    assert {level.width for level in levels} == {level.height for level in levels} == set(range(5, 26))
    summary = SPACE.summarise(levels)
    assert 0.8 < summary["solvable"] < 0.95 and 0.12 < summary["needs_key"] < 0.3 and summary["lava"] > 1
    tiny = MinigridSpace(5, 5, parted_share=1, pickup_share=0)
    assert all(tiny.sample(rng).to_text().count("G") == 1 for _ in range(2000))


def keys_and_locks(level):
    words = level.to_text()
    return [{colour for colour in "rgbpye" if letter + colour in words} for letter in "KL"]


def test_a_line_of_mutations_keeps_a_goal_and_a_key_for_each_lock_and_reaches_every_kind_of_level():
    rng, space, rows = np.random.default_rng(0), MinigridSpace(max_size=14), []
    for _ in range(6):
        level = space.simplest()
        for _ in range(60):
            level = space.mutate(level, rng)
            keys, locks = keys_and_locks(level)
            assert MinigridLevel(rows=level.rows) == level and locks <= keys and level.to_text().count("G") == 1
            assert 5 <= min(level.width, level.height) <= max(level.width, level.height) <= 14
            rows.append(space.describe(level))
    assert all(max(row[name] for row in rows) > 0 for name in rows[0]) and max(row["cells"] for row in rows) == 144


@given(any_level(), st.integers(0, 99))
def test_any_level_mutates_into_a_valid_one(level, seed):
    child = MinigridSpace(n_edits=12).mutate(level, np.random.default_rng(seed))
    assert MinigridLevel.from_text(child.to_text()) == child
    assert (child.scene.cells & cells.MARK != 0).sum() == (level.scene.cells & cells.MARK != 0).sum()


@pytest.mark.parametrize("edit", ["move_door", "move_object", "recolour_pair", "grow"])
def test_these_edits_change_a_door_key_level_and_keep_its_pair(edit):
    children = set()
    for seed in range(20):
        mutation = Mutation(DOOR_KEY.scene, np.random.default_rng(seed), 5, 25)
        getattr(mutation, edit)()
        children.add(MinigridLevel.from_scene(mutation.scene()))
    assert len(children - {DOOR_KEY}) >= 2
    for child in children:
        keys, locks = keys_and_locks(child)
        assert len(keys) == 1 and keys == locks and (child.solution.needs_key or edit == "move_object")


def test_the_suites_are_solvable_apart_and_unchanged():
    validation, test = SPACE.suite("validation"), SPACE.suite("test")
    assert len({*validation.values(), *test.values()}) == 128
    for name, level in [*validation.items(), *test.items()]:
        assert level.solvable and len(level.solution.actions) < 160
        assert level.solution.needs_key == ("lock" in name or "pick-up" in name)
    assert [sum(int(level.id[:6], 16) for level in suite.values()) for suite in (validation, test)] == [
        563392029,
        539871227,
    ]


def test_a_level_file_of_version_1_opens_with_its_id():
    (level,) = oel_envs.load_levels(ROOT / "tests/released/minigrid-v1/a.json")
    assert oel_envs.load_levels(ROOT / "tests/released/minigrid-v1/b.txt") == [level] and level.id == "cbe6e9be43c8bce6"


@pytest.mark.parametrize("kwargs", [{"min_size": 4}, {"max_size": 10**6}, {"min_size": 26}, {"parted_share": 2}])
def test_bad_settings_of_the_space_are_refused(kwargs):
    with pytest.raises(InputError, match=r"_size|_share"):
        MinigridSpace(**kwargs)
