"""Record episodes of JaxNav, for test_against_jaxnav.py. Run it where `pip install jaxmarl==0.2.0` was run.

python tests/navigation/record_jaxnav.py [OUT.npz [SAMPLED_LEVELS]]
"""

import sys
from pathlib import Path

import jax
import numpy as np
from jaxmarl.environments.jaxnav.jaxnav_env import EnvInstance, JaxNav

FIXTURE = Path(__file__).with_name("jaxnav_episodes.npz")
PAPER = {
    "map_id": "Grid-Rand-Poly",
    "map_params": {"map_size": (11, 11), "fill": 0.6, "sample_test_case_type": "grid"},
    "goal_radius": 0.3,
}
ROOM = np.pad(np.zeros((9, 9), int), 1, constant_values=1)


def seek(observations, rng):
    """Turn to the goal and drive at it, blindly. Some actions lie outside the declared bounds."""
    bearings = observations[:, -2] * np.pi
    return np.stack([1.2 - 2 * abs(bearings), 2 * bearings], 1) + rng.normal(0, 0.2, (len(bearings), 2))


def straight(observations, rng):
    return np.tile([1.0, 0.0], (len(observations), 1))


def spin(observations, rng):
    return np.tile([0.0, 1.0], (len(observations), 1))


STAGED = {  # The driver, and each robot's start and goal, in an empty room.
    1: [
        (straight, [(6.5, 2.5, 0, 2.5, 2.5)]),  # It comes to touch the wall exactly.
        (straight, [(2.5, 2.5, 0, 5.5, 2.5)]),
        (spin, [(1.37, 1.37, 1, 8.5, 8.5)]),  # Until the time is up, with walls too near.
    ],
    4: [
        # Two meet head on. One brakes on its goal, where the last runs into it.
        (
            straight,
            [(2.5, 2.5, 0, 8.5, 2.5), (6.5, 2.6, 3.1, 1.5, 2.5), (5.5, 6.5, 0, 6.5, 6.5), (1.5, 6.6, 0, 9.5, 6.5)],
        ),
        # One slides past its goal into the wall, while the others play on.
        (
            straight,
            [(7.5, 1.5, 0, 9.7, 1.5), (1.5, 3.5, 0, 7.5, 3.5), (1.5, 5.5, 0.3, 2.5, 9.5), (5.5, 9.5, -2, 9.5, 9.5)],
        ),
    ],
}


def record(env, state, driver, rng):
    episode = {
        "walls": np.array(state.map_data, bool),
        "starts": np.column_stack([state.pos, state.theta]),
        "goals": np.array(state.goal),
    }
    seen = [np.stack([env.get_obs(state)[agent] for agent in env.agents])]
    steps = []
    while not state.ep_done:
        actions = driver(seen[-1], rng).astype(np.float32)
        # JaxNav lets a robot drive on after its goal. Ours takes no more actions then, and brakes.
        actions[np.array(state.goal_reached)] = 0
        observations, state, rewards, _, _ = env.step_env(
            jax.random.key(0), state, dict(zip(env.agents, actions, strict=True))
        )
        seen.append(np.stack([observations[agent] for agent in env.agents]))
        steps.append((actions, [rewards[agent] for agent in env.agents], state.goal_reached, state.move_term))
    episode |= dict(
        zip(("actions", "rewards", "arrived", "crashed"), map(np.array, zip(*steps, strict=True)), strict=True)
    )
    # A beam reads one of 120 points, so its number holds the reading in a quarter of the room.
    beams, episode["rest"] = np.split(np.stack(seen), [200], axis=2)
    episode["points"] = np.rint((beams + 0.5) * 119).astype(np.uint8)
    assert np.allclose(episode["points"] / 119 - 0.5, beams, atol=1e-6)
    return episode


def main(out=FIXTURE, sampled=5):
    arrays, rng = {}, np.random.default_rng(0)
    for robots, staged in STAGED.items():
        env = JaxNav(num_agents=robots, **PAPER)
        games = [(seek, env.reset(jax.random.key(seed))[1]) for seed in range(int(sampled))]
        for driver, routes in staged:
            routes = np.array(routes, np.float32)
            level = EnvInstance(routes[:, :2], routes[:, 2], routes[:, 3:], ROOM, 0.5)
            games.append((driver, env.set_env_instance(level)[1]))
        for number, (driver, state) in enumerate(games):
            for name, array in record(env, state, driver, rng).items():
                arrays[f"{robots}-{driver.__name__}-{number}/{name}"] = array
    np.savez_compressed(out, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
