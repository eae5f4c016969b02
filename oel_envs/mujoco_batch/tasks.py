"""The observations, rewards and endings of Gymnasium's v5 MuJoCo tasks, for a batch of simulations at once.

Each function takes `env`, with the task's arguments, `model` and `init_qpos`, and `data`, whose fields have a row for
each simulation. It gives the observations, the rewards, which episodes have terminated, and the info.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Outcome = tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, np.ndarray]]


class Task(NamedTuple):
    outcome: Callable[[Any, Any, np.ndarray, np.ndarray], Outcome]
    """Of the environment, the data, the actions, and the velocity of `place` over the step."""
    place: Callable[[Any, Any], np.ndarray] = lambda env, data: data.qpos[:, :2].copy()
    derived: tuple[str, ...] = ()
    """The fields that it reads beside `qpos`, `qvel` and `ctrl`."""


def _observe(env: Any, data: Any, hidden: int, *more: np.ndarray) -> np.ndarray:
    positions = data.qpos[:, hidden * env.exclude_current_positions_from_observation :]
    return np.concatenate([positions, *(part.reshape(len(positions), -1) for part in more)], 1)


def _within(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return (bounds[0] < values) & (values < bounds[1])


def _running(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "x_position": data.qpos[:, 0].copy(),
        "x_velocity": velocity[:, 0],
        "reward_forward": env.forward_reward_weight * velocity[:, 0],
        "reward_ctrl": -(env.ctrl_cost_weight * np.square(actions).sum(1)),
    }


def _on_the_plane(data: Any, velocity: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "y_position": data.qpos[:, 1].copy(),
        "distance_from_origin": _lengths(data.qpos[:, :2]),
        "y_velocity": velocity[:, 1],
    }


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[:, None] @ vectors[:, :, None])[:, 0, 0]  # As `np.linalg.norm` rounds a single vector.


def _never(actions: np.ndarray) -> np.ndarray:
    return np.zeros(len(actions), bool)


def _staying_up(env: Any, observations: np.ndarray, is_healthy: np.ndarray, info: dict[str, np.ndarray]) -> Outcome:
    info["reward_survive"] = is_healthy * env.healthy_reward
    costs = info["reward_ctrl"] + info["reward_contact"] if "reward_contact" in info else info["reward_ctrl"]
    rewards = info["reward_forward"] + info["reward_survive"] + costs
    return observations, rewards, ~is_healthy & bool(env.terminate_when_unhealthy), info


def _half_cheetah(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    info = _running(env, data, actions, velocity)
    return _observe(env, data, 1, data.qvel), info["reward_forward"] + info["reward_ctrl"], _never(actions), info


def _swimmer(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    info = _running(env, data, actions, velocity) | _on_the_plane(data, velocity)
    return _observe(env, data, 2, data.qvel), info["reward_forward"] + info["reward_ctrl"], _never(actions), info


def _walker(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray, is_sound: Any = True) -> Outcome:
    heights, angles = data.qpos[:, 1], data.qpos[:, 2]
    is_healthy = is_sound & _within(heights, env.healthy_z_range) & _within(angles, env.healthy_angle_range)
    info = _running(env, data, actions, velocity) | {"z_distance_from_origin": heights - env.init_qpos[1]}
    return _staying_up(env, _observe(env, data, 1, np.minimum(np.maximum(data.qvel, -10), 10)), is_healthy, info)


def _hopper(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    state = np.concatenate([data.qpos[:, 2:], data.qvel], 1)
    return _walker(env, data, actions, velocity, _within(state, env.healthy_state_range).all(1))


def _ant(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    forces, heights = data.cfrc_ext.clip(*env.contact_force_range), data.qpos[:, 2]
    is_finite = np.isfinite(data.qpos).all(1) & np.isfinite(data.qvel).all(1)
    is_healthy = is_finite & (env.healthy_z_range[0] <= heights) & (heights <= env.healthy_z_range[1])
    info = _running(env, data, actions, velocity) | _on_the_plane(data, velocity)
    info["reward_contact"] = -(env.contact_cost_weight * np.square(forces).sum((1, 2)))
    observations = _observe(env, data, 2, data.qvel, *[forces[:, 1:]] * env.include_cfrc_ext_in_observation)
    return _staying_up(env, observations, is_healthy, info)


def _humanoid(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    info = _running(env, data, data.ctrl, velocity) | _on_the_plane(data, velocity)
    info |= {"tendon_length": data.ten_length.copy(), "tendon_velocity": data.ten_velocity.copy()}
    contact_cost = env.contact_cost_weight * np.square(data.cfrc_ext).sum((1, 2))
    info["reward_contact"] = -contact_cost.clip(*env.contact_cost_range)
    skipped = {"cinert": 1, "cvel": 1, "qfrc_actuator": 6, "cfrc_ext": 1}
    more = [getattr(data, name)[:, n:] for name, n in skipped.items() if getattr(env, f"include_{name}_in_observation")]
    is_healthy = _within(data.qpos[:, 2], env.healthy_z_range)
    return _staying_up(env, _observe(env, data, 2, data.qvel, *more), is_healthy, info)


def _main_body(env: Any, data: Any) -> np.ndarray:
    return data.xpos[:, env.model.body(env.main_body).id, :2].copy()


def _centre_of_mass(env: Any, data: Any) -> np.ndarray:
    return (np.einsum("nb,nbj->nj", data.body_mass, data.xipos) / data.body_mass.sum(1)[:, None])[:, :2]


def _reacher(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    gap = data.xpos[:, env.model.body("fingertip").id] - data.xpos[:, env.model.body("target").id]
    info = {
        "reward_dist": -_lengths(gap) * env.reward_dist_weight,
        "reward_ctrl": -np.square(actions).sum(1) * env.reward_control_weight,
    }
    angles = data.qpos[:, :2].copy()
    observations = np.concatenate([np.cos(angles), np.sin(angles), data.qpos[:, 2:], data.qvel[:, :2], gap[:, :2]], 1)
    return observations, info["reward_dist"] + info["reward_ctrl"], _never(actions), info


def _double_pendulum(env: Any, data: Any, actions: np.ndarray, velocity: np.ndarray) -> Outcome:
    (x, _, height), angles = data.site_xpos[:, 0].T, data.qpos[:, 1:].copy()
    info = {
        "reward_survive": env.healthy_reward * ~(height <= 1),
        "distance_penalty": -(0.01 * x**2 + (height - 2) ** 2),
        "velocity_penalty": -(1e-3 * data.qvel[:, 1] ** 2 + 5e-3 * data.qvel[:, 2] ** 2),
    }
    clipped = np.concatenate([data.qvel, data.qfrc_constraint[:, :1]], 1).clip(-10, 10)
    observations = np.concatenate([data.qpos[:, :1], np.sin(angles), np.cos(angles), clipped], 1)
    return observations, info["reward_survive"] + info["distance_penalty"] + info["velocity_penalty"], height <= 1, info


_OF_HUMANOID = ("xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext", "ten_length", "ten_velocity")
TASKS = {
    "inverted_double_pendulum_v5": Task(_double_pendulum, derived=("site_xpos", "qfrc_constraint")),
    "half_cheetah_v5": Task(_half_cheetah),
    "swimmer_v5": Task(_swimmer),
    "reacher_v5": Task(_reacher, derived=("xpos",)),
    "ant_v5": Task(_ant, _main_body, ("xpos", "cfrc_ext")),
    "hopper_v5": Task(_hopper),
    "walker2d_v5": Task(_walker),
    "humanoid_v5": Task(_humanoid, _centre_of_mass, _OF_HUMANOID),
}
"""By the module of `gymnasium.envs.mujoco` that holds the environment."""
