"""POET's flags and presets."""

import json
import shlex
import shutil
from functools import partial
from types import SimpleNamespace

import pytest
from flags import misleading_flags, own_fields
from helpers import ROOT, metrics_of, refusal
from oel_trainers import poet
from poet_parts import Climber

import oel_envs
from oel_envs.cli import main
from oel_envs.runs import StudentArgs, parse_args, resolve_args

OF_SOLVERS = {
    "solver_steps": "--solver-steps 3",
    "hidden_size": "--hidden-size 5",
    "learning_rate": "--learning-rate 0.1",
    "population": "--population 6",
    "noise": "--noise 0.3",
    "weight_penalty": "--weight-penalty 9",
    "action_noise": "--action-noise 0.5",
    "band": "--band 0.25",
    "careful": "--careful",
    "ppo_envs": "--num-envs 3",
    "update_every": "--num-steps 3",
    "ppo_rollouts": "--ppo-rollouts 2",
    "epochs": "--update-epochs 2",
    "minibatches": "--num-minibatches 2",
    "weight_decay": "--weight-decay 1",
    "discount": "--gamma 0.5",
    "gae_lambda": "--gae-lambda 0.5",
    "entropy": "--ent-coef 1",
    "value_weight": "--vf-coef 1",
    "clip_range": "--clip-coef 0.00001",
    "max_grad_norm": "--max-grad-norm 0.001",
    "reward_floor": "--reward-floor -1",
    "anneal_share": "--anneal-share 1",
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
    "archive": "--archive 1",
    "capacity": "--capacity 1",
    "transfer": "--transfer one-shot",
    "transfer_every": "--transfer-every 99",
    "score_episodes": "--score-episodes 3",
    "trial_episodes": "--trial-episodes 1",
    "confirm_episodes": "--confirm-episodes 3",
    "rest_when_solved": "--no-rest-when-solved",
    "learners": "--learners 1",
    "lead": "--lead 2",
}
SLIDER = "--env-id slider:Slider-v0 --score-episodes 1 --confirm-episodes 1 --hidden-size 4 "
SOLVERS = {"es": "--solver es --population 4", "ppo": "--ppo-envs 2 --update-every 4 --ppo-rollouts 3"}


def resolved(flags):
    return resolve_args("poet", parse_args(poet.Args, shlex.split(flags)))


def test_every_flag_is_swept():
    followed_by_hand = "retire_after", "finish_score"  # In test_poet.py.
    own = own_fields(poet) - StudentArgs.__dataclass_fields__.keys()
    assert own - {*OF_SOLVERS, *OF_THE_POPULATION} == {"solver", "validator", *followed_by_hand}


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_flag_of_the_solvers_works_or_says_that_it_does_not(solver):
    flags = f"{SLIDER} {SOLVERS[solver]} --iterations 2 --parent-score -9999 --lead 0 --validate-every 0"
    assert not misleading_flags(poet, flags.split(), OF_SOLVERS)


@pytest.mark.parametrize("validator", ["score-range", "solvability", "regret"])
def test_each_flag_of_the_population_works_or_says_that_it_does_not(validator):
    flags = "--env-id poet_parts:Ladder-v0 --iterations 16 --reproduce-every 1 --children 8 --capacity 3"
    flags += f" --transfer-every 1 --parent-score -0.01 --score-episodes 2 --confirm-episodes 2 --validator {validator}"
    flags += " --lead 0 --validate-every 0"
    changes = dict(OF_THE_POPULATION)
    if validator == "solvability":  # Then they only bound ANNECS.
        del changes["min_score"], changes["max_score"]
    trainer = SimpleNamespace(Args=poet.Args, train=partial(poet.train, solver=Climber))
    assert not misleading_flags(trainer, flags.split(), changes)


@pytest.mark.parametrize(
    "flags",
    [
        "--solver es --discount 0.9",
        "--population 8",
        "--env-id oel/Maze-v0 --action-noise 0.1",
        "--reproduce-every 0 --children 3",
        "--min-regret 1",
        "--transfer none --transfer-every 2",
        "--transfer none --lead 2",
        "--env-id oel/WalkerCppn-v0 --harden",
        "--env-id oel/Maze-v0 --keep-seed",
    ],
)
def test_a_flag_that_another_setting_disables_is_refused(tmp_path, capsys, flags):
    flag = [word for word in flags.split() if word.startswith("--")][-1]
    error = refusal(capsys, "train", "poet", "--run-dir", tmp_path, "--iterations", 1, *flags.split())
    assert f"{flag} has no effect" in error


@pytest.mark.parametrize(
    ("flags", "method"),
    [
        ("", "mini-poet+ppo"),
        ("--preset paper", "poet"),
        ("--preset paper --solver ppo", "poet+ppo"),
        ("--preset paper --revive-after 5", "mini-poet"),
        ("--preset paper --transfer none", "mini-poet"),
        ("--preset paper --lead 2", "mini-poet"),
        ("--preset enhanced", "enhanced-poet"),
        ("--preset enhanced --trial-episodes 3", "mini-enhanced-poet"),
        ("--preset open-ended", "mini-enhanced-poet+ppo"),
        ("--preset climb", "climb+ppo"),
        ("--preset pinsky --env-id oel/Maze-v0", "pinsky+ppo"),
    ],
)
def test_only_a_papers_algorithm_carries_its_name(flags, method):
    assert resolved(flags + " --iterations 1").method == method


def test_ppo_is_the_student_that_the_environment_recommends():
    args, recommended = resolved("--iterations 1").as_json(), oel_envs.levels.inspect_env("oel/Walker-v0").recommended
    assert len(shared := args.keys() & recommended.keys()) > 10
    assert all(args[name] == recommended[name] for name in shared)


def test_released_spellings_set_the_students_flags():
    args = resolved("--ppo-learning-rate 0.5 --ppo-epochs 7 --ppo-weight-decay 0.25 --hidden-size 9 --iterations 1")
    assert (args.learning_rate, args.epochs, args.weight_decay, args.memory_size, args.head_size) == (
        0.5,
        7,
        0.25,
        9,
        9,
    )


@pytest.mark.parametrize(
    "flags",
    [
        *(
            "--solver es --population 7",
            "--min-score 0 --max-score -5",
            "--solver es --noise 0",
            "--capacity 0",
            "--solver es --action-noise nan",
        ),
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
NOT_IN_THE_PAPERS = ("retire_after", "revive_after", "rest_when_solved", "archive", "trial_episodes", "minutes")
NOT_IN_THE_PAPERS += ("learners", "lead")


@pytest.mark.parametrize(("column", "preset"), [(0, "paper"), (1, "enhanced")])
def test_presets_have_the_published_values_and_budgets(column, preset):
    args = resolve_args("poet", poet.Args(preset=preset)).as_json()
    assert {name: args[name] for name in PUBLISHED} == {name: row[column] for name, row in PUBLISHED.items()}
    assert not any(args[name] for name in NOT_IN_THE_PAPERS)


def test_a_users_budget_replaces_the_presets_and_env_kwargs_are_added_to_its_own():
    flags = ["--preset", "paper", "--minutes", "1", "--env-kwargs", '{"max_steps": 5}']
    args = resolve_args("poet", parse_args(poet.Args, flags))
    assert args.iterations is None and args.env_arguments() == PUBLISHED["env_kwargs"][0] | {"max_steps": 5}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("poet-v1", {"learning_rate": 0.05, "confirm_episodes": 0, "retire_after": 0}),
        ("poet-ppo-v1", {"learning_rate": 0.002, "epochs": 2, "update_every": 32, "band": 0, "careful": False}),
        ("f77225f/poet-es", {"learning_rate": 0.01, "solver_steps": 1, "novelty": "pata-ec"}),
        ("f77225f/poet-ppo", {"weight_decay": 0.03, "head_size": 8, "one_hot": False, "sees_last_action": False}),
        ("f77225f/poet-climb", {"harden": True, "careful": True, "action_repeat": 3, "trial_episodes": 0}),
    ],
)
def test_a_stored_run_resumes_with_the_settings_that_it_had(tmp_path, name, meant):
    run_dir = shutil.copytree(ROOT / "tests/released" / name, tmp_path / "run")
    before = metrics_of(run_dir)
    more = f"--resume --iterations {len(before) + 2} --workers 1 --no-progress"
    main(["train", "poet", "--run-dir", str(run_dir), *more.split()])
    assert json.loads((run_dir / "config.json").read_text())["args"].items() >= (meant | {"lead": 0}).items()
    assert metrics_of(run_dir)[:-2] == before
