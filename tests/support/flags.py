"""Sweeping a trainer's flags, to find those that neither change a run nor are refused."""

import dataclasses
import json
import shlex
import tempfile
import zlib
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from oel_envs.runs import Run, RunArgs, run_script
from oel_envs.runs.logs import read_log
from oel_envs.tensor_file import read_tensor_file

OF_EVERY_TRAINER = {field.name for field in dataclasses.fields(RunArgs)}


def own_fields(trainer):
    """Compare these with the keys of your `changes`, so that a new flag must be swept too."""
    return {field.name for field in dataclasses.fields(trainer.Args)} - OF_EVERY_TRAINER


def misleading_flags(trainer, flags, changes):
    """`changes` maps a field to words that give it another value than `flags` do, as in {"edits": "--edits 3"}.

    Return those that changed nothing and were not refused by name.
    """
    usual, said = _run(trainer, flags)
    assert usual[-1] != "refused", f"the unchanged run was refused: {said}"
    faults = {}
    for name, words in changes.items():
        result, said = _run(trainer, [*flags, *shlex.split(words)], usual)
        if result == usual:
            faults[name] = "does nothing, in silence"
        elif result[-1] == "refused" and "--" not in said:
            faults[name] = f"refused without naming a flag: {said}"
    return faults


class _Seen(BaseException):
    """Ends a run as soon as the answer is known."""


def _run(trainer, flags, usual=None):
    """Each iteration's metrics, then the weights and logs; and what was printed."""
    trace, log = [], Run.log

    def checked_log(run, metrics, *more, **options):
        trace.append(repr((run.steps, metrics)))
        if usual is not None and trace != usual[: len(trace)]:
            raise _Seen
        log(run, metrics, *more, **options)

    with (
        tempfile.TemporaryDirectory() as folder,
        redirect_stderr(StringIO()) as said,
        patch.object(Run, "log", checked_log),
        patch("os.fsync"),
    ):
        try:
            run_script(trainer.Args, trainer.train, [*flags, "--run-dir", folder, "--workers", "1", "--no-progress"])
            agents = read_tensor_file(Path(folder, "policy.safetensors"), "policy", 99).values()
            trace.append(json.dumps([agent["weights"] for agent in agents], default=lambda a: zlib.crc32(a.tobytes())))
            trace.append([Path(folder, name).read_bytes() for name in ("levels.jsonl", "history.jsonl")])
            trace.append([sorted(row) for row in read_log(Path(folder), "metrics.jsonl")])
        except SystemExit:
            trace.append("refused")
        except _Seen:
            pass
    return trace, said.getvalue()
