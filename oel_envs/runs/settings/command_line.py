"""A trainer's command line: its flags, and their `--help`."""

import contextlib
import dataclasses
import inspect
import io
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import tyro

from oel_envs.errors import InputError, exit_on_bad_input
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.fields import Setting, When, descriptions, settings_of
from oel_envs.runs.settings.resolving import ArgsT


def run_script(args_type: type[ArgsT], train: Callable[[ArgsT], Any], argv: Sequence[str] | None = None) -> None:
    """Parse a trainer's command line and train. Bad input exits with code 2 and one line."""
    with exit_on_bad_input():
        train(parse_args(args_type, sys.argv[1:] if argv is None else argv))


def parse_args(args_type: type[ArgsT], argv: Sequence[str]) -> ArgsT:
    """A trainer's arguments from its flags."""
    if {"-h", "--help"} & {*argv}:
        print(help_text(args_type))
        raise SystemExit(0)
    try:
        with contextlib.redirect_stderr(complaint := io.StringIO()):
            args = tyro.cli(args_type, args=argv)
    except SystemExit as stop:
        if not stop.code:
            raise
        # Tyro draws a coloured box of several lines around its message.
        raise InputError(re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]", " ", complaint.getvalue())) from None
    fields, flags = spellings(args_type), [word.partition("=")[0].replace("_", "-") for word in argv]
    return dataclasses.replace(args, given={fields[flag] for flag in flags if flag in fields})


def spellings(args_type: type[RunArgs]) -> dict[str, str]:
    """The field that each flag sets."""
    return {flag: name for name, setting in settings_of(args_type).items() for flag in setting.flags}


def flag_groups(args_type: type[RunArgs]) -> dict[str, list[tuple[Setting, str]]]:
    """Each setting with its description, under the title of the class that added it. The trainer's own come first."""
    owners = [owner for owner in args_type.__mro__ if dataclasses.is_dataclass(owner)]
    texts = {name: text for owner in reversed(owners) for name, text in descriptions(owner).items()}
    groups: dict[str, list[tuple[Setting, str]]] = {}
    for owner in owners:
        title = "The method" if owner is args_type else inspect.cleandoc(owner.__doc__ or "").partition(".")[0]
        inherited = {field.name for base in owner.__bases__ if base in owners for field in dataclasses.fields(base)}
        for name, setting in settings_of(args_type).items():
            if name in inspect.get_annotations(owner) and name not in inherited:
                groups.setdefault(title, [])
                conditions = [when.text for when in setting.noted(When)[:1] if owner is args_type]
                groups.setdefault(", ".join([title, *conditions]), []).append((setting, texts.get(name, "")))
    return {title: rows for title, rows in groups.items() if rows}


def help_text(args_type: type[RunArgs]) -> str:
    lines = [
        inspect.cleandoc(args_type.__doc__ or ""),
        "The method, the environment and a preset may change a default.",
    ]
    for title, rows in flag_groups(args_type).items():
        lines += ["", f"{title}:"]
        for setting, text in rows:
            choices = f" {{{','.join(map(str, setting.choices))}}}" if setting.choices else ""
            default = "" if setting.default in (None, ()) else f" (default: {setting.default})"
            lines.append(f"  {', '.join(setting.flags)}{choices}{default}")
            lines += textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)
