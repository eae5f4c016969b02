"""Pack a run into `oel_envs/pretrained/`, and put its score in the manual beside that of random actions.

python benchmarks/pretrained.py maze runs/maze --commit 1a2b3c4 --command "oel train plr --total-steps 30000000"
"""

import argparse
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from common import table

from oel_envs import evaluate, pretrained
from oel_envs.agents.policy import POLICY_FILE, POLICY_VERSION
from oel_envs.evaluation.task import NamedLevels
from oel_envs.levels import inspect_env
from oel_envs.reports.captions import logged_levels
from oel_envs.reports.drawing.films import spread
from oel_envs.reports.family import read_family
from oel_envs.reports.saved import OWN_AGENTS, SavedRun
from oel_envs.runs.config import CONFIG_FILE
from oel_envs.runs.logs import HISTORY_FILE, LEVEL_NOTE, LEVELS_FILE, METRICS_FILE, read_log
from oel_envs.tensor_file import read_tensor_file, write_tensor_file

MANUAL_PAGE = Path(__file__).parents[1] / "docs/pretrained.md"
METRIC_ROWS, LEVELS, OWN_LEVELS = 100, 48, 24
"""How much of the logs is kept, to keep the wheel small."""
EPISODES, LEAST_EPISODES_A_LEVEL = 20, 5
CHOOSING_EPISODES, CHOOSING_SEED, SCORING_SEED = 5, 0, 101
LEAST_SOLVE_RATE = 0.8


def pack(
    name: str, run_dir: Path, command: str, commit: str, folder: Path = pretrained.FOLDER, suite: str | None = None
) -> dict[str, Any]:
    """Copy the main agent and a sample of the logs. Of POET, keep the levels that their own agents solve."""
    out, agent = folder / name, OWN_AGENTS if read_family(run_dir).pairs else None
    agents = read_tensor_file(run_dir / POLICY_FILE, "policy", POLICY_VERSION)
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    shutil.copyfile(run_dir / CONFIG_FILE, out / CONFIG_FILE)
    metrics = read_log(run_dir, METRICS_FILE)
    write_lines(out / METRICS_FILE, thinned(metrics))
    if agent == OWN_AGENTS:
        solved = solved_levels(SavedRun(run_dir, agent))
        kept = list(solved)
        write_lines(out / LEVELS_FILE, (level.to_dict() for level in solved.values() if level))
        write_lines(out / HISTORY_FILE, (row for row in read_log(run_dir, HISTORY_FILE) if row["event"] != "rejection"))
    else:
        kept, (logged, _) = list(agents)[:1], logged_levels(run_dir, LEVELS)
        write_lines(
            out / LEVELS_FILE, (e.level.to_dict() | {LEVEL_NOTE: {"step": e.step, "score": e.score}} for e in logged)
        )
    write_tensor_file(out / POLICY_FILE, "policy", POLICY_VERSION, {key: agents[key] for key in kept})

    run = SavedRun(out, agent)
    card = {"version": pretrained.CARD_VERSION, "env_id": run.env_id, "command": command, "commit": commit}
    card |= {"seed": run.args["seed"], "steps": metrics[-1]["step"], "agent": agent, "suite": suite}
    card |= scores(run, suite)
    (out / pretrained.CARD_FILE).write_text(json.dumps(card, indent=2) + "\n")
    return card


def solved_levels(run: SavedRun) -> NamedLevels:
    """A run judges on its training backend, and an agent may have changed since, so each is tried again."""
    levels, goal = run.levels(), inspect_env(run.env_id, **run.env_kwargs).solved_return
    measure, goal = ("solve_rate", LEAST_SOLVE_RATE) if goal is None else ("mean_return", goal)
    rows = run.score(levels, CHOOSING_EPISODES, CHOOSING_SEED)["levels"]
    names = [row["name"] for row in rows if row[measure] >= goal]
    if not names:
        raise SystemExit(f"{run.name}: no agent solves its own level")
    return {names[place]: levels[names[place]] for place in spread(len(names), OWN_LEVELS)}


def scores(run: SavedRun, suite: str | None) -> dict[str, Any]:
    levels, actions = run.levels(suite=suite), run.task.action_space
    episodes = 1 if suite else max(LEAST_EPISODES_A_LEVEL, EPISODES // len(levels))
    result = run.score(levels, episodes, SCORING_SEED)
    actions.seed(SCORING_SEED)
    random = evaluate(
        lambda _: actions.sample(),
        run.env_id,
        levels,
        seed=SCORING_SEED,
        env_kwargs=run.env_kwargs,
        episodes=max(1, episodes // LEAST_EPISODES_A_LEVEL),
    )
    by_return = run.task.is_judged_by_return
    measure, random_score = ("mean_return", random.returns) if by_return else ("solve_rate", random.successes)
    return {
        "measure": measure,
        "score": result[measure],
        "random_score": float(random_score.mean()),
        "episodes": episodes,
        "by_level": {row["name"]: round(row[measure], 3) for row in result["levels"]},
    }


def thinned(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rows evenly spread. What only some rows have, such as validation scores, is not lost by that."""
    fullest = max(map(len, rows))
    full = [place for place, row in enumerate(rows) if len(row) == fullest]
    places = {*spread(len(rows), METRIC_ROWS // 2), *(full[n] for n in spread(len(full), METRIC_ROWS // 2))}
    return [{k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in rows[n].items()} for n in sorted(places)]


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    if text := "".join(json.dumps(row) + "\n" for row in rows):
        path.write_text(text, newline="\n")


def tables() -> list[str]:
    rows = []
    for name in pretrained.names():
        card = pretrained.card(name)
        title, style = ("solved", ".3f") if card["measure"] == "solve_rate" else ("return", ",.0f")
        figures = [f"{title} {card['score']:{style}}", f"{card['random_score']:{style}}", f"{card['steps']:,}"]
        rows.append([f"`{name}`", f"`{card['env_id']}`", *figures, f"`{card['command']}`"])
    return [table(["Name", "Environment", "Score", "Random actions", "Steps", "Made by"], rows)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="what follows pretrained:")
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("--command", required=True, help="the command that trained it")
    parser.add_argument("--commit", required=True, help="the commit at which it was trained")
    parser.add_argument("--suite", help="score one episode on each level of this suite, in place of the test suite")
    pack(**vars(parser.parse_args()))
    MANUAL_PAGE.write_text(
        re.sub(r"(?m)(^\|.*\n)+", lambda _: tables()[0] + "\n", MANUAL_PAGE.read_text()), newline="\n"
    )
