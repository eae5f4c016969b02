import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, assert_same

import oel_envs
from oel_envs import InputError, MazeLevel
from oel_envs.agents import PPO, ActorCritic, Collector, NetworkConfig, Policy, PPOConfig, Rollout
from oel_envs.agents.ppo import advantages
from oel_envs.evaluation import evaluate


def make_player(env_id, count, levels=None, memory="gru", **kwargs):
    envs = oel_envs.make_vec(env_id, count, "Disabled", **kwargs)
    network = ActorCritic(envs.single_observation_space, envs.single_action_space, NetworkConfig(memory, 32, 32))
    return network, Collector(network, envs, np.random.default_rng(0), levels)


def test_advantages_match_a_hand_calculation():
    network, _ = make_player("oel/Maze-v0", 1)
    rollout = Rollout(network, 4, 1)
    rollout.rewards[:, 0], rollout.values[:, 0] = [1, 2, 3, 4], [10, 20, 30, 40]
    # Step 1 terminates, step 2 times out where the critic says 8, and the rollout stops where it says 6.
    rollout.ended[:, 0], rollout.final_values[:, 0] = [False, True, True, False], [0, 0, 8, 6]
    expected = [(1 + 20 / 2 - 10) + (2 - 20) / 4, 2 - 20, 3 + 8 / 2 - 30, 4 + 6 / 2 - 40]
    assert advantages(rollout, discount=0.5, gae_lambda=0.5)[:, 0].tolist() == expected


def test_only_a_time_out_bootstraps_and_it_does_so_from_the_final_observation():
    _, player = make_player("oel/Maze-v0", 2, [BLOCKED, CORRIDOR], max_steps=5)
    rollout = player.collect(200)
    reached = rollout.rewards > 0
    assert reached.any() and not rollout.final_values[reached].any()
    assert rollout.final_values[rollout.ended & ~reached].all()
    assert_same(rollout.first[1:], rollout.ended[:-1])

    _, uninterrupted = make_player("oel/Maze-v0", 2, [BLOCKED, CORRIDOR], max_steps=6)
    assert rollout.final_values[4, 0] == pytest.approx(uninterrupted.collect(6).values[5, 0])


def test_every_return_is_credited_to_the_level_that_paid_it():
    _, player = make_player("oel/Maze-v0", 3, [CORRIDOR, BLOCKED, MazeLevel.empty(2)], max_steps=20)
    rewards = np.concatenate([player.collect(50).rewards for _ in range(2)])
    assert [sum(done.returns) for done in player.episodes] == pytest.approx(rewards.sum(0).tolist())
    assert player.episodes[1].successes == [False] * 5 and any(player.episodes[0].successes)


@pytest.mark.parametrize(
    ("env_id", "memory", "kwargs"),
    [("oel/Maze-v0", "gru", {"size": 4, "n_walls": 2, "max_steps": 20}), ("slider:Slider-v0", "none", {})],
)
def test_ppo_learns(env_id, memory, kwargs):
    network, player = make_player(env_id, 32, memory=memory, **kwargs)
    levels = [player.envs.level_space.sample(player.actor.rng) for _ in range(100)]
    learner = PPO(network, PPOConfig(learning_rate=0.01, minibatches=4, discount=0.9))
    assert evaluate(Policy(network), env_id, levels, env_kwargs=kwargs).successes.mean() < 0.6
    for _ in range(60):
        learner.update(player.collect(32), player.actor.rng)
    trained = network.arrays()
    assert evaluate(Policy(network), env_id, levels, env_kwargs=kwargs).successes.mean() > 0.8
    assert_same(network.arrays(), trained)


def test_a_nan_reward_is_refused_before_it_reaches_the_weights():
    network, player = make_player("oel/Maze-v0", 2)
    learner, rollout = PPO(network, PPOConfig()), player.collect(4)
    before = learner.state()
    rollout.rewards[2, 1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        learner.update(rollout, player.actor.rng)
    assert_same(learner.state(), before)


def test_a_player_refuses_an_env_that_resets_itself():
    network, _ = make_player("oel/Maze-v0", 2)
    with pytest.raises(InputError, match="autoreset_mode"):
        Collector(network, oel_envs.make_vec("oel/Maze-v0", 2), np.random.default_rng(0))
