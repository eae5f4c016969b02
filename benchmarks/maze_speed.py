"""Steps per second of the maze on one core, beside Minigrid and EnvPool. Actions are random, and resets count."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from common import batched, on_cores, read_rows, spread, steps_per_second, table, versions, write_rows

BATCH, ROUNDS, SECONDS = 256, 5, 0.3
PEER_TASK = "MiniGrid-SimpleCrossingS11N5-v0"  # Like ours, it holds only walls and a goal.


def single(env: gymnasium.Env, n_actions: int = 3) -> Callable[[], int]:
    actions = np.random.default_rng(0).integers(n_actions, size=1000).tolist()
    env.reset(seed=0)

    def play() -> int:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return len(actions)

    return play


def measure() -> list[dict[str, Any]]:
    import envpool

    minigrid = gymnasium.make(f"minigrid:{PEER_TASK}", agent_view_size=5)
    minigrid.unwrapped.see_through_walls = True  # type: ignore[attr-defined]
    actions = np.random.default_rng(0).integers(3, size=(997, BATCH))
    crossing, rooms = (
        batched(envpool.make_gymnasium(task, num_envs=BATCH, num_threads=1), actions)
        for task in (PEER_TASK, "MiniGrid-FourRooms-v0")
    )
    one = single(gymnasium.make("oel_envs:oel/Maze-v0"))
    many, wide = (batched(gymnasium.make_vec("oel/Maze-v0", BATCH, view_size=size), actions) for size in (5, 7))
    pairs = {
        "`gym.make` against Minigrid's crossing": (one, single(minigrid)),
        "256 mazes against EnvPool's crossing": (many, crossing),
        "256 mazes against EnvPool's four rooms": (many, rooms),
        "256 mazes with EnvPool's 7x7 view, against its crossing": (wide, crossing),
    }
    return compare(pairs, versions("gymnasium", "numba", "minigrid", "envpool"))


def compare(pairs: Mapping[str, Sequence[Callable[[], int]]], packages: dict[str, str]) -> list[dict[str, Any]]:
    """Time ours and the peer in turn, for several rounds."""
    rows = []
    for name, pair in pairs.items():
        rounds = [[round(steps_per_second(play, SECONDS)) for play in pair] for _ in range(ROUNDS)]
        ours, peer = zip(*rounds, strict=True)
        rows.append({"name": name, "ours": ours, "peer": peer, "versions": packages})
    return rows


def comparison_table(study: str) -> str:
    rows = [
        [row["name"], *(f"{np.mean(row[side]):,.0f}" for side in ("ours", "peer")), spread(ratios.tolist(), ".1f")]
        for row in read_rows(study)
        for ratios in [np.divide(row["ours"], row["peer"])]
    ]
    return table(["Comparison", "Ours, steps/s", "Peer, steps/s", "Ratio"], rows)


def tables() -> list[str]:
    return [comparison_table("maze_speed")]


if __name__ == "__main__":
    with on_cores(1):
        write_rows("maze_speed", measure())
    print(*tables())
