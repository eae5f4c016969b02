"""One agent plays every member of a team, and success is the share of the members that succeed."""

from contextlib import closing

import numpy as np
import pytest
import worlds  # noqa: F401

import oel_envs
from oel_envs import InputError, ParameterLevel, evaluate, worst_case
from oel_envs.evaluation import play_episodes, scoring
from oel_envs.evaluation.agents import PolicyAgent

NEAR, FAR = ParameterLevel(values={"goal": 0.5}), ParameterLevel(values={"goal": 2.5})


class TwoSteps:
    """Runs for two steps, which only its own memory can count."""

    def reset(self):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        return [float(self.steps <= 2)]


class TwoStepsTogether:
    """The same for a batch, but the last runner of each team stands still."""

    def batch(self, count, rng):
        self.steps = np.zeros(count)
        return self

    def act(self, observations, playing=None):
        self.steps += 1
        return (1.0 * (self.steps <= 2) * (np.arange(len(observations)) % 3 < 2))[:, None]

    def forget(self, mask):
        self.steps[mask] = 0


def test_each_member_has_its_own_memory():
    scores = evaluate(TwoSteps(), "Race-v0", [NEAR, FAR], episodes=2)
    assert scores.successes.tolist() == [[1, 1], [0, 0]] and scores.lengths.tolist() == [[1, 1], [12, 12]]


def test_a_batch_gives_the_share_of_each_team_that_succeeds(monkeypatch):
    monkeypatch.setattr(scoring, "BATCH_SIZE", 2)  # So that a team's memory must be cleared for its next level.
    worst = worst_case(PolicyAgent(TwoStepsTogether()), "Race-v0", 0.3, levels=[NEAR, FAR, NEAR], episodes=2)
    assert worst.levels == (FAR,) and worst.candidates.successes.mean(1) == pytest.approx([2 / 3, 0, 2 / 3])


def test_play_episodes_gives_the_share_of_a_team_that_succeeded():
    with closing(oel_envs.make_vec("Race-v0", 2)) as envs:
        actions = np.array([[[1.0], [0], [0]], [[1], [1], [1]]])
        scores = play_episodes(envs, [NEAR, FAR], [0, 1], lambda *_: actions)
    assert scores.successes == pytest.approx([1 / 3, 1]) and scores.lengths[1] == 3


def test_an_agent_for_the_whole_team_is_refused():
    agent = TwoSteps()
    agent.observation_space = oel_envs.make_vec("Race-v0").single_observation_space
    with pytest.raises(InputError, match="one member of the team"):
        evaluate(agent, "Race-v0")
