import gymnasium as gym
import numpy as np
import pytest
from helpers import CORRIDOR

import oel_envs

torchrl_envs = pytest.importorskip("torchrl.envs")
to_torchrl = pytest.importorskip("oel_envs.interop.torchrl").to_torchrl
SAME_STEP = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}


def test_gymenv_opens_a_builder():
    assert len(torchrl_envs.GymEnv("oel/MazeBuilder-v0", size=3, n_walls=1).rollout(9)) == 3


@pytest.mark.parametrize("is_native", [False, True])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_a_batch_rolls_out_across_episode_ends_with_their_true_last_observations(is_categorical, is_native):
    batching = SAME_STEP if is_native else {"vectorization_mode": "sync", "vector_kwargs": SAME_STEP}
    envs = gym.make_vec("oel/Maze-v0", 2, level=CORRIDOR, max_steps=1, **batching)
    rollout = to_torchrl(envs, categorical_action_encoding=is_categorical).rollout(8, break_when_any_done=False)
    actions, directions = (
        part if is_categorical else part.argmax(-1) for part in (rollout["action"], rollout["next", "direction"])
    )
    assert rollout["next", "done"].all() and rollout["next", "image"].flatten(2).any(-1).all()
    assert directions.tolist() == np.array([3, 1, 0])[actions.numpy()].tolist()  # Left, right or forward.
    assert (rollout["next", "level_id"] == int(CORRIDOR.id[:15], 16)).all()


def test_gymnasiums_own_batch_of_walkers_rolls_out():
    pytest.importorskip("Box2D")
    envs = gym.make_vec("oel/Walker-v0", 2, "sync", SAME_STEP, max_steps=3)
    assert to_torchrl(envs).rollout(8, break_when_any_done=False)["next", "done"].sum() == 4


def test_a_batch_that_resets_on_the_next_step_is_refused():
    with pytest.raises(RuntimeError, match="autoreset_mode"):
        to_torchrl(oel_envs.make_vec("oel/Maze-v0", 2))


def test_a_single_environment_rolls_out():
    assert len(to_torchrl(gym.make("oel/Maze-v0", max_steps=1)).rollout(5)) == 1
