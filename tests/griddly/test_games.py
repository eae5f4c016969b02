"""Our environments against the raw engine."""

import copy
import importlib.util
import pickle
import subprocess
import sys

import gymnasium as gym
import gymnasium.utils.env_checker
import numpy as np
import pytest
import yaml
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st

import oel_envs
from oel_envs import GriddlyLevel, GriddlySpace, InputError, LevelError
from oel_envs.griddly import engine
from oel_envs.griddly.game import named_games
from oel_envs.griddly.search import search

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("griddly"), reason="Griddly needs Python 3.11")
GAMES = named_games() if importlib.util.find_spec("griddly") else {}
WAIT, LEFT, FORWARD, RIGHT = range(4)
ALIAS_BOMB = "&a0 x, " + ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(10))


def level(*rows):
    return GriddlyLevel(rows=("w" * (len(rows[0]) + 2), *(f"w{row}w" for row in rows), "w" * (len(rows[0]) + 2)))


def play(env, actions, **options):
    env.reset(seed=0, options=options)
    return [(reward, ended, cut, info["is_success"]) for _, reward, ended, cut, info in map(env.step, actions)]


@pytest.mark.parametrize("game", GAMES)
def test_every_game_passes_the_checkers_and_plays_its_own_levels_as_the_raw_engine_does(game):
    env = gym.make("oel/Griddly-v0", game=game, render_mode="rgb_array")
    gym.utils.env_checker.check_env(env.unwrapped, skip_render_check=True)
    oel_envs.check_level_env(env)
    env.action_space.seed(0)
    for number, own in enumerate(env.unwrapped.level_space.game.levels):
        raw = engine._reader().load(str(GAMES[game])).create_game("Vector")
        raw.load_level(number)
        player = raw.register_player("P", "Vector")
        raw.init(False)
        raw.seed(int(np.random.default_rng(number).integers(2**32)))
        raw.reset()
        env.reset(seed=number, options={"level": own})
        for _ in range(200):
            observation, reward, terminated, _, _ = env.step(action := env.action_space.sample())
            assert (reward, terminated) == player.step_multi(np.array(action, np.int32).reshape(1, -1), True)[:2]
            view = np.array(player.observe()).T
            assert np.array_equal(observation[: len(view), : view.shape[1]], view) and observation.sum() == view.sum()
            if terminated:
                break
        assert env.render().shape[2] == 3


def test_all_bundled_games_are_there():
    assert len(GAMES) == 24 + 2


def test_the_maze_pays_as_watts_and_truncates_on_its_last_step():
    env = gym.make("oel/GriddlyMaze-v0", level=level("x", ".", "A"))
    assert play(env, [WAIT, FORWARD, FORWARD])[1:] == [(0, False, False, False), (1 - 3 / 500, True, False, True)]
    assert play(env, [WAIT] * 500)[-2:] == [(0, False, False, False), (0, False, True, False)]


def test_the_dungeons_door_needs_its_key_and_its_lava_kills():
    env = gym.make("oel/Griddly-v0", game="oel-dungeon", level=level("d.", "Ak", "l."))
    assert [step[0] for step in play(env, [FORWARD, RIGHT, FORWARD, LEFT])] == [0, 0, 1, 0]
    assert env.step(FORWARD)[1:3] == (1, True)
    assert play(env, [LEFT, LEFT, FORWARD])[-1] == (-1, True, False, False)


@pytest.mark.parametrize("reward", ["game", "watts"])
def test_a_level_that_is_won_from_the_start_pays_nothing(reward):
    env = gym.make("oel/Griddly-v0", game="zelda", reward=reward)
    assert play(env, [[0, FORWARD]], level=level("+", "A")) == [(0, True, False, False)]
    assert not env.unwrapped.level_space.is_solvable(level("+", "A"))
    assert play(gym.make("oel/GriddlyMaze-v0"), [FORWARD], level=level("x", "A")) == [(0.998, True, False, True)]


def test_a_builder_that_leaves_out_the_goal_makes_no_level():
    rules = GriddlySpace("oel-maze").builder("relaxed")
    rules.reset(2, np.random.default_rng(0))
    while not rules.done:
        rules.step([[1, 0, 5], [1, rules.steps_taken % 3, rules.steps_taken]])
    blank, built = rules.levels()
    assert blank is None and built.rows[1].startswith("wAxw..w")


@pytest.mark.parametrize("game", ["zelda", "random_butterflies"])
def test_a_batch_equals_single_environments_whatever_they_played_before(game):
    envs = oel_envs.make_vec("oel/Griddly-v0", 3, game=game, max_steps=15)
    singles = gym.make_vec("oel/Griddly-v0", 3, "sync", game=game, max_steps=15)
    singles.reset(seed=9, options={"level": envs.level_space.game.levels[-1]})
    singles.step(singles.action_space.sample())
    assert_same(envs.reset(seed=0), singles.reset(seed=0, options={"level": None}))
    envs.action_space.seed(0)
    for actions in [envs.action_space.sample() for _ in range(60)]:
        assert_same(envs.step(actions)[:4], singles.step(actions)[:4])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copied_batch_keeps_its_pins_and_plays_like_the_original_once_reset(duplicate):
    envs = oel_envs.make_vec("oel/Griddly-v0", 2, render_mode="rgb_array")
    envs.reset(seed=0, options={"levels": [level("A3g"), None]})
    copied, actions = duplicate(envs), np.array([[0, FORWARD], [1, LEFT]])
    with pytest.raises(gym.error.ResetNeeded):
        copied.step(actions)
    assert_same(copied.reset(seed=1), envs.reset(seed=1))
    assert_same(copied.step(actions), envs.step(actions))
    small, large = copied.render()
    assert copied.levels[0] == level("A3g") and small.shape == large.shape


@given(st.integers(0, 2**32), st.sampled_from(["zelda", "sokoban", "zenpuzzle", "oel-dungeon"]))
def test_samples_mutations_and_built_levels_keep_the_counts(seed, game):
    rng, counts = np.random.default_rng(seed), {"zelda": {"spider": [2, 3], "key": 1}}.get(game)
    space = GriddlySpace(game, 6, 5, counts)
    levels, rules = [space.simplest(), space.sample(rng)], space.builder()
    levels += [space.mutate(levels[-1], rng) for _ in range(4)]
    rules.reset(1, rng)
    while not rules.done:
        rules.step([rng.integers(rules.action_space.n)])
    for made in levels + rules.levels():
        assert made in space and made == GriddlyLevel.from_text(made.to_text()) and (made.width, made.height) == (6, 5)
        described = space.describe(made)
        assert all(low <= described.get(name, 1) <= high for name, (low, high) in space.counts.items())


def test_play_on_the_engine_agrees_with_a_graph_search_in_the_maze_and_knows_about_lava():
    space = GriddlySpace("oel-maze", 8, 8, {"wall": [10, 20], "exit": [0, 2]}, seed=0)
    verdicts = [(space.is_solvable(made), search(space.game, made)[0]) for made in (space.sample() for _ in range(60))]
    assert set(verdicts) == {(True, True), (False, False)}
    dungeon = GriddlySpace("oel-dungeon")
    assert dungeon.is_solvable(level("k.A.d")) and not dungeon.is_solvable(level("klA.d"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("www\nwA?\nwgw", r"row 2, column 3: unknown character '\?'"),
        ("www\nwAé\nwgw", "row 2, column 3"),
        ("www\nwA\nwgw", "ragged"),
        ("www\nw.g\nwww", "no avatar"),
        ("wAw\nwgA\nwww", "row 2, column 3: a second avatar"),
        ("\n", "empty"),
        ("A" + "g" * 40, "larger width"),
    ],
)
def test_a_bad_level_is_refused_and_the_pin_stays(text, cause):
    env = gym.make("oel/Griddly-v0", level=level("A3g"))
    with pytest.raises(LevelError, match=cause):
        env.reset(options={"level": GriddlyLevel.from_text(text)})
    assert env.reset()[1]["level_id"] == level("A3g").id


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Objects:", "Objects: [", "not valid YAML"),
        ("    AvatarObject", "    Count: 2\n    AvatarObject", "multi-player"),
        ("AvatarObject: avatar", "AvatarObject: hero", "'hero'"),
        ("Dst: {Object: exit", "Dst: {Object: gate", "'gate'"),
        ("MapCharacter: x", "MapCharacter: w", "two Objects"),
        ("Height: 5", "Height: -5", "Height"),
        ("wA..w", "w...w", "level 1: the level has no avatar"),
        ("Actions:", "Deeds:", "needs Actions"),
        ('"exit:count", 0', '"exit:count"', "'eq' in Termination needs two"),
        ("1: {Desc", "-1: {Desc", "numbered"),
        ("Vector: [1, 0]", "Vector: [3, 0]", "OrientationVector"),
        ("mov: _dest", "fly: _dest", "'fly', which is not one of Griddly's commands"),
        ('"exit:count"', '"exitt:count"', "Termination names 'exitt'"),
        ('"exit:count"', "score", "Termination names 'score'"),
        ("Win:", "Wins:", "'Wins'"),
        ("mov: _dest", "spawn: ghost", "'spawn' in the action 'move' names 'ghost'"),
        ("mov: _dest", "change_to: ghost", "'ghost'"),
        ("mov: _dest", "if: {Conditions: {eq: [1, 1]}, OnFalse: [spawn: ghost]}", "'ghost'"),
        ("mov: _dest", "exec: {Action: fly, Delay: 1}", "'fly', which is not one of the Actions"),
        ("mov: _dest", "exec: {Action: move, ActionId: 9, Delay: 1}", "9, which is not one of the inputs"),
        ("mov: _dest", "exec: {Action: move, Delay: 1, Search: {TargetObjectName: ghost}}", "'ghost'"),
        ("mov: _dest", "incr: keys", "'keys', which is not one of the variables of 'avatar'"),
        ("reward: 1", "reward: dst.worth", "'worth', which is not one of the variables of 'exit'"),
        ("mov: _dest", "incr: 3", "a variable to change"),
        ("{Object: _empty}", "{Object: _empty, Commands: [mov: _src]}", "moves _empty"),
        ("MapCharacter: x", "MapCharacter: x, InitialActions: [Action: fly]", "initial action of 'exit' names 'fly'"),
        ("Name: Maze", "Name: &loop [*loop]", "aliases"),
        ("Name: Maze", f"Name: [{ALIAS_BOMB}]", "aliases"),
        ("Description: Find", f"Note: [&long {'x' * 9999}{', *long' * 2000}]\n  Description: Find", "aliases"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_gdy_is_refused_by_its_cause(tmp_path, old, new, cause):
    (path := tmp_path / "game.yaml").write_text(GAMES["oel-maze"].read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        gym.make("oel/Griddly-v0", game=path)


def test_a_users_gdy_and_level_files_read_as_windows_saves_them(tmp_path):
    document = yaml.safe_load(GAMES["oel-maze"].read_text())
    document["Environment"]["Levels"] = ["w w  w\nw x  w\nw A1 w\nw w  w\n"]
    (tmp_path / "game.yaml").write_bytes(yaml.dump(document).replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "level.txt").write_bytes("w w w\r\nw x w\r\nw A w\r\nw w w\r\n\r\n".encode("utf-16"))
    env = gym.make("oel/Griddly-v0", game=tmp_path / "game.yaml", level=tmp_path / "level.txt", render_mode="ansi")
    assert oel_envs.load_levels(tmp_path / "level.txt") == [*env.unwrapped.level_space.game.levels] == [level("x", "A")]
    copied = copy.deepcopy(env)
    copied.reset()
    assert copied.render() == level("x", "A").to_text() and copied.step(FORWARD)[1] == 1


def test_without_a_wheel_the_error_names_the_python_to_use(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "version_info", (3, 13))
    with pytest.raises(ModuleNotFoundError, match=r"Python 3\.11"):
        gym.make("oel/GriddlyMaze-v0")


@pytest.mark.parametrize("steps", ["import griddly; make()", "make(); import griddly"])
def test_griddlys_own_package_can_be_imported_too(steps):
    script = f"import gymnasium; make = lambda: gymnasium.make('oel_envs:oel/Griddly-v0').reset(); {steps}"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_suite_holds_only_levels_that_the_space_can_win(monkeypatch):
    monkeypatch.setattr("oel_envs.griddly.space._SUITE_WORK", 2_000_000)
    space = GriddlySpace("zelda", 8, 7, {"goal": 1})
    suite = space.suite("test")
    assert len(suite) > 5 and all(map(space.is_solvable, suite.values()))


def test_the_search_gets_past_a_move_that_walls_the_avatar_in():
    space = GriddlySpace("zelda")
    assert space.is_solvable(space.game.levels[0])
