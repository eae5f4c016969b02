"""A trainer's command line in a process of its own, which does not outlive the one that started it."""

import contextlib
import importlib
import io
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from oel_envs import runs
from oel_envs.workers.rehearsal import REHEARSAL, Rehearsal, WouldTrain

REFUSED_CODE = 2


class Verdict(NamedTuple):
    """What a rehearsal showed."""

    state: Literal["refused", "finished", "unfinished"]
    args: dict[str, Any] | None = None
    printed: str = ""
    unused: Sequence[str] = ()
    """The settings for which it was refused, if that is because they would have no effect."""

    @property
    def is_fatal(self) -> bool:
        return self.state == "refused" and not self.unused


def start_training(trainer: str, flags: Sequence[str], log: Path) -> "subprocess.Popen[bytes]":
    """`trainer` is a stock one's name, or a `.py` file. Signals from the terminal reach it only if passed on."""
    command, variables = [*_command("train", trainer), *flags], os.environ | {"PYTHONIOENCODING": "utf-8"}
    with log.open("ab") as file:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=variables, start_new_session=True
        )


def rehearse(trainer: str, commands: Sequence[Sequence[str]]) -> list[Verdict]:
    """A verdict on each list of flags, up to the first that is fatal."""
    verdicts: list[Verdict] = []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "verdicts.jsonl")
        while len(verdicts) < len(commands) and not (verdicts and verdicts[-1].is_fatal):
            report.write_bytes(b"")
            left = json.dumps(commands[len(verdicts) :]).encode()
            process = subprocess.run([*_command("rehearse", trainer), str(report)], input=left, capture_output=True)
            verdicts += [Verdict(*json.loads(line)) for line in report.read_bytes().splitlines()]
            if process.returncode and len(verdicts) < len(commands):
                verdicts.append(Verdict("unfinished"))  # It crashed, as it will again when run, and then be reported.
            elif not process.returncode:
                break
    return verdicts + [Verdict("unfinished")] * (len(commands) - len(verdicts))


def _command(mode: str, trainer: str) -> list[str]:
    # -P, or a file in the current folder could hide a library.
    return [sys.executable, "-P", "-m", __name__, str(os.getpid()), mode, trainer]


def _train(trainer: str, flags: Sequence[str]) -> None:
    if trainer.endswith(".py"):  # As a script, since its last lines may pass something to `train`.
        sys.argv = [trainer, *flags]
        runpy.run_path(trainer, run_name="__main__")
    else:
        module = importlib.import_module(f"oel_trainers.{trainer}")
        runs.run_script(module.Args, module.train, flags)


def _rehearse(trainer: str, flags: Sequence[str]) -> Verdict:
    REHEARSAL.set(rehearsal := Rehearsal())
    try:
        with contextlib.redirect_stderr(printed := io.StringIO()):
            _train(trainer, flags)
    except SystemExit as stop:
        if stop.code == REFUSED_CODE and rehearsal.args is None:
            unused = stop.__context__.names if isinstance(stop.__context__, runs.UnusedFlagsError) else ()
            return Verdict("refused", None, printed.getvalue(), unused)
        is_finished = not stop.code
    except (WouldTrain, Exception):
        is_finished = False
    else:
        is_finished = True
    return Verdict("finished" if is_finished and rehearsal.args else "unfinished", rehearsal.args, printed.getvalue())


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _main(parent: str, mode: str, trainer: str, *words: str) -> None:
    if sys.platform != "win32":  # There an orphan cannot tell.
        threading.Thread(target=_exit_without, args=[int(parent)], daemon=True).start()
    if trainer.endswith(".py"):
        sys.path.insert(0, str(Path(trainer).parent))
    if mode == "train":
        return _train(trainer, words)
    with open(words[0], "w", buffering=1, encoding="utf-8") as report:
        for flags in json.load(sys.stdin):
            print(json.dumps(verdict := _rehearse(trainer, flags), default=str), file=report)
            if verdict.is_fatal:
                break


if __name__ == "__main__":
    _main(*sys.argv[1:])
