"""How a run's settings come about: five layers, each of which overrides those before it."""

import contextlib
import dataclasses
import json
import re
import time
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import gymnasium
from gymnasium.envs.registration import load_env_creator

from oel_envs.agents.policy import Policy
from oel_envs.agents.references import name_of
from oel_envs.errors import InputError, check_choice, warn
from oel_envs.imports import check_stored_names, import_modules
from oel_envs.levels.making import find_spec, make_env
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START, read_config
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.fields import When, flag_of, settings_of

ArgsT = TypeVar("ArgsT", bound=RunArgs)
Values = Mapping[str, Any]
_MOST_ROUNDS = 20


class UnusedFlagsError(InputError):
    """Flags were given that would have no effect. `names` are their fields."""

    names: tuple[str, ...] = ()


def resolve(args_type: type[ArgsT], env: Any, preset: Values, stored: Values, given: Values, memo: Any = None) -> ArgsT:
    """Settings from the defaults, what `env` recommends, the preset, the stored run and what was given.

    The first three may depend on other settings, so the layers are laid until nothing changes. With no `env`, only
    the defaults that stand on the fields count. `memo` holds what is known of the environment, such as its speed.
    """
    settings = settings_of(args_type)
    on_fields = {name: setting.default for name, setting in settings.items()}

    def laid(derived: Values, recommended: Values, of_preset: Values) -> ArgsT:
        values, origins = {**on_fields, **derived}, dict.fromkeys(on_fields, "default")
        for layer, own in {"environment": recommended, "preset": of_preset, "stored": stored, "given": given}.items():
            for name, value in own.items():
                asks_for_default = value is None is on_fields[name] and name in derived.keys() - args_type.budgets
                if name == "env_kwargs":
                    value = json.dumps(json.loads(values[name]) | json.loads(value))
                if not asks_for_default:
                    values[name], origins[name] = value, layer
        for name, value in values.items():
            settings[name].check(value)
        args = args_type(**values, given=values)
        args._layers, args._memo = origins, {} if memo is None else memo
        return args

    args = laid({}, {}, _selected(preset, laid({}, {}, {})))
    for _ in range(_MOST_ROUNDS):
        recommended, derived = ({}, {}) if env is None else (args.recommended(env), args.defaults(env))
        before, args = args, laid(derived, recommended, _selected(preset, args))
        if args == before:
            return args
    raise InputError(f"the defaults of {args_type.__name__} depend on each other in a circle")


def resolve_args(trainer: str, args: ArgsT, presets: Mapping[str, Values] | None = None) -> ArgsT:
    """Return complete and checked arguments. `presets` are by default those of `trainers/presets/TRAINER.toml`."""
    import_modules(args.modules)
    presets = {"laptop": {}, **(load_presets(trainer) if presets is None else presets)}
    given = _given_values(args)
    if args.resume and args.run_dir is None:
        raise InputError("--resume needs --run-dir")
    label = re.sub(r"[^\w.-]+", "-", f"{trainer}-{args.exp_name or ''}")[:80].rstrip("-")
    run_dir = Path(args.run_dir or f"runs/{label}-{time.strftime('%Y%m%d-%H%M%S')}-seed{args.seed}")

    preset: Values
    if is_resumed := args.resume and (run_dir / CONFIG_FILE).exists():
        preset, stored = {}, _stored_values(trainer, run_dir, args, given, presets)
        given = {name: value for name, value in given.items() if name != "env_kwargs"}
    else:
        if args.resume and given.keys().isdisjoint(args.budgets):
            raise InputError(f"{run_dir}: there is no run to resume")
        if args.resume:  # With a budget this is a whole command, which may have been killed before it wrote anything.
            warn(f"{run_dir} holds no run to resume, so a new one begins at step 0")
        check_choice("--preset", args.preset, presets)
        preset, stored = presets[args.preset], {}
    if not given.keys().isdisjoint(args.budgets):
        stored |= dict.fromkeys(args.budgets)

    env = _closed_env(first := resolve(type(args), None, preset, stored, given))
    memo = {"training_kwargs": dict(getattr(env, "training_kwargs", {}))}
    args = first if is_resumed else resolve(type(args), env, preset, stored, given, memo)
    if not is_resumed and (policy := args.initial_policy()) is not None:
        args = resolve(type(args), env, preset, stored | _inherited_values(args, policy), given, memo)
    args.run_dir, args._memo = run_dir, memo
    args._layers |= {name: "default" for name in args.budgets if getattr(args, name) is None}
    args.check(env)
    if not is_resumed:
        _refuse_unused(args, env)
    return args


def load_presets(trainer: str) -> dict[str, Values]:
    """A stock trainer's presets. A table `NAME.when.FIELD.VALUE` holds what is added where a setting has a value."""
    file = files("oel_trainers") / "presets" / f"{trainer}.toml"
    return tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}


def _selected(preset: Values, args: RunArgs) -> dict[str, Any]:
    """The preset's values under these settings. Its `env_kwargs` belong to its own environment alone."""
    values, tables = dict[str, Any](), [preset]
    for table in tables:
        values |= {name: None if value == "None" else value for name, value in table.items() if name != "when"}
        for name, cases in table.get("when", {}).items():
            tables.append(cases.get(_bare(args.env_id) if name == "env_id" else str(getattr(args, name)), {}))
    if unknown := values.keys() - {field.name for field in dataclasses.fields(args)}:
        raise InputError(f"--preset {args.preset} sets {min(unknown)!r}, which this trainer does not have")
    kwargs = values.pop("env_kwargs", None)
    if kwargs and _bare(args.env_id) == values.get("env_id", type(args).env_id):
        values["env_kwargs"] = kwargs if isinstance(kwargs, str) else json.dumps(kwargs)
    return values


def _bare(env_id: str) -> str:
    return env_id.rpartition(":")[2]


def _given_values(args: RunArgs) -> dict[str, Any]:
    """As JSON data. For a budget, and in a resumed run, `None` leaves the choice open."""
    given = {}
    for name in sorted(args.given):
        value = getattr(args, name)
        if name == "env_kwargs":
            value = json.dumps(args.env_arguments())
        elif isinstance(value, type):
            value = name_of(value)
        elif name == "init_from" and value is not None:
            value = str(value)
        if value is not None or not (name in args.budgets or (args.resume and getattr(type(args), name) is None)):
            given[name] = value
    return given


def _inherited_values(args: RunArgs, policy: Policy) -> dict[str, Any]:
    inherited = args.inherited(policy)
    for name in sorted(inherited.keys() & args.given):
        if inherited[name] != (given := getattr(args, name)):
            raise InputError(f"the agent of --init-from has {flag_of(name)} {inherited[name]}, not {given}")
    return inherited


def _stored_values(trainer: str, run_dir: Path, args: RunArgs, given: Values, presets: Values) -> dict[str, Any]:
    config, settings = read_config(run_dir), settings_of(type(args))
    if config["trainer"] != trainer:
        raise InputError(f"{run_dir} holds a run of {config['trainer']}, not of {trainer}")
    stored = {name: value for name, value in config["args"].items() if name not in OF_THIS_START}
    if unknown := stored.keys() - settings.keys():
        raise InputError(f"{run_dir / CONFIG_FILE}: this trainer has no argument {min(unknown)!r}")
    asked = dict(given)
    if "env_kwargs" in given:  # The stored ones may have more, from the preset.
        started = dataclasses.replace(args, **{name: stored[name] for name in stored.keys() - {"env_kwargs"}})
        of_preset = _selected(presets.get(started.preset, {}), started).get("env_kwargs", "{}")
        asked["env_kwargs"] = json.loads(given["env_kwargs"])
        if asked["env_kwargs"] != stored["env_kwargs"]:
            asked["env_kwargs"] = json.loads(of_preset) | asked["env_kwargs"]
    for name in sorted(asked.keys() - {*args.budgets, *args.limits, *OF_THIS_START}):
        was = stored.get(name, settings[name].default)
        if json.loads(json.dumps(asked[name], default=str)) != json.loads(json.dumps(was, default=str)):
            raise InputError(
                f"{run_dir} was started with {flag_of(name)} {was}, so it cannot resume with {asked[name]}"
            )
    names = {"env_id", "env_kwargs", "encoder", "network"} & stored.keys() - given.keys()
    check_stored_names({name: stored[name] for name in sorted(names)}, run_dir / CONFIG_FILE)
    return stored | {"env_kwargs": json.dumps(stored["env_kwargs"])}


def _closed_env(args: RunArgs) -> Any:
    creator = find_spec(args.env_id).entry_point
    of_class: Values = {}
    with contextlib.suppress(ImportError, gymnasium.error.DependencyNotInstalled):  # `make_env` explains it.
        # The class may choose a backend without which the environment cannot even be made.
        of_class = getattr(load_env_creator(creator) if isinstance(creator, str) else creator, "training_kwargs", {})
    with make_env(args.env_id, **dict(of_class) | args.env_arguments()) as env:
        return env.unwrapped


def _refuse_unused(args: RunArgs, env: Any) -> None:
    """To turn off what is off anyway is no error."""
    reasons = args.unused(env)
    for name, setting in settings_of(type(args)).items():
        if unmet := [when for when in setting.noted(When) if not when(args)]:
            reasons[name] = f"except {unmet[0].text}".replace("except without", "with")
    names = [name for name in reasons if name in args.given and getattr(args, name) not in (None, 0, "none")]
    if names:
        error = UnusedFlagsError("; ".join(f"{flag_of(name)} has no effect {reasons[name]}" for name in names))
        error.names = tuple(names)
        raise error
