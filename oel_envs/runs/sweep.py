"""`oel sweep`: a run for each combination of settings and seeds."""

import argparse
import importlib.util
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from oel_trainers import trainer_names

from oel_envs.errors import DamagedFileError, InputError, check_choice, check_int
from oel_envs.imports import import_modules
from oel_envs.runs import RunArgs, spellings
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START, read_config
from oel_envs.runs.grid import Point, fixed_fields, make_grid
from oel_envs.runs.launch import Verdict, rehearse, start_training
from oel_envs.runs.settings.fields import flag_of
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
    parser.add_argument("--import", action="append", default=[], dest="modules", metavar="MODULE", help="one of yours")
    args, flags = parser.parse_known_args(words)
    import_modules(args.modules)
    flags += [f"--import={module}" for module in args.modules]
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
    fields = spellings(args_type := _args_type(trainer))
    trainer = str(Path(trainer).absolute()) if trainer.endswith(".py") else trainer
    commands, stored, failed = {}, [], []
    for point, args in _planned(trainer, fields, make_grid(fields, flags, vary, seeds)):
        run_dir = out / point.name
        try:
            if (run_dir / CONFIG_FILE).exists():
                _check_stored(run_dir, args, (*args_type.budgets, *args_type.limits))
                stored.append(run_dir)
            commands[run_dir] = [*point.flags, f"--run-dir={run_dir}", *["--resume"] * (run_dir in stored)]
        except DamagedFileError as error:
            failed.append(run_dir)
            _say(f"failed: {error}")
        named = json.dumps([args.get(name) for name in ("env_id", "env_kwargs", "encoder", "network")])
        for module in re.findall(r'"([\w.]+):', named):  # The command names them, and the ranking will need them.
            with suppress(InputError):
                import_modules(module)
    verdicts = _verdicts(trainer, {run_dir.name: commands[run_dir] for run_dir in stored})
    finished = {run_dir for run_dir, verdict in zip(stored, verdicts, strict=True) if verdict.state == "finished"}
    unfinished = [run_dir for run_dir in commands if run_dir not in finished]

    shared, cores = fixed_fields(fields, flags), usable_cores()
    workers_each = int(shared["workers"]) if shared.get("workers", "").isdecimal() else 1
    jobs = max(1, min(jobs or cores // workers_each, len(unfinished)))
    extra = [] if shared.keys() & {"workers", "cluster"} else [f"--workers={max(1, cores // jobs)}"]
    extra += [] if "progress" in shared else ["--no-progress"]
    _say(f"{len(commands)} runs in {out}: {len(unfinished)} to train, {jobs} at a time")
    failed += _train(trainer, {run_dir: commands[run_dir] + extra for run_dir in unfinished}, jobs)
    return SweepResult(out, sorted(commands.keys() - set(failed)), sorted(failed))


def _args_type(trainer: str) -> type[RunArgs]:
    if not trainer.endswith(".py"):
        check_choice("the trainer, unless it is a .py file,", trainer, trainer_names())
        return importlib.import_module(f"oel_trainers.{trainer}").Args
    if not (path := Path(trainer)).is_file():
        raise InputError(f"{trainer}: no such file")
    spec = importlib.util.spec_from_file_location("_swept_trainer", path)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.absolute().parent))
    spec.loader.exec_module(module)
    sys.modules.setdefault(path.stem, module)  # Its runs store its classes under this name.
    if not (isinstance(args_type := getattr(module, "Args", None), type) and issubclass(args_type, RunArgs)):
        raise InputError(f"{trainer} is not a trainer: it has no class Args that extends RunArgs")
    return args_type


def _planned(trainer: str, fields: Mapping[str, str], grid: Sequence[Point]) -> list[tuple[Point, dict[str, Any]]]:
    """Each run, less the flags that its method does not use, with the settings that it would have if it were new."""
    points, verdicts, unused = list(grid), dict[int, Verdict](), dict[tuple[str, str | None], str]()
    with tempfile.TemporaryDirectory() as empty:
        while waiting := [n for n in range(len(grid)) if n not in verdicts or verdicts[n].unused]:
            commands = {grid[n].name: [*points[n].flags, f"--run-dir={empty}/{n}"] for n in waiting}
            for n, verdict in zip(waiting, _verdicts(trainer, commands), strict=True):
                unused |= {(name, grid[n].chosen.get(name)): verdict.printed for name in verdict.unused}
                verdicts[n], before, points[n] = verdict, points[n], points[n].without(fields, verdict.unused)
                if verdict.unused and points[n] == before:  # The script itself gives it.
                    raise InputError(f"{grid[n].name}: {_refusal(verdict.printed)}")
    for (name, value), printed in unused.items():
        if not any(name in fixed_fields(fields, own.flags) and own.chosen.get(name) == value for own in points):
            raise InputError(f"no run of the sweep uses {flag_of(name)}: {_refusal(printed)}")
    first_with: dict[str | int, int] = {}
    for n, verdict in verdicts.items():
        settings = {name: value for name, value in (verdict.args or {}).items() if name not in OF_THIS_START}
        twin = first_with.setdefault(json.dumps(settings) if settings else n, n)
        if twin != n and (points[twin], points[n]) == (grid[twin], grid[n]):
            raise InputError(f"{points[twin].name} and {points[n].name} would be the same run")
    lines = (line for verdict in verdicts.values() for line in verdict.printed.splitlines())
    for warning in dict.fromkeys(line for line in lines if line.startswith("warning:")):
        _say(warning)
    return list({points[n].name: (points[n], verdicts[n].args or {}) for n in first_with.values()}.values())


def _verdicts(trainer: str, commands: Mapping[str, list[str]]) -> list[Verdict]:
    """Put commands to the trainer's own checks."""
    verdicts = rehearse(trainer, list(commands.values()))
    for name, verdict in zip(commands, verdicts, strict=True):
        if verdict.is_fatal:
            raise InputError(f"{name}: {_refusal(verdict.printed)}")
    return verdicts


def _refusal(printed: str) -> str:
    return printed.rpartition("error: ")[2]


def _check_stored(run_dir: Path, asked: Mapping[str, Any], budgets: Sequence[str]) -> None:
    """A stored run is the sweep's only if the command would make it, or would extend it."""
    config = read_config(run_dir)
    stored = config["args"]
    raised = [name for name in budgets if stored.get(name) and (asked.get(name) or 0) > stored[name]]
    # Defaults may follow the budget, or the speed of the machine. Then only what was chosen can be compared.
    has_own_defaults = raised or config["budgets"] or asked.get("minutes")
    for name in sorted(asked.keys() & stored.keys() - {*OF_THIS_START, *raised}):
        counts = not has_own_defaults or name in budgets or name in config.get("given", ())
        if counts and asked[name] != stored[name]:
            raise InputError(
                f"{run_dir} was started with {flag_of(name)} {stored[name]}, and this sweep would have {asked[name]}. "
                "Give that flag as it was, or another --out"
            )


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
