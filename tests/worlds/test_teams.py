"""Several agents in one level, through every interface."""

import gymnasium as gym
import numpy as np
import pytest
import worlds  # noqa: F401
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import oel_envs
from oel_envs import InputError
from oel_envs.levels import SyncLevelVectorEnv, TeamParallelEnv, team_aec_env

GOAL = {"goal": 1.5}
WIN_LOSE_WAIT = np.array([[1], [-0.4], [0]], np.float32)  # The first wins in step 2, and the second loses in step 3.


class Votes(oel_envs.LevelEnv):
    """A team in plain Python. An agent that says 1 has won, and it is paid whatever it says."""

    def __init__(self, size=2, paid=None):
        super().__init__(oel_envs.ParameterSpace(x=(0, 1)), max_steps=3)
        self.set_team(size, spaces.Dict(said=spaces.Discrete(2)), spaces.Discrete(2))
        self.paid = paid

    def start(self, level):
        return {"said": np.zeros(self.team_size, np.int64)}

    def advance(self, actions):
        return {"said": actions}, self.paid or np.ones(self.team_size), actions == 1, actions == 1


oel_envs.levels.register("Votes-v0", Votes, builder=False)


def copies(count, mode, **kwargs):
    return SyncLevelVectorEnv([lambda: gym.make("Race-v0", **kwargs)] * count, autoreset_mode=mode)


def native(count, mode, **kwargs):
    return oel_envs.make_vec("Race-v0", count, mode, **kwargs)


@pytest.mark.parametrize(("env_id", "kwargs"), [("Race-v0", {}), ("Votes-v0", {}), ("Votes-v0", {"size": 1})])
def test_a_team_passes_gymnasiums_checker_and_ours(env_id, kwargs):
    env = gym.make(env_id, **kwargs)
    check_env(env.unwrapped, skip_render_check=True)
    oel_envs.check_level_env(env)


def test_a_team_earns_its_agents_mean():
    env = gym.make("Race-v0", level=GOAL)
    env.reset(seed=0)
    assert [env.step(WIN_LOSE_WAIT)[1] * 3 for _ in range(4)] == [-3 / 16, 1 - 2 / 16, -2 / 16, -1 / 16]


@pytest.mark.parametrize(("last", "is_success"), [(1, True), (-1, False)])
def test_a_team_ends_with_its_last_agent_and_succeeds_only_if_all_have(last, is_success):
    env = gym.make("Race-v0", level=GOAL)
    env.reset(seed=0)
    steps = [env.step(np.array([[1], [1], [0.45 * last]], np.float32)) for _ in range(3 + is_success)]
    assert [step[2] for step in steps] == [False] * (2 + is_success) + [True]
    assert steps[-1][4]["is_success"] is is_success


@pytest.mark.parametrize("batch", [native, copies])
@pytest.mark.parametrize("limit", ["max_steps", "max_episode_steps"])
def test_each_agent_has_its_own_reward_and_ending_over_held_steps(batch, limit):
    envs = batch(1, "Disabled", level=GOAL, **{limit: 5})
    envs.reset(seed=0)
    envs.step_held([WIN_LOSE_WAIT], 9)
    assert {name: array[0].tolist() for name, array in envs.agents._asdict().items()} == {
        "rewards": [1 - 1 / 16, -3 / 16, -5 / 16],
        "terminated": [True, True, False],
        "truncated": [False, False, True],
        "successes": [True, False, False],
        "playing": [False, False, False],
    }


@pytest.mark.parametrize("batch", [native, copies])
def test_the_action_of_a_finished_agent_is_ignored(batch):
    envs = batch(1, "Disabled", level=GOAL)
    envs.reset(seed=0)
    assert envs.step_held([WIN_LOSE_WAIT], 6)[0][0, :2, 0] == pytest.approx([2, -1.2], abs=0.1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_native_batch_has_the_agents_of_single_environments(mode):
    ours, theirs = native(3, mode), copies(3, mode)
    for envs in (ours, theirs):
        envs.reset(seed=1)
    ours.action_space.seed(0)
    for actions in (ours.action_space.sample() for _ in range(60)):
        assert data_equivalence(ours.step(actions)[:4], theirs.step(actions)[:4], exact=True)
        assert data_equivalence(ours.agents, theirs.agents, exact=True)


def test_a_same_step_reset_keeps_the_steps_results_beside_the_new_players():
    envs = native(1, "SameStep", level={"goal": 0.5})
    envs.reset(seed=0)
    envs.step(np.ones((1, 3, 1)))
    assert envs.agents.terminated.all() and envs.agents.successes.all() and envs.agents.playing.all()


def test_a_reset_touches_only_the_agents_of_its_members():
    envs = native(2, "Disabled", level={"goal": 0.5})
    envs.reset(seed=0)
    envs.step(np.ones((2, 3, 1)))
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.agents.playing[:, 0].tolist() == [True, False] and envs.agents.successes[:, 0].tolist() == [False, True]


def test_choices_stay_choices_in_a_teams_spaces():
    env = Votes()
    env.set_team(2, spaces.MultiBinary(3), spaces.MultiDiscrete([2, 3], start=[0, 1]))
    assert env.observation_space == spaces.MultiBinary((2, 3))
    assert env.action_space == spaces.MultiDiscrete([[2, 3]] * 2, start=[[0, 1]] * 2)


def test_one_reward_for_a_whole_team_is_refused():
    env = Votes(paid=1.0)
    env.reset()
    with pytest.raises(InputError, match="for each agent"):
        env.step([0, 0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("env_id", ["Race-v0", "Votes-v0"])
def test_a_team_passes_pettingzoos_tests(env_id):
    parallel_api_test(TeamParallelEnv(env_id), 50)
    parallel_seed_test(lambda: TeamParallelEnv(env_id), 50)
    seed_test(lambda: team_aec_env(env_id), 50)
    if env_id == "Race-v0":  # PettingZoo's test takes a dict only if it has the key "observation".
        api_test(team_aec_env(env_id), 50)


def test_agents_leave_as_they_finish():
    env = TeamParallelEnv("Race-v0", prefix="runner", max_steps=4)
    env.reset(seed=0, options={"level": GOAL})
    actions = dict(zip(env.possible_agents, WIN_LOSE_WAIT, strict=True))
    steps = [env.step(actions) for _ in range(4)]
    assert steps[1][2] == {"runner_0": True, "runner_1": False, "runner_2": False}
    assert steps[2][2] == {"runner_1": True, "runner_2": False}
    assert steps[3][1:4] == ({"runner_2": -1 / 16}, {"runner_2": False}, {"runner_2": True})
    assert not env.agents and env.step({}) == ({},) * 5


@pytest.mark.parametrize("face", [TeamParallelEnv, team_aec_env])
def test_a_face_gives_a_curriculum_its_levels(face):
    env = face("Race-v0")
    env.set_level(level := env.level_space.sample())
    env.reset()
    assert env.level == level


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"agent_0": 0}, "agent_1 is playing"),
        ({"agent_0": 0, "agent_1": 2}, "agent_1: action 2"),
        ({"agent_0": 0, "agent_1": 0, "robot": 0}, "no agent 'robot'"),
        ([0, 0], "must be a dict"),
    ],
)
def test_bad_actions_are_refused_by_the_agents_name(actions, message):
    env = TeamParallelEnv("Votes-v0")
    env.reset()
    with pytest.raises(InputError, match=message):
        env.step(actions)


def test_a_bad_action_is_refused_in_its_own_turn():
    env = team_aec_env("Race-v0")
    env.reset()
    with pytest.raises(InputError, match=r"agent_0: .*NaN"):
        env.step([np.nan])


def test_an_ordinary_environment_has_no_team_face():
    with pytest.raises(InputError, match="no team"):
        TeamParallelEnv("oel/Maze-v0")
