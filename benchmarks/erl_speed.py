"""The speed of ERL's parts, each beside a peer in alternating rounds.

envs:    the Hard tasks' native batch against Gymnasium's synchronous one, in CPU time.
learner: the compiled update against the plain one and Stable-Baselines3's, and the trainer against the first release's.
sbx:     the compiled update against SBX's. It needs `pip install sbx-rl`, which is best kept in a venv of its own.
cores:   the whole trainer on two cores against one, by the clock. The machine must be idle.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
import torch
from common import (
    add_rows,
    batched,
    column,
    grouped,
    on_cores,
    read_rows,
    spread,
    steps_per_second,
    table,
    time_training,
    versions,
)
from oel_trainers import erl

from oel_envs.agents.off_policy.replay import Batch
from oel_envs.runs import run_script
from oel_envs.sparse.delayed import HARD_TASKS

ROUNDS, ENVS, RELEASE = 3, 16, "3a01352"
# The first release's defaults. Short episodes keep a generation short, and change no cost per step.
TASK = ["--env-id", "HalfCheetah-v5", "--env-kwargs", '{"max_episode_steps": 100}', "--total-steps", "3300"]
AS_RELEASED = (
    "--learner ddpg --critic branched --actor-size 64 --population 10 --learner-episodes 1 --n-step 1 --no-normalise "
    "--no-adaptive-share --mutation proportional --champion fittest --redistribute none --test-every 10 "
    "--updates-per-step 0.25"
)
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


def our_learner() -> tuple[erl.Learner, Batch, np.random.Generator]:
    torch.set_num_threads(1)
    ours = erl.Learner(erl.Args(), erl.Actor(17, 6, 128), [erl.Critic(17, 6, 64, 128) for _ in range(2)])
    return ours, Batch(*(torch.rand(128, width) for width in (17, 6, 1, 17, 1))), np.random.default_rng(0)


def peer_learner(kind: Any, **more: Any) -> Any:
    """It has no layer norms, and so does a little less work."""
    sizes = {"buffer_size": 999, "batch_size": 128, "policy_kwargs": {"net_arch": [128, 128]}}
    return kind("MlpPolicy", "HalfCheetah-v5", **sizes, **more).learn(103)


def sbx() -> Speeds:
    with on_cores(1):  # JAX sizes its thread pool by the cores that it finds.
        from sbx import TD3

        (ours, batch, rng), peer = our_learner(), peer_learner(TD3, gradient_steps=500)
        for _ in range(ROUNDS):
            ours.learn([batch] * 2, 1.0, rng)
            compiled = per_second(lambda: ours.learn([batch] * 500, 1.0, rng), 500)
            yield "TD3, updates/s, against SBX", compiled, per_second(lambda: peer.train(500, 128), 500)


def learner() -> Speeds:
    from stable_baselines3 import TD3

    def train(trainer: Any, flags: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            own = ["--run-dir", folder, "--workers", "1", "--no-progress"]
            run_script(trainer.Args, trainer.train, [*TASK, *own, *flags.split()])

    (ours, batch, rng), peer = our_learner(), peer_learner(TD3)
    source = subprocess.check_output(["git", "show", f"{RELEASE}:trainers/erl.py"], cwd=Path(__file__).parent)
    sys.modules["released_erl"] = released = ModuleType("released_erl")
    exec(source, vars(released))
    for number in range(1 + ROUNDS):
        compiled = per_second(lambda: ours.learn([batch] * 200, 1.0, rng), 200)
        plain = per_second(lambda: list(map(ours.update, [batch] * 40)), 40)
        theirs = per_second(lambda: peer.train(40, 128), 40)
        today, before = (per_second(partial(train, *one), 3300) for one in ((erl, AS_RELEASED), (released, "")))
        if number:  # The first round loads the kernels.
            yield "TD3, updates/s, against Stable-Baselines3", compiled, theirs
            yield "TD3 after an edit, updates/s, against Stable-Baselines3", plain, theirs
            yield "The first release's settings, steps/s, against its trainer", today, before


def cores() -> Speeds:
    flags = "--env-id oel/HardHalfCheetah-v0 --test-every 1000000 --test-episodes 1"
    for _ in range(ROUNDS):
        two, one = (time_training("erl", count, 24_000, flags)[0] for count in (2, 1))
        yield "HardHalfCheetah on two cores, steps/s, against one", two, one


def tables() -> list[str]:
    lines = [
        (name, f"{column(rows, 'ours').mean():,.0f}", spread(column(rows, "ours") / column(rows, "theirs")))
        for (name,), rows in grouped(read_rows("erl_speed"), "measure").items()
    ]
    return [table(["Measure", "Ours", "Times as fast"], lines)]


if __name__ == "__main__":
    studies = {"envs": envs, "learner": learner, "sbx": sbx, "cores": cores}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    study = parser.parse_args().study
    used = versions("gymnasium", "mujoco", "stable-baselines3", "torch", *["sbx-rl", "jax"] * (study == "sbx"))
    rows = [
        {"measure": name, "number": number, "ours": round(ours, 1), "theirs": round(theirs, 1), "versions": used}
        for number, (name, ours, theirs) in enumerate(studies[study]())
    ]
    add_rows("erl_speed", rows, itemgetter("measure", "number"))
    print(*tables())
