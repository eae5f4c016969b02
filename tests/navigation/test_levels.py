import json
import math
import pickle
from collections import Counter, deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import InputError, LevelError, level_from_dict, load_levels, save_levels
from oel_envs.levels.level import hash_of
from oel_envs.navigation import NavigationLevel, NavigationSpace

ROOM = ("#######", "#.....#", "#..#..#", "#.....#", "#######")
ONE = {"walls": ROOM, "starts": ((1.5, 1.5, 0),), "goals": ((5.5, 3.5),)}
TEXT = "\n".join(ROOM) + "\nstart 1.5 1.5 0 goal 5.5 3.5\n"


@st.composite
def levels(draw):
    """Samples of any size, with robots and goals moved off the centres of their cells."""
    robots, size = draw(st.integers(1, 4)), draw(st.integers(6, 14))
    level = NavigationSpace(robots, size, seed=draw(st.integers(0, 10**6))).sample()
    shifts, headings = st.floats(-0.14, 0.14), st.floats(-100, 100)
    return NavigationLevel(
        walls=level.walls,
        starts=[(x + draw(shifts), y + draw(shifts), draw(headings)) for x, y, _ in level.starts],
        goals=[(x + 3 * draw(shifts), y + 3 * draw(shifts)) for x, y in level.goals],
    )


def search(level, start, goal):
    moves, queue = {start: 0}, deque([start])
    while queue:
        x, y = queue.popleft()
        for cell in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            if cell not in moves and level.walls[cell[1]][cell[0]] == ".":
                moves[cell] = moves[x, y] + 1
                queue.append(cell)
    return moves.get(goal)


@given(levels())
def test_a_level_survives_every_form(level):
    copies = [
        NavigationLevel.from_text(level.to_text()),
        level_from_dict(json.loads(json.dumps(level.to_dict()))),
        pickle.loads(pickle.dumps(level)),
        NavigationLevel(walls=list(level.walls), starts=np.array(level.starts), goals=list(np.array(level.goals))),
    ]
    assert {(copy, copy.id) for copy in copies} == {(level, level.id)}


@given(levels())
def test_shortest_paths_agree_with_an_independent_search(level):
    cells = [[(int(x), int(y)) for x, y, *_ in route] for route in zip(level.starts, level.goals, strict=True)]
    assert level.shortest_paths() == [search(level, *route) for route in cells]


@given(levels(), st.integers(0, 1000))
def test_any_level_mutates_into_a_valid_one_of_its_size(level, seed):
    space = NavigationSpace(len(level.starts), n_edits=40, seed=seed)
    child = space.mutate(level)
    assert NavigationLevel.from_text(child.to_text()) in space and child.is_wall.shape == level.is_wall.shape


@given(st.integers(0, len(TEXT)), st.integers(0, 3), st.text("#. \n\r-e19startgoln", max_size=4) | st.text(max_size=3))
def test_damaged_text_is_a_level_or_a_level_error(place, cut, inserted):
    try:
        level = NavigationLevel.from_text(TEXT[:place] + inserted + TEXT[place + cut :])
    except LevelError as error:
        assert any(word in str(error) for word in ("map", "start", "goal"))
    else:
        assert NavigationLevel.from_text(level.to_text()) == level


@pytest.mark.parametrize("name", ["levels.txt", "levels.json", "levels.jsonl"])
def test_a_file_holds_several_levels(tmp_path, name):
    saved = [NavigationSpace(robots, seed=0).sample() for robots in (1, 4, 32)]
    save_levels(tmp_path / name, saved)
    assert load_levels(tmp_path / name) == saved


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path):
    text = TEXT.replace("\nstart ", "\n\n  start\t").replace("\n", " \r\n")
    (tmp_path / "level.txt").write_bytes(text.encode("utf-8-sig"))
    assert load_levels(tmp_path / "level.txt") == [NavigationLevel(**ONE)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"starts": [(3.5, 2.5, 0)]}, r"start of robot_0, \(3.5, 2.5\), is inside a wall"),
        ({"starts": [(1.2, 1.5, 0)]}, "start of robot_0.* body.* inside a wall"),
        ({"starts": [(1.3, 1.5, math.pi / 4)]}, "start of robot_0.* body.* inside a wall"),
        ({"starts": [(-3, 1.5, 0)]}, "start of robot_0.* outside the map"),
        ({"goals": [(3.5, 2.5)]}, "goal of robot_0.* inside a wall"),
        ({"goals": [(7, 2)]}, "goal of robot_0.* outside the map"),
        ({"starts": [(1.5, 1.5, 0), (1.9, 1.5, 0)], "goals": [(5, 3), (5, 2)]}, "robot_0 and robot_1 overlap"),
        ({"goals": [(5, 3), (5, 2)]}, "as many starts as goals, got 1 starts and 2 goals"),
        ({"goals": []}, "as many starts as goals"),
        ({"starts": [], "goals": []}, "1 to 32 robots, got 0"),
        ({"starts": [(1.5, 1.5, 0)] * 33, "goals": [(5, 3)] * 33}, "1 to 32 robots, got 33"),
        ({"starts": (1.5, 1.5, 0)}, r"starts must hold \(x, y, heading\) for each robot"),
        ({"starts": [(1.5, 1.5, math.nan)]}, "starts must be a number that is finite"),
        ({"goals": [("5", 3)]}, "goals must be a number"),
        ({"walls": "#####"}, "list of strings"),
        ({"walls": ["#" * 65] * 3}, "3 to 64 cells a side"),
        ({"walls": ROOM[:-1]}, "row 4: the map's border"),
        ({"walls": (*ROOM[:-1], "###")}, "row 5 has 3 cells"),
        ({"walls": (ROOM[0], "#..G..#", *ROOM[2:])}, "row 2.* unknown character 'G'"),
    ],
)
def test_a_bad_level_is_refused_by_name(change, message):
    with pytest.raises(LevelError, match=message):
        NavigationLevel(**ONE | change)


def test_bodies_are_squares_that_turn():
    # Their bounding boxes overlap, as does the second's with the pillar's corner.
    starts = [(2.4, 1.4, math.pi / 4), (2.8, 1.8, math.pi / 4)]
    assert NavigationLevel(walls=ROOM, starts=starts, goals=[(5, 3), (5, 2)]).solvable


def test_a_map_with_no_path_is_described_as_unsolvable():
    level = NavigationLevel(**ONE | {"walls": ("#######", "#.#...#", "#.#...#", "##....#", "#######")})
    assert NavigationSpace().describe(level) == {"walls": 3, "solvable": 0, "shortest_path": 0}
    assert NavigationSpace().describe(NavigationLevel(**ONE)) == {"walls": 1, "solvable": 1, "shortest_path": 6}


def test_the_generator_is_the_papers():
    space = NavigationSpace(4, seed=0)
    samples = [space.sample() for _ in range(2400)]
    counts = Counter(space.describe(level)["walls"] for level in samples)
    assert sorted(counts) == list(range(48)) and 25 < min(counts.values()) < max(counts.values()) < 80
    assert 0.4 < np.mean([level.solvable for level in samples]) < 0.65
    for level in samples:
        starts = [start[:2] for start in level.starts]
        assert len(set(starts)) == len(set(level.goals)) == 4 and all(map(tuple.__ne__, starts, level.goals))
        assert level == NavigationLevel.from_text(level.to_text())
    assert np.histogram([level.starts[0][2] for level in samples], 4, (-np.pi, np.pi))[0].min() > 520


@pytest.mark.parametrize("settings", [{"num_robots": 33}, {"size": 3}, {"fill": 2}, {"num_robots": 9, "size": 5}])
def test_a_space_that_cannot_be_sampled_is_refused(settings):
    with pytest.raises(InputError, match=next(reversed(settings))):
        NavigationSpace(**settings)


@pytest.mark.parametrize("robots", [1, 2, 3, 4, 32])
def test_the_suites_hold_distinct_solvable_levels(robots):
    space = NavigationSpace(robots)
    both = [*space.suite("validation").values(), *space.suite("test").values(), space.simplest()]
    assert len(set(both)) == len(both) and all(level in space and level.solvable for level in both)


def test_the_suites_are_unchanged():
    suites = [NavigationSpace(robots).suite(name) for robots in (1, 4) for name in ("validation", "test")]
    assert {"crossing/1", "corridor/1", "lay-by/1"} < suites[0].keys()
    assert hash_of(str([(name, level.id) for suite in suites for name, level in suite.items()])) == "9752ac3ba3383554"


def test_the_builder_places_goals_then_starts_then_walls():
    builder = NavigationSpace(2, size=5, fill=0.4).builder()
    builder.reset(1, np.random.default_rng(0))
    for cell in 8, 0, 2, 8, 4, 0:
        builder.step([cell])
    (level,) = builder.levels()
    assert builder.done and level.walls == ("#####", "#...#", "#.#.#", "#...#", "#####")
    assert [start[:2] for start in level.starts] == [(1.5, 1.5), (3.5, 3.5)] and level.goals == ((3.5, 3.5), (3.5, 1.5))


@pytest.mark.parametrize("robots", [1, 4, 32])
def test_a_builder_that_always_aims_at_one_cell_still_makes_levels(robots):
    space = NavigationSpace(robots)
    builder = space.builder()
    builder.reset(8, np.random.default_rng(0))
    while not builder.done:
        observations = builder.step(np.arange(8))
        assert {key: part[0] for key, part in observations.items()} in builder.observation_space
    for level in builder.levels():
        assert NavigationLevel.from_text(level.to_text()) in space and 0 not in level.shortest_paths()
