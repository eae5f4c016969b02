"""Folders of runs for the tests of tables and figures, made by copying one run and not by training."""

import json
import shutil

from oel_envs.cli import main


def printed_by(capsys, *argv):
    """Run an `oel` command, and return its standard output."""
    main([str(word) for word in argv])
    return capsys.readouterr().out


def copy_run(source, target, curve=None, **args):
    """A run as if it had been given `args`. `curve` replaces its metrics by (step, validation solve rate) pairs."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("checkpoint*", "events*"))
    config = json.loads((target / "config.json").read_text())
    config["args"] |= args
    config["given"] = [*config.get("given", ()), *args]
    config["layers"] = config.get("layers", {}) | dict.fromkeys(args, "given")
    (target / "config.json").write_text(json.dumps(config))
    if curve is not None:
        rows = [{"step": step, "seconds": step / 100, "validation/solve_rate": rate} for step, rate in curve]
        (target / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return target
