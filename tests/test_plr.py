import json

import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, TINY_PLR, assert_same, metrics_of, refusal
from oel_trainers import plr

import oel_envs
from oel_envs.agents import Visit
from oel_envs.cli import main
from oel_envs.curricula import LevelBuffer
from oel_envs.levels import inspect_env

MAZE = '{"size": 5, "n_walls": 8, "max_steps": 16}'


def prepared(**settings):
    args = plr.Args(env_kwargs=MAZE, update_every=8, minibatches=2, **settings)
    task = inspect_env(args.env_id, **args.env_arguments())
    plr.complete_arguments(args, task)
    return args, args.make_student(task, 0), task.level_space


def train(run_dir, *flags):
    main(["train", "plr", "--run-dir", str(run_dir), "--env-kwargs", MAZE, *TINY_PLR, *flags])
    return metrics_of(run_dir)


@pytest.mark.parametrize(
    ("algo", "first_steps", "first_updates"),
    [("blend", 128, 4), ("dr", 128, 4), ("plr", 128, 4), ("robust-plr", 128, 0), ("accel", 128, 0), ("sfl", 640, 4)],
)
def test_each_algorithm_counts_all_its_steps_and_only_its_updates(tmp_path, algo, first_steps, first_updates):
    rows = train(tmp_path, "--algo", algo, "--total-steps", "900")
    assert (rows[0]["step"], rows[0]["student/updates"]) == (first_steps, first_updates)
    assert rows[1]["student/updates"] == first_updates + 4
    assert rows[-1]["buffer/size"] == {"dr": 0, "sfl": 2}.get(algo, 12)


def test_levels_that_are_only_scored_leave_no_trace_in_the_student():
    args, student, space = prepared(algo="robust-plr")
    before, rng = student.state(), np.random.default_rng(0)
    after, outcomes, _ = plr.train_copy(args, student, space, [], [None] * 4, "totals", 1.0, rng)
    assert_same(after, before)
    assert len(outcomes) == 4 and any(outcome.mean_value for outcome in outcomes)


def test_every_outcome_is_credited_to_its_own_level_and_ignores_the_unfinished_episode():
    _, student, _ = prepared()
    student.network.policy_head.bias.data[2] = 99  # Always forward.
    student.network.value_head.weight.data[:], student.network.value_head.bias.data[:] = 0, 0.5
    envs = oel_envs.make_vec("oel/Maze-v0", 2, "Disabled", max_steps=5)
    visit = Visit(student, envs, [CORRIDOR, BLOCKED], np.random.default_rng(0))
    visit.collect(7)
    won, lost = visit.outcomes()
    assert (won.level, lost.level) == (CORRIDOR, BLOCKED) and not hasattr(won, "rollout")
    last, first = 0.64 - 0.5, (0.995 - 1) * 0.5 + 0.995 * 0.97 * (0.64 - 0.5)
    assert won == pytest.approx((3, 0, 0.64, 0.64, 0.5, (first + last) / 2))
    assert lost == pytest.approx((0, 1, 0, 0, 0.5, 0))


def test_accel_edits_each_of_the_replayed_levels():
    args, _, space = prepared(algo="accel", levels=400, edit_share=0.5)
    buffer, levels = LevelBuffer(temperature=0.001, staleness=0), [space.sample() for _ in range(6)]
    buffer.update(levels, [0, 7, 0, 7, 0, 7])
    replayed, parents = plr.choose(args, buffer, np.random.default_rng(0))
    assert len(replayed) == 200 and parents.count(None) == 100
    assert set(replayed) == set(parents) - {None} == set(levels[1::2])


def test_the_planner_only_filters():
    def paths(**settings):
        args, _, space = prepared(**settings)
        rng = np.random.default_rng(0)
        return np.array([plr.new_level(args, space, None, rng).shortest_path() or 0 for _ in range(200)])

    plain, solvable, preferred = paths(candidates=1, solvable_only=False), paths(candidates=1), paths(candidates=12)
    assert plain.min() == 0 < solvable.min() and preferred.mean() > solvable.mean() + 1


def test_merging_extrapolates_weights_and_averages_statistics():
    _, student, _ = prepared()
    before = student.state()
    copies = [
        before | {"network": {name: array + shift for name, array in before["network"].items()}} for shift in (1, 3)
    ]
    plr.merge_shards(student, copies, 1.5)
    after = student.state()["network"]
    np.testing.assert_allclose(after["heads.bias"], before["network"]["heads.bias"] + 3)
    np.testing.assert_allclose(after["input_mean"], before["network"]["input_mean"] + 2)


def test_a_score_of_ones_own_is_used_and_a_nan_is_refused(tmp_path):
    args = plr.Args(run_dir=tmp_path, env_kwargs=MAZE, levels=8, total_steps=1, workers=1, progress=False)
    with pytest.raises(oel_envs.InputError, match="NaN"):
        plr.train(args, score=lambda outcome: float("nan"))


@pytest.mark.parametrize(
    ("flags", "trail", "entropy"),
    [
        ([], True, 0.003),
        (["--no-trail"], False, 0.03),
        (["--entropy", "0.5"], True, 0.5),
        (["--preset", "paper"], False, 0.01),
        (["--env-id", "oel/Walker-v0", "--env-kwargs", '{"max_steps": 8}'], False, 0.002),
    ],
)
def test_the_trail_is_on_where_it_fits_and_sets_the_entropy_bonus(tmp_path, flags, trail, entropy):
    train(tmp_path, "--total-steps", "1", *flags)
    assert oel_envs.load_policy(tmp_path).network.config.trail == trail
    assert json.loads((tmp_path / "config.json").read_text())["args"]["entropy"] == entropy


def test_the_default_mazes_do_not_follow_another_environment(tmp_path):
    main(["train", "plr", "--run-dir", str(tmp_path), "--env-id", "slider:Slider-v0", "--total-steps", "1", *TINY_PLR])
    assert json.loads((tmp_path / "config.json").read_text())["args"]["env_kwargs"] == {}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--replay-share 1.5", "--replay-share"),
        ("--env-id CartPole-v1", "not a LevelEnv"),
        ("--algo accel --replay-share 0", "replayed"),
        ("--env-id oel/Walker-v0 --trail", "a trail needs"),
    ],
)
def test_bad_flags_are_named_before_anything_is_written(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "train", "plr", "--run-dir", tmp_path / "run", *flags.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "score"),
    [
        ({}, "learnability"),
        ({"planner": False}, "proven-learnability"),
        ({"planner": False, "algo": "sfl"}, "learnability"),
        ({"planner": False, "score": "mna"}, "mna"),
    ],
)
def test_without_a_planner_the_default_replays_only_levels_that_it_has_won(settings, score):
    assert prepared(**settings)[0].score == score


def test_on_minigrid_only_the_default_does_without_edits():
    presets = {algo: plr.presets_for(plr.Args(env_id="oel/Minigrid-v0", algo=algo)) for algo in ("blend", "accel")}
    assert presets["blend"]["laptop"]["edit_share"] == 0 and "edit_share" not in presets["accel"]["laptop"]
