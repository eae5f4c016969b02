"""Every level-based trainer runs on every domain, by --env-id and the environment's arguments alone."""

import importlib.util
import json

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, TINY_PLR, TINY_POET, metrics_of
from hypothesis import given
from hypothesis import strategies as st
from my_pendulum import WindyPendulum
from pettingzoo.test import parallel_api_test

import oel_envs
from oel_envs import InputError, LevelError, ParameterLevel, ParameterSpace, paired_v0
from oel_envs.cli import main

griddly = pytest.mark.skipif(not importlib.util.find_spec("griddly"), reason="Griddly needs Python 3.11")
SMALL = {"max_steps": 8, "width": 5, "height": 5}
DOMAINS = [
    ("oel/Maze-v0", {"max_steps": 8, "size": 4, "n_walls": 3}),
    ("oel/Walker-v0", {"max_steps": 8}),
    ("oel/WalkerCppn-v0", {"max_steps": 8}),
    pytest.param("oel/GriddlyMaze-v0", SMALL, marks=griddly),
    *(
        pytest.param("oel/Griddly-v0", SMALL | {"game": game}, marks=griddly)
        for game in ("zelda", "sokoban", "oel-dungeon")
    ),
    ("oel/Sokoban-v0", {"max_steps": 8}),
    ("oel/Navigation-v0", {"max_steps": 8}),
    ("oel/NavigationTeam-v0", {"max_steps": 8}),
    ("my_pendulum:WindyPendulum-v0", {}),
]
STUDENT = [*TINY_PLR, "--steps-per-level", "8"]
TRAINERS = {
    "paired": [*STUDENT, "--total-steps", "300"],
    "paired --algo repaired --replays 4": [*STUDENT, "--total-steps", "600"],
    "plr": [*STUDENT, "--total-steps", "100"],
    "poet": [*TINY_POET, "--iterations", "2", "--validate-every", "0"],
    "poet --solver es --population 4": [*TINY_POET[6:], "--iterations", "2", "--validate-every", "0"],
}


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(("env_id", "kwargs"), DOMAINS)
def test_every_trainer_runs_on_every_domain(tmp_path, trainer, env_id, kwargs):
    where = ["--run-dir", str(tmp_path), "--env-id", env_id, "--env-kwargs", json.dumps(kwargs)]
    main(["train", *trainer.split(), *where, *TRAINERS[trainer]])
    env, levels = gym.make(env_id, **kwargs), oel_envs.load_levels(tmp_path / "levels.jsonl")
    observation, _ = env.reset(options={"level": levels[-1]})
    assert oel_envs.load_policy(tmp_path).act(observation) in env.action_space and metrics_of(tmp_path)


@pytest.mark.parametrize(("env_id", "kwargs"), DOMAINS)
def test_every_domain_passes_the_check_and_has_a_builder_game(env_id, kwargs):
    oel_envs.check_level_env(gym.make(env_id, **kwargs))
    for flat in (False, True):
        parallel_api_test(paired_v0.parallel_env(env_id=env_id, episodes=1, flat=flat, **kwargs), 20)


def test_the_guide_shows_its_whole_example_in_under_60_lines():
    example = (ROOT / "examples/my_pendulum.py").read_text()
    assert example in (ROOT / "docs/own_env.md").read_text() and example.count("\n") < 60


class Forgetful(WindyPendulum):
    def start(self, level):
        spin = getattr(self, "spin", 0.0)
        observation, self.spin = super().start(level), spin
        return observation


class Wide(WindyPendulum):
    def start(self, level):
        return super().start(level).astype(np.float64)


class Unseeded(ParameterSpace):
    def sample(self, rng=None):
        return super().sample()


def test_the_check_names_every_fault():
    env = Forgetful()
    env.level_space = Unseeded(env.level_space.ranges)
    with pytest.raises(InputError, match=r"(?s)levels: sample.*rng.*episodes: .*reset all state"):
        oel_envs.check_level_env(env)
    with pytest.raises(InputError, match="dtype"):
        oel_envs.check_level_env(Wide())
    with pytest.raises(InputError, match="not a LevelEnv"):
        oel_envs.check_level_env(gym.make("CartPole-v1"))


@given(st.floats(-1e6, 1e6), st.floats(0, 1e6), st.integers(0, 2**32))
def test_parameter_levels_stay_in_their_ranges_and_survive_json(low, span, seed):
    space, rng = ParameterSpace({"x": (low, low + span), "n": (1, 3)}, integers=["n"]), np.random.default_rng(seed)
    rules = space.builder()
    rules.reset(2, rng)
    while not rules.done:
        rules.step([[-1], [1]])
    assert [level.n for level in rules.levels()] == [1, 3]
    for level in [space.simplest(), sample := space.sample(rng), space.mutate(sample, rng), *rules.levels()]:
        assert low <= level["x"] <= low + span and level.n in (1, 2, 3) and isinstance(level.n, int)
        assert oel_envs.level_from_dict(json.loads(json.dumps(level.to_dict()))) == level


def test_parameter_levels_are_values_and_bad_ones_are_named():
    assert ParameterLevel(values={"a": 1, "b": 2.0}).id == ParameterLevel(values={"b": 2, "a": 1.0}).id
    for level, cause in (({"a": 3}, "from 0.0 to 2.0"), ({"b": 1}, "has the numbers a"), ({"a": np.nan}, "a must")):
        with pytest.raises(LevelError, match=cause):
            ParameterSpace(a=(0, 2)).coerce(level)
    with pytest.raises(InputError, match="high end of a"):
        ParameterSpace(a=(2, 0))
