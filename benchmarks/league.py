"""Every teacher on every domain at equal steps, with the student that the environment recommends.

Each row is stored when its run ends, and a run that was cut off goes on, so the same command finishes the table.
"""

import argparse
import itertools
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from common import FIRST_SEED, add_rows, grouped, read_rows, record, spread, table, train

import oel_envs
from oel_envs.agents import Policy
from oel_envs.evaluation.statistics import pooled
from oel_envs.levels import inspect_env
from oel_envs.reports.drawing.style import line_style, panels, save_figure, styled
from oel_envs.runs import PPOArgs, resolve_args

HARDER_TASKS = ("LockedRoom", "UnlockPickup", "BlockedUnlockPickup", "KeyCorridorS4R3", "ObstructedMaze-1Dlh")
METHODS = {
    "untrained": "",
    "dr": "plr --algo dr",
    "dr, filtered": "plr --algo dr",
    "robust-plr": "plr --algo robust-plr --replay-probability 0.8",
    "accel": "plr --algo accel --edits 16",
    "sfl": "plr --algo sfl",
    "paired": "paired",
    "blend": "plr",
}
ABLATIONS = {
    "blend, no edits": "plr --edit-share 0",
    "blend, no anchors": "plr --anchor-share 0",
    "blend, single mutations": "plr --edits 1",
    "blend, no simplest level": "plr --start random",
    "blend, learning from samples": "plr --learn-from-samples",
    "blend, no par": "plr --no-par",
    "blend, plain learnability": "plr --score learnability",
}
LONGER = "blend, longer"  # With the steps that the domain's target allows.
VARIANTS = METHODS | ABLATIONS | {LONGER: METHODS["blend"]}
Scorer = Callable[[Policy, str, Path | None], float]


def solve_rate(levels: Any, episodes: int) -> Scorer:
    """`levels` of `None` are the published ones, in the file or folder that the command line names."""
    return lambda policy, env_id, held_out: oel_envs.evaluate(
        policy, env_id, levels or held_out, episodes=episodes
    ).successes.mean()


def worst(share: float, levels: int = 10_000) -> Scorer:
    return lambda policy, env_id, _: oel_envs.worst_case(policy, env_id, share, levels=levels).successes.mean()


def harder_minigrid(policy: Policy, env_id: str, _: Path | None) -> float:
    """They are converted and played in our batch, since a failed episode is slow in Minigrid."""
    levels = []
    for task in HARDER_TASKS:
        env = gymnasium.make(f"minigrid:MiniGrid-{task}-v0")
        for seed in range(50):
            env.reset(seed=seed)
            levels.append(oel_envs.MinigridLevel.from_env(env))
    return solve_rate(levels, 2)(policy, env_id, None)


def walker_return(policy: Policy, env_id: str, _: Path | None) -> float:
    return oel_envs.evaluate(policy, env_id, "dcd").returns.mean()


class Domain(NamedTuple):
    env_id: str
    steps: int
    filtered: str | None
    """The flags under which random levels are solvable."""
    scores: dict[str, Scorer]
    targets: dict[str, float]
    """What `blend` aims for, within `target_steps`."""
    target_steps: int


DOMAINS = {
    "maze": Domain(
        "oel/Maze-v0",
        30_000_000,
        "--planner --candidates 1",
        {"Eight mazes": solve_rate(None, 20), "Test suite": solve_rate("test", 10), "Worst 1%": worst(0.01)},
        {"Eight mazes": 0.95, "Worst 1%": 0.95},
        30_000_000,
    ),
    "minigrid": Domain(
        "oel/Minigrid-v0",
        30_000_000,
        "--planner --candidates 1",
        {"Five harder tasks": harder_minigrid, "Test suite": solve_rate("test", 10)},
        {"Five harder tasks": 0.7},
        100_000_000,
    ),
    "sokoban": Domain(
        "oel/Sokoban-v0",
        30_000_000,
        """--env-kwargs '{"generator": "backward"}'""",
        {"Boxoban's test set": solve_rate(None, 1), "Test suite": solve_rate("test", 10)},
        {"Boxoban's test set": 0.6},
        300_000_000,
    ),
    "one robot": Domain(
        "oel/Navigation-v0",
        60_000_000,
        "--planner --candidates 1",
        {"Worst 5%": worst(0.05, 2500), "Test suite": solve_rate("test", 10)},
        {"Worst 5%": 0.7},
        300_000_000,
    ),
    "four robots": Domain(
        "oel/NavigationTeam-v0",
        60_000_000,
        "--planner --candidates 1",
        {"Worst 10%": worst(0.1, 1000), "Test suite": solve_rate("test", 10)},
        {"Worst 10%": 0.62},
        300_000_000,
    ),
    "walker": Domain(
        "oel/Walker-v0", 60_000_000, None, {"Six tests, return": walker_return}, {"Six tests, return": 240}, 100_000_000
    ),
}
PUBLISHED = {"maze": "mazes", "sokoban": "boxoban"}  # The flags that name levels which are not ours to ship.


def measure(name: str, method: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    domain, row = DOMAINS[name], {"domain": name, "method": method, "seed": seed}
    if method == "untrained":
        settings = resolve_args("league", PPOArgs(env_id=domain.env_id, total_steps=domain.steps))
        policy = Policy(
            settings.make_student(inspect_env(domain.env_id, **settings.training_arguments()), seed).network
        )
    else:
        trainer, *own = VARIANTS[method].split()
        steps = domain.target_steps if method == LONGER else domain.steps
        own += [domain.filtered or ""] * ("filtered" in method)
        flags = " ".join([f"--env-id {domain.env_id}", *own, f"--total-steps {steps} --seed {seed}"])
        run_dir = args.runs / f"{name}-{method}-{seed}".replace(",", "").replace(" ", "-")
        train(trainer, run_dir, f"{flags} --workers 1")
        policy, row = oel_envs.load_policy(run_dir), row | record(run_dir, flags)
    held_out = getattr(args, PUBLISHED.get(name, ""), None)
    return row | {
        "scores": {title: float(score(policy, domain.env_id, held_out)) for title, score in domain.scores.items()}
    }


def scores_of(domain: str, method: str, title: str) -> list[float]:
    return [row["scores"][title] for row in grouped(read_rows("league"), "domain", "method").get((domain, method), [])]


def applies(name: str, method: str) -> bool:
    if method == LONGER:
        return DOMAINS[name].target_steps > DOMAINS[name].steps
    return bool(DOMAINS[name].filtered) or "filtered" not in method


def missing(name: str, method: str) -> str:
    return "not run" if applies(name, method) else "no filter"


def label(method: str) -> str:
    name, comma, rest = method.partition(",")
    return f"`{name}`{comma}{rest}"


def style_of(title: str) -> str:
    return ".0f" if "return" in title else ".2f"


def overview() -> str:
    """Each domain's first score, for every method that has been run anywhere. The number of seeds is in brackets."""

    def cell(name: str, method: str, title: str) -> str:
        scores = scores_of(name, method, title)
        return f"{np.mean(scores):{style_of(title)}} ({len(scores)})" if scores else missing(name, method)

    methods = [
        method for method in METHODS if method != "untrained" and (method,) in grouped(read_rows("league"), "method")
    ]
    lines = [
        [name.capitalize(), title, f"{domain.steps / 1e6:.0f}M", *(cell(name, one, title) for one in methods[::-1])]
        for name, domain in DOMAINS.items()
        for title in list(domain.scores)[:1]
    ]
    return table(["Domain", "Held-out score", "Steps", *map(label, methods[::-1])], lines)


@styled
def draw(path: Path) -> None:
    """A bar for each method's mean, and a dot for each seed."""
    figure, all_axes = panels(len(DOMAINS), height=1.9)
    for axes, (name, domain) in zip(all_axes, DOMAINS.items(), strict=True):
        title = next(iter(domain.scores))
        for place, method in enumerate(METHODS):
            if scores := scores_of(name, method, title):
                axes.barh(place, np.mean(scores), color=line_style(0)["color"] if method == "blend" else "0.75")
                axes.plot(scores, [place] * len(scores), "k.", markersize=3)
            else:
                axes.text(0, place, f" {missing(name, method)}", color="0.6", fontsize=6, va="center")
        axes.set_yticks(range(len(METHODS)), METHODS)
        axes.set(title=f"{name.capitalize()}: {title}", ylim=(-0.6, len(METHODS) - 0.4))
        axes.set_xlim(*(None, None) if "return" in title else (0, 1))
    save_figure(figure, path)


def summary(name: str, method: str, title: str) -> str:
    """The seeds' mean and range. A lone figure is of one seed."""
    scores = scores_of(name, method, title)
    return spread(scores, style_of(title)) if scores else "not run"


def ablation_table() -> str:
    columns = [(name, title) for name, domain in DOMAINS.items() for title in domain.targets]
    lines = [
        [label(method), *(summary(name, method, title) for name, title in columns)] for method in ["blend", *ABLATIONS]
    ]
    return table(["Teacher", *(f"{name.capitalize()}: {title}" for name, title in columns)], lines)


def target_table() -> str:
    lines = [
        [
            f"{name.capitalize()}: {title}",
            f"{target:{style_of(title)}}",
            f"{domain.target_steps / 1e6:.0f}M",
            summary(name, "blend", title),
            summary(name, LONGER if applies(name, LONGER) else "blend", title),
        ]
        for name, domain in DOMAINS.items()
        for title, target in domain.targets.items()
    ]
    return table(["Score", "Target", "Steps allowed", "With the league's steps", "With all those allowed"], lines)


def tables() -> list[str]:
    """One for each domain that has been run, and then those of the ablations and the targets."""

    def cell(name: str, method: str, title: str) -> str:
        scores, is_rate, style = scores_of(name, method, title), "return" not in title, style_of(title)
        if len(scores) < 2:
            return spread(scores, style)
        low, high = pooled(np.array(scores)[:, None], is_rate=is_rate)["mean_interval"]
        return f"{spread(scores, style)} [{low:{style}}, {high:{style}}]"

    found = []
    for (name,), rows in grouped(read_rows("league"), "domain").items():
        titles = list(DOMAINS[name].scores)
        lines = [
            [
                label(method),
                len(own),
                *(cell(name, method, title) for title in titles),
            ]
            for (method,), own in grouped(rows, "method").items()
            if method in METHODS
        ]
        found.append(table([f"{name.capitalize()}, {DOMAINS[name].steps / 1e6:.0f}M steps", "Seeds", *titles], lines))
    return [*found, ablation_table(), target_table()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    parser.add_argument("--methods", nargs="+", choices=VARIANTS, default=METHODS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(FIRST_SEED, FIRST_SEED + 3))
    parser.add_argument("--mazes", default="standard", help="a folder with the eight published mazes (from JaxUED)")
    parser.add_argument("--boxoban", type=Path, help="a file of Boxoban's unfiltered test set")
    parser.add_argument("--runs", type=Path, default=Path("runs/league"), help="finished runs here are reused")
    args = parser.parse_args()
    if "sokoban" in args.domains and args.boxoban is None:
        parser.error("Sokoban needs --boxoban")
    torch.set_num_threads(1)
    for seed, name, method in itertools.product(args.seeds, args.domains, args.methods):
        is_stored = (name, method, seed) in map(itemgetter("domain", "method", "seed"), read_rows("league"))
        if not is_stored and applies(name, method):
            add_rows("league", [measure(name, method, seed, args)], order)
    draw(Path(__file__).parents[1] / "docs/pictures/league.png")
    print(*tables(), sep="\n\n")


def order(row: dict[str, Any]) -> tuple[int, int, int]:
    return list(DOMAINS).index(row["domain"]), list(VARIANTS).index(row["method"]), row["seed"]


if __name__ == "__main__":
    main()
