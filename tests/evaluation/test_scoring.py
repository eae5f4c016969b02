import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import BLOCKED, CORRIDOR, FORWARD, LEFT

import oel_envs
from oel_envs import InputError, MazeLevel, MazeSpace
from oel_envs.agents import Policy
from oel_envs.evaluation import episodes, evaluate, scoring, worst_case

MAZE = "oel/Maze-v0"
SMALL = {"size": 3, "n_walls": 2, "max_steps": 6}


class Endless(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


class TwoStepsOnly:
    """Wins the corridor only if it is reset before each episode."""

    def reset(self):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        return FORWARD if self.steps <= 2 else LEFT


class TwoStepsModel:
    """The same, with its memory handled as Stable-Baselines3 does it."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        steps = 1 + np.where(episode_start, 0, 0 if state is None else state)
        return np.where(steps <= 2, FORWARD, LEFT), steps


def forward(observation):
    return FORWARD


def corridor(length):
    return MazeLevel.from_text(f"{'#' * (length + 3)}\n#>{'.' * (length - 1)}G#\n{'#' * (length + 3)}")


@pytest.fixture(scope="module")
def policy(trained_run):
    return oel_envs.load_policy(trained_run)


@pytest.mark.parametrize("agent", [forward, TwoStepsOnly(), TwoStepsModel()])
def test_any_kind_of_agent_gets_a_row_for_each_level_and_a_column_for_each_episode(agent):
    scores = evaluate(agent, MAZE, [CORRIDOR, BLOCKED.to_dict()], episodes=3, env_kwargs={"max_steps": 10})
    assert scores.successes.tolist() == [[True] * 3, [False] * 3]
    assert scores.lengths.tolist() == [[2] * 3, [10] * 3]
    assert scores.returns == pytest.approx(np.array([[0.82] * 3, [0] * 3]))


def test_levels_are_a_list_a_path_a_suite_or_the_pinned_one(tmp_path):
    oel_envs.save_levels(tmp_path / "two.txt", [CORRIDOR, BLOCKED])

    def played(levels, **env_kwargs):
        return evaluate(forward, MAZE, levels, env_kwargs={"max_steps": 1, **env_kwargs}).levels

    assert played(tmp_path) == played(str(tmp_path / "two.txt")) == played({"a": CORRIDOR, "b": BLOCKED})
    assert played(tmp_path) == (CORRIDOR, BLOCKED)
    assert played(CORRIDOR) == played(None, level=CORRIDOR) == (CORRIDOR,)
    assert played("validation") == tuple(MazeSpace().suite("validation").values())
    assert played(None) == tuple(MazeSpace().suite(MazeSpace.default_suite).values())


def test_a_seed_fixes_a_policys_scores_whatever_the_workers(policy):
    def returns(**options):
        return evaluate(pickle.loads(pickle.dumps(policy)), MAZE, [CORRIDOR], episodes=300, **options).returns.tolist()

    with ThreadPoolExecutor(2) as workers:
        assert returns(seed=1) == returns(seed=1, workers=workers) != returns(seed=2)


def test_a_subclass_of_a_policy_is_played_through_its_own_act(policy):
    class Spinning(Policy):
        def act(self, observation):
            return LEFT

    assert evaluate(policy, MAZE, [CORRIDOR], episodes=20).successes.any()
    assert not evaluate(Spinning(policy.network), MAZE, [CORRIDOR], episodes=20).successes.any()


def test_our_agent_plays_real_minigrid_whose_declared_bounds_are_wider():
    pytest.importorskip("minigrid")
    agent = oel_envs.load_policy("pretrained:minigrid")
    assert evaluate(agent, "MiniGrid-DoorKey-5x5-v0", episodes=3).returns.mean() > 0.5


def test_values_beyond_an_agents_own_bounds_are_refused():
    agent = TwoStepsOnly()
    agent.observation_space = gym.spaces.Dict({"image": gym.spaces.Box(0, 1, (5, 5, 3), np.uint8)})
    with pytest.raises(InputError, match=r"Box\(0, 1, .* gave some from 0 to 8"):
        evaluate(agent, MAZE, CORRIDOR)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ((np.array(1), None), "the action alone"),
        (None, "returned None"),
        (np.array([1]), "shape"),
        (0.7, "whole number"),
        (torch.ones((), requires_grad=True), "returned tensor"),
    ],
)
def test_a_slip_in_what_an_agent_returns_is_named(action, message):
    with pytest.raises(InputError, match=message):
        evaluate(lambda _: action, "CartPole-v1")


def test_an_environment_without_levels_succeeds_at_its_registered_threshold():
    def balance(observation):
        return int(observation @ [0.1, 0.5, 10, 2] > 0)

    assert evaluate(balance, "CartPole-v1", episodes=2).successes.tolist() == [[True, True]]
    assert evaluate(lambda _: 0, "CartPole-v1", episodes=2).successes.tolist() == [[False, False]]


def test_an_endless_episode_is_refused_unless_it_is_given_a_limit(monkeypatch):
    monkeypatch.setitem(gym.registry, "Endless-v0", gym.envs.registration.EnvSpec("Endless-v0", Endless))
    monkeypatch.setattr(episodes, "MAX_UNLIMITED_STEPS", 50)
    with pytest.raises(InputError, match="max_episode_steps"):
        evaluate(lambda _: 0, "Endless-v0")
    assert evaluate(lambda _: 0, "Endless-v0", env_kwargs={"max_episode_steps": 70}).returns.tolist() == [[70]]


def test_bad_input_names_its_cause(policy):
    for message, call in {
        "its observations are": lambda: evaluate(policy, "CartPole-v1"),
        "out of range": lambda: evaluate(lambda _: 2, "CartPole-v1"),
        "load_policy": lambda: evaluate("runs/first", MAZE),
        "has no levels": lambda: evaluate(forward, "CartPole-v1", "test"),
        "no levels to evaluate": lambda: evaluate(forward, MAZE, []),
        "the suites are .*validation": lambda: evaluate(forward, MAZE, "tets"),
        "not both": lambda: evaluate(forward, MAZE, [BLOCKED], env_kwargs={"level": CORRIDOR}),
        "episodes": lambda: evaluate(forward, MAZE, episodes=10**12),
        "at most 1": lambda: worst_case(forward, MAZE, 5),
        "no worst ones": lambda: worst_case(forward, "CartPole-v1"),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_the_worst_case_ranks_by_solve_rate_and_then_by_return(monkeypatch):
    monkeypatch.setattr(scoring, "BATCH_SIZE", 2)  # So that environments take further levels from the queue.
    levels = [corridor(1), corridor(2), corridor(3), corridor(1), corridor(2), corridor(1)]
    worst = worst_case(TwoStepsModel(), MAZE, 0.5, levels=levels, episodes=3, env_kwargs={"max_steps": 9})
    assert worst.levels == (corridor(3), corridor(2), corridor(2)) and worst.successes.mean(1).tolist() == [0, 1, 1]
    assert worst.candidates.lengths.tolist() == [[length] * 3 for length in (1, 2, 9, 1, 2, 1)]


def test_the_worst_case_draws_solvable_levels_and_scores_them_afresh(policy):
    worst = worst_case(policy, MAZE, 0.25, levels=200, episodes=1, env_kwargs=SMALL | {"max_steps": 20})
    assert worst.returns.shape == (50, 1) and all(level.shortest_path() for level in worst.candidates.levels)
    were_chosen = np.isin(worst.candidates.names, worst.names)
    assert worst.candidates.successes[were_chosen].mean() == 0 < worst.successes.mean()


def test_drawn_mazes_keep_the_published_limit_of_250_steps():
    assert worst_case(lambda _: LEFT, MAZE, 1, levels=1, episodes=1).lengths.tolist() == [[250]]


def test_scores_display_as_a_table_in_which_names_stay_text():
    scores = evaluate(forward, MAZE, {"<b>": CORRIDOR, "shut": BLOCKED})
    assert [line.split()[:2] for line in repr(scores).splitlines()[1:]] == [
        ["<b>", "1.00"],
        ["shut", "0.00"],
        ["mean", "0.50"],
    ]
    assert "<td>&lt;b&gt;</td>" in scores._repr_html_()


def test_scoring_needs_no_torch():
    program = "from oel_envs.evaluation import evaluate; import sys; evaluate(lambda _: 0, 'CartPole-v1'); "
    subprocess.run([sys.executable, "-c", program + "assert 'torch' not in sys.modules"], check=True)
