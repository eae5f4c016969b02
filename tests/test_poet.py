import gc
import json
import weakref
from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import poet_parts
import pytest
from helpers import assert_same, metrics_of, outcome
from oel_trainers import poet
from poet_parts import TINY, Aim, size_of
from slider import SliderLevel

import oel_envs
from oel_envs.agents import MLP, MLPActor, MLPConfig
from oel_envs.cli import main
from oel_envs.evaluation import Scores
from oel_envs.levels import inspect_env
from oel_envs.population import es, ppo
from oel_envs.runs import resolve_args
from oel_envs.runs.logs import read_log
from oel_envs.workers.opening import InlineExecutor

QUIET = {"workers": 1, "progress": False, "validate_every": 0, "lead": 0}


def events(run_dir, kind):
    return [event for event in read_log(run_dir, "history.jsonl") if event["event"] == kind]


def world_of(agents, **settings):
    pairs = [poet.Pair(number, SliderLevel(target=agent), agent, False, [0]) for number, agent in enumerate(agents)]
    args, space = poet.Args(**settings), gym.make("slider:Slider-v0").unwrapped.level_space
    return poet.Population(args, space, Aim(), SimpleNamespace(steps=0, iteration=0), np.random.default_rng(0), pairs)


def solver_of(solver_type, **settings):
    args = resolve_args("poet", poet.Args(solver="es" if solver_type is poet.EvolutionStrategy else "ppo", **settings))
    return solver_type(args, oel_envs.levels.inspect_env(args.env_id, **args.training_arguments()), InlineExecutor())


def test_the_loop_follows_a_history_worked_out_by_hand(tmp_path):
    offers = iter([0, 0.5, 2, 3, 9, *(4.5, 2.5, 5, 6, 6)])
    args = poet.Args(run_dir=tmp_path, env_id="slider:Slider-v0", total_steps=70, solver_steps=1, **QUIET)
    args.reproduce_every, args.children, args.capacity, args.rest_when_solved = 3, 5, 2, True
    args.parent_score, args.min_score, args.max_score = 0, -4, -1
    args.validator, args.transfer_every = "score-range", 2
    poet.train(
        args,
        solver=Aim,
        generate=lambda world, level: SliderLevel(target=next(offers)),
        select_parents=lambda world: world.active[:1] if len(world.pairs) == 1 else world.active[1:],
    )
    births = [(event["iteration"], event["level"]["target"], event["parent"]) for event in events(tmp_path, "birth")]
    assert births == [(1, 0, None), (4, 3, 0), (7, 6, 1)]
    assert [event["reason"] for event in events(tmp_path, "rejection")] == [
        *("duplicate", "too easy", "too hard", "less novel"),
        *("duplicate", "too easy", "less novel", "less novel"),
    ]
    assert [(event["pair"], event["iteration"]) for event in events(tmp_path, "solved")] == [(0, 1), (1, 6)]
    assert [event["pair"] for event in events(tmp_path, "retirement")] == [0]
    last = metrics_of(tmp_path)[-1]
    assert (last["pairs/solved"], last["pairs/annecs"], last["score/newest"]) == (2, 1, -2)


@pytest.mark.parametrize(("revive_after", "births"), [(0, [(1, None), (2, 0)]), (3, [(1, None), (2, 0), (5, 0)])])
def test_a_population_with_no_parent_left_revives_its_solved_pairs(tmp_path, revive_after, births):
    offers = iter([50, 60])
    args = poet.Args(run_dir=tmp_path, env_id="slider:Slider-v0", total_steps=60, solver_steps=1, **QUIET)
    args.reproduce_every, args.children, args.capacity, args.revive_after = 1, 1, 1, revive_after
    args.validator, args.min_score, args.max_score = "score-range", -99, -1
    poet.train(args, solver=Aim, generate=lambda world, level: SliderLevel(target=next(offers)))
    assert [(event["iteration"], event["parent"]) for event in events(tmp_path, "birth")] == births
    assert [event["pair"] for event in events(tmp_path, "revival")] == [0] * bool(revive_after)
    assert {row["pairs/active"] for row in metrics_of(tmp_path)} == {1}


def test_a_revival_changes_neither_the_main_agent_nor_the_number_of_active_pairs(tmp_path):
    class Telling(Aim):
        def network(self, agent):
            return self.mlp.with_weights(np.full_like(self.mlp.weights, agent))

    offers = [1, 2, *range(500, 600)]
    follow_by_hand(tmp_path, offers, {"solver": Telling}, capacity=1, revive_after=2, iterations=9)
    assert {event["parent"] for event in events(tmp_path, "rejection")} == {0, 1, 2}
    assert max(row["pairs/active"] for row in metrics_of(tmp_path)) == 1
    assert oel_envs.load_policy(tmp_path).network.weights[0] == 2


def test_where_nothing_is_ever_solved_the_pairs_that_were_parents_are_revived():
    world = world_of([0, 1, 2], parent_score=-1)
    world.run.iteration = world.args.revive_after
    for pair, best_score in zip(world.pairs, [-1, -2, None], strict=True):
        pair.is_active, pair.best_score = False, best_score
    assert poet.competent_parents(world) == world.pairs[:1]


def test_transfer_rules_differ_as_published():
    world = world_of([0, 2, 3.5])
    incumbent, level = world.pairs[1], SliderLevel(target=4)

    def offers(rule):
        return [(offer.source.number, offer.agent, offer.score) for offer in rule(world, level, incumbent)]

    direct = [(0, 0, -4), (1, 2, -2), (2, 3.5, -0.5)]
    assert offers(poet.zero_shot) == direct
    assert offers(poet.one_shot) == [*direct, (0, 1, -3), (2, 4, 0)]
    incumbent.recent_scores = [-1, -2]
    assert offers(poet.promising) == [(1, 2, -1), (2, 4, 0)]
    incumbent.recent_scores = [-0.25, -2]
    assert offers(poet.promising) == [(1, 2, -0.25)]
    assert poet.highest(poet.zero_shot(world, SliderLevel(target=1), incumbent), incumbent).source is incumbent


@pytest.mark.parametrize(("trial_episodes", "challengers"), [(3, [2]), (0, [1, 2])])
def test_only_the_best_challenger_gets_a_trial_step_unless_trials_are_whole(trial_episodes, challengers):
    world = world_of([0, 2, 3], trial_episodes=trial_episodes)
    world.pairs[0].recent_scores = [-4]
    _, *offers = poet.promising(world, SliderLevel(target=4), world.pairs[0])
    assert [offer.source.number for offer in offers] == challengers


def test_all_transfers_are_scored_before_any_is_made():
    world, log = world_of([0, 5]), []
    for pair, agent in zip(world.pairs, (5, 0), strict=True):
        pair.agent, pair.recent_scores = agent, [-5]
    world.run.record = lambda event, **details: log.append((event, details["pair"], details.get("source")))
    poet.transfer(world, poet.Modules(Aim, poet.score_range, poet.encoding, poet.zero_shot))
    transfers = [(pair, source) for event, pair, source in log if event == "transfer"]
    assert [pair.agent for pair in world.pairs] == [0, 5] and transfers == [(0, 1), (1, 0)]
    assert all(pair.is_solved for pair in world.pairs)  # Without waiting for their turn to learn.


@pytest.mark.parametrize(("trial_episodes", "agent"), [(3, 4), (0, 0)])
def test_a_transfer_that_won_by_luck_is_not_confirmed(trial_episodes, agent):
    world = world_of([0, 5], trial_episodes=trial_episodes, learners=0)
    lucky, incumbent = world.pairs
    incumbent.agent, incumbent.recent_scores, lucky.archived_scores = 4, [-1], {incumbent.level.id: 0}
    world.run.record = lambda *_, **__: None
    poet.transfer(world, poet.Modules(Aim, poet.score_range, poet.encoding, poet.zero_shot))
    assert incumbent.agent == agent


@pytest.mark.parametrize(("learners", "expected"), [(1, [3]), (2, [1, 3]), (3, [1, 2, 3]), (0, [0, 1, 2, 3])])
def test_the_newest_pair_learns_and_those_that_score_highest(learners, expected):
    world = world_of(range(4), learners=learners)
    world.run.record = lambda *_, **__: None
    for pair, scores in zip(world.pairs, [[99, 1, 1], [4, 4], [6, 0], [-9]], strict=True):
        pair.recent_scores = scores
    poet.learn(world)
    assert [pair.number for pair in world.pairs if pair.solver_steps] == expected


@pytest.mark.parametrize(
    ("settings", "parents"),
    [({}, "all"), ({"parent_score": 100}, "competent"), ({"validator": "score-range"}, "competent")],
)
def test_any_pair_may_be_a_parent_where_its_child_must_be_learnable(settings, parents):
    assert resolve_args("poet", poet.Args(iterations=1, **settings)).parents == parents
    world = world_of([0, 1], parents=parents, parent_score=1)
    assert poet.competent_parents(world) == world.pairs * (parents == "all")
    del world.pairs[1]  # The first pair has proved nothing yet.
    assert not poet.competent_parents(world)


def test_pata_ec_ranks_clipped_scores_of_retired_agents_too_and_ties_share_a_rank():
    world = world_of([0, 1, 8, 9], min_score=-3, max_score=0)
    world.pairs[0].is_active = False
    rows = poet.pata_ec(world, [SliderLevel(target=0), SliderLevel(target=99)])
    np.testing.assert_allclose(rows, [[0.5, 1 / 6, -1 / 3, -1 / 3], [0, 0, 0, 0]])


def test_pata_ec_plays_a_retired_agent_on_an_admitted_level_only_once():
    world = world_of([0, 1, 8], min_score=-3, max_score=0)
    world.pairs[0].is_active = False
    levels, played = [SliderLevel(target=2), *(pair.level for pair in world.pairs)], []
    world.score = lambda jobs, *bounds, score=world.score: played.append(len(jobs)) or score(jobs, *bounds)
    before = poet.pata_ec(world, levels)
    world.train(world.active)
    np.testing.assert_array_equal(poet.pata_ec(world, levels), before)
    assert played == [12, 9]


class Counting(Aim):
    def __init__(self):
        self.calls = []

    def evaluate(self, jobs, seeds):
        self.calls.append((len(jobs), len(seeds)))
        return super().evaluate(jobs, seeds)


@pytest.mark.parametrize(("trial_episodes", "calls"), [(3, [(4, 3), (1, 7)]), (0, [(4, 10)])])
def test_a_trial_stops_once_its_answer_is_clear(trial_episodes, calls):
    world = world_of([0], min_score=-5, max_score=-1, trial_episodes=trial_episodes)
    world.solver = Counting()
    verdicts = poet.score_range(world, [(0, SliderLevel(target=target)) for target in (0, 3, 9, 20)])
    assert verdicts == ["too easy", None, "too hard", "too hard"] and world.solver.calls == calls


def test_a_trial_with_one_promising_episode_plays_them_all():
    world, returns = world_of([0]), iter([[[-9, 0, -9]] * 4, [[4] * 7] * 4])
    world.solver.evaluate = lambda jobs, seeds: Scores(found := np.array(next(returns)), found > 0, 0 * found)
    assert world.score([(0, SliderLevel())] * 4, low=-1).tolist() == [1] * 4


def test_all_transfer_trials_of_a_round_share_their_batches():
    world = world_of(range(8))
    world.solver = Counting()
    poet.transfer(world, poet.Modules(Aim, poet.score_range, poet.encoding, poet.zero_shot))
    assert world.solver.calls == [(64, 3), (8, 7)]


def test_a_stepping_stone_retires_unless_an_older_pair_has_finished():
    world = world_of([0, 1, 2, 3], finish_score=5)
    assert poet.stepping_stone(world).number == 2
    world.pairs[1].is_solved = world.pairs[3].is_solved = True
    assert poet.stepping_stone(world).number == 1
    world.pairs[0].recent_scores = [9, 1]
    assert poet.stepping_stone(world).number == 0


@pytest.mark.parametrize(
    ("validator", "number", "best_score", "is_careful"),
    [("learnable", 0, 200, 1), ("learnable", 0, 199, 0), ("learnable", 1, 0, 1), ("score-range", 1, 0, 0)],
)
def test_ppo_is_careful_once_an_agent_has_shown_that_it_can_pass(
    monkeypatch, validator, number, best_score, is_careful
):
    world, seen = world_of([0, 1], parent_score=200, careful=True, validator=validator), []
    settings = {"learning_rate": 0.002, "discount": 0.99, "reward_floor": -1, "ppo_envs": 4, "ppo_rollouts": 1}
    world.solver = solver_of(poet.ProximalPolicy, env_id="slider:Slider-v0", band=0.5, **settings)
    pair = world.pairs[number]
    pair.agent, pair.best_score = world.solver.new_agent(world.rng), best_score
    collector = ppo.Collector
    monkeypatch.setattr(ppo, "Collector", lambda *given: seen.append(len(set(given[-1]))) or collector(*given))
    monkeypatch.setattr(ppo.PPO, "update", lambda learner, *_, **__: seen.append(learner.config))
    world.train([pair])
    (levels, config), expected = seen, (0.0008, 0.998, None, 1) if is_careful else (0.002, 0.99, -1, 3)
    assert (config.learning_rate, config.discount, config.reward_floor, levels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "leads"),
    [
        ({}, True),
        *((off, False) for off in ({"lead": 0}, {"transfer": "none"}, {"capacity": 1}, {"reproduce_every": 0})),
    ],
)
def test_the_newest_active_pair_leads_unless_its_agent_could_not_be_handed_on(settings, leads):
    world = world_of(range(3), **{"lead": 2} | settings)
    world.pairs[2].is_active = False
    assert world.leader is (world.pairs[1] if leads else None)


def test_the_leader_learns_longer_than_the_others_and_even_when_it_is_solved():
    world = world_of(range(5), lead=3, learners=3, solver_steps=2)
    world.run.record = lambda *_, **__: None
    for pair, score in zip(world.pairs, [9, 1, 2, 3, 0], strict=True):
        pair.recent_scores, pair.is_solved = [score], pair.number in (0, 4)
    poet.learn(world)
    assert [pair.solver_steps for pair in world.pairs] == [0, 0, 2, 2, 6]


@pytest.mark.parametrize(("lead", "source", "target"), [(0, 0, -2.5), (1, 1, 3.5)])
def test_a_child_of_any_parent_is_judged_and_begun_by_the_leader(tmp_path, lead, source, target):
    # The second pair's agent gets to 1. Of the first pair's next children, that at -2.5 is within range only for
    # the first agent, and that at 3.5 only for the second.
    modules = {"select_parents": lambda world: world.active[:1]}
    settings = {"min_score": -3, "children": 2, "iterations": 3, "validator": "score-range", "transfer_every": 9}
    follow_by_hand(tmp_path, [2, 0, -2.5, 3.5], modules, lead=lead, **settings)
    child = events(tmp_path, "birth")[2]
    assert (child["parent"], child["source"], child["level"]["target"]) == (0, source, target)


def test_the_leader_gives_its_agent_and_takes_none():
    world = world_of([0, 5], lead=1)
    for pair, agent in zip(world.pairs, (5, 0), strict=True):
        pair.agent, pair.recent_scores = agent, [-5]
    world.run.record = lambda *_, **__: None
    poet.transfer(world, poet.Modules(Aim, poet.score_range, poet.encoding, poet.zero_shot))
    assert [pair.agent for pair in world.pairs] == [0, 0]


def test_the_leaders_band_is_near_all_active_levels_and_it_is_never_careful():
    world, lessons = world_of([10, 20, 30], lead=1, mutations=3, careful=True, validator="learnable"), []
    world.solver, world.pairs[0].is_active = (
        solver_of(poet.ProximalPolicy, env_id="slider:Slider-v0", iterations=1),
        False,
    )
    world.solver.optimize = lambda jobs, _: lessons.extend(agent["lesson"] for agent, _ in jobs) or []
    world.optimize([({}, pair.level) for pair in world.active])
    assert [lesson.is_careful for lesson in lessons] == [True, False]
    space = SimpleNamespace(mutate=lambda level, _: SliderLevel(target=level.target + 1))
    assert {lessons[1].draw(space, world.rng).target for _ in range(200)} == {21, 22, 23, 31, 32, 33}


def test_a_child_is_learnable_if_its_agent_succeeds_but_not_reliably():
    world, wins = world_of([0], trial_episodes=0), np.arange(10) < np.array([[0], [1], [8], [9]])
    world.solver.evaluate = lambda jobs, seeds: Scores(np.full(wins.shape, 100.0), wins, 0 * wins)
    assert poet.learnable(world, [(0, SliderLevel())] * 4) == ["too hard", None, None, "too easy"]


@pytest.mark.parametrize(
    ("rejected", "most"), [({}, 2), ({"too easy": 8}, 8), ({"too easy": 999}, 64), ({"too easy": 8, "too hard": 1}, 2)]
)
def test_children_are_sought_further_away_while_all_are_too_easy(rejected, most):
    world = world_of([0], validator="learnable", mutations=2, children=4)
    world.space = SimpleNamespace(mutate=lambda level, _: level + 1)
    world.pairs[0].rejections = rejected
    assert max(poet.mutated(world, 0) for _ in range(2000)) == most


def test_with_an_archive_novelty_costs_the_same_however_many_pairs_there_were():
    def trials(pairs):
        world = world_of(range(pairs), min_score=-3, max_score=0, archive=4, trial_episodes=0)
        world.solver = Counting()
        poet.pata_ec(world, [SliderLevel(target=0.5)])
        return world.solver.calls

    assert trials(4) == trials(40) == [(4, 10)]


def test_the_best_score_on_a_new_level_counts_retired_agents_too():
    world = world_of([0, 5, 6, 7, 8, 20], min_score=-30, max_score=-1)
    for pair in world.pairs[:-1]:
        pair.is_active = False
    assert world.best_score(SliderLevel(target=0.5)) == -0.5


@pytest.mark.parametrize(
    ("target", "trial_episodes", "calls"),
    [
        (0.5, 3, [(1, 10), (5, 1), (1, 10)]),  # Only the agent at 0 comes near the top of the range.
        (12, 3, [(1, 10), (5, 1)]),
        (20, 3, [(1, 10)]),  # The active agent has shown that the level is too easy.
        (12, 0, [(1, 10), (5, 10)]),
    ],
)
def test_a_retired_agent_plays_a_new_level_once_unless_it_may_find_it_too_easy(target, trial_episodes, calls):
    world = world_of([0, 5, 6, 7, 8, 20], min_score=-30, max_score=-1, trial_episodes=trial_episodes)
    world.solver = Counting()
    for pair in world.pairs[:-1]:
        pair.is_active = False
    assert (world.best_score(SliderLevel(target=target)) > -1) == (target != 12)
    assert world.solver.calls == calls


def test_a_retired_pairs_policy_is_that_of_its_last_agent_and_is_made_once():
    world, made = world_of([1, 2]), []
    world.solver.network = lambda agent: made.append(agent) or agent
    assert list(world.policies().items()) == [("pair-0", 1), ("pair-1", 2)]
    world.pairs[0].agent, world.pairs[0].is_active = 3, False
    assert list(world.policies().items()) == list(world.policies().items()) == [("pair-1", 2), ("pair-0", 3)]
    assert made.count(3) == 1


@pytest.mark.parametrize(
    ("settings", "noise"),
    [
        ({"env_id": "oel/Navigation-v0"}, 0.3),
        ({"env_id": "oel/Walker-v0"}, 0),
        ({"env_id": "oel/Maze-v0"}, 0),
        ({"env_id": "oel/Maze-v0", "solver": "es"}, 0.3),
    ],
)
def test_agents_act_with_noise_where_nothing_else_would_make_episodes_differ(settings, noise):
    assert resolve_args("poet", poet.Args(iterations=1, **settings)).action_noise == noise


def test_the_other_validators():
    world = world_of([2, 4], min_regret=1)
    jobs = [(2, SliderLevel(target=target)) for target in (0, 2, 3)]
    assert poet.solvability(world, jobs) == ["too easy", None, "unsolvable"]
    assert poet.regret(world, jobs) == [None, None, "no regret"]


def test_each_member_of_a_population_acts_by_its_own_weights():
    rng = np.random.default_rng(0)
    mlp = MLP(gym.spaces.Box(-9, 9, (3,)), gym.spaces.Box(0, 4, (2,)), MLPConfig(5))
    weights, observations = rng.normal(size=(4, len(mlp.weights))), rng.normal(size=(4, 3))
    for row, signal, action in zip(weights, observations, MLPActor(mlp, weights, rng).act(observations), strict=True):
        for layer in np.split(row, [4 * 5, 4 * 5 + 6 * 5]):
            signal = np.tanh(np.r_[1, signal] @ layer.reshape(len(signal) + 1, -1))
        np.testing.assert_allclose(action, 2 + 2 * signal, atol=2e-3)


@pytest.mark.parametrize(
    ("solver_type", "settings"),
    [
        (poet.EvolutionStrategy, {"population": 64, "action_noise": 0.3}),
        (poet.ProximalPolicy, {"ppo_rollouts": 1, "ppo_envs": 32, "band": 0}),
    ],
)
def test_solvers_learn_and_leave_the_agents_they_are_given_alone(solver_type, settings):
    solver = solver_of(solver_type, env_id="oel/Maze-v0", env_kwargs='{"max_steps": 12}', **settings)
    level, rng = oel_envs.MazeLevel.empty(3), np.random.default_rng(0)
    agent = first = solver.new_agent(rng)
    for _ in range(25):
        ((agent, _),) = solver.optimize([(agent, level)], rng)
    before, after = solver.evaluate([(first, level), (agent, level)], range(40)).successes.mean(1)
    assert before < 0.2 and after > 0.8
    assert_same(first, solver.new_agent(np.random.default_rng(0)))
    assert solver.moved(agent)["updates"] == 0 and solver.moved(first, agent)["updates"] == agent["updates"] > 0


@pytest.mark.parametrize(
    "flags",
    [
        "--preset paper --solver es",
        "--preset enhanced --solver es",
        "--preset open-ended --validator score-range",
        "--preset climb --parents competent",
        "--no-compiled",
        "--env-id oel/Maze-v0 --solver es --validator solvability",
        "--env-id oel/NavigationTeam-v0 --validator score-range",
        "--env-id oel/NavigationTeam-v0 --validator score-range --no-compiled",
        "--env-id oel/NavigationTeam-v0 --validator score-range --solver es",
    ],
)
def test_variants_grow_a_population_whose_agents_load(tmp_path, flags):
    args = train(tmp_path, "--env-kwargs", '{"max_steps": 6}', *TINY, *size_of(flags), "--iterations", "5")
    retired = {event["pair"] for event in events(tmp_path, "retirement")}
    assert retired and len(events(tmp_path, "birth")) == len(oel_envs.load_levels(tmp_path)) == len(retired) + 2
    oldest_active, main = (
        oel_envs.load_policy(tmp_path, name) for name in (f"pair-{min({*range(9)} - retired)}", None)
    )
    assert_same(main.network.arrays(), oldest_active.network.arrays())
    env = gym.make(args["env_id"])
    assert main.act(env.reset(seed=0)[0]) in env.action_space


@pytest.mark.parametrize("solver", ["es", "ppo"])
def test_a_run_can_start_from_another_runs_agent(tmp_path, solver):
    flags = [
        "--env-id",
        "slider:Slider-v0",
        "--iterations",
        "1",
        "--score-episodes",
        "1",
        *size_of(f"--solver {solver}"),
    ]
    train(tmp_path / "first", *flags, "--hidden-size", "5")
    train(tmp_path / "second", *flags, "--seed", "1", "--init-from", str(tmp_path / "first"), "--learning-rate", "0")
    first, second = (oel_envs.load_policy(tmp_path / name).network.arrays() for name in ("first", "second"))
    name = "weights" if solver == "es" else "policy_head.weight"
    np.testing.assert_array_equal(first[name], second[name])


def train(run_dir, *flags):
    main(
        ["train", "poet", "--run-dir", str(run_dir), "--workers", "1", "--validate-every", "0", *flags, "--no-progress"]
    )
    return json.loads((run_dir / "config.json").read_text())["args"]


def follow_by_hand(run_dir, offers, modules=(), **settings):
    usual = {
        "solver_steps": 1,
        "reproduce_every": 1,
        "children": 1,
        "parent_score": -1,
        "min_score": -99,
        "max_score": -1,
    }
    args = poet.Args(run_dir=run_dir, env_id="slider:Slider-v0", **QUIET | usual | settings)
    offers = iter(offers)
    poet.train(args, generate=lambda world, level: SliderLevel(target=next(offers)), **{"solver": Aim, **dict(modules)})


def test_a_pair_that_stalls_below_a_parents_score_retires(tmp_path):
    class Bounded(Aim):
        def optimize(self, jobs, rng):
            return [(min(agent, 2), steps) for agent, steps in super().optimize(jobs, rng)]

    settings = {"retire_after": 2, "iterations": 7, "transfer": "none"}
    follow_by_hand(tmp_path, [50, *range(500, 600)], {"solver": Bounded}, **settings)
    # Born in the second iteration, it improves twice, and then no more.
    assert [(event["iteration"], event["pair"]) for event in events(tmp_path, "retirement")] == [(6, 1)]


@pytest.mark.parametrize(("finish_score", "retired"), [(None, [0, 1]), (0, [0, 2])])
def test_an_older_pair_stays_until_it_has_the_finishing_score(tmp_path, finish_score, retired):
    follow_by_hand(tmp_path, [20, 30, 40], capacity=2, parent_score=-99, finish_score=finish_score, iterations=4)
    assert [event["pair"] for event in events(tmp_path, "retirement")] == retired


def test_every_newborn_learns_even_if_they_outnumber_the_learners(tmp_path):
    follow_by_hand(tmp_path, [20, 30, 40], children=3, admitted=3, learners=1, iterations=2)
    assert {event["pair"] for event in events(tmp_path, "best")} == {0, 1, 2, 3}


def test_a_climb_waits_for_its_newest_pair(tmp_path):
    follow_by_hand(tmp_path, [4, 50], parents="newest", iterations=6, transfer="none")
    # The second pair needs 3 steps to come within 1 of its target.
    assert [(event["iteration"], event["parent"]) for event in events(tmp_path, "birth")] == [(1, None), (2, 0), (5, 1)]


def test_a_run_too_short_for_a_birth_says_so(tmp_path, capsys):
    follow_by_hand(tmp_path, [], reproduce_every=5, iterations=2)
    assert "none was tried, since --reproduce-every is 5" in capsys.readouterr().err


def test_a_slow_environment_gets_iterations_that_fit_the_minutes(monkeypatch):
    monkeypatch.setattr("oel_envs.population.arguments.steps_per_second", lambda args: 500)
    args = resolve_args("poet", poet.Args(env_kwargs='{"max_steps": 200}', minutes=1))
    learning, scoring = args.ppo_envs * args.ppo_rollouts * args.update_every, 200 * args.score_episodes
    assert learning + scoring * (1 + args.children) < 500 * 60 / 10


def test_a_lucky_score_does_not_solve_a_level(tmp_path):
    class Lucky(Aim):
        def evaluate(self, jobs, seeds):
            scores = super().evaluate(jobs, seeds)
            scores.successes[:, 2:] = False
            return scores

    for episodes, solved in ((0, 1), (4, 0)):
        follow_by_hand(
            tmp_path / str(episodes), [], {"solver": Lucky}, score_episodes=2, confirm_episodes=episodes, iterations=1
        )
        assert len(events(tmp_path / str(episodes), "solved")) == solved


def test_scaled_novelty_does_not_depend_on_units():
    world = SimpleNamespace(space=oel_envs.ParameterSpace(small=(0, 1), large=(0, 1000), fixed=(2, 2)))
    rows = poet.scaled(world, [{"small": share, "large": 1000 * share, "fixed": 2} for share in (0, 0.2, 1)])
    fixed, large, small = (rows - rows[0]).T
    assert small == pytest.approx(large) and small[2] > 1 and not fixed.any()


def test_a_child_can_keep_its_parents_terrain_but_not_that_of_flat_ground():
    parent, space = oel_envs.WalkerLevel(roughness=2, seed=7), oel_envs.WalkerSpace()
    keeping, usual = (replace(world_of([0], keep_seed=keep), space=space) for keep in (1, 0))
    assert poet.mutated(keeping, parent) == replace(child := poet.mutated(usual, parent), seed=7) != child
    assert poet.mutated(keeping, space.simplest()).seed != space.simplest().seed


def test_the_same_course_with_another_seed_is_a_duplicate(tmp_path, capsys):
    flat = dict.fromkeys(("max_roughness", "max_pit_gap", "max_stump_height", "max_stair_steps"), 0)
    train(tmp_path, *TINY, *size_of(), "--env-kwargs", json.dumps(flat | {"max_steps": 2}), "--iterations", "3")
    assert len(events(tmp_path, "birth")) == 1 and "rejected: 6 duplicate" in capsys.readouterr().err
    space, level = oel_envs.CppnSpace(seed=0), oel_envs.CppnLevel(seed=1)
    assert space.genome(level) == space.genome(space.simplest()) != space.genome(space.mutate(level))


def test_a_range_that_admits_nothing_is_reported_while_the_run_goes_on(tmp_path, capsys):
    follow_by_hand(tmp_path, range(200, 300), children=2, iterations=11)
    during, at_the_end = capsys.readouterr().err.splitlines()
    assert "10 iterations; rejected: 18 too hard" in during and "--min-score (-99)" in during
    assert "20 too hard" in at_the_end


def test_a_first_level_that_is_not_learned_is_reported_while_the_run_goes_on(tmp_path, capsys):
    level = json.dumps({"level": SliderLevel(target=500).to_dict()})
    follow_by_hand(tmp_path, [], env_kwargs=level, iterations=11)
    during, _ = capsys.readouterr().err.splitlines()
    assert "the newest scores -490" in during and "--parent-score (-1)" in during and "--env-kwargs" in during


def test_scores_are_measured_from_the_untrained_agent_to_the_stated_return_or_else_to_the_best():
    world = world_of([0], parent_score=None, min_score=None, max_score=5)
    (first,) = world.pairs
    first.level, first.recent_scores = SliderLevel(target=100), []

    def scores(solved_return, args=world.args):
        world.measure(args, solved_return)
        return world.args.min_score, world.args.parent_score, world.args.max_score

    assert scores(100) == (-30, 80, 5)
    first.agent, first.recent_scores = 80, [-90, -20]
    assert scores(None) == (-72, np.inf, 5)
    first.stalled, first.recent_scores = 3, [-90, -5, -25, -25, -25]
    assert scores(None) == scores(-500) == (-72, -28, 5)
    world.pairs.append(poet.Pair(1, SliderLevel(), 0, recent_scores=[100], is_solved=True))
    assert scores(None) == (-30, 80, 5)


@pytest.mark.parametrize("ranges", [{"length": [0.02, 2]}, None])
def test_defaults_suit_an_environment_that_we_do_not_know(tmp_path, ranges):
    kwargs = {"base": "CartPole-v1", "ranges": ranges, "max_steps": 50, "solved_return": 45}
    args = train(tmp_path, "--env-id", "oel/Wrapped-v0", "--env-kwargs", json.dumps(kwargs), "--total-steps", "12000")
    assert (args["min_score"], args["reward_floor"]) == (None, None)
    log = metrics_of(tmp_path)
    assert len(log) >= 10 and log[-1]["step"] < 14_000
    assert 10 < log[-1]["range/min_score"] < log[-1]["range/parent_score"] < 45 < log[-1]["range/max_score"]
    assert log[-1]["pairs/solved"] > 0
    assert log[-1]["pairs/created"] > 1 or not ranges
    reasons = [event["reason"] for event in events(tmp_path, "rejection")]
    assert reasons.count("too easy") > len(reasons) / 2  # Another seed or a like pole is seldom anything to learn from.


def test_a_score_range_given_outside_the_walker_judges_children(tmp_path):
    maze = ["--env-id", "oel/Maze-v0", "--env-kwargs", '{"size": 5, "max_steps": 8}', "--total-steps", "900"]
    assert train(tmp_path / "usual", *maze)["validator"] == "learnable"
    train(tmp_path / "range", *maze, "--min-score", "2", "--max-score", "3", "--parent-score", "-1")
    assert {event["reason"] for event in events(tmp_path / "range", "rejection")} - {"duplicate"} == {"too hard"}


@pytest.mark.parametrize(
    "part", ["--encoder poet_parts:Encoder", "--network poet_parts:Pushing"], ids=["encoder", "network"]
)
def test_own_parts_are_trained_scored_resumed_and_loaded(tmp_path, part):
    flags = [*TINY, *size_of(), "--env-id", "slider:Slider-v0", "--transfer", "one-shot", *part.split()]
    train(tmp_path / "whole", *flags, "--iterations", "3")
    train(tmp_path / "parts", *flags, "--iterations", "2")
    train(tmp_path / "parts", "--resume", "--iterations", "3")
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    policy = oel_envs.load_policy(tmp_path / "whole", "pair-0")
    assert isinstance(policy.network, poet_parts.Pushing) or isinstance(policy.network.encoder, poet_parts.Encoder)
    if "Pushing" in part:  # It always names the highest number, which misses the first target by 1 in all 4 steps.
        assert events(tmp_path / "whole", "best")[0]["score"] == -400


@pytest.mark.parametrize("solver_type", [poet.EvolutionStrategy, poet.ProximalPolicy])
@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_every_solver_notices_numbers_that_are_not_finite(solver_type, fault):
    settings = {"env_id": "poet_parts:Faulty-v0", "env_kwargs": json.dumps({"fault": fault}), "total_steps": 1}
    settings["action_noise"] = 0
    solver, rng = solver_of(solver_type, **settings), np.random.default_rng(0)
    jobs = [(solver.new_agent(rng), SliderLevel())]
    for call in (lambda: solver.optimize(jobs, rng), lambda: solver.evaluate(jobs, [0])):
        with pytest.raises(oel_envs.InputError, match="NaN"):
            call()


def test_steps_of_es_are_those_of_the_published_formulas():
    settings = {"population": 4, "hidden_size": 1, "learning_rate": 0.01, "weight_penalty": 0.5}
    solver = solver_of(poet.EvolutionStrategy, env_id="slider:Slider-v0", **settings)
    agent = solver.new_agent(np.random.default_rng(0))
    weights, mean, square = agent["weights"].astype(float), 0, 0
    returns = SimpleNamespace(result=lambda: Scores(np.array([4.0, 1, 2, 3]), np.zeros(4), np.ones(4)))
    for step in (1, 2, 3):
        agent, _ = solver.update(agent, 0.1, [(step, 4)], [returns])
        gradient = [1, -1 / 3] @ es.directions(step, 4, len(weights)) / (2 * 0.1) - 0.5 * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights += 0.01 * 0.9999 ** (step - 1) * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
    np.testing.assert_allclose([agent["weights"], agent["mean"], agent["square"]], [weights, mean, square], atol=1e-5)


def test_ppo_makes_an_agents_network_once_and_forgets_it_with_the_agent():
    args = resolve_args("poet", poet.Args(total_steps=1, workers=1))
    solver = ppo.ProximalPolicy(args, inspect_env(args.env_id, **args.training_arguments()), None)
    agent = solver.new_agent(np.random.default_rng(0))
    network = solver.network(agent)
    assert solver.network(solver.moved(agent)) is network

    weights = agent["network"]
    changed = agent | {"network": weights | {"heads.bias": weights["heads.bias"] + 1}}
    assert np.array_equal(solver.network(changed).arrays()["heads.bias"], weights["heads.bias"] + 1)

    made = weakref.ref(network)
    del agent, weights, network
    gc.collect()
    assert made() is None
