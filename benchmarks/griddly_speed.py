"""Our Griddly environment beside the raw engine, its memory, and PINSKY's loops per CPU-hour."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import column, measures, memory_growth, on_cores, read_rows, steps_per_second, versions, write_rows
from oel_trainers import poet

from oel_envs.griddly.board import Board
from oel_envs.runs.folder import read_log

GAMES, ROUNDS, CHANGES = ("zelda", "sokoban", "oel-maze"), 5, 50_000
PAIRS, BATCH, LOOPS = 30, 8192, 10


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


def loops_per_cpu_hour() -> float:
    """Watts' full population and PPO batch. Its timers give ten loops one transfer and 0.4 reproductions; we do one."""

    def parents(world: poet.World) -> list[poet.Pair]:
        is_full = len(world.active) == PAIRS
        world.args.children, world.args.admitted = (8, 3) if is_full else (200, PAIRS - len(world.active))
        return world.active if not is_full or world.run.iteration % LOOPS == 0 else []

    with tempfile.TemporaryDirectory() as run_dir:
        args = poet.Args(preset="pinsky", run_dir=Path(run_dir), workers=1, progress=False, capacity=PAIRS)
        args.ppo_envs, args.ppo_rollouts, args.transfer_every = 64, BATCH // 64 // poet.ROLLOUT, LOOPS
        args.given = frozenset(["run_dir", "capacity", "ppo_envs", "ppo_rollouts", "transfer_every", "total_steps"])
        args.total_steps = (LOOPS + 5) * PAIRS * BATCH + PAIRS**2 * 500
        log = [
            row
            for row in read_log(poet.train(args, select_parents=parents), "metrics.jsonl")
            if row["pairs/active"] == PAIRS
        ]
    return 3600 * LOOPS / (log[LOOPS]["seconds"] - log[0]["seconds"])


def tables() -> list[str]:
    of, once = partial(column, read_rows("griddly_speed")), partial(column, read_rows("griddly_once"))
    lines = [
        *((f"Our `{game}` against the raw engine", of(game) / of(f"raw {game}"), ".2f") for game in GAMES),
        ("Our `zelda`, steps/s", of("zelda"), ",.0f"),
        (f"Memory gained over {CHANGES:,} level changes, MB", once("gained_mb"), ".1f"),
        ("PINSKY's loops per CPU-hour", once("loops"), ".0f"),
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
        write_rows(
            "griddly_once",
            [
                {
                    "gained_mb": round(memory_growth("oel/Griddly-v0", 2000, CHANGES), 1),
                    "loops": round(loops_per_cpu_hour()),
                }
            ],
        )
    print(*tables())
