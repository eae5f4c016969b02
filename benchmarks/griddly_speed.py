"""Our Griddly environment beside the raw engine, and its memory."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np
from common import column, measures, memory_growth, on_cores, read_rows, steps_per_second, versions, write_rows

from oel_envs.griddly.board import Board

GAMES, ROUNDS, CHANGES = ("zelda", "sokoban", "oel-maze"), 5, 50_000


def ratio(game: str, seed: int) -> tuple[float, float]:
    """Steps per second of both on the game's first level: same actions, observations copied, resets included."""
    env: Any = gymnasium.make("oel/Griddly-v0", game=game)
    rules = env.unwrapped.level_space.game
    env.action_space.seed(seed)
    actions, board = [env.action_space.sample() for _ in range(500)], Board(rules, rules.levels[0])
    moves, player = [np.array(action, np.int32).reshape(1, -1) for action in actions], board.player

    def ours() -> int:
        env.reset(seed=seed, options={"level": rules.levels[0]})
        for step, action in enumerate(actions, 1):
            if env.step(action)[2]:
                return step
        return len(actions)

    def raw() -> int:
        board.start(rules.levels[0], engine_seed)
        for step, move in enumerate(moves, 1):
            is_over = player.step_multi(move, True)[1]
            np.array(player.observe())
            if is_over:
                return step
        return len(moves)

    engine_seed = int(np.random.default_rng(seed).integers(2**32))
    assert ours() == raw()
    speeds = [(steps_per_second(ours, 0.1), steps_per_second(raw, 0.1)) for _ in range(5)]
    return tuple(np.mean(speeds, 0))


def tables() -> list[str]:
    of, once = partial(column, read_rows("griddly_speed")), partial(column, read_rows("griddly_once"))
    lines = [
        *((f"Our `{game}` against the raw engine", of(game) / of(f"raw {game}"), ".2f") for game in GAMES),
        ("Our `zelda`, steps/s", of("zelda"), ",.0f"),
        (f"Memory gained over {CHANGES:,} level changes, MB", once("gained_mb"), ".1f"),
    ]
    return [measures(*lines)]


def measure(seed: int) -> dict[str, Any]:
    speeds = {
        name: round(speed)
        for game in GAMES
        for name, speed in zip((game, f"raw {game}"), ratio(game, seed), strict=True)
    }
    return speeds | {"versions": versions("griddly", "gymnasium")}


if __name__ == "__main__":
    with on_cores(1):
        write_rows("griddly_speed", map(measure, range(ROUNDS)))
        write_rows("griddly_once", [{"gained_mb": round(memory_growth("oel/Griddly-v0", 2000, CHANGES), 1)}])
    print(*tables())
