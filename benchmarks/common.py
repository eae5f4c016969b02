"""What the benchmarks share: timing, pinning to cores, and keeping results."""

import argparse
import importlib.metadata
import itertools
import json
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import gymnasium
import numpy as np
import psutil

from oel_envs.atomic import write_atomically
from oel_envs.runs.config import read_config
from oel_envs.runs.logs import read_log

RESULTS = Path(__file__).parent / "results"
FIRST_SEED = 101  # No seed from there on was used in tuning ERL or level replay.
FINISHED = "finished.txt"  # Spares a finished run the seconds that a trainer takes to start.


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this process, and all that it starts, on `count` cores. macOS cannot do that."""
    process = psutil.Process()
    allowed = process.cpu_affinity()
    process.cpu_affinity(allowed[:count])
    try:
        yield
    finally:
        process.cpu_affinity(allowed)


def batched(envs: Any, actions: np.ndarray) -> Callable[[], int]:
    """A function that steps a vector environment for a while, going round `actions`, and counts the steps."""
    rows = itertools.cycle(actions)
    envs.reset()

    def play() -> int:
        for _ in range(50):
            envs.step(next(rows))
        return 50 * actions.shape[1]

    return play


def steps_per_second(play: Callable[[], int], seconds: float) -> float:
    play()
    steps, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < seconds:
        steps += play()
    return steps / elapsed


def memory_growth(env_id: str, warm_up: int, resets: int) -> float:
    """MB gained over many resets on new levels, once `warm_up` resets have filled the caches."""
    env, sizes = gymnasium.make(env_id), []
    for count in (warm_up, resets):
        for _ in range(count):
            env.reset()
        sizes.append(psutil.Process().memory_info().rss)
    return (sizes[1] - sizes[0]) / 1e6


def time_training(
    trainer: str,
    cores: int,
    steps: int,
    more: str = "",
    warm_up: int = 1,
    python: str = sys.executable,
    start: Path | None = None,
) -> tuple[float, list[float]]:
    """Steps per second after the iteration `warm_up`, and the memory of all its processes in MB, twice a second."""
    with tempfile.TemporaryDirectory() as run_dir, on_cores(cores):
        if start:  # A run to go on from.
            shutil.copytree(start, run_dir, dirs_exist_ok=True)
        flags = [
            "--run-dir",
            run_dir,
            "--total-steps",
            str(steps),
            *["--workers", str(cores)] * ("--cluster" not in more),
            "--no-progress",
            *shlex.split(more),
        ]
        process = psutil.Popen([python, "-m", "oel_envs.cli", "train", trainer, *flags])
        memory = []
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory.append(sum(member.memory_info().rss for member in [process, *process.children()]) / 1e6)
            time.sleep(0.5)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        rows = [json.loads(line) for line in Path(run_dir, "metrics.jsonl").read_text().splitlines()]
    first, last = rows[warm_up], rows[-1]
    return (last["step"] - first["step"]) / (last["seconds"] - first["seconds"]), memory


def train(trainer: str, run_dir: Path, flags: str, python: str = sys.executable) -> None:
    """Run a trainer to the end of its budget, going on from whatever `run_dir` holds."""
    if (run_dir / FINISHED).exists() and (run_dir / FINISHED).read_text() == flags:
        return
    command = [python, "-m", "oel_envs.cli", "train", trainer, *shlex.split(flags)]
    subprocess.run([*command, "--run-dir", str(run_dir), "--resume", "--no-progress"], check=True)
    (run_dir / FINISHED).write_text(flags)


def train_all(trainer: str, runs: Mapping[Path, str], jobs: int) -> None:
    """Train each folder with its flags on one core, `jobs` at a time."""
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda run_dir: train(trainer, run_dir, f"{runs[run_dir]} --workers 1"), runs))


def record(run_dir: Path, flags: str) -> dict[str, Any]:
    """What every stored row says about its run."""
    config, last = read_config(run_dir), read_log(run_dir, "metrics.jsonl")[-1]
    command = f"oel train {config['trainer']} {flags}"
    return {
        "command": command,
        "seed": config["args"]["seed"],
        "step": last["step"],
        "seconds": last["seconds"],
        "config": config,
    }


def study_parser(description: str | None, studies: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="finished runs here are reused")
    parser.add_argument("--jobs", type=int, default=2, help="one-core runs at a time (2)")
    return parser


def versions(*packages: str) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in packages}


def write_rows(name: str, rows: Iterable[dict[str, Any]]) -> None:
    RESULTS.mkdir(exist_ok=True)
    write_atomically(RESULTS / f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())


def add_rows(name: str, rows: Sequence[dict[str, Any]], key: Callable[[dict[str, Any]], tuple[Any, ...]]) -> None:
    """Store a part of a study, in the order of `key`. A row replaces only the one that has its key."""
    with filelock.FileLock(RESULTS / f".{name}.lock"):  # Parts may run side by side, one on each core.
        merged = {key(row): row for row in [*read_rows(name), *rows]}
        write_rows(name, map(merged.__getitem__, sorted(merged)))


def read_rows(name: str) -> list[dict[str, Any]]:
    """A study's rows; none if it has not been run."""
    path = RESULTS / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def grouped(rows: Iterable[dict[str, Any]], *keys: str) -> dict[tuple[Any, ...], list[dict[str, Any]]]:
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def column(rows: Iterable[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows])


def measures(*lines: tuple[str, np.ndarray, str]) -> str:
    """A table of named measures, each with its values over the rounds and their format."""
    return table(["Measure", "Result"], [(name, spread(values, style)) for name, values, style in lines])


def spread(values: Sequence[float] | np.ndarray, style: str = ".2f") -> str:
    """The mean, then the lowest and highest value."""
    if len(values) < 2:
        return format(values[0], style) if len(values) else "not measured"
    return f"{statistics.fmean(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
