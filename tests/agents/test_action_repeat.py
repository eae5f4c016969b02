"""Agents that hold each action for several steps."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import oel_envs
from oel_envs import InputError
from oel_envs.agents import Actor, ActorCritic, Collector, NetworkConfig, PopulationActor
from oel_envs.agents.policy import save_policies

SEEN, MOVES = gym.spaces.Box(-9, 9, (3,)), gym.spaces.Box(-99, 99, (2,))


def network(repeat, seen=SEEN, moves=MOVES):
    """With a memory and no noise, so that its actions tell what it has seen."""
    made = ActorCritic(seen, moves, NetworkConfig("gru", 16, 16, 8, action_repeat=repeat))
    made.distribution.log_std.data.fill_(-20)
    made.policy_head.weight.data *= 30
    return made


def actions_of(actor, observations, *more):
    return np.array([actor.act(seen, *more) for seen in observations])


def test_every_kind_of_actor_decides_on_every_third_observation_alone(tmp_path):
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(9, 2, 3)).astype(np.float32)
    expected = actions_of(Actor(network(1), 2, rng), observations[::3]).repeat(3, 0)
    save_policies(tmp_path, {"student": network(3)})
    policy = oel_envs.load_policy(tmp_path)
    assert np.ptp(expected, 0).min() > 0.1
    np.testing.assert_allclose(actions_of(policy, observations[:, 0]), expected[:, 0], atol=0.01)
    np.testing.assert_allclose(actions_of(policy.batch(2, rng), observations), expected, atol=0.01)
    population = PopulationActor([network(3)], [0, 0], rng)
    np.testing.assert_allclose(actions_of(population, observations, np.ones(2, bool)), expected, atol=0.05)


def test_a_member_that_starts_again_keeps_its_own_beat_and_leaves_the_others_theirs():
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(11, 2, 3)).astype(np.float32)
    actor = Actor(network(3), 2, rng)
    before = actions_of(actor, observations[:4])
    actor.forget(np.array([False, True]))
    found = np.concatenate([before, actions_of(actor, observations[4:])])
    for member, start in enumerate((0, 4)):
        alone = actions_of(Actor(network(3), 1, rng), observations[start:, [member]])
        np.testing.assert_allclose(found[start:, member], alone[:, 0], atol=0.01)


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_held_step_is_single_steps_up_to_the_end_of_each_episode(mode):
    settings = {"level": oel_envs.WalkerLevel(), "max_steps": 70}
    disabled = {"autoreset_mode": AutoresetMode.DISABLED}
    if mode == "sync":
        envs = oel_envs.levels.SyncLevelVectorEnv([lambda: gym.make("oel/Walker-v0", **settings)] * 2, **disabled)
    else:
        envs = oel_envs.make_vec("oel/Walker-v0", 2, **disabled, **settings)
    actions = np.array([[1, 1, 1, -1], [-1, 1, 1, 1]], np.float32)  # One falls, and one stands in the splits.
    envs.reset(seed=5)
    observations, rewards, terminated, truncated, _ = envs.step_held(actions, 99)
    assert terminated.tolist() == [True, False] and truncated.tolist() == [False, True]
    for member, action in enumerate(actions):
        env, total, ended = gym.make("oel/Walker-v0", **settings), 0, False
        env.reset(seed=5 + member)
        while not ended:
            seen, reward, *ends, _ = env.step(action)
            total, ended = total + reward, any(ends)
        assert rewards[member] == pytest.approx(total) and np.array_equal(observations[member], seen)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step_held(actions, 1)


def test_a_rollout_counts_steps_and_has_a_row_for_each_decision():
    envs = oel_envs.make_vec("oel/Walker-v0", 2, "Disabled", backend="batched", max_steps=8)
    student = network(3, envs.single_observation_space, envs.single_action_space)
    collector = Collector(student, envs, np.random.default_rng(0))
    rollout = collector.collect(12)
    assert rollout.ended[:, 0].tolist() == [False, False, True, False]
    assert collector.episodes[0].returns == pytest.approx([rollout.rewards[:3, 0].sum()], abs=1e-5)
    with pytest.raises(InputError, match="multiple of the action repeat"):
        collector.collect(10)


def test_a_trail_refuses_repeated_actions():
    with pytest.raises(InputError, match="--no-trail"):
        NetworkConfig(trail=True, action_repeat=2)


@pytest.mark.parametrize("repeat", [1, 3])
def test_a_collector_observes_once_for_a_decision_and_sees_what_a_wrapped_batch_shows(repeat, monkeypatch):
    def collected(wrap):
        envs, calls = oel_envs.make_vec("oel/Navigation-v0", 64, "Disabled"), []
        monkeypatch.setattr(type(envs), "observe", lambda self: calls.append(1) or observe(self))
        student = network(repeat, envs.single_observation_space, envs.single_action_space)
        return Collector(student, wrap(envs), np.random.default_rng(0)).collect(20 * repeat), len(calls)

    observe = type(oel_envs.make_vec("oel/Navigation-v0", 1)).observe
    rollout, calls = collected(lambda envs: envs)
    assert rollout.ended.any(1).sum() > 3 and calls <= 22  # With the first reset, and the last step's values.
    if repeat == 1:
        wrapped, more_calls = collected(gym.vector.VectorWrapper)
        assert more_calls > calls and np.array_equal(rollout.inputs, wrapped.inputs)
        assert np.array_equal(rollout.final_values, wrapped.final_values)
