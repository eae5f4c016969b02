"""Stable-Baselines3's PPO under level replay, with its environments in subprocesses."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

from oel_envs import MazeSpace
from oel_envs.curricula import Curriculum, CurriculumWrapper


def main(steps: int = 100_000) -> tuple[PPO, Curriculum]:
    with Curriculum(MazeSpace(size=5, n_walls=8), seed=0) as curriculum:

        def make() -> gym.Env:
            return CurriculumWrapper(gym.make("oel_envs:oel/Maze-v0", max_steps=50), curriculum)

        envs = VecMonitor(SubprocVecEnv([make] * 2), info_keywords=("level_id",))
        model = PPO("MultiInputPolicy", envs, n_steps=256).learn(steps)
        envs.close()
    print(f"{len(curriculum.log)} episodes on {len(curriculum.buffer)} levels")
    return model, curriculum


if __name__ == "__main__":
    main()
