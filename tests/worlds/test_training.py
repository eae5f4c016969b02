"""The trainers take a user's world, and a team, from wherever it is defined."""

import inspect

import gymnasium as gym
import pytest
import worlds
from helpers import TINY_PLR, TINY_POET, metrics_of

import oel_envs
from oel_envs.cli import main

TINY = {
    "plr": [*TINY_PLR, "--steps-per-level", "8", "--total-steps", "200"],
    "paired": [*TINY_PLR, "--steps-per-level", "8", "--total-steps", "300"],
    "poet": [*TINY_POET, "--total-steps", "900"],
}


def train(trainer, env_id, run_dir, *flags):
    words = " ".join(TINY[trainer]).replace("--workers 1", " ".join(flags) or "--workers 1").split()
    main(["train", trainer, "--env-id", env_id, "--run-dir", str(run_dir), *words])
    return (run_dir / "policy.safetensors").read_bytes()


@pytest.mark.parametrize("trainer", TINY)
@pytest.mark.parametrize("env_id", ["Walk-v0", "Race-v0"])
def test_every_trainer_gives_an_agent_that_plays_the_world(trainer, env_id, tmp_path):
    train(trainer, env_id, tmp_path)
    env = gym.make(env_id)
    assert oel_envs.load_policy(tmp_path).act(env.reset(seed=0)[0]) in env.action_space and metrics_of(tmp_path)


def test_a_noisy_world_from_a_notebook_trains_alike_on_a_cluster(cluster, tmp_path):
    cell = inspect.getsource(worlds).partition("class Race")[0] + 'register("Notebook-v0", Walk)'
    exec(compile(cell, "my_cell", "exec"), {"__name__": "__main__"})
    far = train("poet", "Notebook-v0", tmp_path / "far", "--cluster", cluster.scheduler_address)
    assert far == train("poet", "Notebook-v0", tmp_path / "near")
