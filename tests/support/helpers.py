"""What several test files share."""

import json
import zlib
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from oel_envs import MazeLevel
from oel_envs.cli import main
from oel_envs.tensor_file import read_tensor_file

ROOT = Path(__file__).parents[2]
LEFT, RIGHT, FORWARD = range(3)
CORRIDOR = MazeLevel.from_text("#####\n#>.G#\n#####")
BLOCKED = MazeLevel.from_text("#####\n#>#G#\n#####")
TINY_RUN = [
    *("--env-kwargs", '{"size": 5, "n_walls": 4, "max_steps": 16}', "--levels", "8", "--update-every", "8"),
    *("--memory-size", "16", "--minibatches", "2", "--workers", "1", "--no-progress"),
]
TINY_POET = [
    *("--solver-steps", "1", "--ppo-rollouts", "1", "--ppo-envs", "8", "--score-episodes", "2", "--children", "3"),
    *("--reproduce-every", "1", "--transfer-every", "2", "--capacity", "2", "--hidden-size", "8"),
    *("--parent-score", "-999", "--min-score", "-999", "--workers", "1", "--no-progress"),
]
TINY_PLR = [
    *("--levels", "8", "--update-every", "8", "--memory-size", "16", "--minibatches", "2"),
    *("--validate-every", "0", "--workers", "1", "--no-progress"),
]
TINY_ERL = [
    *("--population", "4", "--actor-size", "8", "--critic-branch-size", "8", "--critic-size", "16"),
    *("--batch-size", "16", "--test-episodes", "1", "--test-every", "4", "--workers", "1", "--no-progress"),
]


@st.composite
def mazes(draw):
    width, height = draw(st.integers(2, 9)), draw(st.integers(1, 9))
    cells = draw(st.lists(st.sampled_from("#.."), min_size=width * height, max_size=width * height))
    agent, goal = draw(st.lists(st.integers(0, len(cells) - 1), min_size=2, max_size=2, unique=True))
    cells[agent], cells[goal] = draw(st.sampled_from(">v<^")), "G"
    rows = ["#" + "".join(cells[y * width : (y + 1) * width]) + "#" for y in range(height)]
    return MazeLevel(rows=("#" * (width + 2), *rows, "#" * (width + 2)))


def plan(level):
    """The shortest list of actions to the goal, or None. It shares no code with the package."""
    grid = {complex(x, y): cell for y, row in enumerate(level.to_text().split()) for x, cell in enumerate(row)}
    start = next((place, 1j ** ">v<^".index(cell)) for place, cell in grid.items() if cell in ">v<^")
    routes, queue = {start: []}, deque([start])
    while queue:
        place, heading = pose = queue.popleft()
        if grid[place] == "G":
            return routes[pose]
        for action, reached in enumerate([(place, heading * -1j), (place, heading * 1j), (place + heading, heading)]):
            if grid[reached[0]] != "#" and reached not in routes:
                routes[reached] = [*routes[pose], action]
                queue.append(reached)
    return None


def assert_same(ours, theirs):
    """Equal values and shapes, through dicts, tuples and arrays of objects."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for our_part, their_part in zip(ours, theirs, strict=True):
            assert_same(our_part, their_part)
    else:
        assert np.array_equal(ours, theirs), (ours, theirs)


def metrics_of(run_dir, drop=("seconds",)):
    rows = map(json.loads, (run_dir / "metrics.jsonl").read_text().splitlines())
    return [{name: value for name, value in row.items() if name not in drop} for row in rows]


def outcome(run_dir):
    state = read_tensor_file(run_dir / "checkpoint.safetensors", "checkpoint", 1)["state"]
    files = [(run_dir / name).read_bytes() for name in ("policy.safetensors", "levels.jsonl", "history.jsonl")]
    return json.dumps(state, default=lambda array: zlib.crc32(array.tobytes())), metrics_of(run_dir), files


def contents_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


def refusal(capsys, *argv):
    """Run an `oel` command that must exit with code 2 and one line. Return the line."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in argv])
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2
    return line
