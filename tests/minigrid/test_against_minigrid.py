"""`oel/Minigrid-v0`, held against Minigrid itself."""

import enum
import pickle

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from key_levels import any_level
from minigrid import wrappers
from minigrid.core.world_object import Ball, Box
from minigrid.envs import DoorKeyEnv

from oel_envs import LevelError, MinigridLevel, MinigridSpace

REFUSED = ("Dynamic-Obstacles", "Fetch", "GoToDoor", "GoToObject", "PutNear", "BabyAI")
# The WFC tasks have no rules of their own, and cannot be reset: Minigrid's wheel lacks their patterns.
TASKS = [name for name in gym.registry if name.startswith(("MiniGrid-", "BabyAI-")) and "WFC" not in name]
pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def assert_same_episode(one, first, others, actions):
    """`one` has been reset, and showed `first`. Return the last reward."""
    expected, reward = [(first, 0, False, False)], 0
    for action in actions:
        expected.append(one.step(action)[:4])
        if any(expected[-1][2:]):
            break
    for other in others:
        steps = [(other.reset()[0], 0, False, False), *(other.step(a)[:4] for a in actions[: len(expected) - 1])]
        for (seen, *rest), (wanted, reward, *ends) in zip(steps, expected, strict=True):
            assert np.array_equal(seen["image"], wanted["image"]) and seen["direction"] == wanted["direction"]
            assert rest == [reward, *ends]
    return reward


def twins(level, task):
    rules = {"view_size": task.agent_view_size, "see_through_walls": task.see_through_walls}
    rules["max_steps"] = task.max_steps
    return gym.make("oel/Minigrid-v0", level=level, **rules), level.to_env(**rules)


@pytest.mark.parametrize("name", [name for name in TASKS if not any(word in name for word in REFUSED)])
def test_every_task_plays_step_for_step_along_the_solvers_path_and_off_it(name):
    real, rng = gym.make(name), np.random.default_rng(0)
    first = real.reset(seed=0)[0]
    level = MinigridLevel.from_env(real)
    ours, back = twins(level, real.unwrapped)
    plan = list(level.solution.actions or ())
    assert (assert_same_episode(real, first, [ours], plan) > 0) == ("Playground" not in name)
    astray = plan[: 2 * len(plan) // 3] + rng.integers(7, size=30).tolist()
    assert_same_episode(real, real.reset(seed=0)[0], [ours], astray)
    back.reset()
    assert MinigridLevel.from_env(back) == level == MinigridLevel.from_text(level.to_text())


def test_every_task_with_a_mission_or_moving_parts_is_refused_by_name():
    refused = [name for name in TASKS if any(word in name for word in REFUSED)]
    assert len(refused) > 100
    for name in refused:
        with pytest.raises(LevelError, match=f"{name} .*(mission|obstacles move)"):
            MinigridLevel.from_env(gym.make(name))


@pytest.mark.parametrize("name", ["RedBlueDoors-6x6", "MemoryS7", "Unlock", "KeyCorridorS3R1", "LavaGapS5"])
def test_random_play_wins_and_loses_as_in_minigrid(name):
    real, rng = gym.make(f"MiniGrid-{name}-v0", agent_view_size=3, max_steps=150), np.random.default_rng(0)
    for seed in range(6):
        first = real.reset(seed=seed)[0]
        actions = rng.choice([0, 1, 2, 2, 2, 3, 4, 5, 5], 150).tolist()
        assert_same_episode(real, first, twins(MinigridLevel.from_env(real), real.unwrapped), actions)


@settings(max_examples=60)
@given(any_level(), st.sampled_from([3, 5, 7, 9]), st.booleans(), st.randoms(use_true_random=True))
def test_any_level_plays_as_its_real_environment_does(level, view_size, see_through_walls, rng):
    real = level.to_env(view_size=view_size, see_through_walls=see_through_walls, max_steps=25)
    first = real.reset()[0]
    assert MinigridLevel.from_env(real) == level
    actions = [
        *(level.solution.actions or ())[: rng.randrange(12)],
        *rng.choices(range(7), [2, 1, 3, 2, 2, 3, 1], k=25),
    ]
    assert_same_episode(real, first, twins(level, real)[:1], actions)


def test_the_widest_view_is_minigrids():
    level = MinigridSpace(40, 40).sample(np.random.default_rng(3))
    real = level.to_env(view_size=61)
    assert_same_episode(real, real.reset()[0], twins(level, real)[:1], [0, 0, 0])


def test_the_blue_door_before_the_red_one_loses():
    real = gym.make("MiniGrid-RedBlueDoors-6x6-v0")
    first = real.reset(seed=0)[0]
    level = MinigridLevel.from_env(real)
    hasty = MinigridLevel.from_text(level.to_text().replace("+", "")).solve()
    assert assert_same_episode(real, first, twins(level, real.unwrapped), hasty) == 0
    assert real.unwrapped.blue_door.is_open


def test_a_level_read_in_mid_episode_goes_on_from_there():
    real = gym.make("MiniGrid-DoorKey-6x6-v0")
    real.reset(seed=0)
    plan = MinigridLevel.from_env(real).solve()
    in_doorway = plan.index(5) + 2
    seen = [real.step(action)[0] for action in plan[:in_doorway]][-1]
    level, real.unwrapped.step_count = MinigridLevel.from_env(real), 0
    assert level.carrying == "Ky" and "Uy@" in level.to_text()
    ours, back = twins(level, real.unwrapped)
    assert assert_same_episode(real, seen, [ours, pickle.loads(pickle.dumps(back))], plan[in_doorway:]) > 0


class Generous(DoorKeyEnv):
    def _reward(self):
        return 1


class Renumbered(DoorKeyEnv):
    def __init__(self):
        super().__init__()
        self.actions = enum.IntEnum("Actions", "left right forward pickup toggle drop done", start=0)


class Bomb(Ball):
    pass


def with_object(thing, n_actions=7):
    env = DoorKeyEnv()
    env.action_space = gym.spaces.Discrete(n_actions)
    env.reset(seed=0)
    env.grid.set(6, 1, thing)
    return env


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("CartPole-v1"), "expected a Minigrid environment, got CartPoleEnv"),
        (DoorKeyEnv, "DoorKeyEnv: it has not been reset"),
        (Generous, "Generous has rules of its own, in _reward"),
        (lambda: with_object(Bomb()), "row 2, column 7: it has the custom object Bomb"),
        (lambda: with_object(Box("red", Bomb())), "custom object Bomb"),
        (lambda: with_object(Box("red", Box("red", Box("red", Ball())))), "nests boxes too deeply"),
        (lambda: with_object(None, 3), "only 3 actions"),
        (Renumbered, "its actions are not numbered as left, right"),
        (lambda: wrappers.NoDeath(with_object(None), ("lava",)), "NoDeath changes its rules"),
    ],
)
def test_what_a_level_cannot_hold_is_refused(make, message):
    with pytest.raises(LevelError, match=message):
        MinigridLevel.from_env(make())
