"""Make the gallery: `python tools/gallery.py [NAME...]` films into `docs/pictures/`, and writes `docs/gallery.md`."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from oel_envs import pretrained
from oel_envs.evaluation.task import NamedLevels, Task
from oel_envs.reports.drawing import films
from oel_envs.reports.saved import SavedRun

DOCS = Path(__file__).parents[1] / "docs"
WIDTH, FRAMES, COLUMNS = 300, 100, 3
MUJOCO_STEPS, RANDOM_STEPS = 200, 70
"""A whole episode in so few frames would hide the gait."""
LANDER = '{"base": "LunarLander-v3", "ranges": {"gravity": [-11.9, -2]}}'
INTRODUCTION = """\
# Gallery

Each film shows a [pretrained agent](pretrained.md) or, where the environment has none, random actions. Levels are taken
evenly from those on which the agent was scored. Long episodes are shown faster, and those of MuJoCo
only for their first 200 steps. `tools/gallery.py` makes this page.
"""


class Film(NamedTuple):
    env_id: str
    page: str
    env_kwargs: str = "{}"
    frames: int = FRAMES
    """For each level. Beams change most of a picture, which makes a long film large."""


FILMS = {
    "maze": Film("oel/Maze-v0", "maze.md"),
    "minigrid": Film("oel/Minigrid-v0", "minigrid.md"),
    "maze-builder": Film("oel/MazeBuilder-v0", "builder_game.md"),
    "sokoban": Film("oel/Sokoban-v0", "sokoban.md"),
    "navigation": Film("oel/Navigation-v0", "navigation.md", frames=16),
    "navigation-team": Film("oel/NavigationTeam-v0", "navigation.md", frames=16),
    "poet": Film("oel/Walker-v0", "poet.md"),
    "walker": Film("oel/Walker-v0", "walker.md"),
    "walker-cppn": Film("oel/WalkerCppn-v0", "walker.md"),
    "hard-pendulum": Film("oel/HardInvertedDoublePendulum-v0", "sparse.md"),
    **{
        f"hard-{name.lower()}": Film(f"oel/Hard{name}-v0", "sparse.md")
        for name in ("Hopper", "HalfCheetah", "Walker2d", "Swimmer", "Ant", "Reacher")
    },
    "griddly": Film("oel/Griddly-v0", "griddly.md", '{"game": "oel-dungeon"}'),
    "wrapped": Film("oel/Wrapped-v0", "wrapped.md", LANDER),
}


def some(levels: NamedLevels, count: int) -> NamedLevels:
    """Evenly spread, so that no level is picked for how the agent does on it."""
    names = list(levels)
    return {names[place]: levels[names[place]] for place in films.spread(len(names), count)}


def film_trained(name: str, path: Path) -> None:
    card = pretrained.card(name)
    run = SavedRun(pretrained.resolve(pretrained.PREFIX + name), card["agent"])
    start_only = {"max_episode_steps": MUJOCO_STEPS} if run.level_space is None else {}
    task, count = Task(run.env_id, run.env_kwargs | start_only), 6 if card["measure"] == "solve_rate" else 2
    levels = some(run.levels(suite=card.get("suite")), count)
    path.write_bytes(films.film(run.policy_for, task, levels, frames=FILMS[name].frames, largest=WIDTH))


def film_random(film: Film, path: Path) -> None:
    task = Task(film.env_id, json.loads(film.env_kwargs) | {"max_episode_steps": RANDOM_STEPS})
    task.action_space.seed(0)
    levels = {"random actions": list(task.levels().values())[-1]}
    path.write_bytes(films.film(lambda _: lambda _: task.action_space.sample(), task, levels, largest=WIDTH))


def page() -> str:
    cells = [
        f"![A film of {film.env_id}](pictures/{name}.gif)<br>[{film.env_id}]({film.page})<br>"
        + (f"`{pretrained.PREFIX}{name}`" if name in pretrained.names() else "random actions")
        for name, film in FILMS.items()
    ]
    rows = [[""] * COLUMNS, ["---"] * COLUMNS, *(cells[at : at + COLUMNS] for at in range(0, len(cells), COLUMNS))]
    return INTRODUCTION + "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or FILMS:
        path = DOCS / f"pictures/{name}.gif"
        if name in pretrained.names():
            film_trained(name, path)
        else:
            film_random(FILMS[name], path)
    (DOCS / "gallery.md").write_text(page(), newline="\n")
