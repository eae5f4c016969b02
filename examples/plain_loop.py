"""A CleanRL-style loop on `gym.make_vec`: advantage actor-critic on small mazes, in plain torch."""

import gymnasium as gym
import numpy as np
import torch


def main(steps: int = 500_000, num_envs: int = 128, horizon: int = 8, discount: float = 0.9) -> list[bool]:
    torch.manual_seed(0)
    envs = gym.make_vec("oel_envs:oel/Maze-v0", num_envs, size=4, n_walls=2, max_steps=20)
    network = torch.nn.Sequential(torch.nn.Linear(75, 64), torch.nn.ReLU(), torch.nn.Linear(64, 3 + 1))
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)

    def forward(observations: dict[str, np.ndarray]) -> torch.Tensor:
        return network(torch.tensor(observations["image"], dtype=torch.float32).flatten(1) / 4)

    observations, _ = envs.reset(seed=0)
    outputs, ended, successes = forward(observations), np.zeros(num_envs, bool), []
    for _ in range(steps // (num_envs * horizon)):
        loss = torch.zeros(())
        for _ in range(horizon):
            policy, values = torch.distributions.Categorical(logits=outputs[:, :3]), outputs[:, 3]
            actions = policy.sample()
            observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
            outputs = forward(observations)
            # A time limit is not an ending of the task, so only termination stops the value.
            errors = torch.tensor(rewards) + discount * outputs[:, 3].detach() * torch.tensor(~terminated) - values
            losses = errors.square() - errors.detach() * policy.log_prob(actions) - 0.003 * policy.entropy()
            loss = loss + losses[~ended].mean()  # The step after an episode's end is only its reset.
            ended = terminated | truncated
            successes += info["is_success"][ended].tolist()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        outputs = forward(observations)
    print(f"Solved {np.mean(successes[-500:]):.0%} of the last 500 episodes")
    return successes


if __name__ == "__main__":
    main()
