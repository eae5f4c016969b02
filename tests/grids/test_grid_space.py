import collections
import contextlib
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import InputError, LevelError, level_from_dict, load_levels, save_levels
from oel_envs.grids import GridSpace, centred_view, code_table, view_ahead

SPACE = GridSpace("vault", 7, 5, {"#": (0, 4), "A": (1, 1), "KD": (1, 3)}, shared={"k": "AK"})
LEVEL = SPACE.level_type.from_text("#######\n#A.K..#\n#..#..#\n#....D#\n#######")
seeds = st.integers(0, 2**32)


def test_samples_have_uniform_counts():
    levels = SPACE.from_seeds(np.arange(6000, dtype=np.uint64))
    counts = collections.Counter((row["walls"], row["K"], row["D"]) for row in map(SPACE.describe, levels))
    assert counts.keys() == {(walls, keys, keys) for walls in range(5) for keys in (1, 2, 3)}
    assert list(counts.values()) == pytest.approx([400] * 15, abs=70)


def test_samples_have_uniform_places():
    places = collections.Counter(level.find("A") for level in SPACE.from_seeds(np.arange(6000, dtype=np.uint64)))
    assert list(places.values()) == pytest.approx([400] * 15, abs=70)


@given(seeds)
def test_a_sample_is_the_level_that_its_rows_make(seed):
    level = SPACE.sample(np.random.default_rng(seed))
    twin = SPACE.level_type(rows=level.rows)
    assert (twin, twin.id, hash(twin)) == (level, level.id, hash(level)) and not level.cells.flags.writeable


def test_sampling_at_once_equals_sampling_in_turn():
    rng, raw = np.random.default_rng(0), np.random.default_rng(0).bit_generator.random_raw(9)
    assert SPACE.from_seeds(raw) == [SPACE.sample(rng) for _ in raw]


def test_a_subclass_with_its_own_sample_is_not_bypassed():
    class Own(GridSpace):
        def sample(self, rng=None):
            return self.mutate(super().sample(rng), rng)

    space = Own("vault", 7, 5, SPACE.tiles)
    assert space.from_seeds is None and space.sample() in space


def test_mutations_stay_in_the_space_and_reach_every_count_and_a_shared_cell():
    levels, rng = [SPACE.simplest()], np.random.default_rng(0)
    for _ in range(400):
        levels.append(SPACE.mutate(levels[-1], rng))
    rows = list(map(SPACE.describe, levels))
    assert {row["walls"] for row in rows} == {0, 1, 2, 3, 4} and {row["K"] for row in rows} == {1, 2, 3}
    assert any(level.count("k") for level in levels)


@given(seeds)
def test_a_full_grid_can_be_mutated(seed):
    space, rng = GridSpace("vault", 4, 3, {"A": (1, 1), "#": (1, 1)}), np.random.default_rng(seed)
    assert space.mutate(space.sample(rng), rng) in space


@given(st.sampled_from(["fixed", "relaxed"]), seeds)
def test_a_builder_makes_levels_of_the_space(mode, seed):
    rules = pickle.loads(pickle.dumps(SPACE.builder(mode)))
    rules.action_space.seed(seed)
    rules.reset(4, np.random.default_rng(seed))
    while not rules.done:
        observations = rules.step([rules.action_space.sample() for _ in range(4)])
    assert observations[0] in rules.observation_space and rules.draw().shape == LEVEL.draw().shape
    assert all(level in SPACE or (level is None and mode == "relaxed") for level in rules.levels())


@pytest.mark.parametrize("name", ["a.txt", "a.json", "a.jsonl", "a.pickle"])
def test_levels_reopen_where_their_space_was_never_made(tmp_path, name):
    path, read = tmp_path / name, "oel_envs.load_levels(path)"
    if name == "a.pickle":
        path.write_bytes(pickle.dumps([LEVEL, SPACE.sample()]))
        read = "pickle.load(open(path, 'rb'))"
    else:
        save_levels(path, [LEVEL, SPACE.sample()])
    code = f"import oel_envs.grids, pickle; path = {str(path)!r}; level, _ = {read}; print(level.kind, level.id)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["vault", LEVEL.id]


def test_joined_files_of_two_kinds_are_refused(tmp_path):
    save_levels(path := tmp_path / "a.txt", [LEVEL])
    path.write_text(f"{path.read_text()}\n{path.read_text().replace('vault', 'cave')}")
    with pytest.raises(LevelError, match="one kind"):
        load_levels(path)


def test_text_without_a_header_is_read_as_the_kind_that_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"; by hand\r\n" + LEVEL.to_text().replace("\n", "\r\n").encode())
    assert SPACE.coerce(tmp_path / "a.txt") == LEVEL
    with pytest.raises(LevelError, match="kind was guessed"):
        load_levels(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("A", ".", "0 of 'A', but must have 1 to 1"),
        ("#...", "#K..", "2 of 'K' and 1 of 'D'"),
        ("A.", "Ax", "row 2, column 3: unknown character 'x'"),
        ("#A", ".A", "row 2, column 1: the border"),
        ("#..#..#\n", "", "7x4, but must be 7x5"),
        ("#..#..#", "#..#.#", "row 3 has 6 cells"),
    ],
)
def test_a_level_that_the_rules_do_not_expect_is_refused(old, new, message):
    with pytest.raises(LevelError, match=message):
        SPACE.coerce(SPACE.level_type.from_text(LEVEL.to_text().replace(old, new)))


def test_a_level_may_have_more_walls_than_a_sample():
    assert SPACE.describe(SPACE.level_type.from_text(LEVEL.to_text().replace(".", "#")))["walls"] == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "maze"}, "belongs to MazeLevel"),
        ({"kind": 3}, "kind must be a name"),
        ({"width": 10**6}, "width must be .* to 256"),
        ({"tiles": {"#": (0, 16)}}, "the 15 cells"),
        ({"tiles": {"A": (2, 1)}}, "the most of 'A'"),
        ({"tiles": {"A": 1}}, r"\(fewest, most\)"),
        ({"tiles": {".": (1, 1)}}, "cannot be a tile"),
        ({"tiles": {"A": (1, 1), "AB": (1, 1)}}, "cannot be a tile"),
        ({"shared": {"x": "AZ"}}, "two tiles"),
    ],
)
def test_a_bad_space_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        GridSpace(**{"kind": "vault", "width": 7, "height": 5, "tiles": SPACE.tiles} | change)


@given(st.sampled_from(["kind", "base", "version", "rows"]), st.none() | st.integers() | st.lists(st.text(max_size=3)))
def test_any_json_is_a_level_or_a_level_error(field, value):
    with contextlib.suppress(LevelError):
        assert level_from_dict(LEVEL.to_dict() | {field: value}).kind == "vault"


def test_a_state_is_drawn_with_its_agent_where_it_stands():
    state = np.array((LEVEL.cells, 2, 1), [("cells", "u1", (5, 7)), ("x", "i8"), ("y", "i8")])[()]
    moved = SPACE.level_type.from_text(LEVEL.to_text().replace("A.", ".A"))
    assert np.array_equal(SPACE.draw_state(LEVEL, state), moved.draw())


def test_a_centred_view_shows_wall_beyond_the_border():
    centred_view(LEVEL.cells, 1, 1, code_table("#", "A", "KD"), view := np.zeros((3, 5), np.uint8))
    assert view.tolist() == [[1, 1, 1, 1, 1], [1, 1, 2, 0, 3], [1, 1, 0, 0, 1]]


@pytest.mark.parametrize(("turns", "step"), list(enumerate([(0, -1), (1, 0), (0, 1), (-1, 0)])))
def test_the_view_ahead_is_the_front_half_of_the_turned_centred_view(turns, step):
    around, ahead, codes = np.zeros((5, 5), np.uint8), np.zeros((3, 5), np.uint8), code_table(*"#AKD")
    centred_view(LEVEL.cells, 3, 2, codes, around)
    view_ahead(LEVEL.cells, 3, 2, *step, codes, ahead)
    assert ahead.tolist() == np.rot90(around, turns)[:3].tolist()
