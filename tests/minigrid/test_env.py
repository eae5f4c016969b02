"""`oel/Minigrid-v0` alone, in a batch, in pictures and as a builder's game."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_same
from key_levels import DOOR_KEY
from minigrid import wrappers

import oel_envs
from oel_envs import InputError, MinigridLevel, MinigridSpace
from oel_envs.minigrid import builder

SMALL = {"max_size": 9, "max_steps": 15}


def test_the_level_environment_check_passes():
    oel_envs.check_level_env(gym.make("oel/Minigrid-v0"))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_native_batch_plays_as_single_environments_do(mode):
    native = oel_envs.make_vec("oel/Minigrid-v0", 6, mode, **SMALL)
    plain = gym.vector.SyncVectorEnv([lambda: gym.make("oel/Minigrid-v0", **SMALL)] * 6, autoreset_mode=mode)
    assert_same(native.reset(seed=3)[0], plain.reset(seed=3)[0])
    endings = set()
    for actions in np.random.default_rng(0).choice([0, 1, 2, 2, 2, 3, 4, 5, 6], (150, 6)):
        ours, expected = native.step(actions), plain.step(actions)
        assert_same(ours[:4], expected[:4])
        assert ours[4]["level_id"].tolist() == expected[4]["level_id"].tolist()
        endings |= set(zip(ours[1] > 0, ours[2], ours[3], strict=True))
    assert endings >= {(True, True, False), (False, True, False), (False, False, True)}


def test_a_restart_undoes_the_episode_and_a_copy_goes_on_alone():
    env, plan = gym.make("oel/Minigrid-v0", level=DOOR_KEY), DOOR_KEY.solve()
    first = env.reset()[0]
    for action in plan[:-1]:
        env.step(action)
    duplicate = copy.deepcopy(env)
    assert_same(env.reset()[0], first)
    _, reward, terminated, _, info = duplicate.step(plan[-1])
    assert terminated and info["is_success"] and reward == 1 - 0.9 * (len(plan) / 640)


def test_settings_changed_in_mid_episode_hold_at_once():
    env, envs = gym.make("oel/Minigrid-v0", level=DOOR_KEY), gym.make_vec("oel/Minigrid-v0", 1, level=DOOR_KEY)
    hidden, _ = env.reset()[0]["image"], envs.reset()
    env.unwrapped.see_through_walls = envs.see_through_walls = True
    envs.max_steps = 1
    seen, _, _, truncated, _ = envs.step([6])
    assert (hidden[..., 0] == 0).any() and (seen["image"][..., 0] > 0).all() and truncated[0]
    assert np.array_equal(env.step(6)[0]["image"], seen["image"][0])
    env.unwrapped.agent_pos = 4, 3
    assert env.step(6)[0]["image"][3, 5, 0] == 8
    with pytest.raises(InputError, match="empty cell"):
        env.unwrapped.agent_pos = 3, 2
    with pytest.raises(AttributeError, match="max_size cannot be changed"):
        env.unwrapped.max_size = 9


@pytest.mark.parametrize("wrapper", [wrappers.FullyObsWrapper, wrappers.RGBImgPartialObsWrapper])
def test_minigrids_wrappers_see_what_they_would_in_minigrid(wrapper):
    ours, real = wrapper(gym.make("oel/Minigrid-v0", level=DOOR_KEY)), wrapper(DOOR_KEY.to_env())
    ours.reset(), real.reset()
    for action in DOOR_KEY.solve()[:-1]:
        assert np.array_equal(ours.step(action)[0]["image"], real.step(action)[0]["image"])
    assert MinigridLevel.from_env(ours) == MinigridLevel.from_env(real) != DOOR_KEY


def test_under_minigrids_no_death_wrapper_the_agent_crosses_lava():
    level = MinigridLevel(rows=["####", ">~.G", "####"])
    played = []
    for env in (gym.make("oel/Minigrid-v0", level=level), level.to_env()):
        env = wrappers.NoDeath(env, ("lava",))
        env.reset()
        played.append([env.step(action)[1:4] for action in (2, 6, 2, 2)])
    assert played[0] == played[1] and played[0][-1][1]


@pytest.mark.parametrize("turns", range(4))
def test_a_frame_tints_just_the_cells_that_minigrid_lets_the_agent_see(turns):
    env, real = gym.make("oel/Minigrid-v0", level=DOOR_KEY, render_mode="rgb_array"), DOOR_KEY.to_env()
    env.reset(), real.reset()
    for action in [1, 2] + [0] * turns:
        env.step(action), real.step(action)
    plain = MinigridLevel.from_env(env).draw()
    tinted = (env.render() != plain).reshape(5, 24, 7, 24, 3).any((1, 3, 4))
    visible = real.gen_obs_grid()[1]
    expected = [[bool((at := real.relative_coords(x, y)) and visible[at]) for x in range(7)] for y in range(5)]
    assert tinted.tolist() == expected


def test_text_frames_show_the_present_state_and_sampled_levels_share_a_frame_size():
    env = gym.make("oel/Minigrid-v0", level=DOOR_KEY, render_mode="ansi")
    env.reset()
    assert env.render() == DOOR_KEY.to_text()
    for action in (1, 2, 3):
        env.step(action)
    assert env.render().endswith("carrying: Ky\n") and env.render().count("Ky") == 1
    envs = gym.make_vec("oel/Minigrid-v0", 3, render_mode="rgb_array", max_size=12)
    envs.reset(seed=0)
    assert {frame.shape for frame in envs.render()} == {(288, 288, 3)}


def test_everything_that_differs_looks_different():
    words = [*".#G~", "#r", "Fr", "Ur", "Dr", "Lr", "Kr", "Kb", "Or", "Or*", "Or!", "Br", "Br(Kr)", ".*", "Dr+"]
    assert len({MinigridLevel(rows=["###", f">{word}.", "###"]).draw().tobytes() for word in words}) == len(words)


@pytest.mark.parametrize(
    "kwargs", [{"view_size": 4}, {"view_size": 63}, {"see_through_walls": "no"}, {"max_steps": 0}, {"max_size": 3}]
)
def test_bad_arguments_are_refused(kwargs):
    with pytest.raises(InputError, match=next(iter(kwargs))):
        gym.make("oel/Minigrid-v0", **kwargs)


def test_a_batch_beyond_the_limit_is_refused():
    with pytest.raises(InputError, match="a batch's limit"):
        gym.make_vec("oel/Minigrid-v0", 4096, max_size=512)


def test_a_builder_makes_a_level_that_needs_its_key_and_is_paid_for_its_path():
    env = gym.make("oel/MinigridBuilder-v0", builder_size=5, n_walls=1, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (168, 168, 3)
    door, goal, agent, key = 12, 24, 0, 20
    for cell in [door] * 5 + [goal, agent, key, 4, door, 9]:
        observation, reward, terminated, _, _ = env.step(cell)
    level = env.unwrapped.level
    assert terminated and level.solution.needs_key and reward == level.shortest_path() / 25
    assert [row.split()[5][0] for row in level.rows] == list("##~..G#")
    real = wrappers.FullyObsWrapper(level.to_env())
    assert np.array_equal(observation["image"], real.reset()[0]["image"])


@pytest.mark.parametrize("mode", ["fixed", "relaxed"])
@pytest.mark.parametrize("size", [5, 9])
def test_random_building_gives_valid_levels(mode, size):
    rules, rng = MinigridSpace(builder_size=size).builder(mode), np.random.default_rng(0)
    actions = gym.vector.utils.batch_space(rules.action_space, 200)
    actions.seed(0)
    rules.reset(200, rng)
    while not rules.done:
        rules.step(actions.sample())
    built = list(filter(None, rules.levels()))
    assert all(MinigridLevel(rows=level.rows) == level for level in built) and any(level.solvable for level in built)
    assert (len(built) == 200) == (mode == "fixed")


def test_the_relaxed_builder_moves_a_goal_that_it_places_again():
    rules = MinigridSpace(builder_size=5).builder("relaxed")
    rules.reset(1, np.random.default_rng(0))
    for action in ([1, builder.GOAL, 3], [1, builder.GOAL, 4], [0, builder.WALL, 1]):
        rules.step([action])
    assert rules.levels() == [None]
    rules.step([[1, builder.AGENT, 0]])
    assert rules.levels()[0].rows[1].endswith(". . . G #")


def test_a_level_too_large_for_the_batch_pins_no_member(monkeypatch):
    envs, space = oel_envs.make_vec("oel/Minigrid-v0", 2, max_size=9), MinigridSpace(max_size=25)
    small, *_, large = sorted(map(space.sample, np.random.default_rng(0).spawn(20)), key=lambda x: x.width * x.height)
    monkeypatch.setattr("oel_envs.minigrid.vector.MinigridVectorEnv.max_cells", 2 * large.width * large.height - 1)
    with pytest.raises(InputError, match="a batch's limit"):
        envs.set_levels([small, large])
    envs.reset(seed=0)
    assert small not in envs.levels
