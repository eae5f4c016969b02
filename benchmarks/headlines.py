"""The README's tables, from the rows that the other benchmarks have stored."""

from common import column, grouped, read_rows, spread, table
from league import overview

RECORDS = {"HalfCheetah": 11_000, "Hopper": 3_400, "Walker2d": 4_700, "Ant": 4_400, "Swimmer": 340}
"""Of generative return decomposition, as read from its authors' plots."""


def tables() -> list[str]:
    runs = grouped(read_rows("erl_tasks"), "task", "budget", "method")
    ours = [column(runs.get((f"Hard{body}", 1_000_000, "erl+decomposition"), []), "score") for body in RECORDS]
    lines = [
        [f"ERL, ours, {min(map(len, ours))} seeds", *(spread(scores, ",.0f") for scores in ours)],
        ["The best published, on older versions of the tasks", *(f"{record:,}" for record in RECORDS.values())],
    ]
    return [overview(), table(["All reward at the end, 1M steps", *RECORDS], lines)]


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
