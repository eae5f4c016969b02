"""The builder game through TorchRL, with each agent in a group of its own."""

from tensordict import TensorDictBase
from torchrl.envs import check_env_specs
from torchrl.envs.utils import MarlGroupMapType

from oel_envs import paired_v0
from oel_envs.interop.torchrl import to_torchrl


def main(steps: int = 1000) -> TensorDictBase:
    game = paired_v0.parallel_env(episodes=2, size=5, n_walls=5, max_steps=30)
    env = to_torchrl(game, group_map=MarlGroupMapType.ONE_GROUP_PER_AGENT, seed=0)
    check_env_specs(env)
    rollout = env.rollout(steps)  # Random actions, to the end of one game.
    print("The builder's regret:", rollout["next", "builder", "reward"].sum().item())
    return rollout


if __name__ == "__main__":
    main()
