"""Curricula on `oel/Maze-v0` at equal steps and with no trail, scored on held-out mazes and on their own worst ones."""

from functools import partial
from pathlib import Path
from typing import Any

from common import column, grouped, read_rows, spread, table
from curricula import parser_for, run_study

import oel_envs

ENV_ID, EPISODES = "oel/Maze-v0", 20
COLUMNS = {"held_out": "Eight mazes", "test": "Test suite", "worst_100": "Worst 1%", "worst_10": "Worst 0.1%"}


def scores(held_out: Path | None, policy: Any) -> dict[str, Any]:
    worst = oel_envs.worst_case(policy, ENV_ID, 0.01).successes  # Of 10,000 levels, the worst first.
    result = {"worst_100": worst.mean(), "worst_10": worst[:10].mean()}
    for name, levels in {"test": "test", "held_out": held_out}.items():
        if levels is not None:
            result[name] = oel_envs.evaluate(policy, ENV_ID, levels, episodes=EPISODES).successes.mean()
    return result


def tables() -> list[str]:
    lines = [
        [method, f"{budget / 1e6:.0f}M", len(rows)]
        + [spread(column([row for row in rows if name in row], name)) for name in COLUMNS]
        for (method, budget), rows in grouped(read_rows("maze_learning"), "method", "budget").items()
    ]
    return [table(["Method", "Steps", "Seeds", *COLUMNS.values()], lines)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--held-out", type=Path, help="a folder with the eight published mazes")
    args = parser.parse_args()
    run_study(args, "maze", partial(scores, args.held_out), "--no-trail")
    print(*tables())


if __name__ == "__main__":
    main()
