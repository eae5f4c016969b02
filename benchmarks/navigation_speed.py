"""Steps per second of the robots on one core, beside JaxNav, and the memory of a large batch.

python benchmarks/navigation_speed.py PYTHON_THAT_HAS_JAXMARL
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import batched, column, grouped, on_cores, read_rows, spread, steps_per_second, table, versions, write_rows

BATCH, ROUNDS = 256, 5
ENV_IDS = {1: "oel_envs:oel/Navigation-v0", 4: "oel_envs:oel/NavigationTeam-v0"}
LARGE_BATCH = """
import gymnasium, psutil
envs = gymnasium.make_vec("oel_envs:oel/NavigationTeam-v0", 4096)
envs.reset(seed=0)
most = 0
for _ in range(200):
    envs.step(envs.action_space.sample())
    most = max(most, psutil.Process().memory_info().rss)
print(round(most / 1e6))
"""


def measure(peer_python: str, robots: int) -> list[dict[str, Any]]:
    envs = gymnasium.make_vec(ENV_IDS[robots], BATCH)
    envs.action_space.seed(0)
    play = batched(envs, np.stack([envs.action_space.sample() for _ in range(97)]))
    command = [peer_python, str(Path(__file__).parent / "peers/jaxnav.py"), str(robots), str(BATCH)]
    rows = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdin and peer.stdout
        for _ in range(ROUNDS):
            print(file=peer.stdin, flush=True)
            row = json.loads(next(line for line in peer.stdout if line.startswith("{")))  # JaxMARL prints too.
            row["versions"] |= versions("gymnasium", "numba")
            rows.append({"robots": robots, "ours": round(steps_per_second(play, 1)), **row})
    return rows


def tables() -> list[str]:
    speeds = []
    for (robots,), rows in grouped(read_rows("navigation_speed"), "robots").items():
        ours = column(rows, "ours")
        for call in ("step", "step_env"):
            peer = column(rows, call)
            speeds.append(
                [robots, f"{ours.mean():,.0f}", f"`{call}`", f"{peer.mean():,.0f}", spread(ours / peer, ".0f")]
            )
    memory = [["4,096 environments of four robots", row["megabytes"]] for row in read_rows("navigation_memory")]
    return [
        table(["Robots", "Ours, steps/s", "JaxNav's call", "JaxNav, steps/s", "Ratio"], speeds),
        table(["Batch", "The whole process, MB"], memory),
    ]


if __name__ == "__main__":
    with on_cores(1):
        write_rows("navigation_speed", [row for robots in ENV_IDS for row in measure(sys.argv[1], robots)])
    write_rows("navigation_memory", [{"megabytes": int(subprocess.check_output([sys.executable, "-c", LARGE_BATCH]))}])
    print(*tables(), sep="\n\n")
