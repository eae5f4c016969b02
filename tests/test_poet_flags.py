"""POET's flags and presets."""

import json
import shutil
from functools import partial
from types import SimpleNamespace

import pytest
from flags import misleading_flags, own_fields
from helpers import ROOT, TINY_POET, metrics_of, refusal
from oel_trainers import poet
from poet_parts import Climber

from oel_envs.cli import main
from oel_envs.runs.arguments import parse_args, resolve_args

OF_SOLVERS = {
    "solver_steps": "--solver-steps 2",
    "hidden_size": "--hidden-size 5",
    "learning_rate": "--learning-rate 0.1",
    "population": "--population 6",
    "noise": "--noise 0.3",
    "weight_penalty": "--weight-penalty 9",
    "action_noise": "--action-noise 0.5",
    "patience": "--patience 1",
    "ppo_learning_rate": "--ppo-learning-rate 0.1",
    "band": "--band 1",
    "careful": "--careful",
    "ppo_envs": "--num-envs 3",
    "update_every": "--num-steps 3",
    "ppo_rollouts": "--ppo-rollouts 2",
    "ppo_epochs": "--update-epochs 3",
    "minibatches": "--num-minibatches 2",
    "ppo_weight_decay": "--ppo-weight-decay 1",
    "discount": "--gamma 0.5",
    "gae_lambda": "--gae-lambda 0.5",
    "entropy": "--ent-coef 1",
    "value_weight": "--vf-coef 1",
    "clip_range": "--clip-coef 0",
    "max_grad_norm": "--max-grad-norm 0.001",
    "reward_floor": "--reward-floor -1",
    "warm_up": "--warm-up 1",
    "action_repeat": "--action-repeat 2",
    "memory": "--memory lstm",
    "encoder": "--encoder poet_parts:Encoder",
    "network": "--network poet_parts:Pushing",
}
OF_THE_POPULATION = {
    "iterations": "--iterations 2",
    "reproduce_every": "--reproduce-every 2",
    "parent_score": "--parent-score -99",
    "parents": "--parents newest",
    "retire_after": "--retire-after 1",
    "revive_after": "--revive-after 1",
    "children": "--children 2",
    "admitted": "--admitted 2",
    "mutations": "--mutations 1",
    "harden": "--harden",
    "keep_seed": "--keep-seed",
    "min_score": "--min-score -99",
    "max_score": "--max-score -0.5",
    "min_regret": "--min-regret 999",
    "novelty": "--novelty pata-ec",
    "capacity": "--capacity 1",
    "finish_score": "--finish-score 99",
    "transfer": "--transfer one-shot",
    "transfer_every": "--transfer-every 99",
    "score_episodes": "--score-episodes 3",
    "confirm_episodes": "--confirm-episodes 3",
    "rest_when_solved": "--no-rest-when-solved",
}
SLIDER = "--env-id slider:Slider-v0 --score-episodes 1 --confirm-episodes 1 --hidden-size 4 "
SOLVERS = {"es": "--solver es --population 4", "ppo": "--ppo-envs 2 --update-every 4 --ppo-rollouts 1"}


def test_every_flag_is_swept():
    assert own_fields(poet) == {*OF_SOLVERS, *OF_THE_POPULATION, "solver", "validator"}


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_flag_of_the_solvers_works_or_says_that_it_does_not(solver):
    flags = f"{SLIDER} {SOLVERS[solver]} --iterations 2 --parent-score -9999"
    assert not misleading_flags(poet, flags.split(), OF_SOLVERS)


@pytest.mark.parametrize("validator", ["score-range", "solvability", "regret"])
def test_each_flag_of_the_population_works_or_says_that_it_does_not(validator):
    flags = "--env-id poet_parts:Ladder-v0 --iterations 16 --reproduce-every 1 --children 8 --capacity 3"
    flags += f" --transfer-every 1 --parent-score -0.01 --score-episodes 2 --confirm-episodes 2 --validator {validator}"
    changes = dict(OF_THE_POPULATION)
    if validator == "solvability":  # They still bound ANNECS, so their warning speaks only of admission.
        del changes["min_score"], changes["max_score"]
        del changes["finish_score"]  # Here the oldest pair is always solved, so it retires either way.
    trainer = SimpleNamespace(Args=poet.Args, train=partial(poet.train, solver=Climber))
    assert not misleading_flags(trainer, flags.split(), changes)


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--gamma 0.9", "--discount has no effect in a lineage's first 5 steps"),
        ("--learning-rate 0.1 --ppo-learning-rate 0.2", "--learning-rate has no effect with --solver ppo"),
        ("--env-id oel/Maze-v0 --action-noise 0.1", "--action-noise has no effect"),
        ("--reproduce-every 0", "--children, --min-score, --parent-score, --capacity, --transfer-every have no effect"),
        ("--validator solvability", "--min-score has no effect on admission"),
        ("--careful --ent-coef 0", "--entropy has no effect while PPO is careful"),
        ("--transfer none", "--transfer-every has no effect"),
    ],
)
def test_a_flag_that_another_setting_disables_says_so(tmp_path, capsys, flags, warning):
    tiny = [*TINY_POET, "--env-kwargs", '{"max_steps": 2}', "--iterations", "1", "--run-dir", str(tmp_path)]
    main(["train", "poet", *tiny, *flags.split()])
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [
        *("--population 7", "--max-score -5", "--noise 0", "--capacity 0", "--solver es --action-noise nan"),
        *("--discount 2", "--iterations 0", "--encoder poet_parts:Aim", "--network poet_parts:Encoder"),
        *(f"--{name} 1000000000" for name in ("population", "ppo-envs", "children", "mutations", "score-episodes")),
        "--solver es --hidden-size 4000 --population 512",
    ],
)
def test_bad_flags_are_named_before_anything_is_written(tmp_path, capsys, flags):
    error = refusal(capsys, "train", "poet", "--run-dir", tmp_path / "run", "--workers", 1, *flags.split())
    assert flags.split()[-2][2:] in error.replace("_", "-") and not (tmp_path / "run").exists()


# From the launch scripts and defaults of uber-research/poet: branch original_poet, and master at 8669a17.
PUBLISHED = {
    "iterations": (50_000, 60_000),
    "reproduce_every": (200, 150),
    "transfer_every": (25, 25),
    "capacity": (25, 40),
    "parent_score": (200, 200),
    "min_score": (25, 25),
    "max_score": (340, 340),
    "children": (8, 8),
    "admitted": (1, 1),
    "mutations": (1, 1),
    "keep_seed": (False, False),
    "novelty": ("encoding", "pata-ec"),
    "transfer": ("one-shot", "promising"),
    "solver": ("es", "es"),
    "solver_steps": (1, 1),
    "population": (512, 512),
    "learning_rate": (0.01, 0.01),
    "noise": (0.1, 0.1),
    "weight_penalty": (0.01, 0.01),
    "action_noise": (0, 0),
    "score_episodes": (5, 5),
    "env_id": ("oel/Walker-v0", "oel/WalkerCppn-v0"),
    "env_kwargs": ({"max_pit_gap": 8, "max_stair_steps": 0}, {}),
}
NOT_IN_THE_PAPERS = ("retire_after", "revive_after", "rest_when_solved", "patience", "minutes", "total_steps")


@pytest.mark.parametrize(("column", "preset"), enumerate(["paper", "enhanced"]))
def test_presets_have_the_published_values_and_budgets(column, preset):
    args = resolve_args("poet", poet.Args(preset=preset), poet.PRESETS).as_json()
    assert {name: args[name] for name in PUBLISHED} == {name: row[column] for name, row in PUBLISHED.items()}
    assert not any(args[name] for name in NOT_IN_THE_PAPERS)


def test_a_users_budget_replaces_the_presets_and_env_kwargs_are_added_to_its_own():
    flags = ["--preset", "paper", "--minutes", "1", "--env-kwargs", '{"max_steps": 5}']
    args = resolve_args("poet", parse_args(poet.Args, flags), poet.PRESETS)
    assert args.iterations is None and args.env_arguments() == PUBLISHED["env_kwargs"][0] | {"max_steps": 5}


@pytest.mark.parametrize("name", ["poet-v1", "poet-ppo-v1"])
def test_a_stored_run_resumes_with_the_settings_that_it_had(tmp_path, name):
    run_dir = shutil.copytree(ROOT / "tests/released" / name, tmp_path / "run")
    before = json.loads((run_dir / "config.json").read_text())["args"]
    steps = metrics_of(run_dir)[-1]["step"] + 1
    main(
        [
            "train",
            "poet",
            "--run-dir",
            str(run_dir),
            *f"--resume --total-steps {steps} --workers 1 --no-progress".split(),
        ]
    )
    after = json.loads((run_dir / "config.json").read_text())["args"]
    assert {name: after[name] for name in before} == before | {"total_steps": steps}
    assert [after[name] for name in ("keep_seed", "retire_after", "confirm_episodes")] == [False, 0, 0]
    assert [after[name] for name in ("update_every", "minibatches", "value_weight")] == [32, 4, 8]
