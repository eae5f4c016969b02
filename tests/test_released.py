"""The two promises: released environments behave as they did, and released files still open.

Add to tests/released/. Changing a file that is there breaks a promise.
"""

import hashlib
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from helpers import CORRIDOR, ROOT, metrics_of

import oel_envs
from oel_envs import CppnLevel, GriddlyLevel, ParameterLevel, WalkerLevel
from oel_envs.cli import main
from oel_envs.runs.config import read_config

RELEASED = ROOT / "tests/released"
ARGUMENTS = {"oel/Wrapped-v0": {"base": "CartPole-v1", "ranges": {"length": (0.3, 1)}}}
ACTIONS = json.loads((RELEASED / "f77225f/actions.json").read_text())
SUITES = {"validation": "cedd70e81f73aeb9", "test": "d51c7efa922c33e9"}


def fingerprint(env_id):
    """Weighted sums of observations and rewards. Sums allow for a platform's last bits."""
    env = gym.make(env_id, max_episode_steps=5 if "Hard" in env_id else None, **ARGUMENTS.get(env_id, {}))
    rng = np.random.default_rng(0)
    env.reset(seed=1)
    seen, rewards = [], []
    is_continuous = isinstance(env.action_space, gym.spaces.Box)
    for _ in range(20 if is_continuous else 300):
        choices = getattr(env.action_space, "n", getattr(env.action_space, "nvec", None))
        action = rng.uniform(-1, 1, env.action_space.shape) if is_continuous else rng.integers(choices)
        observation, reward, terminated, truncated, _ = env.step(action)
        seen.extend(gym.spaces.flatten(env.observation_space, observation))
        rewards.append(reward)
        if terminated or truncated:
            env.reset()
    return [float(np.dot(values, rng.uniform(size=len(values)))) for values in (seen, rewards)]


@pytest.mark.parametrize("env_id", [name for name in gym.registry if name.startswith("oel/")])
def test_each_environment_behaves_as_recorded(env_id, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # HalfCheetah writes a log into the working folder.
    if "Griddly" in env_id:
        pytest.importorskip("griddly")
    recorded = json.loads((RELEASED / f"fingerprints/{env_id.removeprefix('oel/')}.json").read_text())
    assert fingerprint(env_id) == pytest.approx(recorded, abs=1e-3)


def suite_hash(name):
    return hashlib.sha256(
        str([(key, level.id) for key, level in oel_envs.MazeSpace().suite(name).items()]).encode()
    ).hexdigest()[:16]


@pytest.mark.parametrize("name", ["validation", "test"])
def test_the_maze_suites_are_unchanged(name):
    assert suite_hash(name) == SUITES[name]


def test_level_files_of_version_1_open_with_their_ids_and_terrain():
    walker = WalkerLevel(
        roughness=1.5, pit_gap=(1, 2), stump_height=(0, 1), stair_height=(0.5, 1), stair_steps=2, seed=3
    )
    cppn = CppnLevel(nodes=[(0, "identity", 0, 2), (1, "sin", 0.5, 1)], connections=[(-1, 1, 1), (1, 0, 0.5)], seed=4)
    levels = oel_envs.load_levels(RELEASED / "levels-v1")
    assert levels == [CORRIDOR, walker, cppn, CORRIDOR]
    assert [level.id for level in levels[:3]] == ["47f0360a94596dc0", "2f34154307fbb0c6", "f9c94f97a707b0e4"]
    terrains = [level.terrain() for level in (walker, cppn)]
    assert [np.sum(terrain.ground) + np.sum(terrain.boxes) for terrain in terrains] == pytest.approx(
        [12482.1315, 9859.8676], abs=1e-3
    )


def test_griddly_and_parameter_levels_and_a_level_buffer_of_version_1_open():
    grid, numbers = GriddlyLevel(rows=("wwww", "wAxw", "wwww")), ParameterLevel(values={"wind": 1.5, "links": 2})
    assert oel_envs.load_levels(RELEASED / "more-levels-v1") == [grid, numbers, grid]
    assert [grid.id, numbers.id] == ["17e1bd434f72fd2a", "a4a067ce3f71be21"]
    buffer = oel_envs.curricula.LevelBuffer.load(RELEASED / "buffer-v1.json")
    assert buffer.levels == (grid, numbers) and buffer.scores.tolist() == [0.75, 0]


def test_levels_and_a_card_of_f77225f_open():
    levels = [
        *oel_envs.load_levels(RELEASED / "f77225f/levels.jsonl"),
        *oel_envs.load_levels(RELEASED / "f77225f/griddly-v2.json"),
    ]
    assert [level.id[:8] for level in levels] == [
        "cd061b6b",
        "1b942d4c",
        "1c5d5365",
        "2bc2c6a6",
        "050f7cdf",
        "8a230214",
        "a4c08114",
    ]
    assert (
        json.loads((RELEASED / "f77225f/card.json").read_text()).keys()
        <= oel_envs.pretrained.card("hard-pendulum").keys()
    )


@pytest.mark.parametrize("name", ACTIONS)
def test_a_stored_policy_acts_as_it_did(name):
    def draw(space):
        if isinstance(space, gym.spaces.Dict):
            return {key: draw(space[key]) for key in sorted(space.spaces)}
        if isinstance(space, gym.spaces.Discrete):
            return int(rng.integers(space.n))
        is_float = space.dtype.kind == "f"
        return (rng.uniform(-1, 1, space.shape) if is_float else rng.integers(np.minimum(space.high, 2) + 1)).astype(
            space.dtype
        )

    policy, rng = oel_envs.load_policy(RELEASED / name, seed=0), np.random.default_rng(0)
    actions = [policy.act(draw(policy.observation_space)) for _ in ACTIONS[name]]
    np.testing.assert_allclose(np.array(actions, float), ACTIONS[name], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("plr-v1", "blend+planner"),
        ("f77225f/plr-trail", "blend+planner+trail"),
        ("f77225f/plr-dr", "dr+planner"),
        ("f77225f/plr-accel", "accel+random-start"),
        ("f77225f/paired-shortfall", "shortfall+trail"),
    ],
)
def test_a_stored_run_is_labelled_with_the_help_that_it_had(name, method):
    assert read_config(RELEASED / name)["method"] == method


@pytest.mark.parametrize("name", ACTIONS)
def test_a_stored_run_can_be_scored_reported_and_resumed(tmp_path, name, capsys):
    run_dir = shutil.copytree(RELEASED / name, tmp_path / "run")
    before, config = metrics_of(run_dir), read_config(run_dir)
    levels = [] if config["trainer"] == "erl" else ["--levels", str(run_dir / "levels.jsonl")]
    main(["eval", str(run_dir), "--episodes", "1", *levels])
    assert "\nmean" in capsys.readouterr().out
    if name.endswith("-v1"):
        main(["report", str(run_dir)])
    more = str(before[-1]["step"] + 1)
    main(["train", config["trainer"], "--run-dir", str(run_dir), "--resume", "--total-steps", more, "--workers", "1"])
    assert metrics_of(run_dir)[:-1] == before and read_config(run_dir)["method"] == config["method"]
