import json
import multiprocessing
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import InputError, MazeSpace, ParameterLevel, ParameterSpace, WalkerSpace
from oel_envs.curricula import SCORES, AlpGmm, Curriculum, CurriculumWrapper, LevelBuffer, LevelRollout, Outcome
from oel_envs.curricula.mixture import fit_mixture

A, B, C, D, E = LEVELS = [ParameterLevel(values={"x": number}) for number in range(5)]


def filled(scores, **settings):
    buffer = LevelBuffer(**{"capacity": len(scores), "temperature": 1, "staleness": 0} | settings)
    buffer.update(LEVELS[: len(scores)], scores)
    return buffer


def chances(buffer):
    return dict(zip(buffer.levels, buffer.probabilities().tolist(), strict=True))


def test_rank_and_staleness_match_a_hand_calculation():
    assert chances(filled([0.1, 7, -2], temperature=0.5)) == pytest.approx({B: 36 / 49, A: 9 / 49, C: 4 / 49})
    assert chances(filled([1, 5, 1])) == pytest.approx({B: 6 / 11, A: 3 / 11, C: 2 / 11})
    buffer = filled([0, 1], capacity=3, temperature=0.001, staleness=0)
    assert buffer.sample(3, np.random.default_rng(0)) == [B] * 3
    buffer.update([C], [-1])
    buffer.sample(1, np.random.default_rng(0))
    buffer.staleness = 0.5
    assert chances(buffer) == pytest.approx({A: 3 / 7, B: 0.5, C: 1 / 14})


def test_draws_follow_the_probabilities():
    counts = Counter(filled([3, 2, 1]).sample(11000, np.random.default_rng(0)))
    assert [counts[level] for level in (A, B, C)] == pytest.approx([6000, 3000, 2000], rel=0.06)


def test_a_newcomer_replaces_the_least_likely_level_only_if_it_scores_higher():
    buffer = filled([3, 1, 2])
    buffer.update([D], [1])
    assert set(buffer.levels) == {A, B, C}
    buffer.update([D, E, D], [9, 1.5, 1])
    assert dict(zip(buffer.levels, buffer.scores, strict=True)) == {A: 3, E: 1.5, C: 2}


@given(st.lists(st.lists(st.tuples(st.sampled_from(LEVELS), st.floats(-9, 9)), max_size=6), max_size=6))
def test_any_history_leaves_different_levels_and_a_state_that_restores_them(batches):
    buffer, rng = filled([0], capacity=3, staleness=0.3), np.random.default_rng(0)
    for batch in batches:
        buffer.offer([level for level, _ in batch], [Outcome(1, 0, x, x) for _, x in batch], SCORES["maxmc"])
        buffer.sample(2, rng)
    assert len(set(buffer.levels)) == len(buffer) <= 3 and buffer.probabilities().sum() == pytest.approx(1)
    copy = LevelBuffer.from_state(json.loads(json.dumps(buffer.state())))
    assert copy.state() == buffer.state() and chances(copy) == chances(buffer)


def test_scores_remember_the_best_return_and_fade_old_wins():
    buffer = LevelBuffer()
    buffer.offer([A, B], [Outcome(2, 0, 0.8, 0.9, 0.5), Outcome(0, 1, 0, 0, 0.1)], SCORES["maxmc"])
    buffer.offer([A], [Outcome(0, 1, 0, 0, 0.2)], SCORES["maxmc"])
    assert buffer.scores.tolist() == pytest.approx([0.7, -0.1])
    assert buffer.state()["outcomes"][0][:2] == pytest.approx([1.4, 1])
    lost, easy, mixed = Outcome(0, 1, 0, 0), Outcome(9, 0, 1, 1), Outcome(0, 1, 0, 0).after(Outcome(1, 0, 1, 1))
    assert SCORES["learnability"](lost) == SCORES["learnability"](easy) == 0
    assert SCORES["expected-learnability"](lost) > SCORES["expected-learnability"](easy)
    assert 0 == SCORES["proven-learnability"](lost) < SCORES["proven-learnability"](easy)
    assert SCORES["proven-learnability"](mixed) == SCORES["expected-learnability"](mixed)
    rates = [SCORES["learnability"](Outcome(wins, 1000 - wins, 0, 0)) for wins in (0, 100, 500, 1000)]
    assert rates == pytest.approx([0, 0.09, 0.25, 0])


def test_a_teams_level_gets_the_sum_of_its_agents_scores_each_with_its_own_history():
    def visit(*wins):
        outcome = Outcome(sum(wins), len(wins) - sum(wins), 0, 0)
        outcome.agents = [Outcome(won, 1 - won, 0, 0) for won in wins]
        return outcome

    buffer = LevelBuffer()
    buffer.offer([A], [visit(1, 0, 1)], SCORES["learnability"])
    assert buffer.score_of(A) == 0
    buffer = LevelBuffer.from_state(json.loads(json.dumps(buffer.state())))
    buffer.offer([A], [visit(0, 1, 1)], SCORES["learnability"])
    assert buffer.score_of(A) == pytest.approx(2 * 0.7 / 1.7**2)


@pytest.mark.parametrize(("par", "wins"), [(-9, 4), (0, 2), (3, 1), (99, 1)])
def test_returns_above_par_count_as_wins_and_no_real_win_is_lost(par, wins):
    agent, team = Outcome(1, 3, 1, 6), Outcome(2, 6, 1, 6)
    agent.level, agent.returns, team.agents = A, [-5, 0, 3, 6], [agent, agent]
    judged = agent.against(par)
    assert (judged, judged.level, judged.returns) == ((wins, 4 - wins, 1, 6, 0, 0), A, agent.returns)
    assert team.against(par)[:2] == (2 * wins, 8 - 2 * wins) and team.against(par).agents == [judged, judged]


def test_draws_by_staleness_go_to_the_levels_that_waited():
    draws = Counter(filled([3, 2, 1], staleness=1).sample(1, np.random.default_rng(seed))[0] for seed in range(600))
    assert [draws[level] for level in (A, B, C)] == pytest.approx([400, 200, 0], abs=40)


@pytest.mark.parametrize(
    ("levels", "scores", "cause"),
    [
        ([A, D], [5, np.nan], D.id),
        ([A, D], [[5], [6]], "shape"),
        ([A, D], [5], "2 numbers"),
        ([A, D], ["5", "6"], "2 numbers"),
        ([A, "maze"], [5, 6], "str"),
    ],
)
def test_bad_scores_leave_the_buffer_unchanged(levels, scores, cause):
    buffer = filled([1, 2, 3])
    before = buffer.state()
    with pytest.raises(InputError, match=cause):
        buffer.update(levels, scores)
    assert buffer.state() == before


def test_other_bad_input_is_named():
    with pytest.raises(InputError, match="empty"):
        LevelBuffer().sample(1, np.random.default_rng())
    with pytest.raises(InputError, match="staleness"):
        LevelBuffer(staleness=1.5)
    with pytest.raises(InputError, match="replay_probability"):
        Curriculum(MazeSpace(), replay_probability=-0.1)
    with Curriculum(MazeSpace()) as curriculum:
        with pytest.raises(InputError, match="not a LevelEnv"):
            CurriculumWrapper(gym.make("CartPole-v1"), curriculum)
        with pytest.raises(InputError, match="return"):
            curriculum.report(curriculum.next_level(), np.nan, True)
        assert not curriculum.buffer and not curriculum.log


def test_a_saved_buffer_reads_back_and_a_damaged_or_newer_one_is_refused(tmp_path):
    buffer, path = filled([1, 2]), tmp_path / "buffer.json"
    buffer.save(path)
    text = path.read_text()
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert LevelBuffer.load(path).state() == buffer.state()
    for damaged, cause in ((text[:50], "cut off"), (text.replace("2", "3", 1), "version 3"), ("{}", "lacks")):
        path.write_text(damaged)
        with pytest.raises(InputError, match=cause):
            LevelBuffer.load(path)


def test_a_curriculum_comes_to_favour_levels_that_are_won_half_the_time():
    space, rng = gym.make("slider:Slider-v0").unwrapped.level_space, np.random.default_rng(0)
    with Curriculum(space, buffer=LevelBuffer(50, 0.5, 0.2), replay_probability=0.9, seed=0) as curriculum:
        targets = []
        for _ in range(3000):
            targets.append((level := curriculum.next_level()).target)
            curriculum.report(level, 0, rng.random() < 0.5 + 5 * level.target)
    assert np.mean(np.abs(targets[-1000:]) < 0.1) > 0.4  # A tenth of all levels.


@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_subprocesses_share_one_curriculum_whose_log_matches_what_they_played(start):
    with Curriculum(MazeSpace(size=3, n_walls=2), seed=0) as curriculum:
        makers = [lambda: CurriculumWrapper(gym.make("oel_envs:oel/Maze-v0", max_steps=6), curriculum)] * 2
        envs, played = gym.vector.AsyncVectorEnv(makers, context=start), []
        envs.reset(seed=0)
        for _ in range(400):
            _, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
            played += [(info["level_id"][n], rewards[n], terminated[n]) for n in np.flatnonzero(terminated | truncated)]
        envs.close()
    assert Counter(played) == Counter(curriculum.log) and len(curriculum.buffer) < len(played)


def test_curricula_need_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, oel_envs.curricula; assert 'torch' not in sys.modules"], check=True
    )


def test_mna_matches_a_hand_calculation_and_ignores_levels_never_solved():
    errors, dones = np.array([-1.0, 4, -8, -2]), np.array([False, False, True, False])
    won, lost = Outcome(1, 0, 0, 0), Outcome(0, 1, 0, 0)
    won.rollout = lost.rollout = LevelRollout(errors, errors, errors, errors, dones, discount=0.5, gae_lambda=0.5)
    # The n-step shortfalls from each step are (1, 0, 2), (0, 4), (8) and (2).
    assert SCORES["mna"](won) == pytest.approx((1 / 2 + 2 / 4) + 4 / 2 + 8 + 2) and SCORES["mna"](lost) == 0


def test_the_spread_favours_varied_returns_near_the_typical_one_and_spans_visits():
    def visit(*returns):
        outcome = Outcome(0, len(returns), np.mean(returns), max(returns))
        outcome.returns = returns
        return outcome

    buffer = LevelBuffer()
    buffer.offer([A, B, C, D], [visit(-1, 1), visit(0), visit(3, 5), visit(-4, -4)], SCORES["spread"])
    assert [buffer.score_of(level) for level in (A, B, C, D)] == pytest.approx([8**-0.5, 0, 8**-0.5 / np.e, 0])
    buffer.offer([B], [visit(2)], SCORES["spread"])
    assert buffer.score_of(B) > 0.2 and buffer.score_of(E) is None


def test_a_mixture_finds_its_clusters_and_the_criterion_their_number():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(centre, 0.05, (150, 2)) for centre in (0.2, 0.8)])
    one, two = (fit_mixture(points, count, rng) for count in (1, 2))
    assert (
        np.sort(two.means, 0) == pytest.approx(np.array([[0.2] * 2, [0.8] * 2]), abs=0.02) and two.akaike < one.akaike
    )
    assert two.covariances[:, 0, 0] == pytest.approx(0.05**2, rel=0.3)


def test_alp_gmm_comes_to_favour_levels_whose_returns_change():
    with AlpGmm(ParameterSpace(x=(0, 10), y=(-1, 1)), fit_every=100, seed=0) as teacher:
        places = []
        for episode in range(600):
            places.append((level := teacher.next_level()).x)
            teacher.report(level, episode * (level.x < 2), False)
    assert np.mean(np.array(places[-200:]) < 2) > 0.5 and len(teacher.log) == 600  # A fifth of all levels.
    with AlpGmm(WalkerSpace()) as teacher:
        assert teacher.next_level() in WalkerSpace()
    with pytest.raises(InputError, match="numbers"):
        AlpGmm(MazeSpace())
