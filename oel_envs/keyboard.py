"""Playing levels by hand."""

import itertools
from pathlib import Path
from typing import Any

from gymnasium.spaces import Discrete

from oel_envs.errors import InputError, check_int, require_extra
from oel_envs.levels import load_levels, make_level_env
from oel_envs.levels.making import parse_env_kwargs

_KINDS = ("maze", "minigrid", "griddly", "sokoban", "navigation")
_USUAL_KEYS = ("up", "right", "down", "left", "space", *"56789")


def play_levels(path: Path | None, env_id: str | None, env_kwargs: str, seed: int | None) -> None:
    """Open a window, and take one step for each key until it is closed."""
    require_extra("window")
    if env_id is None:
        if (kind := load_levels(path)[0].kind if path else "maze") not in _KINDS:
            raise InputError(f"{path}: name the environment that plays {kind} levels with --env-id")
        env_id = f"oel/{kind.title()}-v0"
    env: Any = make_level_env(env_id, **parse_env_kwargs(env_kwargs) | {"render_mode": "human"})
    with env:
        space, pinned = env.unwrapped.level_space, env.unwrapped.level
        if not _keys_of(env):
            raise InputError(f"{env_id} has no keys, so it cannot be played with the keyboard")
        space.seed(None if seed is None else check_int("--seed", seed, 0))
        given = [space.coerce(level) for level in load_levels(path, space.level_type)] if path else []
        levels = itertools.cycle(given or [pinned]) if given or pinned else iter(space.sample, None)
        print(f"Keys: {', '.join(_keys_of(env))}. R restarts, N goes to the next level, Escape quits.")
        env.reset(options={"level": next(levels)})
        total = 0.0
        while (key := _next_key()) != "escape":
            is_over = False
            if key in (keys := _keys_of(env)):  # A team's keys move on to its next agent.
                _, reward, terminated, truncated, info = env.step(keys[key])
                total, is_over = total + reward, terminated or truncated
                if is_over:
                    verdict = "Solved" if info["is_success"] else "Not solved"
                    print(f"{verdict} in {env.unwrapped.steps_taken} steps, for a return of {total:.3g}.")
            if is_over or key in ("r", "n"):
                env.reset(options={"level": next(levels)} if key == "n" or (is_over and info["is_success"]) else None)
                total = 0.0


def _keys_of(env: Any) -> dict[str, Any]:
    """Its own keys or else, for up to ten discrete actions, the usual ones."""
    keys, space = env.unwrapped.keys(), env.action_space
    if keys or not isinstance(space, Discrete) or space.n > len(_USUAL_KEYS):
        return keys
    return dict(zip(_USUAL_KEYS, range(space.start, space.start + space.n), strict=False))


def _next_key() -> str:
    import pygame

    pygame.key.set_repeat(250, 100)
    while True:
        event = pygame.event.wait(200)  # With no time-out, Ctrl-C would have to wait for an event.
        if event.type == pygame.QUIT:
            return "escape"
        if event.type == pygame.KEYDOWN:
            return pygame.key.name(event.key)
        if event.type == pygame.WINDOWEXPOSED:
            pygame.display.flip()
