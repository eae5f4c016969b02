"""POET's steps per second of CPU time: today, with a user's own network, and in a checkout of another commit.

The contestants take turns in processes of their own, so that all meet the same load.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from common import column, grouped, read_rows, spread, table, write_rows

from oel_envs.agents import ActorCritic
from oel_envs.runs import run_script
from oel_envs.runs.folder import read_log

HERE = Path(__file__).parent
# Every child is admitted, so that so short a run also reproduces and transfers.
FLAGS = "--workers 1 --no-progress --parent-score -999 --min-score -999 --solver-steps 1 --reproduce-every 1 "
FLAGS += "--transfer-every 2 --children 8"
SOLVERS = {"ppo": "--ppo-rollouts 10 --total-steps 150000", "es": "--solver es --population 128 --total-steps 200000"}
REPEAT = "--action-repeat 3 --update-every 96 --total-steps 450000"  # As many decisions and updates as without.
NOTES = {"stock": "", "repeat": ", with `--action-repeat 3`", "plain": ", with a subclass as its network"}


class Plain(ActorCritic):
    """The stock network as a subclass, which no compiled path serves."""


def serve(checkout: Path) -> None:
    """For each line of flags, train and print the speed."""
    sys.path.insert(0, str(checkout / "trainers"))
    trainer = import_module("poet")
    for line in sys.stdin:
        with tempfile.TemporaryDirectory() as run_dir:
            start = time.process_time()
            run_script(trainer.Args, trainer.train, [*line.split(), "--run-dir", run_dir])
            seconds = time.process_time() - start
            print(round(read_log(Path(run_dir), "metrics.jsonl")[-1]["step"] / seconds), flush=True)


def measure(other: Path, rounds: int) -> list[dict[str, Any]]:
    def start(checkout: Path) -> Any:
        command, variables = [sys.executable, __file__, str(checkout), "--serve"], {"PYTHONPATH": str(checkout)}
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | variables)

    def speed(server: Any, flags: str) -> int:
        print(FLAGS, flags, file=server.stdin, flush=True)
        return int(server.stdout.readline())

    commit, rows = subprocess.check_output(["git", "-C", other, "rev-parse", "--short", "HEAD"], text=True).strip(), []
    with start(other) as theirs, start(HERE.parent) as ours:
        for solver, flags in SOLVERS.items():
            contestants = {"other": (theirs, flags), "stock": (ours, flags)}
            contestants |= {"plain": (ours, f"{flags} --network poet_speed:Plain")} if solver == "ppo" else {}
            contestants |= {"repeat": (ours, f"{flags} {REPEAT}")} if solver == "ppo" else {}
            for server, flags in contestants.values():
                speed(server, f"{flags} --ppo-envs 4 --population 4 --total-steps 1")  # Loads the kernels.
            for _ in range(rounds):
                speeds = {name: speed(*contestant) for name, contestant in contestants.items()}
                rows.append({"solver": solver, "commit": commit, "flags": f"{FLAGS} {SOLVERS[solver]}"} | speeds)
    return rows


def tables() -> list[str]:
    lines = [
        [
            f"`--solver {solver}`{note}",
            spread(column(rows, name), ",.0f"),
            f"{spread(column(rows, name) / column(rows, 'other'))} of {rows[0]['commit']}",
        ]
        for (solver,), rows in grouped(read_rows("poet_speed"), "solver").items()
        for name, note in NOTES.items()
        if name in rows[0]
    ]
    return [table(["Training", "Steps/s", "Side by side"], lines)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a git worktree of the commit to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.checkout)
    else:
        write_rows("poet_speed", measure(args.checkout.resolve(), args.rounds))
        print(*tables())
