"""Five layers make a run's settings, and a run says what it is."""

import dataclasses
import json
import pickle
import re
import signal
import time
from dataclasses import dataclass
from typing import Annotated

import gymnasium as gym
import numpy as np
import pytest
import tally
import tyro
from helpers import TINY_PLR, TINY_RUN, metrics_of, refusal
from oel_trainers import paired, plr

import oel_envs
from oel_envs import InputError
from oel_envs.cli import main
from oel_envs.runs import Range, RunArgs, UnusedFlagsError, When, resolve_args
from oel_envs.runs.settings.resolving import resolve

MAZE = TINY_RUN[:2]


@dataclass(kw_only=True)
class Layered(RunArgs):
    a: int = 0
    b: int = 0
    c: int = 0
    d: int = 0
    e: Annotated[int, Range(0, 9), When(a=0)] = 0
    double: int | None = None

    def defaults(self, env):
        return super().defaults(env) | {"double": 2 * self.e}

    def recommended(self, env):
        return dict.fromkeys("bcde", 1)


class Idle(oel_envs.LevelEnv):
    def __init__(self, seconds=0.0, recommended=None, **kwargs):
        super().__init__(oel_envs.ParameterSpace(x=(0, 1)), max_steps=256, **kwargs)
        self.observation_space, self.action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
        self.seconds, self.recommended = seconds, recommended or {}

    def start(self, level):
        return np.zeros(1, np.float32)

    def advance(self, action):
        time.sleep(self.seconds)
        return np.zeros(1, np.float32), 0.0, False, False


gym.register("Idle-v0", Idle)


def test_each_layer_overrides_those_before_it():
    args = resolve(Layered, object(), dict.fromkeys("cde", 2), dict.fromkeys("de", 3), {"e": 4})
    assert [getattr(args, name) for name in "abcde"] == [0, 1, 2, 3, 4]
    assert [args.layers[name] for name in "abcde"] == ["default", "environment", "preset", "stored", "given"]


def test_a_default_follows_the_other_settings_unless_it_is_given():
    doubles = [
        resolve(Layered, object(), {}, {}, {"e": 4} | more).double for more in ({}, {"double": None}, {"double": 1})
    ]
    assert doubles == [8, 8, 1]


def test_a_presets_table_applies_where_its_setting_has_the_value():
    preset = {"a": 1, "when": {"a": {"1": {"b": 5}, "2": {"b": 6}}}}
    assert [resolve(Layered, None, preset, {}, given).b for given in ({}, {"a": 2}, {"a": 3})] == [5, 6, 0]


@pytest.mark.parametrize("value", [10, -1, 1.5, True, None, float("nan")])
def test_a_value_outside_its_fields_range_is_refused(value):
    with pytest.raises(InputError, match="--e must be a whole number from 0 to 9"):
        resolve_args("any", Layered(e=value))


def test_a_flag_without_effect_is_refused_by_name():
    with pytest.raises(UnusedFlagsError, match="--e has no effect except with --a 0") as caught:
        resolve_args("any", Layered(a=1, e=2))
    assert caught.value.names == ("e",)


@pytest.mark.parametrize("off", [{"planner": False}, {"trail": False}, {"replay_share": 0.0}, {"solvable_only": False}])
def test_turning_off_what_is_off_is_no_error(off):
    assert resolve_args("plr", plr.Args(algo="dr", env_id="Idle-v0", total_steps=1, **off)).method == "dr"


def test_a_default_that_is_passed_or_assigned_beats_a_preset():
    def discount(args):
        return resolve_args("plr", args, {"short": {"discount": 0.9}}).discount

    assigned, named = plr.Args(preset="short", total_steps=1), plr.Args(preset="short", total_steps=1, discount=0.995)
    assert discount(assigned) == discount(tyro.cli(plr.Args, args=["--preset", "short", "--total-steps", "1"])) == 0.9
    assert discount(dataclasses.replace(assigned, discount=0.5)) == 0.5
    assigned.discount = 0.995
    copies = dataclasses.replace(named, seed=1), pickle.loads(pickle.dumps(named)), plr.Args(**vars(named))
    assert {discount(args) for args in (assigned, named, *copies)} == {0.995}


@pytest.mark.parametrize("preset", ["laptop", "paper"])
@pytest.mark.parametrize("env_id", ["oel/Maze-v0", "oel/Minigrid-v0"])
def test_settings_do_not_depend_on_how_an_id_is_spelled(preset, env_id):
    plain, prefixed = (
        resolve_args("plr", plr.Args(env_id=name, preset=preset, total_steps=10**6)).as_json() | {"env_id": None}
        for name in (env_id, f"oel_envs:{env_id}")
    )
    assert plain == prefixed


@pytest.mark.parametrize("trainer", [plr, paired])
def test_an_environment_recommends_the_student_for_every_method(trainer):
    kwargs = {"recommended": {"memory_size": 7, "discount": 0.5}}
    for algo in trainer.Args.__annotations__["algo"].__args__:
        args = resolve_args("any", trainer.Args(env_id="Idle-v0", env_kwargs=kwargs, algo=algo, total_steps=1))
        assert (args.memory_size, args.discount, args.layers["discount"]) == (7, 0.5, "environment")


@pytest.mark.parametrize("name", ["edit_share", "planner", "trail", "seed"])
def test_an_environment_may_recommend_nothing_else(name):
    with pytest.raises(InputError, match=f"recommends '{name}'"):
        resolve_args("plr", plr.Args(env_id="Idle-v0", env_kwargs={"recommended": {name: 1}}, total_steps=1))


def test_under_minutes_an_iteration_is_sized_to_the_environments_rate(monkeypatch):
    def iteration(rate):
        monkeypatch.setattr("oel_envs.runs.settings.student_arguments.steps_per_second", lambda args: rate)
        args = resolve_args("plr", plr.Args(env_id="Idle-v0", minutes=1))
        return args.levels * args.steps_played

    assert iteration(100) <= 300 and 1500 <= iteration(1000) <= 3000 and iteration(10**6) == 64 * 256


def test_the_configuration_records_each_values_layer_also_after_a_resume(tmp_path):
    flags = ["train", "plr", "--run-dir", str(tmp_path), "--workers", "1"]
    main([*flags, *TINY_PLR, *MAZE, "--total-steps", "1"])
    main([*flags, "--resume", "--total-steps", "200"])
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["layers"].keys() == config["args"].keys()
    assert [config["layers"][name] for name in ("levels", "one_hot", "algo")] == ["given", "environment", "default"]
    assert config["budgets"] == [{"total_steps": 1, "minutes": None, "until_step": 128}]


def test_resuming_with_a_budget_that_is_spent_is_refused(tmp_path, capsys):
    main(["train", "plr", "--run-dir", str(tmp_path), *TINY_PLR, *MAZE, "--total-steps", "200"])
    error = refusal(capsys, "train", "plr", "--run-dir", tmp_path, "--resume", "--total-steps", 64, "--workers", 1)
    assert "has taken 256 steps" in error and "larger" in error


@pytest.mark.parametrize(
    ("flags", "method", "learner"),
    [("", "blend", "compiled"), ("--algo random --planner --trail --no-compiled", "dr+planner+trail", "plain PyTorch")],
)
def test_a_runs_first_lines_say_what_it_is(tmp_path, capsys, flags, method, learner):
    main(["train", "plr", "--run-dir", str(tmp_path), *TINY_PLR, *MAZE, "--total-steps", "1000", *flags.split()])
    said = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert said["environment"].startswith("oel/Maze-v0") and said["learner"].startswith(learner)
    assert (said["method"], said["budget"], said["folder"]) == (method, "1,000 steps", str(tmp_path))
    assert json.loads((tmp_path / "config.json").read_text())["method"] == method


def test_a_run_logs_held_out_scores_throughout_and_prints_the_last(tmp_path, capsys):
    plr.train(
        plr.Args(run_dir=tmp_path, env_kwargs={"max_steps": 8}, levels=2, update_every=8, total_steps=80, workers=1)
    )
    rows = metrics_of(tmp_path)
    assert len(rows) == 5 and all("validation/return" in row for row in rows)
    assert f"solve rate {rows[-1]['validation/solve_rate']:.2f}" in capsys.readouterr().out.splitlines()[-1]


def test_ctrl_c_does_not_wait_for_a_long_iteration(tmp_path, monkeypatch, capsys):
    def gain(iteration):
        if iteration == 1:
            signal.raise_signal(signal.SIGINT)
            time.sleep(600)
        return 1

    monkeypatch.setattr("oel_envs.runs.run.PATIENCE_SECONDS", 0)
    with pytest.raises(SystemExit) as stop:
        tally.train(tally.Args(run_dir=tmp_path, total_steps=9, progress=False), gain)
    assert stop.value.code == 130 and "Saved at step 1." in capsys.readouterr().err


def test_the_bar_moves_within_an_iteration(tmp_path, monkeypatch, capsys):
    def gain(iteration):
        while len(set(re.findall(r"([\d.]+)%", "".join(shown))) - {"100.0"}) < 2 and len(shown) < 3000:
            shown.append(capsys.readouterr().err)
            time.sleep(0.01)
        return 1

    shown = []
    monkeypatch.setattr("oel_envs.runs.display._TICK_SECONDS", 0.01)
    tally.train(tally.Args(run_dir=tmp_path, total_steps=1), gain)
    assert len(shown) < 3000


@pytest.mark.parametrize("trainer", ["plr", "paired", "poet", "erl"])
def test_help_is_grouped_and_describes_every_flag(capsys, trainer):
    with pytest.raises(SystemExit):
        main(["train", trainer, "--help"])
    text = capsys.readouterr().out
    assert len(re.findall(r"^\S.*:$", text, re.MULTILINE)) >= 3 and text.index("The method:") < text.index("The run:")
    assert len(re.findall(r"^  --", text, re.MULTILINE)) == len(re.findall(r"^  --.*\n {6}\S", text, re.MULTILINE)) > 30


@pytest.mark.parametrize(("trainer", "agent"), [("plr", None), ("paired", "antagonist")])
def test_a_run_starts_from_another_agent_with_its_shape_and_a_small_rate(tmp_path, trainer, agent):
    flags = "--total-steps 1 --levels 2 --steps-per-level 8 --update-every 8 --validate-every 0 --workers 1"
    main(
        [
            "train",
            trainer,
            "--run-dir",
            str(tmp_path),
            "--init-from",
            "pretrained:minigrid",
            "--env-id",
            "oel/Minigrid-v0",
            *flags.split(),
        ]
    )
    before, after = oel_envs.load_policy("pretrained:minigrid").network, oel_envs.load_policy(tmp_path, agent).network
    assert 0 < (after.heads.weight - before.heads.weight).abs().max() < 0.05 < before.heads.weight.std()
    assert json.loads((tmp_path / "config.json").read_text())["args"]["learning_rate"] == pytest.approx(0.001)
    main(["train", trainer, "--run-dir", str(tmp_path), "--resume", "--total-steps", "500", "--workers", "1"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("pretrained:minigrid --env-id oel/Minigrid-v0 --memory-size 5", "has --memory-size 64, not 5"),
        ("pretrained:minigrid", "the agent's actions"),
        ("pretrained:hard-hopper", "not trained by PPO"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "train", "plr", "--run-dir", tmp_path / "run", "--init-from", *flags.split())
