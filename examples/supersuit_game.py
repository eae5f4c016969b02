"""The builder game through SuperSuit: one Stable-Baselines3 policy plays all three roles."""

import supersuit
from stable_baselines3 import PPO

from oel_envs import paired_v0


def main(steps: int = 100_000) -> PPO:
    game = paired_v0.parallel_env(flat=True, episodes=1, size=5, n_walls=5, max_steps=30)
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(game), 2, base_class="stable_baselines3")
    return PPO("MlpPolicy", envs, n_steps=128).learn(steps)  # With seed=, it would call a method that SuperSuit lacks.


if __name__ == "__main__":
    main()
