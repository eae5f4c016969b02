"""Finding out what each range means to a base environment, and whether the base accepts its ends."""

import difflib
import inspect
import itertools
import numbers
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from oel_envs.errors import InputError
from oel_envs.levels.making import make_env
from oel_envs.levels.parameters import ParameterSpace
from oel_envs.wrapped import physics, trials
from oel_envs.wrapped.base import Base, Knobs, Recipe, own_limit
from oel_envs.wrapped.observations import Reader, covering_space, is_text, unreadable_parts
from oel_envs.wrapped.space import WrappedSpace
from oel_envs.wrapped.wrappers import wrap

Ranges = Mapping[str, Sequence[float]]


@dataclass
class Survey:
    """All that must be known of a base before its first episode."""

    recipe: Recipe
    level_space: WrappedSpace
    reader: Reader
    observation_space: Any
    action_space: gymnasium.Space
    metadata: dict[str, Any]
    own_limit: int
    """The longest `max_steps` that was seen, for a base that counts its own steps, as Minigrid does. Otherwise 0."""
    constant_text: tuple[str, ...] = ()
    """Text that is left out because it never changed."""
    suspicions: list[str] = field(default_factory=list)


def survey(recipe: Recipe, ranges: Ranges, keeps_text: bool | None, plays_trials: bool) -> Survey:
    """Make the base as it is and at each end of each range, and raise an `InputError` if anything is amiss."""
    ParameterSpace(ranges)  # Refuses ranges that are malformed or reversed.
    env_id, parameters = recipe.spec.id, _constructor_parameters(recipe.spec)
    for name in ranges.keys() & recipe.kwargs.keys():
        raise InputError(f"{name} is both in base_kwargs and in ranges: give it in one of them")
    required = {
        name: ends[0]
        for name, ends in ranges.items()
        if name in parameters and parameters[name].default is inspect.Parameter.empty
    }
    with wrap(make_env(env_id, **{"disable_env_checker": True, **recipe.kwargs, **required}), recipe.wrappers) as env:
        knobs, level_space = _read_ranges(env.unwrapped, env_id, parameters, ranges)
    recipe, unreadable = replace(recipe, knobs=knobs), unreadable_parts(env.observation_space)
    reader = Reader(env.observation_space, keeps_text=False)
    found = Survey(recipe, level_space, reader, reader.space, env.action_space, env.metadata, own_limit(env))
    with closing(Base(recipe)) as base:
        for name in [*knobs.arguments, *knobs.attributes]:
            for end in ranges[name]:
                _try_end(found, base, name, end)
    if plays_trials and (unreadable or hasattr(env.unwrapped, "max_steps")):
        for part in itertools.filterfalse(is_text, unreadable):
            raise InputError(f"no network can read {part} in {env_id}'s observations: remove it with wrappers=")
        texts, longest = trials.sample_episodes(recipe, level_space)
        found.own_limit = max(found.own_limit, longest)
        if keeps_text is None:
            keeps_text, found.constant_text = len(texts) > 1, texts.pop() if len(texts) == 1 else ()
    if keeps_text:
        if not any(map(is_text, unreadable)):
            raise InputError(f"text=True would do nothing: {env_id}'s observations have no text")
        found.reader = Reader(env.observation_space, keeps_text=True)
        found.observation_space = found.reader.space
    if found.observation_space is None:
        raise InputError(f"no network can read any part of {env_id}'s observations, {env.observation_space}")
    if plays_trials:
        found.recipe = trials.repeatable(recipe, level_space, found.reader)
        arguments = {name: parameter.default for name, parameter in parameters.items()} | dict(recipe.kwargs)
        found.suspicions = trials.idle_ranges(found.recipe, level_space, found.reader, arguments)
    return found


def _read_ranges(
    env: Any, env_id: str, parameters: Mapping[str, inspect.Parameter], ranges: Ranges
) -> tuple[Knobs, WrappedSpace]:
    knobs, defaults = Knobs(), {}
    for name, ends in ranges.items():
        default: Any = None
        if name == "seed":  # The reset gets it too, since either may draw the layout.
            knobs.arguments |= {name: int} if name in parameters else {}
        elif name in parameters:
            default = parameters[name].default
            knobs.arguments[name] = _number_type(default, ends, parameters[name].annotation)
        elif isinstance(getattr(env, name, None), numbers.Real):
            default = getattr(env, name)
            knobs.attributes[name] = _number_type(default, ends)
        elif physics.is_mujoco(env) and (quantity := name.partition(".")[0]) in physics.QUANTITIES:
            if ends[0] < 0 or (quantity == "mass" and ends[0] == 0):
                raise InputError(f"{name} is a factor on the model's own value, so its range must be positive: {ends}")
            knobs.factors[name], default = physics.rows_of(env.model, name), 1.0
        else:
            raise InputError(_names_nothing(env, env_id, parameters, name))
        if isinstance(default, numbers.Real):
            defaults[name] = float(default)
    integers = [name for name, kind in (knobs.arguments | knobs.attributes).items() if kind is not float]
    return knobs, WrappedSpace(ranges, defaults, integers + ["seed"] * ("seed" in ranges))


def _try_end(found: Survey, base: Base, name: str, end: float) -> None:
    env_id = found.recipe.spec.id
    try:
        base.reset(dict(found.level_space.simplest().values) | {name: end}, seed=0)
    except Exception as error:  # Bases refuse in their own ways, often by an assertion.
        others = {other: value for other, value in found.level_space.simplest().values if other != name}
        raise InputError(
            f"{env_id} refuses {name}={end}, an end of its range{f', with {others}' if others else ''}: "
            f"{type(error).__name__}: {error}"
        ) from error
    observation_space = covering_space(found.observation_space, Reader(base.env.observation_space, False).space)
    if (observation_space is None) != (found.observation_space is None) or base.env.action_space != found.action_space:
        raise InputError(f"{name}={end} changes {env_id}'s observations or actions, which all levels must share")
    found.observation_space = observation_space
    found.own_limit = max(found.own_limit, own_limit(base.env))


def _constructor_parameters(spec: EnvSpec) -> dict[str, inspect.Parameter]:
    """The constructor's arguments, and those that it hands to its parents as `**kwargs`, with registered defaults."""
    creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    functions = [creator]
    if isinstance(creator, type):
        functions = [vars(parent)["__init__"] for parent in creator.__mro__[:-1] if "__init__" in vars(parent)]
    found: dict[str, inspect.Parameter] = {}
    for function in functions:
        own = inspect.signature(function).parameters.values()
        found = {p.name: p for p in own if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)} | found
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    for name, value in spec.kwargs.items():
        found[name] = found.get(name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)).replace(default=value)
    return {name: parameter for name, parameter in found.items() if name not in ("self", "render_mode")}


def _number_type(default: Any, ends: Sequence[float], annotation: Any = "") -> type:
    """An annotation decides. Without one, a number is whole if its default and both ends are written as integers."""
    if isinstance(default, bool):
        return bool
    declared = set((annotation.__name__ if isinstance(annotation, type) else str(annotation)).split(" | "))
    if "float" in declared or isinstance(default, float):
        return float
    has_whole_default = isinstance(default, numbers.Integral) or not isinstance(default, numbers.Real)
    is_whole = has_whole_default and all(isinstance(end, numbers.Integral) for end in ends)
    return int if "int" in declared or is_whole else float


def _names_nothing(env: Any, env_id: str, parameters: Mapping[str, inspect.Parameter], name: str) -> str:
    members = {**vars(type(env)), **vars(env)} | {key: parameter.default for key, parameter in parameters.items()}
    known = [key for key, value in members.items() if isinstance(value, numbers.Real) and not key.startswith("_")]
    known += physics.QUANTITIES if physics.is_mujoco(env) else ()
    guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1))
    return f"the range {name!r} names no number of {env_id}.{guess} It has: {', '.join(sorted(known)) or 'none'}"
