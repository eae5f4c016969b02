"""`oel sweep`: a run for each combination of settings and seeds."""

import argparse
import importlib.util
import json
import pkgutil
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from oel_envs.errors import DamagedFileError, InputError, check_choice, check_int, require_extra
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START, read_config
from oel_envs.runs.grid import fixed_fields, make_grid
from oel_envs.runs.launch import rehearse, start_training
from oel_envs.workers.system import on_stop_signals, usable_cores

OUTPUT_FILE = "output.log"
_POLL_SECONDS = 0.05


class SweepResult(NamedTuple):
    out: Path
    finished: list[Path]
    failed: list[Path]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def sweep_from_flags(words: Sequence[str]) -> SweepResult:
    """`words` are those after `oel sweep`."""
    parser = _Parser(
        prog="oel sweep",
        description="Train each combination of settings and seeds. The same command finishes what is missing.",
        epilog="All other flags go to the trainer; `oel train NAME --help` lists them.",
        allow_abbrev=False,
    )
    parser.add_argument("trainer", help="first: a trainer from `oel list`, or the .py file of your own copy")
    parser.add_argument("--out", type=Path, required=True, help="the folder that holds the runs")
    parser.add_argument("--vary", action="append", default=[], metavar="FLAG=A,B", help="may be given several times")
    parser.add_argument("--seeds", type=int, help="how many, counting from --seed (1)")
    parser.add_argument("--jobs", type=int, help="runs at a time; by default as many as the cores allow")
    args, flags = parser.parse_known_args(words)
    return sweep(args.trainer, args.out, args.vary, flags, seeds=args.seeds, jobs=args.jobs)


def sweep(
    trainer: str,
    out: Path,
    vary: Sequence[str] = (),
    flags: Sequence[str] = (),
    *,
    seeds: int | None = None,
    jobs: int | None = None,
) -> SweepResult:
    """Train what is missing under `out`. If the trainer refuses any combination, nothing is started."""
    if jobs is not None:
        check_int("--jobs", jobs, 1)
    if out.is_file() or (out / CONFIG_FILE).exists():
        raise InputError(f"--out {out} must be a folder for runs, but it is a {'file' if out.is_file() else 'run'}")
    fields = _spellings(trainer)
    trainer = str(Path(trainer).absolute()) if trainer.endswith(".py") else trainer
    commands, failed = {}, []
    for name, own_flags in make_grid(fields, flags, vary, seeds):
        try:
            commands[out / name] = [*own_flags, f"--run-dir={out / name}", *["--resume"] * _has_run(out / name)]
        except DamagedFileError as error:
            failed.append(out / name)
            _say(f"failed: {error}")
    unfinished = _check(trainer, commands)

    shared, cores = fixed_fields(fields, flags), usable_cores()
    workers_each = int(shared["workers"]) if shared.get("workers", "").isdecimal() else 1
    jobs = max(1, min(jobs or cores // workers_each, len(unfinished)))
    extra = [] if shared.keys() & {"workers", "cluster"} else [f"--workers={max(1, cores // jobs)}"]
    extra += [] if "progress" in shared else ["--no-progress"]
    _say(f"{len(commands)} runs in {out}: {len(unfinished)} to train, {jobs} at a time")
    failed += _train(trainer, {run_dir: commands[run_dir] + extra for run_dir in unfinished}, jobs)
    return SweepResult(out, sorted(commands.keys() - set(failed)), sorted(failed))


def _spellings(trainer: str) -> dict[str, str]:
    require_extra("train")
    from oel_envs.runs.arguments import RunArgs, spellings

    if not trainer.endswith(".py"):
        stock = [module.name for module in pkgutil.iter_modules(importlib.import_module("oel_trainers").__path__)]
        check_choice("the trainer, unless it is a .py file,", trainer, stock)
        return spellings(importlib.import_module(f"oel_trainers.{trainer}").Args)
    if not Path(trainer).is_file():
        raise InputError(f"{trainer}: no such file")
    spec = importlib.util.spec_from_file_location("_swept_trainer", trainer)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder := str(Path(trainer).absolute().parent))
    try:
        spec.loader.exec_module(module)
        if not (isinstance(args_type := getattr(module, "Args", None), type) and issubclass(args_type, RunArgs)):
            raise InputError(f"{trainer} is not a trainer: it has no class Args that extends RunArgs")
        return spellings(args_type)
    finally:
        sys.path.remove(folder)
        del sys.modules[spec.name]


def _has_run(run_dir: Path) -> bool:
    return (run_dir / CONFIG_FILE).exists() and bool(read_config(run_dir))


def _check(trainer: str, commands: Mapping[Path, list[str]]) -> list[Path]:
    """Put every command to the trainer's own checks, and return the runs that have work left."""
    verdicts = dict(zip(commands, rehearse(trainer, list(commands.values())), strict=True))
    first_with: dict[str, Path] = {}
    for run_dir, verdict in verdicts.items():
        if verdict.state == "refused":
            raise InputError(f"{run_dir.name}: {verdict.printed.rpartition('error: ')[2]}")
        if verdict.args is not None:
            settings = json.dumps({name: value for name, value in verdict.args.items() if name not in OF_THIS_START})
            if (twin := first_with.setdefault(settings, run_dir)) != run_dir:
                raise InputError(f"{twin.name} and {run_dir.name} would be the same run")
    lines = (line for verdict in verdicts.values() for line in verdict.printed.splitlines())
    for warning in dict.fromkeys(line for line in lines if line.startswith("warning:")):
        _say(warning)
    return [run_dir for run_dir, verdict in verdicts.items() if verdict.state != "finished"]


def _train(trainer: str, commands: Mapping[Path, list[str]], jobs: int) -> list[Path]:
    """Return the runs that failed. Ctrl-C and SIGTERM go on to the runs, which save; a second one does not wait."""
    waiting, ended, failed, signals = deque(commands), 0, [], list[int]()
    running: dict[Path, subprocess.Popen[bytes]] = {}

    def stop(number: int) -> None:
        if signals:
            raise SystemExit(128 + number)
        signals.append(number)
        if sys.platform != "win32":  # There the console tells them itself.
            for process in running.values():
                process.send_signal(signal.SIGTERM)

    try:
        with on_stop_signals(stop):
            while running or (waiting and not signals):
                if waiting and not signals and len(running) < jobs:
                    (run_dir := waiting.popleft()).mkdir(parents=True, exist_ok=True)
                    running[run_dir] = start_training(trainer, commands[run_dir], run_dir / OUTPUT_FILE)
                time.sleep(_POLL_SECONDS)
                for run_dir in [run_dir for run_dir, process in running.items() if process.poll() is not None]:
                    code, ended = running.pop(run_dir).returncode, ended + 1
                    if code == 0 and (run_dir / CONFIG_FILE).exists():
                        _say(f"[{ended}/{len(commands)}] finished {run_dir.name}")
                    elif not signals:
                        failed.append(run_dir)
                        _say(f"[{ended}/{len(commands)}] failed {run_dir.name}: {_cause(run_dir, code)}")
    finally:
        for process in running.values():
            process.kill()
            process.wait()
    if signals:
        _say("Stopped. The same command finishes the sweep.")
        raise SystemExit(128 + signals[0])
    return failed


def _cause(run_dir: Path, code: int) -> str:
    if code == 0:
        return "the script trained nothing; it must end with run_script(Args, train)"
    with (run_dir / OUTPUT_FILE).open(encoding="utf-8", errors="replace") as log:
        last = "".join(deque(filter(str.strip, log), maxlen=1)).strip()
    return f"{last[:300] if code > 0 and last else f'it ended with code {code}'} (see {run_dir / OUTPUT_FILE})"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
