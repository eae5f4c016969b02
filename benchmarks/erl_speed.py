"""The speed of ERL's parts, each beside a peer in alternating rounds.

envs:    the Hard tasks' native batch against Gymnasium's synchronous one, in CPU time.
learner: the compiled update against the plain one and Stable-Baselines3's.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import gymnasium
import numpy as np
import torch
from common import add_rows, batched, column, grouped, read_rows, spread, steps_per_second, table, versions
from oel_trainers import erl
from torch import nn

from oel_envs.agents.off_policy import TD3, Batch
from oel_envs.sparse.delayed import HARD_TASKS

ROUNDS, ENVS = 3, 16
Speeds = Iterator[tuple[str, float, float]]  # A measure, our speed and the peer's.


def envs() -> Speeds:
    for task in HARD_TASKS:
        pair = [gymnasium.make_vec(f"oel/Hard{task}-v0", ENVS, mode) for mode in ("vector_entry_point", "sync")]
        pair[0].action_space.seed(0)
        actions = np.stack([pair[0].action_space.sample() for _ in range(100)])
        ours, theirs = (batched(batch, actions) for batch in pair)
        for _ in range(ROUNDS):
            yield f"Hard{task}, steps/s, against `sync`", steps_per_second(ours, 0.3), steps_per_second(theirs, 0.3)


def per_second(work: Callable[[], Any], count: int) -> float:
    start = time.process_time()
    work()
    return count / (time.process_time() - start)


def learner() -> Speeds:
    import stable_baselines3

    torch.set_num_threads(1)
    ours = TD3(erl.Actor(17, 6, 128), nn.ModuleList(erl.Critic(17, 6, 64, 128) for _ in range(2)))
    batch, rng = Batch(*(torch.rand(128, width) for width in (17, 6, 1, 17, 1, 17))), np.random.default_rng(0)
    sizes: dict[str, Any] = {"buffer_size": 999, "batch_size": 128, "policy_kwargs": {"net_arch": [128, 128]}}
    peer = stable_baselines3.TD3("MlpPolicy", "HalfCheetah-v5", **sizes).learn(103)
    for number in range(1 + ROUNDS):
        compiled = per_second(lambda: ours.learn([batch] * 400, 1.0, rng), 400)
        plain = per_second(lambda: list(map(ours.update, [batch] * 80)), 80)
        theirs = per_second(lambda: peer.train(80, 128), 80)
        if number:  # The first round loads the kernels.
            yield "TD3, compiled, updates/s, against Stable-Baselines3", compiled, theirs
            yield "TD3, plain, updates/s, against Stable-Baselines3", plain, theirs


def tables() -> list[str]:
    lines = [
        (name, f"{column(rows, 'ours').mean():,.0f}", spread(column(rows, "ours") / column(rows, "theirs")))
        for (name,), rows in grouped(read_rows("erl_speed"), "measure").items()
    ]
    return [table(["Measure", "Ours", "Times as fast"], lines)]


if __name__ == "__main__":
    studies = {"envs": envs, "learner": learner}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    study = parser.parse_args().study
    used = versions("gymnasium", "mujoco", "stable-baselines3", "torch")
    rows = [
        {"measure": name, "number": number, "ours": round(ours, 1), "theirs": round(theirs, 1), "versions": used}
        for number, (name, ours, theirs) in enumerate(studies[study]())
    ]
    add_rows("erl_speed", rows, itemgetter("measure", "number"))
    print(*tables())
