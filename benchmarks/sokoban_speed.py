"""Steps per second of `oel/Sokoban-v0` on one core, beside jumanji and gym-sokoban. Actions are random.

It needs `pip install jumanji dm-tree gym-sokoban "setuptools<80"`.
"""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import batched, on_cores, versions, write_rows
from maze_speed import compare, comparison_table, single

from oel_envs import SokobanSpace, TileLevel

BATCH, STEPS_PER_CALL = 256, 120


def jumanji_batch(levels: list[TileLevel], actions: np.ndarray, resets: bool) -> Callable[[], int]:
    """Many steps in one compiled scan, which is the fastest way to run it. Each step's observations are kept."""
    sys.path.append(str(Path(__file__).parents[1] / "tests/sokoban"))
    import jax
    from jumanji.environments.routing.sokoban import Sokoban
    from jumanji.wrappers import AutoResetWrapper
    from record_jumanji import Given

    env = Sokoban(Given([level.rows for level in levels]))
    step, rows = jax.vmap((AutoResetWrapper(env) if resets else env).step), jax.numpy.asarray(actions[:STEPS_PER_CALL])
    scan = jax.jit(lambda state, rows: jax.lax.scan(step, state, rows))
    start, _ = jax.vmap(env.reset)(jax.random.split(jax.random.PRNGKey(0), BATCH))

    def play() -> int:
        jax.block_until_ready(scan(start, rows))
        return rows.size

    return play


def gym_sokoban(mode: str) -> Callable[[], int]:
    """It restarts one room, since generating another takes seconds."""
    from gym_sokoban.envs import SokobanEnv

    env, actions = SokobanEnv(), np.random.default_rng(0).integers(1, 5, size=STEPS_PER_CALL).tolist()
    room, player = env.room_state.copy(), env.player_position.copy()

    def play() -> int:
        env.room_state, env.player_position, env.num_env_steps = room.copy(), player.copy(), 0
        for action in actions:
            env.step(action, observation_mode=mode)
        return len(actions)

    return play


def measure() -> list[dict[str, Any]]:
    actions, space = np.random.default_rng(0).integers(4, size=(997, BATCH)), SokobanSpace(generator="backward", seed=0)
    levels = list(itertools.islice((level for level in iter(space.sample, None) if level.count("$") == 4), BATCH))
    pinned: Any = gymnasium.make_vec("oel/Sokoban-v0", BATCH, view="board")
    pinned.set_levels(levels)
    boards, sampling = batched(pinned, actions), batched(gymnasium.make_vec("oel/Sokoban-v0", BATCH), actions)
    resetting, tiny = jumanji_batch(levels, actions, resets=True), gym_sokoban("tiny_rgb_array")
    pairs = {
        "256 pinned boards against jumanji": (boards, resetting),
        "The same, against jumanji with no resets": (boards, jumanji_batch(levels, actions, resets=False)),
        "256 centred views, sampling, against jumanji": (sampling, resetting),
        "The same, against gym-sokoban's smallest picture": (sampling, tiny),
        "`gym.make` against that": (single(gymnasium.make("oel/Sokoban-v0"), 4), tiny),
    }
    return compare(pairs, versions("numba", "jumanji", "jax", "gym-sokoban"))


def tables() -> list[str]:
    return [comparison_table("sokoban_speed")]


if __name__ == "__main__":
    with on_cores(1):
        write_rows("sokoban_speed", measure())
    print(*tables())
