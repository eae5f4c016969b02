from types import SimpleNamespace

import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, TINY_PLR, assert_same, metrics_of, refusal
from oel_trainers import paired, plr

import oel_envs
from oel_envs.agents import Rollout, Visit, merge_shards
from oel_envs.cli import main
from oel_envs.curricula import SCORES, LevelBuffer, Outcome
from oel_envs.levels import inspect_env
from oel_envs.runs import resolve_args
from oel_envs.runs.logs import LEVEL_NOTE, read_log

MAZE = '{"size": 5, "n_walls": 8, "max_steps": 16}'


def prepared(**settings):
    args = resolve_args("plr", plr.Args(**{"env_kwargs": MAZE, "update_every": 8, "total_steps": 10**9} | settings))
    task = inspect_env(args.env_id, **args.training_arguments())
    return args, args.make_student(task, 0), task.level_space


def train(run_dir, *flags):
    main(["train", "plr", "--run-dir", str(run_dir), "--env-kwargs", MAZE, *TINY_PLR, *flags])
    return metrics_of(run_dir)


@pytest.mark.parametrize(
    ("flags", "steps", "updates", "stored"),
    [
        ("blend --capacity 12", [128, 256], [4, 8], 12),
        ("dr", [128, 256], [4, 8], 0),
        ("plr --capacity 12", [128, 256], [4, 8], 12),
        ("robust-plr --capacity 12 --replay-probability 1", [128, 256], [0, 4], 8),
        ("accel --capacity 12 --replay-probability 1", [128, 384], [0, 4], 12),
        ("sfl --scouts 16", [640, 768], [4, 8], 2),
    ],
)
def test_each_algorithm_counts_all_its_steps_and_only_its_updates(tmp_path, flags, steps, updates, stored):
    rows = train(tmp_path, "--algo", *flags.split(), "--total-steps", "900")
    assert [row["step"] for row in rows[:2]] == steps and [row["student/updates"] for row in rows[:2]] == updates
    assert rows[-1]["buffer/size"] == stored


@pytest.mark.parametrize("algo", ["dr", "random"])
@pytest.mark.parametrize("preset", ["laptop", "walker", "paper"])
def test_domain_randomisation_is_the_spaces_samples_as_they_come(algo, preset):
    args, _, space = prepared(algo=algo, preset=preset, env_kwargs="{}", update_every=6, levels=8)
    replayed, _, fresh = plr.choose(args, LevelBuffer(), LevelBuffer(), True, 9, np.random.default_rng(0))
    parents = plr.starts(args, space, fresh, np.random.default_rng(0))
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    assert not replayed and args.level_space(inspect_env(args.env_id, **args.training_arguments())).__class__ is type(
        space
    )
    assert [plr.new_level(args, space, parent, ours) for parent in parents] == [space.sample(theirs) for _ in range(8)]


@pytest.mark.parametrize(
    ("trainer", "algo"), [(plr, "plr"), (plr, "robust-plr"), (plr, "accel"), (plr, "blend"), (paired, "repaired")]
)
def test_a_default_batch_of_replays_is_not_mostly_copies_of_one_level(trainer, algo):
    args = resolve_args(trainer.__name__.rpartition(".")[2], trainer.Args(algo=algo, total_steps=10**9))
    space, rng = inspect_env(args.env_id).level_space, np.random.default_rng(0)
    buffer = LevelBuffer(args.capacity, args.temperature, args.staleness)
    buffer.update([space.sample(rng) for _ in range(1000)], rng.random(1000))
    assert len(set(buffer.sample(args.levels, rng))) > args.levels / 2


def test_accel_starts_from_the_simplest_level():
    args, _, space = prepared(algo="accel", env_kwargs="{}")
    parents = plr.starts(args, space, 20, np.random.default_rng(0))
    levels = [plr.new_level(args, space, parent, np.random.default_rng(seed)) for seed, parent in enumerate(parents)]
    assert levels == [space.mutate(space.simplest(), np.random.default_rng(seed)) for seed in range(20)]


def test_sfl_scores_a_level_that_was_never_won_0():
    assert SCORES[prepared(algo="sfl")[0].score](Outcome(0, 3, 0, 0)) == 0


def test_one_shard_is_plain_ppo():
    args, student, _ = prepared(shards=1)
    learned = student.state() | {"network": {name: array + 1 for name, array in student.state()["network"].items()}}
    merge_shards(student, [learned], args.merge_rate)
    assert_same(student.state(), learned)


def test_levels_that_are_only_scored_leave_no_trace_in_the_student():
    args, student, space = prepared(algo="robust-plr")
    before, rng = student.state(), np.random.default_rng(0)
    after, outcomes, _ = plr.train_copy(args, student, space, [], [None] * 4, "totals", 1.0, rng)
    assert_same(after, before)
    assert len(outcomes) == 4 and any(outcome.mean_value for outcome in outcomes)


def test_every_outcome_is_credited_to_its_own_level_and_ignores_the_unfinished_episode():
    _, student, _ = prepared(discount=0.995)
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
    args, _, space = prepared(algo="accel", levels=400, replay_probability=1)
    buffer, levels = LevelBuffer(temperature=0.001, staleness=0), [space.sample() for _ in range(6)]
    buffer.update(levels, [0, 7, 0, 6, 0, 5])
    replayed, parents, _ = plr.choose(args, buffer, LevelBuffer(), True, 9, np.random.default_rng(0))
    assert replayed == parents == [levels[1]] * 400


def test_blend_edits_by_1_to_8_mutations_and_starts_one_fresh_level_in_eight_from_the_simplest():
    space = SimpleNamespace(simplest=lambda: 0, mutate=lambda level, _: level + 1)
    args, rng = prepared()[0], np.random.default_rng(0)
    edited = [plr.new_level(args, space, 0, rng) for _ in range(2000)]
    assert set(edited) == set(range(1, 9)) and edited.count(1) == pytest.approx(2000 / np.log2(9), rel=0.1)
    assert plr.starts(args, space, 2000, rng).count(None) == pytest.approx(1750, rel=0.03)


@pytest.mark.parametrize(
    ("anchor_share", "chains", "replays", "edits"),
    [(0.5, True, 25, 15), (0.2, True, 10, 6), (0.5, False, 25, 30), (0, False, 0, 0)],
)
def test_anchors_get_their_share_of_the_replays_and_without_chains_all_the_edits(anchor_share, chains, replays, edits):
    args = prepared(levels=100, anchor_share=anchor_share)[0]
    buffer, anchors, edit, anchor = LevelBuffer(), LevelBuffer(), CORRIDOR, BLOCKED
    buffer.update([edit], [1])
    anchors.update([anchor], [0])
    replayed, parents, fresh = plr.choose(args, buffer, anchors, chains, 9, np.random.default_rng(0))
    assert (replayed.count(anchor), replayed.count(edit)) == (replays, 50 - replays)
    assert (parents.count(anchor), parents.count(edit), fresh) == (edits, 30 - edits, 20)


@pytest.mark.parametrize(("sample", "expected"), [(CORRIDOR, False), (BLOCKED, True)])
def test_edits_form_chains_only_while_most_samples_are_lost(tmp_path, monkeypatch, sample, expected):
    seen, choose = [], plr.choose
    monkeypatch.setattr(plr, "new_level", lambda *_: sample)
    monkeypatch.setattr(plr, "choose", lambda *arguments: seen.append(arguments[3]) or choose(*arguments))
    train(tmp_path, "--total-steps", "2000", "--start", "random", "--edit-share", "0")
    assert seen[0] and seen[-1] == expected


@pytest.mark.parametrize(
    ("flags", "has_anchors"), [("", True), ("--start simplest", False), ("--anchor-share 0", False)]
)
def test_only_unedited_samples_become_anchors(tmp_path, monkeypatch, flags, has_anchors):
    samples, offered, new_level, choose = set(), set(), plr.new_level, plr.choose

    def noting_samples(args, space, parent, rng):
        level = new_level(args, space, parent, rng)
        samples.update([level] * (parent is None))
        return level

    def noting_anchors(args, buffer, anchors, *rest):
        offered.update(anchors.levels)
        return choose(args, buffer, anchors, *rest)

    monkeypatch.setattr(plr, "new_level", noting_samples)
    monkeypatch.setattr(plr, "choose", noting_anchors)
    train(tmp_path, "--total-steps", "900", "--capacity", "99", *flags.split())
    assert bool(offered) == has_anchors and offered <= samples


def test_blend_learns_from_samples_only_if_asked_or_while_it_has_nothing_to_replay():
    def learned(replayed, parents, new, **settings):
        args, student, _ = prepared(edits=1, **settings)
        space = SimpleNamespace(sample=lambda _: new, mutate=lambda *_: new)
        return plr.train_copy(args, student, space, replayed, parents, "totals", 1.0, np.random.default_rng(0))[0]

    assert_same(learned([CORRIDOR], [None], CORRIDOR), learned([CORRIDOR], [None], BLOCKED))
    for replayed, parents, asked in (([], [None], False), ([CORRIDOR], [CORRIDOR], False), ([CORRIDOR], [None], True)):
        one, other = (learned(replayed, parents, new, learn_from_samples=asked) for new in (CORRIDOR, BLOCKED))
        assert not np.array_equal(one["moments"], other["moments"])


def test_a_teams_agents_are_learned_from_together_or_not_at_all():
    rollout = Rollout(prepared()[1].network, 1, 6)
    rollout.playing[0, 0] = False
    assert rollout.only([True, False, True]).playing.tolist() == [[False, True, False, False, True, True]]
    assert rollout.playing.sum() == 5


def test_anchors_rank_by_regret_but_below_any_that_was_won_if_they_never_were():
    score = SCORES["proven-maxmc"]
    hard, easy, overrated = Outcome(1, 3, 0, 1, 0.25), Outcome(4, 0, 1, 1, 0.9), Outcome(4, 0, 1, 1, 2)
    promising, hopeless = Outcome(0, 4, 5, 9, 0), Outcome(0, 4, 0, 0, 0)
    assert score(hard) == 0.75 > score(easy) > score(overrated) > score(promising) > score(hopeless)


def test_par_lies_halfway_between_all_levels_and_the_fresh_ones_while_wins_are_scarce():
    fresh, others = [Outcome(0, 1, -20, -20)], [Outcome(2, 0, 100, 100)] * 3
    assert plr.par_of(fresh + others, fresh) == (70 - 20) / 2 and plr.par_of(others, []) == 100
    assert plr.par_of([*fresh, Outcome(3, 0, 100, 100)], fresh) == np.inf


@pytest.mark.parametrize(("flags", "is_proven"), [([], True), (["--no-par"], False)])
def test_getting_further_than_usual_proves_a_level_that_is_never_won(tmp_path, flags, is_proven):
    task = ["--env-id", "oel/Navigation-v0", "--env-kwargs", '{"max_steps": 1}', "--start", "random"]
    rows = train(tmp_path, *task, "--total-steps", "300", *flags)
    assert not any(row["student/solve_rate"] for row in rows)
    assert any(row[LEVEL_NOTE].get("score", 0) > 0.01 for row in read_log(tmp_path, "levels.jsonl")) == is_proven


def test_par_changes_nothing_where_only_a_win_pays(tmp_path):
    for name, flags in (("with", []), ("without", ["--no-par"])):
        train(tmp_path / name, "--total-steps", "900", *flags)
    assert read_log(tmp_path / "with", "levels.jsonl") == read_log(tmp_path / "without", "levels.jsonl")


def test_a_level_that_was_never_won_ranks_below_any_that_was_and_among_its_like_by_surprise():
    score = SCORES[prepared()[0].score]
    assert score(Outcome(100, 0, 1, 1)) > score(Outcome(0, 1, 0, 0, 0, 99)) > score(Outcome(0, 1, 0, 0, 0, 1)) > 0


def test_the_teacher_is_the_same_on_every_domain():
    def teacher(env_id):
        args = resolve_args("plr", plr.Args(env_id=f"oel/{env_id}-v0", total_steps=10**8))
        return [getattr(args, name) for name in ("score", "replay_share", "edit_share", "edits", "start", "planner")]

    assert all(teacher(env_id) == teacher("Maze") for env_id in ("Minigrid", "Sokoban", "NavigationTeam", "Walker"))


@pytest.mark.parametrize(("limit", "discount", "rollout"), [(250, 0.995, 64), (50, 0.975, 64), (5, 0.9, 32)])
def test_the_students_horizon_follows_the_time_limit(limit, discount, rollout):
    args = resolve_args("plr", plr.Args(env_kwargs={"max_steps": limit}, total_steps=10**6))
    assert (args.discount, args.update_every) == (discount, rollout)


def test_merging_extrapolates_weights_and_averages_statistics():
    _, student, _ = prepared()
    before = student.state()
    copies = [
        before | {"network": {name: array + shift for name, array in before["network"].items()}} for shift in (1, 3)
    ]
    merge_shards(student, copies, 1.5)
    after = student.state()["network"]
    np.testing.assert_allclose(after["heads.bias"], before["network"]["heads.bias"] + 3)
    np.testing.assert_allclose(after["input_mean"], before["network"]["input_mean"] + 2)


def test_a_score_of_ones_own_is_used_and_a_nan_is_refused(tmp_path):
    args = plr.Args(run_dir=tmp_path, env_kwargs=MAZE, levels=8, total_steps=1, workers=1, progress=False)
    with pytest.raises(oel_envs.InputError, match="NaN"):
        plr.train(args, score=lambda outcome: float("nan"))


def test_the_planner_filters_the_levels_that_a_run_plays(tmp_path):
    for flag, least in (("--no-planner", 0), ("--planner", 1)):
        rows = train(tmp_path / flag, "--algo", "dr", "--total-steps", "900", flag)
        assert int(min(row["levels/solvable"] for row in rows)) == least


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--replay-share 1.5", "--replay-share"),
        ("--env-id CartPole-v1", "not a LevelEnv"),
        ("--algo accel --replay-share 0", "replayed"),
        ("--env-id oel/Minigrid-v0 --trail", "a trail needs"),
        ("--env-id slider:Slider-v0 --planner", "--planner has no effect"),
        ("--algo dr --start simplest", "--start has no effect"),
    ],
)
def test_bad_flags_are_named_before_anything_is_written(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "train", "plr", "--run-dir", tmp_path / "run", *flags.split())
    assert not (tmp_path / "run").exists()
