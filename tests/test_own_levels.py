"""What a user's own levels, spaces, environments and batches get, and how their slips are named."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from hypothesis import given, settings
from hypothesis import strategies as st

import oel_envs
from oel_envs import InputError, MazeLevel
from oel_envs.maze.vector import MazeVectorEnv


@dataclass(frozen=True, kw_only=True)
class Road(oel_envs.Level):
    kind = "road"
    holes: tuple


class Roads(oel_envs.LevelSpace):
    """Only the four methods that the manual asks for, with NumPy's arrays left in the level."""

    length = 12

    def sample(self, rng=None):
        return Road(holes=(rng or self.np_random).integers(2, size=self.length))

    def mutate(self, level, rng=None):
        return Road(holes=[1 - level.holes[0], *level.holes[1:]])

    def simplest(self):
        return Road(holes=np.zeros(self.length, int))

    def describe(self, level):
        return {"solvable": not level.holes[0]}


class Echo(oel_envs.LevelEnv):
    """Observes its last action, or `seen`, and returns `results`."""

    def __init__(self, space=None, seen=None, results=(0.0, False, False), **kwargs):
        super().__init__(Roads(), max_steps=5, **kwargs)
        self.observation_space = self.action_space = spaces.Discrete(3) if space is None else space
        self.seen, self.results = seen, results

    def start(self, level):
        self.action_space.seed(0)
        return self.action_space.sample()

    def advance(self, action):
        return action if self.seen is None else self.seen, *self.results


gym.register("Echo-v0", Echo, disable_env_checker=True)


def step(action, **kwargs):
    envs = oel_envs.make_vec("Echo-v0", 1, **kwargs)
    envs.reset()
    return envs.step(action)


def test_the_manuals_recipe_for_structured_levels_passes_the_check():
    oel_envs.check_level_env(gym.make("Echo-v0"))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=2), min_size=1))
def test_a_level_is_the_same_from_lists_arrays_and_json(rows):
    level = Road(holes=np.array(rows))
    assert {level, Road(holes=rows), oel_envs.level_from_dict(level.to_dict())} == {Road(holes=tuple(map(tuple, rows)))}


@pytest.mark.parametrize(("length", "size"), [(12, 32), (4, 4), (2, 1)])
def test_default_suites_are_solvable_and_share_no_level(length, size):
    space = Roads()
    space.length = length
    levels = [*space.suite("validation").values(), *space.suite("test").values()]
    assert len(set(levels)) == len(levels) == 2 * size and all(map(space.is_solvable, levels))


def test_a_space_with_no_solvable_sample_has_no_default_suite():
    space = Roads()
    space.length, space.is_solvable = 2, lambda level: False
    with pytest.raises(InputError, match="no solvable level"):
        space.suite("test")


@pytest.mark.parametrize(
    ("space", "action"),
    [
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1, ())), {"a": np.array([1]), "b": np.array([0.5])}),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]), (np.array([1]), np.array([[0, 1]]))),
        (spaces.MultiDiscrete([[2, 3]], start=[[-1, 4]]), np.array([[[-1, 6]]])),
        (spaces.Box(0, 9, (1,), np.uint8), np.array([[7]])),
        (spaces.Text(4), ("abc",)),
    ],
)
def test_unusual_spaces_pass_through_a_batch(space, action):
    observations = step(action, space=space)[0]
    assert observations in gym.vector.utils.batch_space(space, 1)
    np.testing.assert_equal(observations, action)


@pytest.mark.parametrize(
    ("action", "kwargs", "message"),
    [
        ([[0, 2]], {"space": spaces.MultiBinary(2)}, "action 2 is out of range"),
        ([[0.5]], {"space": spaces.Box(0, 9, (1,), int)}, "whole numbers"),
        ({"b": [0]}, {"space": spaces.Dict(a=spaces.Discrete(2))}, "a dict of a"),
        ({"a": [2]}, {"space": spaces.Dict(a=spaces.Discrete(2))}, "action 2 is out of range"),
        ([0], {"seen": 3}, r"holds 3, which is not in Discrete\(3\)"),
        ([0], {"seen": 0.5}, "holds 0.5"),
        ([[0]], {"space": spaces.Box(0, 255, (1,), np.uint8), "seen": [300]}, "holds 300"),
        ([0], {"results": (None, False, False)}, "must return.*None"),
        ([0], {"results": (np.nan, False, False)}, "must return.*nan"),
        ([0], {"results": (np.ones(2), False, False)}, "must return"),
        ([0], {"results": (False, 0.5, False)}, "must return.*0.5"),
        ([0], {"results": (0.0, False, {})}, "must return"),
    ],
)
def test_a_slip_is_named(action, kwargs, message):
    with pytest.raises(InputError, match=message):
        step(action, **kwargs)


def test_a_reward_in_an_array_of_one_is_that_number():
    assert step([0], results=(np.array([2.5]), np.array([False]), np.False_))[1] == [2.5]


@pytest.mark.parametrize("env_id", ["oel/Maze-v0", "Echo-v0"])
@pytest.mark.parametrize("moving", [[2, 3], [0, 1, 1], [True], None, np.ones((3, 1), bool)])
def test_step_only_takes_nothing_but_a_flag_for_each_member(env_id, moving):
    envs = oel_envs.make_vec(env_id, 3)
    envs.reset()
    with pytest.raises(InputError, match=r"moving must be a boolean array of shape \(3,\)"):
        envs.step_only([0, 0, 0], moving)


@pytest.mark.parametrize("env_id", ["oel/Maze-v0", "Echo-v0"])
@pytest.mark.parametrize(
    "make",
    [
        gym.make,
        gym.make_vec,
        oel_envs.make_vec,
        lambda env_id, **kwargs: gym.make_vec(env_id, 1, "sync", **kwargs),
        lambda env_id, **kwargs: gym.make_vec(env_id, 1, "async", **kwargs),
        lambda env_id, **kwargs: gym.make(EnvSpec("Longer-v0", gym.spec(env_id).entry_point, **kwargs)),
    ],
)
def test_a_time_limit_that_could_not_lengthen_episodes_is_refused(env_id, make):
    with pytest.raises(InputError, match="pass max_steps=400"):
        make(env_id, max_episode_steps=400)


@pytest.mark.parametrize("method", ["step", "step_only", "step_held"])
def test_the_check_plays_each_way_of_stepping_the_native_batch(method, monkeypatch):
    def unpaid(self, *args):
        observations, rewards, *rest = getattr(MazeVectorEnv, method)(self, *args)
        return observations, rewards - 1, *rest

    batch = type("Unpaid", (MazeVectorEnv,), {method: unpaid})
    spec = EnvSpec("TwoFaced-v0", gym.spec("oel/Maze-v0").entry_point, vector_entry_point=batch)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with pytest.raises(InputError, match=f"batch: Unpaid .* {method} and reset: its reward is -1"):
        oel_envs.check_level_env(gym.make(spec.id, max_steps=5))


def test_a_level_id_in_info_is_plain_text():
    level = MazeLevel.empty(5)
    single, batch = (make("oel/Maze-v0", level=level).reset()[1]["level_id"] for make in (gym.make, gym.make_vec))
    assert type(single) is type(batch[0]) is str
