import json
import math

import gymnasium as gym
import numpy as np
import pettingzoo.test
import pytest
from gymnasium.utils.env_checker import check_env

from oel_envs import (
    InputError,
    LevelError,
    NavigationLevel,
    NavigationSpace,
    check_level_env,
    evaluate,
    load_policy,
    navigation_v0,
)
from oel_envs.cli import main

ONE, TEAM = "oel/Navigation-v0", "oel/NavigationTeam-v0"
HALL = ("#########", "#.......#", "#.......#", "#########")
RACE = NavigationLevel(walls=HALL, starts=[(1.5, 1.5, 0), (1.5, 2.5, 0)], goals=[(2.5, 1.5), (6.5, 2.5)])
AHEAD, STAND = np.array([1, 0], np.float32), np.zeros(2, np.float32)


def by_every_point(level, beams):
    """The first robot's readings of the walls, by the definition."""
    x, y, heading = level.starts[0]
    angles, ranges = heading + np.linspace(-np.pi, np.pi, beams)[:, None], np.linspace(0, 6, 120)
    columns = (x + ranges * np.cos(angles)).astype(int).clip(0, level.width - 1)
    rows = (y + ranges * np.sin(angles)).astype(int).clip(0, level.height - 1)
    return np.where(level.is_wall[rows, columns], ranges, 6).min(1)


@pytest.mark.parametrize("env_id", [ONE, TEAM])
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_the_checkers_pass(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)
    check_level_env(gym.make(env_id))


@pytest.mark.parametrize("robots", [1, 4, 32])
@pytest.mark.filterwarnings("ignore:reset.. ignores the unknown option")
def test_pettingzoos_api_tests_pass(robots):
    pettingzoo.test.parallel_api_test(navigation_v0.parallel_env(robots, max_steps=60), num_cycles=100)
    pettingzoo.test.api_test(navigation_v0.env(robots, max_steps=60), num_cycles=100)


def test_pettingzoos_seed_tests_pass():
    pettingzoo.test.parallel_seed_test(navigation_v0.parallel_env, num_cycles=100)
    pettingzoo.test.seed_test(navigation_v0.env, num_cycles=100)


@pytest.mark.parametrize(("beams", "size"), [(2, 11), (17, 5), (200, 11), (1081, 64)])
def test_a_beam_reads_its_first_point_in_a_wall(beams, size):
    env, wrong = gym.make(ONE, beams=beams, size=size, fill=0.5), 0
    for seed in range(30):
        ranges = 6 * (env.reset(seed=seed)[0][:beams] + 0.5)
        wrong += np.count_nonzero(abs(ranges - by_every_point(env.unwrapped.level, beams)) > 1e-4)
    assert wrong <= 30 * beams * 1e-4


def test_the_map_with_the_most_separate_walls_fits():
    walls = np.pad(np.indices((62, 62)).sum(0) % 2 == 0, 1, constant_values=True)
    level = NavigationLevel.from_cells(walls, [62 * 64 + 61], [0.3], [66])
    ranges = 6 * (gym.make(ONE, level=level).reset()[0][:200] + 0.5)
    np.testing.assert_allclose(ranges, by_every_point(level, 200), atol=1e-4)


def test_whole_turns_of_a_heading_change_nothing():
    levels = [NavigationLevel(walls=HALL, starts=[(2, 2, 1 + turns * math.tau)], goals=[(7, 2)]) for turns in (0, -9)]
    np.testing.assert_allclose(*(gym.make(ONE, level=level).reset()[0] for level in levels), atol=1e-6)


def test_the_rules_give_the_same_uncompiled():
    results = []
    for compiled in (True, False):
        env = gym.make(TEAM, num_robots=2, beams=16, level=RACE, compiled=compiled)
        env.reset()
        steps = [env.step([[1, 0.3], [1, -0.6]]) for _ in range(11)]
        results.append([[*observation.ravel(), reward] for observation, reward, *_ in steps])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_robot_that_has_finished_leaves_and_its_actions_are_ignored():
    def play(late_action):
        env, seen = navigation_v0.parallel_env(2), []
        env.reset(options={"level": RACE})
        while env.agents:
            observations, *_ = env.step(
                {"robot_1": AHEAD} | ({"robot_0": AHEAD} if len(env.agents) == 2 else late_action)
            )
            seen.append({name: observation.tolist() for name, observation in observations.items()})
        return seen

    seen = play({})
    assert list(seen[0]) == ["robot_0", "robot_1"] and list(seen[-1]) == ["robot_1"]
    assert seen == play({"robot_0": AHEAD})


@pytest.mark.parametrize("own_share", [0, 0.25, 1])
def test_own_share_divides_the_reward_between_a_robot_and_its_team(own_share):
    env = navigation_v0.parallel_env(2, own_share=own_share, level=RACE)
    env.reset()
    observations, rewards, *_ = env.step({"robot_0": AHEAD, "robot_1": STAND})
    own = np.array([0.25 * 0.01 - 0.01, -0.01])
    assert list(rewards.values()) == pytest.approx(own_share * own + (1 - own_share) * own.mean(), abs=1e-6)
    assert observations["robot_0"][-1] == own_share - 0.5


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_an_action_that_is_not_finite_is_an_error(bad):
    single, batch, team = gym.make(ONE), gym.make_vec(TEAM, 2), navigation_v0.parallel_env(1)
    for env, action in (single, [bad, 0]), (batch, np.full((2, 4, 2), bad)), (team, {"robot_0": [0, bad]}):
        env.reset(seed=0)
        with pytest.raises(InputError, match="NaN"):
            env.step(action)


def test_a_huge_action_only_accelerates_at_the_limit():
    env = gym.make(ONE)
    env.reset(seed=0)
    assert env.step(np.array([3e38, -3e38]))[0][200:202] == pytest.approx([0.1 - 0.5, -0.1 / 0.6])


def test_a_level_for_another_number_of_robots_is_refused():
    with pytest.raises(LevelError, match="num_robots=2"):
        navigation_v0.parallel_env().reset(options={"level": RACE})


@pytest.mark.parametrize("settings", [{"num_robots": 0}, {"num_robots": 33}, {"beams": 1}, {"own_share": 1.5}])
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        navigation_v0.parallel_env(**settings)


def test_a_frame_shows_the_beams_and_the_path():
    env = gym.make(TEAM, num_robots=2, level=RACE, render_mode="rgb_array")
    env.reset()
    first, bare = env.render(), RACE.draw()
    assert first.shape == bare.shape and (first != bare).any(2).mean() > 0.1
    while not env.step([AHEAD, AHEAD])[2]:
        pass
    red, _, blue = env.render()[int(2.5 * 32), 4 * 32]
    assert blue > red + 100


def test_the_keys_steer_the_first_robot_that_still_plays():
    env = gym.make(TEAM, num_robots=2, level=RACE)
    env.reset()
    while not (step := env.step(env.unwrapped.keys()["up"]))[2]:
        assert not step[3]
    assert step[4]["is_success"]


def test_the_space_of_an_environment_follows_its_arguments():
    assert gym.make(TEAM, num_robots=3, size=8, fill=0.2).unwrapped.level_space == NavigationSpace(3, 8, 0.2)


def test_an_outside_library_trains_the_robots_under_our_curriculum():
    import supersuit_robots

    model, curriculum = supersuit_robots.main(1)
    assert model.num_timesteps == 8 * 4 * 128
    assert curriculum.log and {level.id for level in curriculum.buffer.levels} == {e.level_id for e in curriculum.log}


@pytest.mark.parametrize("env_id", [ONE, TEAM])
@pytest.mark.parametrize(
    "flags",
    [
        "paired --levels 2 --steps-per-level 8 --update-every 8",
        "poet --ppo-rollouts 1 --ppo-envs 2 --score-episodes 1",
    ],
)
def test_paired_and_poet_train_an_agent_that_can_be_scored(env_id, flags, tmp_path):
    common = f"--env-id {env_id} --total-steps 1 --workers 1 --validate-every 0 --no-progress"
    settings = {"beams": 16, "max_steps": 16}
    main(["train", *flags.split(), *common.split(), "--env-kwargs", json.dumps(settings), "--run-dir", str(tmp_path)])
    assert evaluate(load_policy(tmp_path), env_id, "validation", env_kwargs=settings).returns.shape == (152, 1)
