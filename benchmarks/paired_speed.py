"""Training speed and memory of `paired.py` on one and two cores, beside sb3-contrib's RecurrentPPO on Minigrid."""

import time
from functools import partial
from typing import Any

from common import column, measures, on_cores, read_rows, time_training, versions, write_rows

ROUNDS, STEPS = 3, 3_000_000


def recurrent_ppo() -> float:
    """The published student: 16 filters, an LSTM of 256, heads of 32, and 5 epochs over 32 x 256 steps."""
    import gymnasium
    import torch
    from minigrid.wrappers import ImgObsWrapper
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv

    from oel_envs.maze import MazeSpace, to_minigrid

    class Convolution(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space) -> None:
            super().__init__(space, features_dim=144)
            self.convolution = torch.nn.Conv2d(3, 16, 3)

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.convolution(images).relu().flatten(1)

    torch.set_num_threads(1)
    space = MazeSpace(seed=0)
    envs = DummyVecEnv([lambda: ImgObsWrapper(to_minigrid(space.sample()))] * 32)
    network = {
        "features_extractor_class": Convolution,
        "net_arch": [32],
        "shared_lstm": True,
        "enable_critic_lstm": False,
    }
    model = RecurrentPPO("CnnLstmPolicy", envs, 1e-4, 256, 8192, 5, 0.995, policy_kwargs=network, seed=0, device="cpu")
    with on_cores(1):
        start = time.perf_counter()
        model.learn(2 * 8192)
        return model.num_timesteps / (time.perf_counter() - start)


def measure(number: int) -> dict[str, Any]:
    (one_core, _), (two_cores, memory) = (time_training("paired", n, n * STEPS, "--validate-every 0") for n in (1, 2))
    speeds = {"peer": recurrent_ppo(), "one_core": one_core, "two_cores": two_cores}
    peaks = {"first_half_mb": max(memory[: len(memory) // 2]), "second_half_mb": max(memory[len(memory) // 2 :])}
    figures = {name: round(value) for name, value in (speeds | peaks).items()}
    return {"round": number, **figures, "versions": versions("torch", "sb3-contrib", "minigrid")}


def tables() -> list[str]:
    of = partial(column, read_rows("paired_speed"))
    lines = [
        ("RecurrentPPO on one core, steps/s", of("peer"), ",.0f"),
        ("`paired.py` on one core, steps/s", of("one_core"), ",.0f"),
        ("`paired.py` on two cores, steps/s", of("two_cores"), ",.0f"),
        ("One core against RecurrentPPO", of("one_core") / of("peer"), ".0f"),
        ("Two cores against one", of("two_cores") / of("one_core"), ".2f"),
        ("Peak memory on two cores in the run's first half, MB", of("first_half_mb"), ",.0f"),
        ("The same in its second half, MB", of("second_half_mb"), ",.0f"),
    ]
    return [measures(*lines)]


if __name__ == "__main__":
    write_rows("paired_speed", [measure(number) for number in range(ROUNDS)])
    print(*tables())
