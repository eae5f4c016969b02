"""How long the import takes, and each trainer's first iteration at a tiny size, with its kernels cached."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import column, measures, read_rows, train, write_rows

ROUNDS = 3
IMPORT = "import time, gymnasium; start = time.perf_counter(); import oel_envs; print(time.perf_counter() - start)"
TINY = {
    "paired": "--levels 8 --steps-per-level 1 --validate-every 0",
    "poet": "--ppo-rollouts 1 --validate-every 0",
    "erl": "",
    "plr": "--levels 8 --steps-per-level 1 --validate-every 0",
}


def measure() -> dict[str, float]:
    row = {"import": float(subprocess.check_output([sys.executable, "-c", IMPORT]))}
    for trainer, flags in TINY.items():
        with tempfile.TemporaryDirectory() as run_dir:
            start = time.perf_counter()
            train(trainer, Path(run_dir), f"{flags} --total-steps 1")
            row[trainer] = time.perf_counter() - start
    return row


def tables() -> list[str]:
    of = partial(column, read_rows("startup"))
    trainers = [(f"`oel train {name}` from its start to its exit, s", of(name), ".1f") for name in TINY]
    return [measures(("`import oel_envs` after Gymnasium, ms", 1000 * of("import"), ".0f"), *trainers)]


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure()  # Fills the caches.
    write_rows("startup", [measure() for _ in range(ROUNDS)])
    print(*tables())
