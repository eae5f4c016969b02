"""The maze under Minigrid's wrappers and attributes, beside Minigrid itself."""

import copy
import inspect
import pickle
import sys

import gymnasium as gym
import pytest
from helpers import CORRIDOR, FORWARD, assert_same, plan

from oel_envs import InputError, MazeLevel
from oel_envs.maze import to_minigrid

wrappers = pytest.importorskip("minigrid.wrappers")

LEVEL = MazeLevel.from_text("#######\n#>..#G#\n#.#...#\n#######")
WRAPPERS = {
    name: wrapper
    for name, wrapper in inspect.getmembers(wrappers, inspect.isclass)
    if wrapper.__module__ == wrappers.__name__
} | {
    "NoDeath": lambda env: wrappers.NoDeath(env, ("lava",)),
    "ReseedWrapper": lambda env: wrappers.ReseedWrapper(env, [0]),
    "stacked": lambda env: wrappers.FlatObsWrapper(wrappers.FullyObsWrapper(env)),
}


def without_text(observation):
    if not isinstance(observation, dict):
        return observation
    return {key: part for key, part in observation.items() if not isinstance(part, str)}


@pytest.mark.filterwarnings("ignore:.*A seed has been passed")
@pytest.mark.parametrize("name", WRAPPERS)
def test_each_wrapper_gives_what_it_gives_on_minigrid(name):
    plays = []
    for env in (
        gym.make("oel/Maze-v0", level=LEVEL, n_actions=7, see_through_walls=False, mission=True),
        to_minigrid(LEVEL, see_through_walls=False),
    ):
        env = WRAPPERS[name](env)
        steps = [env.reset(seed=0)[:1], *(env.step(action)[:4] for action in plan(LEVEL))]
        plays.append([(without_text(step[0]), *step[1:]) for step in steps])
    assert_same(*plays)


def test_there_is_no_mission_unless_it_is_asked_for():
    env = wrappers.FullyObsWrapper(gym.make("oel/Maze-v0"))
    assert env.reset()[0].keys() == env.observation_space.keys() == {"image", "direction"}


def test_the_agent_can_be_moved_but_not_into_a_wall():
    env = gym.make("oel/Maze-v0", level=LEVEL).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        env.agent_pos = (5, 2)
    env.reset()
    for bad in ((0, 0), (5, 1), (9, 1)):
        with pytest.raises(InputError, match="agent_pos"):
            env.agent_pos = bad
    env.agent_pos, env.agent_dir = (5, 2), 3
    assert env.step(FORWARD)[2] and (env.agent_pos, env.step_count) == ((5, 1), 1)


@pytest.mark.parametrize("name", ["agent_view_size", "grid", "width", "step_count", "tile_size", "agent_pov"])
def test_what_minigrid_lets_one_set_and_the_maze_does_not_is_refused(name):
    env = gym.make("oel/Maze-v0", level=LEVEL).unwrapped
    env.reset()
    with pytest.raises(AttributeError, match="cannot be"):
        setattr(env, name, 9)
    with pytest.raises(AttributeError, match="set_level"):
        env.grid.set(2, 1, None)


def test_a_converted_maze_copies_and_pickles():
    env = to_minigrid(CORRIDOR)
    env.reset()
    env.step(FORWARD)
    assert all(twin.step(FORWARD)[2] for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))))


@pytest.mark.parametrize("env_id", ["oel/Maze-v0", "oel/Minigrid-v0"])
@pytest.mark.parametrize("wrapper", [wrappers.FlatObsWrapper, wrappers.DictObservationSpaceWrapper])
def test_wrappers_that_read_the_mission_get_it_unasked(env_id, wrapper):
    assert_same(*(wrapper(gym.Wrapper(gym.make(env_id, mission=on))).reset(seed=0)[0] for on in (False, True)))


def test_observations_are_plain_dicts_where_those_wrappers_are_not_imported(monkeypatch):
    monkeypatch.delitem(sys.modules, "minigrid.wrappers")
    assert type(gym.make("oel/Maze-v0").reset()[0]) is dict


def test_a_native_batch_refuses_a_mission():
    with pytest.raises(InputError, match="sync"):
        gym.make_vec("oel/Maze-v0", 2, mission=True)
