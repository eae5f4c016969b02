import json
import re
from functools import partial

import gymnasium as gym
import pytest
from helpers import BLOCKED, CORRIDOR, ROOT, refusal
from PIL import Image
from slider import SliderLevel
from studies import printed_by

import oel_envs


@pytest.fixture
def oel(capsys):
    return partial(printed_by, capsys)


@pytest.fixture
def levels(tmp_path):
    oel_envs.save_levels(tmp_path / "levels/blocked.txt", [BLOCKED])
    oel_envs.save_levels(tmp_path / "levels/corridor.json", [CORRIDOR])
    return tmp_path / "levels"


def test_list_names_every_environment_and_trainer(oel):
    sections = {title: set(names.split()) for title, names in re.findall(r"(.+):\n((?:  .+\n)*)", oel("list"))}
    assert sections["Gymnasium environments"] == {name for name in gym.registry if name.startswith("oel/")}
    assert sections["Gymnasium environments"] >= {
        f"oel/{p.stem}" for p in ROOT.glob("tests/released/fingerprints/*-v?.json")
    }
    assert sections["PettingZoo environments"] >= {"oel/Paired-v0"}
    assert sections["Trainers"] == {path.stem for path in ROOT.glob("trainers/*.py") if "_" not in path.stem}
    assert sections["Pretrained agents"] == {
        f"pretrained:{p.parent.name}" for p in ROOT.glob("oel_envs/pretrained/*/config.json")
    }


def test_show_prints_or_draws(oel, levels, trained_run, tmp_path):
    assert f"blocked ({BLOCKED.id})\n{BLOCKED.to_text()}" in oel("show", levels)
    assert oel("show", trained_run, "--count", 3).count("G") == 3
    oel("show", levels, "--out", tmp_path / "new/levels.png")
    with Image.open(tmp_path / "new/levels.png") as picture:
        goal_pixels = {colour: count for count, colour in picture.getcolors(10**6)}[tuple(CORRIDOR.draw()[36, 84])]
    assert goal_pixels == 2 * 24 * 24


def test_eval_scores_each_level_under_its_own_time_limit(oel, levels, trained_run):
    result = json.loads(oel("eval", trained_run, "--levels", levels, "--json", "--episodes", 150))
    blocked, corridor = result["levels"]
    assert blocked.items() >= {"name": "blocked", "level_id": BLOCKED.id, "solve_rate": 0, "mean_length": 30}.items()
    assert 0 < corridor["mean_return"] < corridor["solve_rate"] == 2 * result["solve_rate"]
    table = oel("eval", trained_run, "--levels", levels, "--episodes", 150).splitlines()
    assert table[2].split()[:2] == ["corridor", f"{corridor['solve_rate']:.2f}"]


def test_eval_uses_the_test_suite_by_default(oel, trained_run):
    rows = json.loads(oel("eval", trained_run, "--json", "--episodes", 1))["levels"]
    space = oel_envs.MazeSpace()
    assert [row["level_id"] for row in rows] == [level.id for level in space.suite(space.default_suite).values()]


def test_watch_films_levels_of_different_sizes(oel, trained_run, tmp_path):
    oel_envs.save_levels(tmp_path / "two.txt", [BLOCKED, oel_envs.MazeLevel.empty(4)])
    oel("watch", trained_run, "--levels", tmp_path / "two.txt", "--out", tmp_path / "play.gif")
    with Image.open(tmp_path / "play.gif") as film:
        assert film.n_frames > 5 and film.size == (240, 144 + 38)


def test_a_loaded_policy_plays_a_plain_env(trained_run):
    policy, env = oel_envs.load_policy(trained_run, seed=0), gym.make("oel/Maze-v0", level=CORRIDOR)
    observation, _ = env.reset()
    policy.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = env.step(policy.act(observation))
    assert terminated


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "COMMAND"),
        ("show missing.txt", "missing.txt: no such file"),
        ("show ragged.txt", "ragged.txt: row 2"),
        ("show levels --out ragged.txt", "must end in .png"),
        ("eval levels", "not a run folder"),
        ("eval RUN --levels slider.json", "slider.json: this environment plays a MazeLevel"),
        ("eval RUN --agent nobody", "'antagonist'"),
        ("eval RUN --agent builder", "cannot play oel/Maze-v0"),
        ("eval RUN --episodes 0", "episodes"),
        ("eval RUN --levels standrad", "the suites are"),
        ("eval RUN --suite standrad", "'validation'"),
        ("eval RUN --agent own", "only POET's levels"),
        ("eval RUN --worst 0", "above 0"),
        ("eval RUN --candidates 5", "goes with --worst"),
        ("eval RUN --csv ragged.txt", "must end in .csv"),
        ("eval RUN --csv ragged.txt/a.csv", "not a folder"),
        ("eval RUN RUN", "twice"),
        ("plot RUN", "--out"),
        ("plot RUN --out a.jpg", ".pdf or .svg or .png"),
        ("plot RUN --out a.pdf --metric los", "protagonist/return"),
        ("plot RUN --out a.pdf --episodes 3", "--kind iqm"),
        ("plot RUN --out a.pdf --kind iqm --x seconds", "--kind curves"),
        ("plot RUN --out a.pdf --kind tree", "only POET"),
        ("watch RUN --out ragged.txt --levels levels", "must end in .gif"),
        ("train pared", "'paired'"),
        ("train paired --sed 1", "--sed"),
        ("train paired --seed x", "--seed"),
        ("train paired --minutes nan", "--minutes"),
        ("train paired --total-steps 0", "--total-steps"),
        ("train paired --learning-rate -1", "--learning-rate"),
        ("train paired --students 3", "--algo population"),
        ("train paired --preset fast", "'paper'"),
        ("train paired --device abacus", "--device abacus"),
        ("train paired --env-id CartPole-v1", "not a LevelEnv"),
        ("train paired --env-id nowhere:Env-v0", "nowhere"),
        ("train paired --env-kwargs {size:5}", "not valid JSON"),
        ('train paired --env-kwargs {"sise":5}', "sise"),
        ("train paired --resume", "--run-dir"),
        ("train paired --resume --run-dir levels", "no run to resume"),
        ("train paired --run-dir ragged.txt", "ragged.txt"),
    ],
)
def test_bad_input_exits_with_one_line_and_writes_nothing(command, message, capsys, levels, trained_run, monkeypatch):
    monkeypatch.chdir(levels.parent)
    (levels.parent / "ragged.txt").write_text("####\n#>.G#\n####")
    oel_envs.save_levels("slider.json", [SliderLevel()])
    before = {path: path.stat().st_mtime_ns for path in levels.parent.rglob("*")}
    assert message in refusal(capsys, *(trained_run if word == "RUN" else word for word in command.split()))
    assert {path: path.stat().st_mtime_ns for path in levels.parent.rglob("*")} == before
