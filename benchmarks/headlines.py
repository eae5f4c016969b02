"""The README's table, from the rows that the other benchmarks have stored."""

import numpy as np
from common import column, grouped, read_rows, table
from league import scores_of


def mean(scores: np.ndarray | list[float], style: str = ".2f") -> str:
    return f"{np.mean(scores):{style}} ({len(scores)} seed{'s' * (len(scores) > 1)})"


def tables() -> list[str]:
    def of_league(task: str, domain: str, title: str) -> list[str]:
        ours, plain = (mean(scores_of(domain, method, title)) for method in ("blend", "dr"))
        return [task, "`blend`, our level replay", ours, f"{plain}, random levels"]

    def of_robots(task: str, robots: int) -> list[str]:
        rows = grouped(read_rows("navigation_learning"), "robots", "method")
        ours, plain = (mean(column(rows[robots, method], "solvable")) for method in ("blend", "untrained"))
        return [task, "`blend`", ours, f"{plain}, untrained"]

    pendulum, tasks = grouped(read_rows("erl_pendulum"), "method"), grouped(read_rows("erl_tasks"), "task", "method")
    solved = {name: f"{column(rows, 'solved').sum()} of {len(rows)} seeds" for (name,), rows in pendulum.items()}
    cheetah = [
        mean(column(tasks["HardHalfCheetah", f"erl+{name}"], "score"), ",.0f") for name in ("decomposition", "extras")
    ]
    erl = "ERL with return decomposition"
    lines = [
        of_league(
            "Eight standard mazes, solved after 30M steps; the time limit is raised from 250 to the published 450",
            "maze",
            "Eight mazes",
        ),
        of_league("Boxoban's test set, solved, after 30M steps on a naive generator", "sokoban", "Boxoban's test set"),
        of_robots("One robot, solvable maps won, after 60M steps", 1),
        of_robots("Four robots, the same", 4),
        [
            "Double pendulum with all reward at the end, solved in 10,000 episodes",
            erl,
            solved["erl+decomposition"],
            f"{solved['ddpg']}, DDPG",
        ],
        [
            "HalfCheetah with all reward at the end, return after 300k steps",
            erl,
            cheetah[0],
            f"{cheetah[1]}, without decomposition",
        ],
    ]
    return [table(["Task", "Method", "Result", "Its baseline"], lines)]


if __name__ == "__main__":
    print(*tables())
