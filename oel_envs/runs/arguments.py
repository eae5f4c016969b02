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
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_type_hints

import gymnasium
import torch
import tyro
from gymnasium.envs.registration import load_env_creator

from oel_envs.errors import InputError, check_choice, check_float, check_int, exit_on_bad_input, require_extra, warn
from oel_envs.imports import check_stored_names
from oel_envs.levels.making import find_spec, make_env, parse_env_kwargs
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START, read_config

DEFAULT_MINUTES = 10.0


def also(*flags: str) -> Any:
    """Further spellings of a flag: `discount: Annotated[float, also("--gamma")]`."""
    return tyro.conf.arg(aliases=flags)


@dataclass(kw_only=True)
class RunArgs:
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_fixed",
        "_keywords",
        "_recommended",
    )  # So that `vars(args)` holds only arguments.

    budgets: ClassVar[tuple[str, ...]] = ("total_steps", "minutes")
    """A run needs one of these. Any that the user gives take the place of all those of a preset or a resumed run."""
    limits: ClassVar[tuple[str, ...]] = ()
    """A trainer's own reasons to stop, which a resumed run may change."""
    when_not_stored: ClassVar[Mapping[str, Any]] = {}
    """For a resumed run that is older than these arguments: the values that keep it as it was."""

    env_id: str = "oel/Maze-v0"
    """The environment. `my_module:MyEnv-v0` imports the module first."""
    env_kwargs: str = "{}"
    """The environment's arguments, as a JSON object. They are added to the preset's."""
    exp_name: str | None = None
    """The method's label in tables and figures. Runs with different labels are never pooled."""
    seed: int = 0
    """With --total-steps, a seed gives one result, whatever the workers and however often the run is killed."""
    run_dir: Path | None = None
    """Where to write the run; by default a new folder under runs/."""
    total_steps: Annotated[int | None, also("--total-timesteps")] = None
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
    """The arguments that the user chose: by a flag, a keyword or an assignment, or by differing from the default."""

    def __new__(cls, *values: Any, **chosen: Any) -> Self:
        args = super().__new__(cls)
        # `dataclasses.replace` and tyro pass every field, `given` among them, so their keywords say nothing.
        args._start_notes(frozenset(() if "given" in chosen else chosen))
        return args

    def _start_notes(self, keywords: frozenset[str]) -> None:
        self._keywords = keywords
        self._fixed: frozenset[str] | None = None
        self._recommended: dict[tuple[str, str], dict[str, Any]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "given":
            value = self._keywords if value is None and name not in vars(self) else value
        elif name in vars(self) and self._fixed is None:  # Once they are resolved, it is the trainer that assigns.
            self.given = frozenset({*(self.given or ()), name})
        super().__setattr__(name, value)

    def suggest(self, **values: Any) -> None:
        """After `resolve_args`: set those that neither the user, the preset nor the resumed run has chosen."""
        for name in values.keys() - self.chosen():
            setattr(self, name, values[name])

    def chosen(self) -> frozenset[str]:
        """The arguments that come from the user, the preset or the resumed run."""
        return self._fixed or self.given or frozenset()

    def warn_unused(self, when: str, *names: str) -> None:
        """Say which of these the user chose in vain. `when` ends the sentence, as in "with --algo dr"."""
        if flags := [self.flag(name)[0] for name in names if name in (self.given or ())]:
            warn(f"{', '.join(flags)} {'have' if flags[1:] else 'has'} no effect {when}")

    def warn_unless(self, **is_used: bool) -> None:
        """`warn_unused` for each argument whose value here is false."""
        when = f"on {self.env_id} with these settings (see --help)"
        self.warn_unused(when, *(name for name, used in is_used.items() if not used))

    def imports(self) -> list[str]:
        """The user's own `module:Name` references, which every worker needs."""
        return [name for name in (self.env_id, str(self.env_arguments().get("base"))) if ":" in name]

    def env_arguments(self) -> dict[str, Any]:
        return parse_env_kwargs(self.env_kwargs)

    def training_arguments(self) -> dict[str, Any]:
        """The environment's arguments for training: the user's, over what the environment recommends."""
        if (key := (self.env_id, self.env_kwargs)) not in self._recommended:  # It travels with every task.
            self._recommended[key] = _recommended_arguments(*key)
        return self._recommended[key] | self.env_arguments()

    def flag(self, name: str) -> tuple[str, Any]:
        """An argument's flag and value, as the checks of `oel_envs.errors` take them."""
        return "--" + name.replace("_", "-"), getattr(self, name)

    def as_json(self) -> dict[str, Any]:
        """What `config.json` holds. Paths and addresses of this start are left out, so that it can be shared."""
        left_out = ("given", "run_dir", "resume", "cluster")
        names = [item.name for item in dataclasses.fields(self) if item.name not in left_out]
        return {name: getattr(self, name) for name in names} | {"env_kwargs": self.env_arguments()}


def _recommended_arguments(env_id: str, env_kwargs: str) -> dict[str, Any]:
    creator = find_spec(env_id).entry_point
    of_class: Mapping[str, Any] = {}
    with contextlib.suppress(ImportError, gymnasium.error.DependencyNotInstalled):  # `make_env` explains it.
        # The class may choose a backend without which the environment cannot even be made.
        of_class = getattr(load_env_creator(creator) if isinstance(creator, str) else creator, "training_kwargs", {})
    with make_env(env_id, **dict(of_class) | parse_env_kwargs(env_kwargs)) as env:
        inner = env.unwrapped
    return dict(getattr(inner, "training_kwargs", {}))


ArgsT = TypeVar("ArgsT", bound=RunArgs)


def resolve_args(trainer: str, args: ArgsT, presets: Mapping[str, Mapping[str, Any]]) -> ArgsT:
    """Return checked arguments, with what the user did not choose taken from the resumed run or the preset."""
    fields = [item for item in dataclasses.fields(args) if item.name != "given"]
    given = frozenset(
        {*(args.given or ()), *(item.name for item in fields if getattr(args, item.name) != _default(item))}
    )
    # For a budget, and in a resumed run, `None` leaves the choice open.
    given -= {
        f.name for f in fields if getattr(args, f.name) is f.default is None and (args.resume or f.name in args.budgets)
    }
    env_kwargs = json.dumps(args.env_kwargs) if isinstance(args.env_kwargs, Mapping) else args.env_kwargs
    args = dataclasses.replace(args, env_kwargs=env_kwargs, given=given)
    check_choice("--preset", args.preset, {"laptop": {}, **presets})
    if args.resume and args.run_dir is None:
        raise InputError("--resume needs --run-dir")
    label = re.sub(r"[^\w.-]+", "-", f"{trainer}-{args.exp_name or ''}")[:80].rstrip("-")
    run_dir = Path(args.run_dir or f"runs/{label}-{time.strftime('%Y%m%d-%H%M%S')}-seed{args.seed}")

    if args.resume and (run_dir / CONFIG_FILE).exists():
        base = _stored_arguments(trainer, run_dir, args, presets)
    else:
        base = _preset_arguments(args, presets.get(args.preset, {}), args.env_id if "env_id" in given else None)
        if args.resume and given.isdisjoint(args.budgets):
            raise InputError(f"{run_dir}: there is no run to resume")
        if args.resume:  # With a budget this is a whole command, which may have been killed before it wrote anything.
            warn(f"{run_dir} holds no run to resume, so a new one begins at step 0")
    kept = given - {"env_kwargs"} | set(() if given.isdisjoint(args.budgets) else args.budgets)
    args = dataclasses.replace(args, run_dir=run_dir, **{k: v for k, v in base.items() if k not in kept})
    args._fixed = given.union(base)
    if all(getattr(args, name) is None for name in args.budgets):
        args.minutes = DEFAULT_MINUTES
    _check(args)
    args.training_arguments()
    return args


def run_script(args_type: type[ArgsT], train: Callable[[ArgsT], Any], argv: Sequence[str] | None = None) -> None:
    """Parse a trainer's command line and train. Bad input exits with code 2 and one line."""
    with exit_on_bad_input():
        train(parse_args(args_type, sys.argv[1:] if argv is None else argv))


def parse_args(args_type: type[ArgsT], argv: Sequence[str]) -> ArgsT:
    """A trainer's arguments from its flags."""
    args, fields = _parse(args_type, argv), spellings(args_type)
    flags = [word.partition("=")[0].replace("_", "-") for word in argv if word.startswith("--")]
    args.given = frozenset(fields[flag] for flag in flags if flag in fields)
    return args


def spellings(args_type: type[RunArgs]) -> dict[str, str]:
    """The field that each flag sets."""
    fields: dict[str, str] = {}
    hints = get_type_hints(args_type, include_extras=True)
    for name in (item.name for item in dataclasses.fields(args_type) if item.name != "given"):
        flag, notes = name.replace("_", "-"), getattr(hints[name], "__metadata__", ())
        aliases = [alias for note in notes for alias in getattr(note, "aliases", None) or ()]
        fields |= dict.fromkeys([f"--{flag}", *aliases, *[f"--no-{flag}"] * (hints[name] is bool)], name)
    return fields


def _default(item: dataclasses.Field[Any]) -> Any:
    return item.default if item.default_factory is dataclasses.MISSING else item.default_factory()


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


def _preset_arguments(args: RunArgs, preset: Mapping[str, Any], env_id: str | None) -> dict[str, Any]:
    """The preset, with the user's environment arguments over its own, which belong to its own environment alone."""
    is_its_env = env_id in (None, preset.get("env_id", type(args).env_id))
    own = json.loads(preset.get("env_kwargs", "{}")) if is_its_env else {}
    return {**preset, "env_kwargs": json.dumps(own | args.env_arguments())}


def _stored_arguments(
    trainer: str, run_dir: Path, args: RunArgs, presets: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    config = read_config(run_dir)
    if config["trainer"] != trainer:
        raise InputError(f"{run_dir} holds a run of {config['trainer']}, not of {trainer}")
    asked = args.as_json()
    named = {name: value for name, value in config["args"].items() if value != asked.get(name)}
    check_stored_names({name: named.get(name) for name in ("env_id", "env_kwargs", "encoder", "network")}, run_dir)
    defaults = {item.name: _default(item) for item in dataclasses.fields(args) if item.name in asked}
    stored = {k: v for k, v in defaults.items() if v is not dataclasses.MISSING} | {
        **args.when_not_stored,
        **config["args"],
    }
    stored = {name: value for name, value in stored.items() if name not in OF_THIS_START}
    if unknown := stored.keys() - asked.keys():
        raise InputError(f"{run_dir / CONFIG_FILE}: this trainer has no argument {min(unknown)!r}")
    merged = _preset_arguments(args, presets.get(stored["preset"], {}), stored["env_id"])["env_kwargs"]
    if json.loads(merged) == stored["env_kwargs"]:
        asked["env_kwargs"] = stored["env_kwargs"]
    for name in sorted((stored.keys() & (args.given or ())) - {*args.budgets, *args.limits}):
        if json.loads(json.dumps(asked[name], default=str)) != json.loads(json.dumps(stored[name], default=str)):
            flag, value = args.flag(name)[0], stored[name]
            raise InputError(f"{run_dir} was started with {flag} {value}, so it cannot resume with {asked[name]}")
    return stored | {"env_kwargs": json.dumps(stored["env_kwargs"])}


def _check(args: RunArgs) -> None:
    if args.exp_name is not None and not (isinstance(args.exp_name, str) and 0 < len(args.exp_name.strip()) <= 200):
        raise InputError(f"--exp-name must be text of 1 to 200 characters, got {args.exp_name!r:.60}")
    if args.cluster is not None:
        args.warn_unused("with --cluster, whose workers replace the local ones", "workers")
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
