import json
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from helpers import TINY_POET, assert_same, metrics_of, refusal
from oel_trainers import poet
from slider import SliderLevel

import oel_envs
from oel_envs.agents import MLP, MLPActor, MLPConfig
from oel_envs.cli import main
from oel_envs.runs.evaluation import Scores
from oel_envs.runs.folder import read_log


def events(run_dir, kind):
    return [event for event in read_log(run_dir, "history.jsonl") if event["event"] == kind]


class Aim:
    """A solver that we can follow by hand: an agent is a number, which a step moves by 1 towards the target."""

    def __init__(self, *_):
        self.mlp = MLP(gym.spaces.Discrete(1), gym.spaces.Discrete(1), MLPConfig(1))

    def new_agent(self, rng):
        return 0.0

    def optimize(self, jobs, rng):
        return [(agent + float(np.clip(level.target - agent, -1, 1)), 10) for agent, level in jobs]

    def evaluate(self, jobs, seeds):
        returns = np.array([[-abs(level.target - agent)] * len(seeds) for agent, level in jobs])
        return Scores(returns, returns == 0, np.zeros_like(returns))

    def moved(self, agent, optimiser_of=None):
        return agent

    def network(self, agent):
        return self.mlp


def world_of(agents, **settings):
    pairs = [poet.Pair(number, SliderLevel(target=agent), agent, False, [0]) for number, agent in enumerate(agents)]
    args, space = poet.Args(**settings), gym.make("slider:Slider-v0").unwrapped.level_space
    return poet.World(args, space, Aim(), SimpleNamespace(steps=0), np.random.default_rng(0), pairs)


def test_the_loop_follows_a_history_worked_out_by_hand(tmp_path):
    offers = iter([0, 0.5, 2, 3, 9, *(4.5, 2.5, 5, 6, 6)])
    args = poet.Args(run_dir=tmp_path, env_id="slider:Slider-v0", total_steps=70, solver_steps=1, progress=False)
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
    args = poet.Args(run_dir=tmp_path, env_id="slider:Slider-v0", total_steps=60, solver_steps=1, progress=False)
    args.reproduce_every, args.children, args.capacity, args.revive_after = 1, 1, 1, revive_after
    args.validator, args.min_score, args.max_score = "score-range", -99, -1
    poet.train(args, solver=Aim, generate=lambda world, level: SliderLevel(target=next(offers)))
    assert [(event["iteration"], event["parent"]) for event in events(tmp_path, "birth")] == births
    assert [event["pair"] for event in events(tmp_path, "revival")] == [0] * bool(revive_after)
    assert metrics_of(tmp_path)[-1]["pairs/active"] == 1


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


def test_all_transfers_are_scored_before_any_is_made():
    world, log = world_of([0, 5]), []
    world.pairs[0].agent, world.pairs[1].agent = 5, 0
    world.run.record = lambda event, **details: log.append((details["pair"], details["source"]))
    poet.transfer(world, poet.Modules(Aim, poet.score_range, poet.encoding, poet.zero_shot))
    assert [pair.agent for pair in world.pairs] == [0, 5] and log == [(0, 1), (1, 0)]


def test_pata_ec_ranks_clipped_scores_of_retired_agents_too_and_ties_share_a_rank():
    world = world_of([0, 1, 8, 9], min_score=-3, max_score=0)
    world.pairs[0].is_active = False
    rows = poet.pata_ec(world, [SliderLevel(target=0), SliderLevel(target=99)])
    np.testing.assert_allclose(rows, [[0.5, 1 / 6, -1 / 3, -1 / 3], [0, 0, 0, 0]])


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


@pytest.mark.parametrize("solver_type", [poet.EvolutionStrategy, poet.ProximalPolicy])
def test_solvers_learn_and_leave_the_agents_they_are_given_alone(solver_type):
    args = poet.Args(
        env_id="oel/Maze-v0",
        env_kwargs='{"max_steps": 12}',
        population=64,
        ppo_rollouts=2,
        ppo_envs=64,
        action_noise=0.3,
    )
    level, rng = oel_envs.MazeLevel.empty(3), np.random.default_rng(0)
    with ThreadPoolExecutor(1) as workers:
        solver = solver_type(args, gym.make(args.env_id).unwrapped, workers)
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
        "--preset paper --total-steps 2000",
        "--preset enhanced --total-steps 3000",
        "--total-steps 3000",
        "--env-id oel/Maze-v0 --solver es --validator solvability --total-steps 2000",
    ],
)
def test_variants_grow_a_population_whose_agents_load(tmp_path, flags):
    main(["train", "poet", "--run-dir", str(tmp_path), "--env-kwargs", '{"max_steps": 20}', *TINY_POET, *flags.split()])
    retired = len(events(tmp_path, "retirement"))
    assert (
        retired
        and len(events(tmp_path, "birth")) == len(oel_envs.load_levels(tmp_path / "levels.jsonl")) == retired + 2
    )
    oldest_active, default = (oel_envs.load_policy(tmp_path, name) for name in (f"pair-{retired}", None))
    assert_same(default.network.arrays(), oldest_active.network.arrays())
    env = gym.make(json.loads((tmp_path / "config.json").read_text())["args"]["env_id"])
    assert default.act(env.reset()[0]) in env.action_space


def test_the_report_shows_the_tree_and_curves_and_keeps_a_users_text_as_text(tmp_path, trained_run):
    run_dir = tmp_path / '<img src=x onerror="alert(1)">'
    main(["train", "poet", "--run-dir", str(run_dir), "--total-steps", "3000", *TINY_POET])
    main(["report", str(run_dir), str(trained_run)])
    parser, tags, text = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        text.append,
    )
    parser.feed((run_dir / "report.html").read_text())
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert len(sources) == len(events(run_dir, "birth")) > 1 and all(source.startswith("data:") for source in sources)
    assert {str(run_dir), "score/newest", "builder/entropy"} <= set(text)


@pytest.mark.parametrize(
    "flags", ["--population 7", "--max-score -5", "--noise 0", "--capacity 0", "--solver es --action-noise nan"]
)
def test_bad_flags_are_named_before_anything_is_written(tmp_path, capsys, flags):
    error = refusal(capsys, "train", "poet", "--run-dir", tmp_path / "run", *flags.split())
    assert flags.split()[-2][2:] in error.replace("_", "-") and not (tmp_path / "run").exists()
