import json

import numpy as np
import pytest
from helpers import TINY_RUN, metrics_of
from oel_trainers import paired

import oel_envs
from oel_envs.cli import main
from oel_envs.curricula import Outcome
from oel_envs.runs import resolve_args


def train(run_dir, *flags):
    main(["train", "paired", "--run-dir", str(run_dir), "--total-steps", "900", "--validate-every", "0", *flags])
    return metrics_of(run_dir)


def test_payoffs_match_hand_calculations():
    returns = [[1.0, 0.5], [0.25, 0.75]]
    assert paired.paired_regret(returns) == 0
    assert paired.flexible_regret(returns) == paired.flexible_regret(returns[::-1]) == 0.5
    assert paired.population_regret([*returns, [0.25]]) == 0.5
    assert paired.minimax_payoff(returns) == -0.75


def test_a_shortfall_is_paid_only_on_levels_that_were_won():
    slow, quick, never = Outcome(1, 1, 0.25, 0.5), Outcome(9, 0, 0.75, 1.0), Outcome(0, 1, 0.0, 0.0)
    assert paired.shortfalls([slow, quick, never]) == [0.75, 0.25, 0] and paired.shortfalls([]) == []


def test_the_default_is_paired_with_an_antagonist_of_its_own(trained_run):
    protagonist, antagonist = (
        oel_envs.load_policy(trained_run, name).network for name in ("protagonist", "antagonist")
    )
    assert json.loads((trained_run / "config.json").read_text())["method"] == "paired"
    assert (protagonist.heads.weight != antagonist.heads.weight).all()


def test_under_the_planner_nobody_plays_an_unsolvable_level(tmp_path):
    rows = train(tmp_path, *TINY_RUN, "--env-kwargs", '{"size": 4, "n_walls": 9, "max_steps": 16}', "--planner")
    assert {row["levels/solvable"] for row in rows} == {1} and min(row["levels/valid"] for row in rows) < 1


def test_the_log_shows_what_the_builder_does(trained_run):
    assert {
        *("regret", "builder/entropy", "levels/walls", "levels/solvable", "levels/shortest_path"),
        *("validation/solve_rate", "protagonist/updates", "antagonist/return", "iteration"),
    } <= metrics_of(trained_run)[-1].keys()


@pytest.mark.parametrize(
    ("flags", "students"),
    [
        (["--algo", "paired"], 2),
        (["--algo", "flexible"], 2),
        (["--algo", "population", "--students", "4"], 4),
        (["--algo", "minimax"], 1),
        (["--algo", "shortfall"], 1),
        (["--algo", "minimax", "--trail"], 1),
        (["--algo", "random"], 1),
    ],
)
def test_each_variant_trains_and_counts_every_agents_steps(tmp_path, flags, students):
    rows = train(tmp_path, *TINY_RUN, *flags)
    assert rows[0]["step"] == 8 * (6 + students * 16)
    assert sum(name.endswith("/return") for name in rows[0]) == students
    assert ("builder/entropy" in rows[0]) == ("random" not in flags)
    assert oel_envs.load_policy(tmp_path).network.config.trail == ("--trail" in flags)


def test_nobody_plays_when_the_relaxed_builder_leaves_no_level(tmp_path):
    rows = train(tmp_path, *TINY_RUN, "--builder", "relaxed", "--levels", "1")
    blank = [row for row in rows if row["levels/valid"] == 0]
    assert 0 < len(blank) < len(rows)
    assert all(row["regret"] == 0 and "protagonist/return" not in row for row in blank)


def test_flags_override_the_papers_preset_even_with_a_default_value(tmp_path):
    train(tmp_path, "--preset", "paper", *TINY_RUN, "--epochs", "1")
    args = json.loads((tmp_path / "config.json").read_text())["args"]
    assert (args["memory"], args["conv_filters"], args["epochs"], args["total_steps"]) == ("lstm", 16, 1, 900)


@pytest.mark.parametrize(
    ("env_id", "expected"), [("oel/Maze-v0", {"n_walls": 50, "n_actions": 7}), ("oel/Walker-v0", {})]
)
def test_a_presets_environment_arguments_apply_only_to_its_own_environment(env_id, expected):
    assert resolve_args("paired", paired.Args(preset="paper", env_id=env_id)).env_arguments() == expected


def test_it_trains_on_a_users_own_continuous_domain(tmp_path):
    rows = train(tmp_path, "--env-id", "slider:Slider-v0", "--levels", "8", "--validate-every", "9", "--workers", "2")
    assert "levels/target" in rows[-1] and "validation/return" in rows[-1]
    assert 10 <= oel_envs.load_policy(tmp_path).act(np.array([5000.0]))[0] <= 20


@pytest.mark.parametrize("env_id", ["oel/Walker-v0", "oel/WalkerCppn-v0"])
def test_it_trains_on_the_walkers(tmp_path, env_id):
    rows = train(tmp_path, *TINY_RUN, "--env-id", env_id, "--env-kwargs", '{"max_steps": 16}')
    assert rows[-1]["builder/updates"] > 0 and rows[-1]["protagonist/return"] != 0
    assert oel_envs.load_levels(tmp_path / "levels.jsonl")[0].terrain().ground


def test_the_builder_learns_what_it_is_paid_for(tmp_path):
    env_kwargs = '{"size": 4, "n_walls": 6, "max_steps": 32}'
    args = paired.Args(run_dir=tmp_path, env_kwargs=env_kwargs, total_steps=250_000, levels=64, update_every=32)
    args.workers, args.validate_every, args.algo, args.builder_learning_rate = 1, 0, "minimax", 0.01
    rows = metrics_of(paired.train(args))
    assert rows[0]["levels/solvable"] > 0.6 and rows[-1]["levels/solvable"] < 0.2


def test_the_command_that_started_a_run_resumes_it_even_if_its_steps_were_rounded(tmp_path):
    rows = train(tmp_path, *TINY_RUN, "--steps-per-level", "3")
    assert rows[0]["step"] == 8 * (6 + 2 * 8)
    assert train(tmp_path, *TINY_RUN, "--steps-per-level", "3", "--resume") == rows
