"""Episodes of random actions, which show whether a base's levels are what they say."""

import copy
import inspect
import marshal
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice, takewhile, zip_longest
from typing import Any

import numpy as np

from oel_envs.errors import InputError
from oel_envs.levels.parameters import ParameterLevel, ParameterSpace
from oel_envs.wrapped.base import Base, Recipe, own_limit
from oel_envs.wrapped.observations import Reader, leaves, texts_in

_SAMPLED_LEVELS, _COPIES, _EPISODES, _STEPS = 32, 10, 10, 200
_SECONDS = 0.4  # Of processor time for each question, so that a slow base is asked less.
_BABYAI_MOST_ERRANDS = 8
_ADVICE = "To play it all the same, give trials=False"


def sample_episodes(recipe: Recipe, space: ParameterSpace) -> tuple[set[tuple[str, ...]], int]:
    """The texts in the first steps of some levels, and the longest time limit that the base may set itself."""
    texts, limits, rng = set(), set(), np.random.default_rng(0)
    with closing(Base(recipe)) as base:
        for seed in range(_SAMPLED_LEVELS):  # Not bounded by time, since the spaces depend on it.
            level = space.sample(rng).with_values(seed=seed)  # The suites have other seeds than the range.
            texts |= {texts_in(step[0]) for step in islice(play(base, level, seed), 3)}
            limits.add(own_limit(base.env))
        env = base.env.unwrapped
        if len(limits) > 1 and hasattr(env, "num_navs_needed") and not env.fixed_max_steps:
            limits.add(_BABYAI_MOST_ERRANDS * env.max_steps // env.num_navs_needed(env.instrs))
    return texts, max(limits)


def repeatable(recipe: Recipe, space: ParameterSpace, read: Reader) -> Recipe:
    """A recipe under which a level and a seed give one episode, in any copy and after any other episode."""

    def first_steps(base: Base) -> Iterator[Any]:
        return islice(chain.from_iterable(_seen(base, space.simplest(), seed, read) for seed in range(5)), _STEPS)

    with closing(Base(recipe)) as base:
        base.reset(dict(space.simplest().values), seed=0)  # A base that cannot even start says why.
    with closing(Base(recipe)) as base:
        expected = list(_in_time(first_steps(base), _SECONDS / 4))
    for _ in _in_time(iter(range(_COPIES)), _SECONDS / 2):
        with closing(Base(recipe)) as base:
            when_new, when_used = (list(islice(first_steps(base), len(expected))) for _ in range(2))
        if when_new != expected:
            raise InputError(
                f"the seed does not fix {recipe.spec.id}'s episodes: two copies played differently on the same level, "
                "seed and actions. It draws something when it is made, such as its map, or from another generator "
                f"than its np_random. Fix that through base_kwargs, or draw it in reset(). {_ADVICE}"
            )
        if when_used != expected and not recipe.is_single_use:
            return repeatable(replace(recipe, is_single_use=True), space, read)
    return recipe


def idle_ranges(recipe: Recipe, space: ParameterSpace, read: Reader, arguments: Mapping[str, Any]) -> list[str]:
    """Refuse a range that is found to do nothing, with the cause. Give warnings for those that only seem to."""
    suspicions, env_id = [], recipe.spec.id
    for name, (low, high) in space.ranges.items():
        if low == high or _has_effect(recipe, space, read, name):
            continue
        for switch, value in arguments.items():
            is_switch = isinstance(value, bool) and switch not in space.ranges and name != "seed"
            if is_switch and _has_effect(recipe.with_kwargs(**{switch: not value}), space, read, name):
                raise InputError(
                    f"{name} changes nothing in {env_id} unless base_kwargs has {switch}={not value}. {_ADVICE}"
                )
        if name in recipe.knobs.attributes and not _is_read(recipe, space, name):
            raise InputError(f"{name} changes nothing in {env_id}, whose episodes never read that attribute. {_ADVICE}")
        suspicions.append(
            f"{name} changed nothing in trial episodes of {env_id}, so levels that differ only in it may be one task. "
            "If it matters only where random actions do not lead, give trials=False"
        )
    return suspicions


def play(base: Base, level: ParameterLevel, seed: int) -> Iterator[tuple[Any, ...]]:
    """An episode's observations and outcomes. An error ends it, since a base may refuse some levels or actions."""
    with suppress(Exception):
        yield (base.reset(dict(level.values), seed)[0],)
        actions, terminated, truncated = copy.deepcopy(base.env.action_space), False, False
        actions.seed(seed)
        while not (terminated or truncated):
            observation, reward, terminated, truncated, info = base.env.step(actions.sample())
            yield observation, reward, terminated, truncated, info.get("is_success")


def _seen(base: Base, level: ParameterLevel, seed: int, read: Reader) -> Iterator[list[bytes]]:
    for observation, *outcome in islice(play(base, level, seed), _STEPS):
        yield [np.asarray(leaf).tobytes() for leaf in leaves((read(observation), *outcome))]


def _in_time(items: Iterator[Any], seconds: float) -> Iterator[Any]:
    """The first item, and more until the time is up."""
    deadline = time.process_time() + seconds
    return chain(islice(items, 1), takewhile(lambda _: time.process_time() < deadline, items))


def _has_effect(recipe: Recipe, space: ParameterSpace, read: Reader, name: str) -> bool:
    def pairs_of_steps(one: Base, other: Base) -> Iterator[Any]:
        rng, (low, high) = np.random.default_rng(0), space.ranges[name]
        for seed in range(_EPISODES):
            level = space.sample(rng)
            # Not only the two ends, which may be alike, as the angles -pi and pi are.
            first, second = level.with_values(**{name: low}), level if seed % 2 else level.with_values(**{name: high})
            yield from zip_longest(_seen(one, first, seed, read), _seen(other, second, seed, read))

    with closing(Base(recipe)) as one, closing(Base(recipe)) as other:
        return any(ours != theirs for ours, theirs in _in_time(pairs_of_steps(one, other), _SECONDS))


def _is_read(recipe: Recipe, space: ParameterSpace, name: str) -> bool:
    """Whether the name stands anywhere in the base's methods, but for those that make and draw it."""
    with closing(Base(recipe)) as base:
        base.prepare(dict(space.simplest().values))
        members = (item for kind in type(base.env.unwrapped).__mro__ for item in vars(kind).items())
    functions = (getattr(member, "fget", member) for key, member in members if key not in ("__init__", "render"))
    codes = (getattr(inspect.unwrap(function), "__code__", None) for function in functions)
    return any(name.encode() in marshal.dumps(code) for code in codes)
