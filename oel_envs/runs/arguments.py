"""The arguments that all trainers take, and how presets and a resumed run fill in the rest."""

import contextlib
import dataclasses
import io
import json
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import torch
import tyro

from oel_envs.errors import InputError, check_choice, check_float, check_int, exit_on_bad_input, require_extra
from oel_envs.levels.making import make_env, parse_env_kwargs
from oel_envs.runs.folder import CONFIG_FILE, read_config

DEFAULT_MINUTES = 10.0
_BUDGETS = ("total_steps", "minutes")
OF_THIS_START = ("run_dir", "resume", "workers", "cluster", "device", "checkpoint_seconds", "progress", "track")


@dataclass(kw_only=True)
class RunArgs:
    limits: ClassVar[tuple[str, ...]] = ()
    """A trainer's own reasons to stop, which a resumed run may change."""
    when_not_stored: ClassVar[Mapping[str, Any]] = {}
    """For a resumed run that is older than these arguments: the values that keep it as it was."""

    env_id: str = "oel/Maze-v0"
    """The environment. `my_module:MyEnv-v0` imports the module first."""
    env_kwargs: str = "{}"
    """The environment's arguments, as a JSON object."""
    seed: int = 0
    """With --total-steps, a seed gives one result, whatever the workers and however often the run is killed."""
    run_dir: Path | None = None
    """Where to write the run; by default a new folder under runs/."""
    total_steps: int | None = None
    """Stop after the iteration that reaches this many environment steps, all agents counted."""
    minutes: float | None = None
    """Stop after this long; 10 if no budget is given. Schedules then follow the clock."""
    resume: bool = False
    """Go on with the run in --run-dir. Flags that are left out keep their values."""
    checkpoint_seconds: float = 30.0
    """Time between checkpoints."""
    workers: int | None = None
    """Worker processes; by default as many as can be kept busy, up to one a core."""
    cluster: str | None = None
    """The address of a Dask scheduler, such as tcp://127.0.0.1:8786, whose workers replace the local ones."""
    device: str = "cpu"
    """The torch device of the networks."""
    preset: str = "laptop"
    """`laptop`, or `paper` for the published settings. Other flags override it."""
    progress: bool = True
    """Show a progress bar."""
    track: bool = False
    """Also log to Weights & Biases. Its WANDB_* environment variables choose the project, the entity and the mode."""
    given: Annotated[frozenset[str] | None, tyro.conf.Suppress] = field(default=None, repr=False, compare=False)
    """The arguments that the user chose. If `None`, those that differ from their defaults."""

    def env_arguments(self) -> dict[str, Any]:
        return parse_env_kwargs(self.env_kwargs)

    def training_arguments(self) -> dict[str, Any]:
        """The environment's arguments for training: the user's, over what the environment recommends."""
        return _recommended_arguments(self.env_id, self.env_kwargs) | self.env_arguments()

    def flag(self, name: str) -> tuple[str, Any]:
        """An argument's flag and value, as the checks of `oel_envs.errors` take them."""
        return "--" + name.replace("_", "-"), getattr(self, name)

    def as_json(self) -> dict[str, Any]:
        """What `config.json` holds. Paths and addresses of this start are left out, so that it can be shared."""
        left_out = ("given", "run_dir", "resume", "cluster")
        names = [item.name for item in dataclasses.fields(self) if item.name not in left_out]
        return {name: getattr(self, name) for name in names} | {"env_kwargs": self.env_arguments()}


@cache
def _recommended_arguments(env_id: str, env_kwargs: str) -> dict[str, Any]:
    with make_env(env_id, **json.loads(env_kwargs)) as env:
        inner = env.unwrapped
    return dict(getattr(inner, "training_kwargs", {}))


ArgsT = TypeVar("ArgsT", bound=RunArgs)


def settle(trainer: str, args: ArgsT, presets: Mapping[str, Mapping[str, Any]]) -> ArgsT:
    """Return checked arguments, with what the user did not choose taken from the resumed run or the preset."""
    given = args.given
    if given is None:
        given = frozenset(f.name for f in dataclasses.fields(args) if getattr(args, f.name) != f.default)
    if isinstance(args.env_kwargs, Mapping):
        args = dataclasses.replace(args, env_kwargs=json.dumps(args.env_kwargs))
    check_choice("--preset", args.preset, {"laptop": {}, **presets})
    if args.resume and args.run_dir is None:
        raise InputError("--resume needs --run-dir")
    run_dir = Path(args.run_dir or f"runs/{trainer}-{time.strftime('%Y%m%d-%H%M%S')}-seed{args.seed}")
    base = dict(presets.get(args.preset, {}))
    if "env_id" in given and args.env_id != base.get("env_id", type(args).env_id):
        base.pop("env_kwargs", None)  # They belong to the preset's own environment.
    if args.resume and (run_dir / CONFIG_FILE).exists():
        base = _stored_arguments(trainer, run_dir, args, given)
    elif args.resume and given.isdisjoint(_BUDGETS):
        # With a budget this is a whole command, which may have been killed before it wrote anything.
        raise InputError(f"{run_dir}: there is no run to resume")
    if not given.isdisjoint(_BUDGETS):
        given |= set(_BUDGETS)
    args = dataclasses.replace(args, run_dir=run_dir, **{k: v for k, v in base.items() if k not in given})
    if args.total_steps is None and args.minutes is None:
        args.minutes = DEFAULT_MINUTES
    _check(args)
    return args


def run_script(args_type: type[ArgsT], train: Callable[[ArgsT], Any], argv: Sequence[str] | None = None) -> None:
    """Parse a trainer's command line and train. Bad input exits with code 2 and one line."""
    argv = sys.argv[1:] if argv is None else argv
    with exit_on_bad_input():
        args = _parse(args_type, argv)
        flags = [word[2:].partition("=")[0].replace("-", "_") for word in argv if word.startswith("--")]
        args.given = frozenset(flags + [flag.removeprefix("no_") for flag in flags])
        train(args)


def _parse(args_type: type[ArgsT], argv: Sequence[str]) -> ArgsT:
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(args_type, args=argv)
    except SystemExit as stop:
        if not stop.code:
            raise
        # Tyro draws a coloured box of several lines around its message.
        raise InputError(re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]", " ", complaint.getvalue())) from None


def _stored_arguments(trainer: str, run_dir: Path, args: RunArgs, given: frozenset[str]) -> dict[str, Any]:
    config = read_config(run_dir)
    if config["trainer"] != trainer:
        raise InputError(f"{run_dir} holds a run of {config['trainer']}, not of {trainer}")
    asked = args.as_json()
    stored = {**args.when_not_stored, **config["args"]}
    stored = {name: value for name, value in stored.items() if name not in OF_THIS_START}
    if unknown := stored.keys() - asked.keys():
        raise InputError(f"{run_dir / CONFIG_FILE}: this trainer has no argument {min(unknown)!r}")
    for name in sorted(given & stored.keys() - {*_BUDGETS, *args.limits}):
        if asked[name] != stored[name]:
            flag = "--" + name.replace("_", "-")
            raise InputError(
                f"{run_dir} was started with {flag} {stored[name]}, so it cannot resume with {asked[name]}"
            )
    return stored | {"env_kwargs": json.dumps(stored["env_kwargs"])}


def _check(args: RunArgs) -> None:
    args.env_arguments()
    if args.track:
        require_extra("track")
    check_int("--seed", args.seed, 0)
    check_float("--checkpoint-seconds", args.checkpoint_seconds, 0)
    for flag, value in (("--total-steps", args.total_steps), ("--workers", args.workers)):
        if value is not None:
            check_int(flag, value, 1)
    if args.minutes is not None and check_float("--minutes", args.minutes, 0) == 0:
        raise InputError("--minutes must be more than 0")
    try:
        torch.zeros(1, device=args.device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # Which one depends on the backend.
        raise InputError(f"--device {args.device} is not available: {str(error).splitlines()[0]}") from None
