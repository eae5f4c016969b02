"""A sweep's grid: from `--vary flag=a,b` to the flags and the folder name of each run."""

import difflib
import hashlib
import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from oel_envs.errors import InputError, check_int
from oel_envs.runs.config import OF_THIS_START
from oel_envs.runs.settings.fields import flag_of

MAX_RUNS = 10_000
_MAX_NAME_LENGTH = 120


class Point(NamedTuple):
    chosen: dict[str, str]
    """The values of the varied settings, and the seed."""
    flags: list[str]

    @property
    def name(self) -> str:
        """A folder name that any system takes. Where that loses something, a hash keeps names apart."""
        whole = "_".join(f"{flag_of(field)[2:]}={value}" for field, value in self.chosen.items())
        safe = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", whole)[:_MAX_NAME_LENGTH]
        return whole if safe == whole else f"{safe}_{hashlib.sha256(ascii(whole).encode()).hexdigest()[:8]}"

    def without(self, fields: Mapping[str, str], names: Collection[str]) -> "Point":
        kept, is_dropped = [], False
        for word in self.flags:
            if word.startswith("--"):
                is_dropped = fields.get(word.partition("=")[0].replace("_", "-")) in names
            kept += [word] * (not is_dropped)
        return Point({name: value for name, value in self.chosen.items() if name not in names}, kept)


def make_grid(fields: Mapping[str, str], fixed: Sequence[str], vary: Sequence[str], seeds: int | None) -> list[Point]:
    """Every combination, one seed of each before the next, so that a sweep which is cut short still compares them.

    `fields` gives the argument that each of the trainer's flags sets, and `fixed` are the flags that all runs share.
    """
    shared = fixed_fields(fields, fixed)
    if taken := shared.keys() & {"run_dir", "resume"}:
        raise InputError(f"a sweep sets {flag_of(min(taken))} for each run; it resumes by itself what is under --out")
    axes: dict[str, list[str]] = {}
    for text in vary:
        field, values = _axis(fields, text)
        if field in axes or field in shared:
            raise InputError(f"--vary {text}: {flag_of(field)} is given twice")
        axes[field] = values
    if "seed" in axes and seeds is not None:
        raise InputError("give either --seeds or --vary seed=..., not both")
    first = shared.get("seed", "0")
    if not first.isdecimal():
        raise InputError(f"--seed must be a whole number of at least 0, got {first!r}")
    count = check_int("--seeds", 1 if seeds is None else seeds, 1, MAX_RUNS)
    seed_values = axes.pop("seed", None) or [str(int(first) + number) for number in range(count)]
    axes = dict(sorted(axes.items()))
    if (total := len(seed_values) * math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"the sweep has {total:,} runs; the limit is {MAX_RUNS:,}")
    points = []
    for seed, *values in itertools.product(seed_values, *axes.values()):
        chosen = dict(zip(axes, values, strict=True)) | {"seed": seed}
        points.append(Point(chosen, [*fixed, *(_setting(fields, *item) for item in chosen.items())]))
    return points


def fixed_fields(fields: Mapping[str, str], words: Sequence[str]) -> dict[str, str]:
    """The arguments that a command line sets, each with the word that follows its flag."""
    found = {}
    for word, following in itertools.zip_longest(words, words[1:], fillvalue=""):
        flag, has_value, value = word.partition("=")
        if (field := fields.get(flag.replace("_", "-"))) is not None:
            found[field] = value if has_value else following
    return found


def _axis(fields: Mapping[str, str], text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition("=")
    flag, values = flag_of(name.strip().lstrip("-")), _split(listed)
    if flag not in fields:
        guess = "".join(f"; did you mean {near[2:]}?" for near in difflib.get_close_matches(flag, fields, 1))
        raise InputError(f"--vary {text}: the trainer has no flag {flag}{guess}")
    field = fields[flag]
    if not all(values):
        raise InputError(f"--vary {text}: give the values with commas between them, as in {flag[2:]}=a,b")
    if field in OF_THIS_START:
        raise InputError(f"--vary {text}: {flag} is not a setting of the method, so all runs share it")
    if _is_switch(fields, field):
        values = [value.lower() for value in values]
        if not {*values} <= {"true", "false"} or flag == flag_of(f"no_{field}"):
            raise InputError(f"--vary {text}: a switch is varied as {flag_of(field)[2:]}=true,false")
    if len(set(values)) < len(values):
        raise InputError(f"--vary {text}: a value is listed twice")
    return field, values


def _split(listed: str) -> list[str]:
    """At commas, but not those inside JSON."""
    values, depth = [""], 0
    for token in re.findall(r'"(?:\\.|[^"\\])*"|.', listed, re.DOTALL):
        depth += (token in "[{") - (token in "]}")
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def _setting(fields: Mapping[str, str], field: str, value: str) -> str:
    if _is_switch(fields, field):
        return flag_of(field if value == "true" else f"no_{field}")
    return f"{flag_of(field)}={value}"


def _is_switch(fields: Mapping[str, str], field: str) -> bool:
    return fields.get(flag_of(f"no_{field}")) == field
