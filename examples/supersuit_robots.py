"""Four robots through PettingZoo and SuperSuit: they share one Stable-Baselines3 policy, under level replay."""

from typing import Any

import gymnasium as gym
import supersuit
from stable_baselines3 import PPO

from oel_envs import NavigationSpace
from oel_envs.curricula import Curriculum, CurriculumWrapper
from oel_envs.levels import TeamParallelEnv


def main(steps: int = 1_000_000) -> tuple[PPO, Curriculum]:
    settings: dict[str, Any] = {"num_robots": 4, "size": 7, "fill": 0.3}
    with Curriculum(NavigationSpace(**settings), seed=0) as curriculum:
        team = gym.make("oel/NavigationTeam-v0", beams=32, max_steps=200, **settings)
        robots = TeamParallelEnv(CurriculumWrapper(team, curriculum), prefix="robot")
        # SuperSuit needs a fixed number of agents, so a robot that has finished sees zeros until all have.
        envs = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.black_death_v3(robots))
        envs = supersuit.concat_vec_envs_v1(envs, 8, base_class="stable_baselines3")
        model = PPO(
            "MlpPolicy", envs, n_steps=128, batch_size=512, learning_rate=1e-3, policy_kwargs={"log_std_init": -1}
        )
        model.learn(steps)
        envs.close()
    for name, episodes in (("first", list(curriculum.log)[:100]), ("last", list(curriculum.log)[-100:])):
        print(f"Mean return of the {name} episodes: {sum(e.episode_return for e in episodes) / len(episodes):.2f}")
    return model, curriculum


if __name__ == "__main__":
    main()
