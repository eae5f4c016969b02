"""The batched kernel against Box2D."""

import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics
from helpers import assert_same

import oel_envs
from oel_envs import WalkerLevel
from oel_envs.evaluation import play_episodes

LEVELS = {
    "flat": {},
    "rough": {"roughness": 4},
    "stumps": {"stump_height": (0.2, 1.5)},
    "pits": {"pit_gap": (0.5, 3)},
    "stairs": {"stair_height": (0.3, 1), "stair_steps": 3},
}
FLAGS = [8, 13]
kinds = pytest.mark.parametrize("kind", LEVELS)


def make_both(count, **kwargs):
    return [oel_envs.make_vec("oel/Walker-v0", count, backend=backend, **kwargs) for backend in ("box2d", "batched")]


def scripted(noises):
    """Gymnasium's scripted walker, from good to poor as its noise grows."""
    scripts, rng = [BipedalWalkerHeuristics() for _ in noises], np.random.default_rng(0)

    def act(observations, playing):
        actions = rng.normal(size=(len(noises), 4)) * np.array(noises)[:, None]
        for member in np.flatnonzero(playing):
            actions[member] += scripts[member].step_heuristic(observations[member])
        return actions

    return act


@kinds
def test_one_step_errors_are_small_while_walking_hitting_obstacles_and_falling(kind):
    noises = [0] * 8 + [0.1, 0.2, 0.4, 2]
    levels = [WalkerLevel(**LEVELS[kind], seed=seed) for seed in range(len(noises))]
    reference, batched = make_both(len(noises), max_steps=400)
    observations, _ = reference.reset(seed=0, options={"levels": levels})
    batched.reset(seed=0, options={"levels": levels})
    act, playing, errors, falls, disputed = scripted(noises), np.ones(len(noises), bool), [], 0, 0
    while playing.any():
        # The kernel starts each step from Box2D's positions and velocities, but keeps its own contact impulses.
        for world, parts in zip(reference.episodes.physics.worlds, batched.episodes.physics.state.parts, strict=True):
            for body, part in zip(world.parts, parts, strict=True):
                (part["x"], part["y"]), (part["vx"], part["vy"]) = body.worldCenter, body.linearVelocity
                part["angle"], part["spin"] = body.angle, body.angularVelocity
        actions = act(observations, playing)
        observations, rewards, ended, _ = reference.step_only(actions, playing)
        ours, _, our_ended, _ = batched.step_only(actions, playing)
        errors += list(np.abs(ours - observations)[playing])
        falls, disputed = falls + np.sum(rewards == -100), disputed + np.sum(ended != our_ended)
        playing &= ~(ended | our_ended)
    errors = np.array(errors)
    body_errors = np.delete(errors[:, :14], FLAGS, 1).max(1)
    assert (
        falls >= 1
        and disputed <= 1
        and max(world.parts[0].position.x for world in reference.episodes.physics.worlds) > 10
    )
    assert (np.quantile(body_errors, [0.5, 0.9, 0.99]) < [1e-5, 2e-3, 0.15]).all()
    assert errors[:, FLAGS].mean() < 0.015 and np.quantile(errors[:, 14:].max(1), 0.99) < 2e-3


@kinds
def test_mean_returns_of_ten_policies_agree_within_12_points_or_sampling_error(kind):
    episodes, noises = 8, [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2]
    levels = [WalkerLevel(**LEVELS[kind], seed=seed) for seed in range(episodes)] * len(noises)
    reference, ours = (
        play_episodes(envs, levels, range(len(levels)), scripted(np.repeat(noises, episodes))).returns.reshape(
            -1, episodes
        )
        for envs in make_both(len(levels), max_steps=400)
    )
    for axis in (1, None):  # Each policy; then all together, where a small bias would show.
        differences = ours - reference
        error = differences.std(axis, ddof=1) / np.sqrt(episodes if axis else differences.size)
        assert np.all(np.abs(differences.mean(axis)) < np.maximum(12 if axis else 3, 3 * error))
    assert np.ptp(reference.mean(1)) > 15


def test_walkers_step_alike_in_one_batch_and_in_several():
    # So many kneel, and never settle, that they fill the stragglers' lanes more than once in a step.
    level = WalkerLevel(stair_height=(3, 5), stair_steps=4, stump_height=(3, 5))
    whole, *thirds = (oel_envs.make_vec("oel/Walker-v0", n, backend="batched", level=level) for n in (150, 50, 50, 50))
    whole.reset(seed=0), whole.action_space.seed(0)
    for number, third in enumerate(thirds):
        third.reset(seed=50 * number)
    for _ in range(300):
        actions = whole.action_space.sample()
        parts = [third.step(own)[0] for third, own in zip(thirds, np.split(actions, 3), strict=True)]
        np.testing.assert_array_equal(whole.step(actions)[0], np.concatenate(parts))


def test_a_walker_does_not_depend_on_its_neighbours_and_one_that_blows_up_only_ends_itself():
    level, count = WalkerLevel(roughness=3, stump_height=(1, 2)), 40
    crowd, alone = (oel_envs.make_vec("oel/Walker-v0", n, backend="batched", level=level) for n in (count, 1))
    crowd.reset(seed=0), alone.reset(seed=5)
    crowd.action_space.seed(0)
    for step in range(300):
        actions = crowd.action_space.sample()
        if step == 20:
            crowd.episodes.physics.state.parts["vx"][4, 2] = np.nan
            crowd.episodes.physics.state.parts["y"][6, 0] = np.inf
        result = crowd.step(actions)
        assert_same([part[5:6] for part in result[:4]], alone.step(actions[5:6])[:4])
        assert np.isfinite(result[0]).all() and np.isfinite(result[1]).all()
        if step == 20:
            assert np.flatnonzero(result[2]).tolist() == [4, 6] and result[1][4] == -100


@pytest.mark.parametrize("start_jitter", [0, 0.05])
def test_the_first_footfall_and_a_jump_from_it_follow_box2d(start_jitter):
    reference, batched = make_both(8, level=WalkerLevel(), start_jitter=start_jitter)
    (theirs, _), (ours, _) = reference.reset(seed=0), batched.reset(seed=0)
    assert (np.ptp(theirs[:, 14]) > 0.005) == bool(start_jitter)  # The lidar's distance to the ground.
    jump = np.tile([1, -1, -1, 1], (8, 1))
    errors = [ours - theirs, batched.step(jump)[0] - reference.step(jump)[0]]
    assert np.median(np.abs(errors).max((0, 2))) < 0.01
