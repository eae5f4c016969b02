"""How soon `plr.py` shows progress on CarRacing with resized and stacked frames, and how closely it keeps to time."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from common import column, grouped, read_rows, record, spread, table, write_rows

WRAPPERS = [
    {"name": "ResizeObservation", "kwargs": {"shape": [64, 64]}},
    "GrayscaleObservation",
    {"name": "FrameStackObservation", "kwargs": {"stack_size": 4}},
]
CAR_RACING = json.dumps({"base": "CarRacing-v3", "wrappers": WRAPPERS})
MINUTES, SEEDS = (0.1, 0.5), (1, 2, 3)


def measure(minutes: float, seed: int) -> dict[str, Any]:
    """Seconds from the start of the command until its bar first stands above 0%, and until it exits."""
    flags = ["--env-id", "oel/Wrapped-v0", "--env-kwargs", CAR_RACING, "--minutes", str(minutes), "--seed", str(seed)]
    with tempfile.TemporaryDirectory() as run_dir:
        command = [sys.executable, "-m", "oel_envs.cli", "train", "plr", *flags, "--workers", "1", "--run-dir", run_dir]
        start, row = time.perf_counter(), {"minutes": minutes, "load": psutil.getloadavg()[0]}
        process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
        for line in process.stderr:  # The bar's carriage returns count as line ends.
            if "progress" not in row and (shown := re.search(r"([\d.]+)%\|", line)) and float(shown[1]):
                row |= {"progress": time.perf_counter() - start, "progress_cpu": sum(process.cpu_times()[:2])}
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command, stderr=line)
        return row | {"exit": time.perf_counter() - start} | record(Path(run_dir), shlex.join(flags))


def tables() -> list[str]:
    columns = {
        "progress": "First progress, s",
        "progress_cpu": "The same in CPU seconds",
        "seconds": "Training took, s",
        "exit": "From start to exit, s",
        "load": "The machine's load",
    }
    lines = [
        [f"{60 * minutes:.0f}", *(spread(column(rows, name), ".1f") for name in columns)]
        for (minutes,), rows in grouped(read_rows("wrapped_pictures"), "minutes").items()
    ]
    return [table(["Budget, s", *columns.values()], lines)]


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure(MINUTES[0], 0)  # Fills the caches.
    write_rows("wrapped_pictures", [measure(minutes, seed) for minutes in MINUTES for seed in SEEDS])
    print(*tables())
