import csv
import json
import re
import shlex
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, ROOT, refusal
from studies import copy_run, printed_by

import oel_envs
from oel_envs.cli import main
from oel_envs.reports.saved import SavedRun
from oel_envs.runs import sweep


@pytest.fixture
def levels(tmp_path):
    oel_envs.save_levels(tmp_path / "levels/open.txt", [CORRIDOR])
    oel_envs.save_levels(tmp_path / "levels/shut.txt", [BLOCKED])
    return ["--levels", tmp_path / "levels", "--episodes", 5]


@pytest.fixture
def study(tmp_path, trained_run, monkeypatch):
    """Three methods of two seeds, whose solve rate on every level is their learning rate plus a tenth of the seed."""
    for rate in (0.2, 0.6, 0.25):
        for seed in range(2):
            copy_run(trained_run, tmp_path / f"study/{rate}/{seed}", learning_rate=rate, seed=seed)
    score = SavedRun.score

    def known(run, *arguments):
        result = score(run, *arguments)
        for row in result["levels"]:
            row["solve_rate"] = run.args["learning_rate"] + run.args["seed"] / 10
        return result

    monkeypatch.setattr(SavedRun, "score", known)
    return tmp_path / "study"


def test_a_folder_of_runs_gives_a_ranked_row_for_each_method(study, levels, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    header, *rows = [line.split() for line in printed_by(capsys, "eval", study, *levels).splitlines()[:4]]
    assert header[:3] == ["method", "(n=2)", "solved"]
    assert [row[1:3] for row in rows] == [
        ["learning-rate=0.6", "0.65"],
        ["learning-rate=0.25", "0.30"],
        ["learning-rate=0.2", "0.25"],
    ]
    assert [row[8:] for row in rows] == [["1.00"], ["0.75"], []]
    monkeypatch.setenv("COLUMNS", "70")
    assert max(map(len, printed_by(capsys, "eval", study, *levels, "--by-level").splitlines())) <= 70


def test_the_csv_and_the_json_hold_the_ranking(study, levels, tmp_path, capsys):
    result = json.loads(printed_by(capsys, "eval", study, *levels, "--json", "--csv", tmp_path / "a.csv"))
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["rank"], row["learning_rate"], row["seeds"]) for row in rows] == [
        ("1", "0.6", "2"),
        ("2", "0.25", "2"),
        ("3", "0.2", "2"),
    ]
    assert [float(row["solve_rate"]) for row in rows] == pytest.approx([0.65, 0.3, 0.25])
    worst = result["groups"][0]
    assert result.keys() >= {"version", "runs", "groups"}
    assert worst["rank"] == 3 and list(worst["probability_of_improvement"].values()) == [0, 0.25]
    assert worst["solve_rate"].keys() == {"mean", "iqm", "mean_interval", "iqm_interval"}


@pytest.mark.parametrize("label", ["=HYPERLINK(1)", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1"])
def test_a_label_that_looks_like_a_formula_stays_text(label, trained_run, levels, tmp_path, capsys):
    printed_by(
        capsys, "eval", copy_run(trained_run, tmp_path / "run", exp_name=label), *levels, "--csv", tmp_path / "a.csv"
    )
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert row["method"] == row["label"] == f"'{label}"


def test_labels_code_and_replacements_keep_runs_apart_and_name_them(trained_run, levels, tmp_path, capsys):
    changes = [{}, {}, {"trainer": "edited"}, {"replacements": {"score": {"name": "by_entropy"}}}]
    for seed, change in enumerate(changes):
        path = copy_run(trained_run, tmp_path / f"study/{seed}", seed=seed) / "config.json"
        config = json.loads(path.read_text())
        config["code"][0] |= change
        path.write_text(json.dumps(config))
    copy_run(trained_run, tmp_path / "study/labelled", exp_name="mine")
    result = json.loads(printed_by(capsys, "eval", tmp_path / "study", *levels, "--json"))
    names = [group["name"] for group in result["groups"]]
    assert [len(group["runs"]) for group in result["groups"]] == [2, 1, 1, 1] and len(set(names)) == 4
    assert "score=by_entropy" in names[2] and names[3] == "mine"
    assert printed_by(capsys, "eval", tmp_path / "study/labelled", *levels).startswith("mine")


def test_seeds_are_pooled_with_a_row_for_each_level_and_episode(trained_run, levels, tmp_path, capsys):
    runs = [trained_run, copy_run(trained_run, tmp_path / "other", seed=1)]
    (group,) = json.loads(printed_by(capsys, "eval", *runs, *levels, "--json", "--rows", tmp_path / "a.jsonl"))[
        "groups"
    ]
    rows = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    assert len({(row["run"], row["level"], row["episode"]) for row in rows}) == len(rows) == 2 * 2 * 5
    rates = [np.mean([row["is_success"] for row in rows if row["level"] == name]) for name in ("open", "shut")]
    assert [level["solve_rate"] for level in group["levels"]] == pytest.approx(rates) and rates[0] > 0 == rates[1]
    assert all(part in printed_by(capsys, "eval", *runs, *levels) for part in ("(n=2)", "IQM", "95%", "shut"))


def rows_of(capsys, *words):
    groups = json.loads(printed_by(capsys, "eval", *words, "--json"))["groups"]
    return {group["name"]: len(group["runs"]) for group in groups}


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({"seed": 1, "total_steps": 300, "exp_name": "brief"}, "brief total-steps=300"),
        ({"seed": 1, "curve": [(10, 0)]}, "stopped-at=10"),
        ({}, "repeat=2"),
    ],
)
def test_what_sets_a_run_apart_is_in_the_name_of_its_row(change, mark, trained_run, levels, tmp_path, capsys):
    runs = [copy_run(trained_run, tmp_path / "a"), copy_run(trained_run, tmp_path / "b", **change)]
    rows = rows_of(capsys, *runs, *levels)
    assert [name.endswith(mark) for name in rows] == [False, True] and rows == rows_of(capsys, *runs[::-1], *levels)


def with_arguments(run, folder, *changes):
    own = json.loads((run / "config.json").read_text())["args"]["env_kwargs"]
    return [copy_run(run, folder / str(n), env_kwargs=own | change) for n, change in enumerate(changes)]


def test_different_rules_are_refused_with_a_flag_that_settles_them(trained_run, levels, tmp_path, capsys):
    runs = with_arguments(trained_run, tmp_path, {}, {"see_through_walls": False})
    message = refusal(capsys, "eval", *runs, *levels)
    assert "see_through_walls=true against false" in message
    assert message == refusal(capsys, "eval", *runs[::-1], *levels)
    assert len(rows_of(capsys, *runs, *levels, *shlex.split(message.partition("as with ")[2]))) == 2


@pytest.mark.parametrize("change", [{"n_walls": 9}, {"max_steps": 99}, {"see_through_walls": True}])
def test_runs_that_differ_only_in_their_training_are_compared(change, trained_run, levels, tmp_path, capsys):
    runs = with_arguments(trained_run, tmp_path, {}, change)
    first, second = json.loads(printed_by(capsys, "eval", *runs, *levels, "--json"))["runs"]
    assert first["levels"] == second["levels"]


def test_the_worst_case_is_not_drawn_from_different_generators(trained_run, tmp_path, capsys):
    runs = with_arguments(trained_run, tmp_path, {}, {"n_walls": 9})
    assert """--env-kwargs '{"n_walls":4}'""" in refusal(capsys, "eval", *runs, "--worst", 0.1)


def test_no_run_chooses_the_suite_for_the_others(tmp_path, capsys):
    runs = with_arguments(ROOT / "tests/released/poet-v1", tmp_path, {"max_roughness": 1}, {"max_roughness": 2})
    assert "different levels (max_roughness=1 against 2)" in refusal(capsys, "eval", *runs)


def test_intact_agents_are_scored_whatever_else_the_folder_holds(trained_run, levels, tmp_path, capsys):
    runs = [copy_run(trained_run, tmp_path / f"study/{seed}", seed=seed) for seed in range(4)]
    (runs[0] / "metrics.jsonl").write_bytes(b'[1]\n{"step": "x"}\n\xff\n{"step": 1, "sec')
    (runs[2] / "policy.safetensors").unlink()
    (runs[3] / "config.json").write_text('{"theme": "dark"}')
    main(list(map(str, ["eval", tmp_path / "study", *levels, "--json"])))
    printed = capsys.readouterr()
    assert [run["run"] for run in json.loads(printed.out)["runs"]] == list(map(str, runs[:2]))
    assert all(f"left out {run}" in printed.err for run in runs[2:])


def test_runs_of_different_environments_are_not_ranked_together(trained_run, capsys):
    assert "oel/Walker-v0" in refusal(capsys, "eval", trained_run, ROOT / "tests/released/poet-v1")


def test_worst_gives_what_the_library_does(trained_run, capsys):
    flags = ["--worst", 0.1, "--candidates", 30, "--episodes", 2, "--env-kwargs", '{"max_steps": 12}']
    result = json.loads(printed_by(capsys, "eval", trained_run, *flags, "--json"))
    options = {"levels": 30, "episodes": 2, "env_kwargs": {"size": 5, "n_walls": 4, "max_steps": 12}}
    worst = oel_envs.worst_case(oel_envs.load_policy(trained_run), "oel/Maze-v0", 0.1, **options)
    assert [oel_envs.level_from_dict(row["level"]) for row in result["levels"]] == list(worst.levels)
    assert result["candidates"]["solve_rate"] == worst.candidates.successes.mean() > 0
    assert "worst 3 of 30 levels" in printed_by(capsys, "eval", trained_run, *flags)


def test_levels_may_name_a_suite_unless_a_folder_has_that_name(trained_run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--levels", "validation", "--episodes", 1, "--env-kwargs", '{"max_steps": 1}', "--json"]
    rows = json.loads(printed_by(capsys, "eval", trained_run, *flags))["levels"]
    assert [row["level_id"] for row in rows] == [
        level.id for level in oel_envs.MazeSpace().suite("validation").values()
    ]
    oel_envs.save_levels("validation", [CORRIDOR])
    rows = json.loads(printed_by(capsys, "eval", trained_run, *flags))["levels"]
    assert [row["level_id"] for row in rows] == [CORRIDOR.id]


def test_a_sweep_ends_with_a_ranked_table(study, capsys, monkeypatch):
    runs = sorted(study.glob("*/*"))
    monkeypatch.setattr(sweep, "sweep_from_flags", lambda _: SimpleNamespace(finished=runs[:-1], failed=runs[-1:]))
    monkeypatch.setattr(SavedRun, "levels", lambda _, levels, suite: {"validation": {"open": CORRIDOR}}[suite])
    with pytest.raises(SystemExit, match="1"):
        main(["sweep", "paired"])
    assert re.findall(r"rate=(\S+)", capsys.readouterr().out) == ["0.6", "0.25", "0.2"]
