import numpy as np
import pytest
import torch
from helpers import contents_of

import oel_envs
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.off_policy.decomposition import Redistribution
from oel_envs.agents.off_policy.deterministic import Normaliser
from oel_envs.agents.off_policy.replay import REWARD, ReplayBuffer, episodes_of
from oel_envs.agents.off_policy.ring import Ring

UNSEEN = Normaliser(np.zeros(2, np.float32), np.zeros(2, np.float32))


def episode(observations, actions, rewards, terminates):
    ends = (np.arange(len(rewards)) == len(rewards) - 1) & terminates
    steps = zip(np.ones(len(rewards), bool), observations[:-1], actions, observations[1:], rewards, ends, strict=True)
    return episodes_of([[part[None] for part in step] for step in steps])[0]


def counting(start, length, terminates):
    """The observation counts on from `start`, and a step pays its observation."""
    counts = start + np.arange(length + 1.0)
    return episode(counts[:, None], np.zeros((length, 1)), counts[:-1], terminates)


def drawn(replay, count):
    return list(replay.batches(count, lambda rows: rows[:, REWARD], lambda seen: seen, np.random.default_rng(0)))


@pytest.mark.parametrize(("recency", "share"), [(1, 0.25), (2, 0.5)])
@pytest.mark.parametrize("room", [70, 400])
def test_recency_favours_the_newest_steps_and_forgets_none(tmp_path, recency, share, room):
    replay = ReplayBuffer(tmp_path, room, 1, 1, batch_size=9000, recency=recency)
    for start in range(0, 100, 20):
        replay.add([counting(start, 20, True)])
    (batch,) = drawn(replay, 1)
    ages = 99 - batch.observations.numpy().ravel()
    assert set(ages) == set(range(len(replay)))
    assert np.mean(ages < len(replay) / 4) == pytest.approx(share, abs=0.03)


def test_n_step_transitions_stop_at_an_episodes_end_also_where_the_ring_wraps(tmp_path):
    replay = ReplayBuffer(tmp_path, 8, 1, 1, batch_size=300, n_step=3, discount=0.5)
    replay.add([counting(100, 3, True), counting(10, 4, False), counting(20, 2, True)])
    batches = drawn(replay, 5)
    assert [len(batch.rewards) for batch in batches] == [300] * 5
    assert {tuple(row) for row in torch.cat(batches[-1], 1)[:, [0, 2, 3, 4]].tolist()} == {
        *((10, 18.5, 13, 0.125), (11, 20.25, 14, 0.125), (12, 18.5, 14, 0.25), (13, 13, 14, 0.5)),
        *((20, 30.5, 22, 0), (21, 21, 22, 0), (101, 152, 103, 0), (102, 102, 103, 0)),
    }
    assert torch.equal(batches[0].following_observations, batches[0].observations + 1)
    assert list(replay.episodes) == [(3, 4, 46), (7, 2, 41)]

    resumed = ReplayBuffer(tmp_path, 8, 1, 1)
    resumed.load(replay.save())
    assert resumed.episodes == replay.episodes


def redistributed(tmp_path, kind, reward, count, is_delayed=True):
    """A fit to episodes of which each dwells in a region of its own, and some fresh steps with their true rewards."""
    replay, rng = ReplayBuffer(tmp_path, 10_000, 2, 1), np.random.default_rng(0)
    with torch_seeded(0):
        rewards = Redistribution(replay, kind)
    for _ in range(count):
        length = rng.integers(10, 30)
        seen = rng.uniform(-2, 2, 2) + rng.normal(0, 0.3, (length + 1, 2))
        actions = rng.uniform(-1, 1) + rng.normal(0, 0.3, (length, 1))
        true = reward(*seen[1:].T, actions[:, 0])
        paid = np.append(np.zeros(length - 1), true.sum()) if is_delayed else true
        replay.add([rows := episode(seen, actions, paid, False)])
        rewards.update([rows], UNSEEN, rng)
    seen, actions = rng.uniform(-2, 2, (201, 2)), rng.uniform(-1, 1, (200, 1))
    return rewards, episode(seen, actions, np.zeros(200), False), reward(*seen[1:].T, actions[:, 0])


def test_a_linear_reward_is_recovered_from_returns_and_preferred(tmp_path):
    rewards, steps, true = redistributed(tmp_path, "auto", lambda x, y, action: 1 + 3 * x - 0.5 * action**2, 40)
    assert rewards.chosen == "linear" and np.abs(rewards(steps) - true).max() < 0.05


def test_the_network_takes_over_where_no_linear_fit_can(tmp_path):
    rewards, steps, true = redistributed(tmp_path, "auto", lambda x, y, action: x * y, 350)
    assert rewards.chosen == "network" and np.corrcoef(rewards(steps), true)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("kind", "reward", "is_delayed"),
    [("linear", lambda x, *_: 0 * x, True), ("network", lambda x, *_: 0 * x, True), ("auto", lambda x, *_: x, False)],
)
def test_equal_returns_and_dense_rewards_are_left_as_they_are(tmp_path, kind, reward, is_delayed):
    rewards, steps, _ = redistributed(tmp_path, kind, reward, 5, is_delayed)
    steps[:, REWARD] = np.arange(200)
    assert rewards.chosen is None and rewards(steps).tolist() == list(range(200))


def test_the_normaliser_tracks_all_observations_and_shrugs_off_a_wild_one():
    seen = np.random.default_rng(0).normal([5000, 0], [100, 0.01], (10_000, 2)).astype(np.float32)
    normaliser = UNSEEN.updated(seen[:100]).updated(seen[100:])
    np.testing.assert_allclose(normaliser(seen), (seen - seen.mean(0, float)) / seen.std(0, float), atol=1e-3)
    seen[3, 0] = 1e12
    assert UNSEEN.updated(seen).variance[0] < 100 * normaliser.variance[0]


def test_the_normaliser_scales_a_number_that_is_mostly_zero_by_its_peak():
    seen = np.random.default_rng(0).normal(size=(1000, 2)).astype(np.float32)
    seen[:, 1] = 0.03 * (np.arange(1000) % 100 == 0)
    scaled = UNSEEN.updated(seen[:500]).updated(seen[500:])(seen)
    assert (scaled[:, 0].std(), scaled[:, 1].max()) == pytest.approx((1, 0.99), abs=1e-3)


def test_a_ring_saves_only_new_rows_and_goes_back_to_either_of_its_last_two_saves(tmp_path):
    ring, rng, saves = Ring(tmp_path, "replay", 10, 2), np.random.default_rng(0), []
    for count in (0, 4, 3, 0, 7, 25, 2, 6, 3, 4):
        before = contents_of(tmp_path)
        ring.add(rng.random((count, 2)))
        saves.append((ring.save(), ring.rows.copy()))
        assert all(before.get(name, content) == content for name, content in contents_of(tmp_path).items())
    assert len(list(tmp_path.iterdir())) == 4
    for added, rows in saves[:-3:-1]:
        (copy := Ring(tmp_path, "replay", 10, 2)).load(added)
        assert np.array_equal(copy.rows, rows) and copy.added == added
    assert len(list(tmp_path.iterdir())) == 4  # A resume may yet be refused.
    assert copy.save() == added and len(list(tmp_path.iterdir())) < 4
    (tmp_path / "replay-41-47.safetensors").unlink()
    with pytest.raises(oel_envs.InputError, match="row 41 is missing"):
        copy.load(added)
