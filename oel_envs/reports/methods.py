"""Which runs are seeds of one method, and so may be pooled."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oel_envs.runs.config import OF_THIS_START, code_records, read_config


@dataclass(frozen=True)
class Method:
    """All that runs must share to be pooled."""

    trainer: str
    label: str | None
    """The run's --exp-name."""
    settings: dict[str, Any]
    """Its arguments, less the seed, the label, and those that cannot change a result."""
    replacements: dict[str, str]
    """The names of what was passed to `train`, such as `{"score": "entropy"}`."""
    code: str | None
    """A digest of all the code that made it, or `None` for a run from before code was recorded."""
    given: tuple[str, ...] = field(default=(), compare=False)
    """The settings that the user chose, for naming the method. They need not agree."""


def method_of(run_dir: Path) -> Method:
    config = read_config(run_dir)
    args, records = config["args"], code_records(config)
    settings = {name: value for name, value in args.items() if name not in ("seed", "exp_name", *OF_THIS_START)}
    replacements = {role: str(item["name"]) for role, item in records[-1]["replacements"].items()}
    stretches = [[record[part] for part in ("trainer", "imports", "replacements")] for record in records]
    code = hashlib.sha256(json.dumps(stretches, sort_keys=True).encode()).hexdigest()[:8]
    given = tuple(name for name in settings if name in config.get("given", ()))
    return Method(
        config["trainer"],
        args.get("exp_name") or None,
        settings,
        replacements,
        code if records[-1]["trainer"] else None,
        given,
    )


def group_by_method(run_dirs: Sequence[Path]) -> tuple[list[list[Path]], list[str]]:
    """The runs of each method, in the order given, and warnings of what a reader of the groups could not guess."""
    # Runs that look alike, and among them those that are.
    alike: dict[str, dict[str | None, list[Path]]] = defaultdict(lambda: defaultdict(list))
    warnings = []
    for run_dir in run_dirs:
        method = method_of(run_dir)
        looks = json.dumps([method.trainer, method.label, method.settings, method.replacements], sort_keys=True)
        alike[looks][method.code].append(run_dir)
        if len(run_dirs) > 1 and len(records := code_records(read_config(run_dir))) > 1:
            warnings.append(f"{run_dir} was resumed with other code at step {records[-1]['from_step']:,}")
    for by_code in alike.values():
        if len(by_code) > 1:
            firsts = " and ".join(str(runs[0]) for runs in by_code.values())
            warnings.append(f"{firsts} have the same settings but not the same code, so they are not pooled")
        if len(unrecorded := by_code.get(None, [])) > 1:
            warnings.append(f"{unrecorded[0]} and the runs pooled with it do not record their code, which may differ")
    groups = [runs for by_code in alike.values() for runs in by_code.values()]
    return sorted(groups, key=lambda runs: run_dirs.index(runs[0])), warnings
