"""Stable-Baselines3's PPO on the maze, the walker and a Hard task."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor

from oel_envs import WalkerLevel


def main(steps: int = 50_000) -> list[PPO]:
    models = [
        PPO("MultiInputPolicy", Monitor(gym.make("oel/Maze-v0", size=5, n_walls=5)), n_steps=256),
        PPO("MlpPolicy", Monitor(gym.make("oel/Walker-v0", level=WalkerLevel(roughness=1))), n_steps=256),
        PPO("MlpPolicy", Monitor(gym.make("oel/HardInvertedDoublePendulum-v0")), n_steps=256),
    ]
    for model in models:
        model.learn(steps)
        print([round(episode["r"], 1) for episode in model.ep_info_buffer or ()][-5:])
    return models


if __name__ == "__main__":
    main()
