"""Steps per second of `erl.py` at the paper's sizes, beside Stable-Baselines3's DDPG at the same sizes."""

import time
from functools import partial
from typing import Any

import gymnasium
from common import column, measures, on_cores, read_rows, time_training, versions, write_rows

ROUNDS, STEPS, EPISODE = 3, 5500, 100  # Short episodes keep a generation short, and change no cost per step.
FLAGS = f"""--preset paper --env-id HalfCheetah-v5 --env-kwargs '{{"max_episode_steps": {EPISODE}}}'"""


def peer(seed: int) -> float:
    """Its critic has no separate branches and neither network has layer norms, so it does a little less work."""
    import torch
    from stable_baselines3 import DDPG

    torch.set_num_threads(1)
    env, sizes = gymnasium.make("HalfCheetah-v5", max_episode_steps=EPISODE), {"pi": [128, 128], "qf": [400, 300]}
    model = DDPG("MlpPolicy", env, 5e-5, batch_size=128, policy_kwargs={"net_arch": sizes}, seed=seed, device="cpu")
    with on_cores(1):
        model.learn(200)
        start = time.perf_counter()
        model.learn(1500, reset_num_timesteps=False)
        return 1500 / (time.perf_counter() - start)


def measure(number: int) -> dict[str, Any]:
    figures = {"peer": peer(number)}
    figures["ddpg"], _ = time_training("erl", 1, STEPS, f"{FLAGS} --algo ddpg", warm_up=10)
    figures["erl"], _ = time_training("erl", 1, STEPS, FLAGS, warm_up=0)
    figures["two_cores"], memory = time_training("erl", 2, STEPS, FLAGS, warm_up=0)
    figures["peak_mb"] = max(memory)
    return {name: round(value, 1) for name, value in figures.items()} | {
        "versions": versions("torch", "stable-baselines3")
    }


def tables() -> list[str]:
    of = partial(column, read_rows("erl_speed"))
    lines = [
        ("Stable-Baselines3's DDPG on one core, steps/s", of("peer"), ",.0f"),
        ("Our DDPG against it", of("ddpg") / of("peer"), ".2f"),
        ("ERL against it", of("erl") / of("peer"), ".2f"),
        ("ERL's time against our DDPG's", of("ddpg") / of("erl"), ".2f"),
        ("ERL on two cores against one", of("two_cores") / of("erl"), ".2f"),
        ("Peak memory on two cores with a nearly empty buffer, MB", of("peak_mb"), ",.0f"),
    ]
    return [measures(*lines)]


if __name__ == "__main__":
    write_rows("erl_speed", [measure(number) for number in range(ROUNDS)])
    print(*tables())
