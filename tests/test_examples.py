"""Each example, against the real library."""

import numpy as np
import pytest


def test_stable_baselines3_trains_on_the_maze_the_walker_and_a_hard_task():
    import sb3_envs

    assert [model.num_timesteps for model in sb3_envs.main(256)] == [256] * 3


def test_stable_baselines3_plays_the_levels_in_the_curriculums_log():
    import sb3_curriculum

    model, curriculum = sb3_curriculum.main(1024)
    played = [episode["level_id"] for episode in model.ep_info_buffer]
    assert len(played) > 20 and sorted(played) == sorted(episode.level_id for episode in curriculum.log)


def test_supersuit_batches_the_builder_game():
    import supersuit_game

    assert supersuit_game.main(1).num_timesteps == 2 * 3 * 128


def test_torchrl_plays_a_whole_builder_game():
    import torchrl_game

    rollout = torchrl_game.main()
    assert rollout["next", "done"].flatten().tolist() == [False] * (len(rollout) - 1) + [True]
    assert 7 < len(rollout) <= 7 + 61 and not rollout["next", "builder", "reward"][:-1].any()


def test_the_plain_loop_learns():
    import plain_loop

    successes = plain_loop.main(200_000)
    assert np.mean(successes[-500:]) == pytest.approx(1, abs=0.35) and np.mean(successes[:500]) < 0.35
