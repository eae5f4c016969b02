"""POET (Wang et al., 2019) and Enhanced POET (Wang et al., 2020): levels and their agents evolve in pairs.

Each iteration the pairs may reproduce, every agent learns on its own level, and agents may move to
levels where they do better. The modules of Watts (Dharna et al., 2022) are small functions, gathered in `Modules`.
docs/poet.md lists where the defaults depart from the papers.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, cast

import numpy as np
import torch
from torch.optim.adam import adam

from oel_envs import CppnSpace, Level, LevelEnv, LevelSpace, WalkerSpace, level_from_dict, make_vec
from oel_envs.agents import (
    MLP,
    PPO,
    ActorCritic,
    Collector,
    MLPActor,
    MLPConfig,
    NetworkConfig,
    annealed,
    make_network,
)
from oel_envs.agents.population import population_actor
from oel_envs.errors import InputError, check_choice, check_float, check_int, warn
from oel_envs.evaluation import Scores, play_episodes
from oel_envs.levels import inspect_env
from oel_envs.runs import Run, run_script
from oel_envs.runs.arguments import resolve_args
from oel_envs.runs.solver_arguments import MAX_COUNT, SolverArgs
from oel_envs.workers import open_workers


@dataclass(kw_only=True)
class Args(SolverArgs):
    """Evolve levels and agents with POET. The defaults shown are the walkers'; elsewhere some follow the task."""

    budgets = (*SolverArgs.budgets, "iterations")
    when_not_stored: ClassVar[Mapping[str, Any]] = {"keep_seed": False, "retire_after": 0, "confirm_episodes": 0}

    env_id: str = "oel/Walker-v0"
    """The environment. A "level" in --env-kwargs is the first level; by default it is the simplest."""
    preset: str = "laptop"
    """`laptop`; `paper` for POET; `enhanced` for Enhanced POET; `climb`; `pinsky`. Other flags override it."""
    iterations: int | None = None
    """Stop after this many iterations."""

    reproduce_every: int = 3
    """Iterations between rounds of reproduction; 0 for never."""
    parent_score: float | None = 200.0
    """The score that a pair needs to be a parent, unless it has solved its level; None to measure one."""
    parents: Literal["competent", "newest"] = "competent"
    """All active pairs that have that score, or only the newest of them."""
    retire_after: int = 0
    """Births wait until all active pairs could be parents, and one that could not retires after this many iterations
    without a new best score; 0 for neither."""
    revive_after: int = 20
    """After this many iterations without a birth, solved pairs come out of retirement to be parents; 0 for never."""
    children: int = 64
    """Children tried in each round."""
    admitted: int = 1
    """Children admitted in each round, at most."""
    mutations: int = 16
    """A child differs from its parent by 1 to this many mutations."""
    harden: bool = False
    """On oel/Walker-v0: mutations lower no number, and their steps shrink near the limits in --env-kwargs."""
    keep_seed: bool = False
    """A walker's child keeps its parent's terrain seed, so that a step in difficulty is not also a new course."""
    validator: Literal["score-range", "solvability", "regret"] | None = None
    """What makes a child worth learning; by default score-range, but solvability where levels can be searched."""
    min_score: float | None = 20.0
    """For score-range: a child is too hard below this score; None to measure one."""
    max_score: float | None = 300.0
    """For score-range: a child is too easy above this score; None to measure one."""
    min_regret: float = 0.0
    """For regret: the best active agent must beat the worst by more than this."""
    novelty: Literal["encoding", "scaled", "pata-ec"] = "encoding"
    """Compare levels by their own numbers; by those numbers over their spreads; or by how they rank all agents."""
    capacity: int = 3
    """Active pairs. Beyond this, one retires."""
    finish_score: float | None = None
    """Older pairs stay until their last five scores average this, and the newest but one retires in their place.
    With None the oldest retires."""
    transfer: Literal["none", "zero-shot", "one-shot", "promising"] = "zero-shot"
    """Try other agents on a level as they are; also after a step of learning there; or give that step only to those
    that beat the incumbent's recent scores."""
    transfer_every: int = 4
    """Iterations between rounds of transfer."""
    score_episodes: int = 10
    """Episodes in a score. A level is solved when nine in ten of them succeed."""
    confirm_episodes: int = 20
    """Fresh episodes of which nine in ten must succeed too, or any level would be solved by luck in the end."""
    rest_when_solved: bool = True
    """Spend no more steps on a solved pair, as long as another is unsolved."""


# fmt: off
ELSEWHERE = {  # In place of the defaults that are made for walkers.
    "parent_score": None, "min_score": None, "max_score": None, "keep_seed": False,
    "reward_floor": None, "patience": 0, "warm_up": 0, "solver_steps": 1,
}
PUBLISHED = {  # The launch scripts of uber-research/poet: branch original_poet for `paper`, master for `enhanced`.
    "parent_score": 200.0, "children": 8, "admitted": 1, "mutations": 1, "validator": "score-range", "min_score": 25.0,
    "max_score": 340.0, "transfer_every": 25, "score_episodes": 5,
    "solver": "es", "solver_steps": 1, "learning_rate": 0.01, "population": 512, "noise": 0.1, "weight_penalty": 0.01,
    "keep_seed": False, "retire_after": 0, "revive_after": 0, "rest_when_solved": False, "patience": 0,
}
PRESETS = {
    "paper": PUBLISHED | {
        "env_kwargs": '{"max_pit_gap": 8, "max_stair_steps": 0}', "iterations": 50_000,
        "reproduce_every": 200, "capacity": 25, "transfer": "one-shot", "novelty": "encoding",
    },
    "enhanced": PUBLISHED | {
        "env_id": "oel/WalkerCppn-v0", "iterations": 60_000,
        "reproduce_every": 150, "capacity": 40, "transfer": "promising", "novelty": "pata-ec",
    },
    "climb": {  # Ours: one pair hurries on over the paper's three kinds of obstacle, while another finishes its level.
        "env_kwargs": '{"max_roughness": 6, "max_stump_height": 3, "max_pit_gap": 7.5, "max_stair_steps": 0}',
        "harden": True, "keep_seed": True, "children": 6, "mutations": 6, "min_score": -30.0, "novelty": "scaled",
        "parents": "newest", "parent_score": 160.0, "reproduce_every": 1, "score_episodes": 20,
        "capacity": 2, "finish_score": 230.0, "band": 0.5, "retire_after": 8,
        "solver_steps": 1, "warm_up": 2, "careful": True, "action_repeat": 3, "hidden_size": 96, "ppo_envs": 256,
        "update_every": 96, "ppo_epochs": 1, "discount": 0.985, "gae_lambda": 0.85, "entropy": 0.004,
        "reward_floor": -20.0,
    },
    "pinsky": {  # The modules of Dharna et al. (2020), with settings of our own.
        "env_id": "oel/GriddlyMaze-v0", "validator": "solvability", "novelty": "encoding", "parent_score": -1e9,
        "children": 4, "mutations": 60, "capacity": 2, "reproduce_every": 1, "transfer_every": 1, "score_episodes": 1,
        "rest_when_solved": False, "solver_steps": 1, "warm_up": 0, "patience": 0, "action_noise": 0.3,
        "memory": "gru", "hidden_size": 32, "ppo_envs": 64, "ppo_rollouts": 16, "ppo_epochs": 1, "discount": 0.995,
        "gae_lambda": 0.97, "entropy": 0.05, "ppo_weight_decay": 0.05,
    },
}
# fmt: on
NEIGHBOURS, RECENT_SCORES, SOLVED_SHARE = 5, 5, 0.9
MEASURED = {"min_score": 0.35, "parent_score": 0.9, "max_score": 1.2}  # Where the walker's lie from -100 to 230.
WARM_UP: dict[str, Any] = {"discount": 0.97, "gae_lambda": 0.9, "reward_floor": -1, "entropy_weight": 0.003}
CAREFUL: dict[str, Any] = {"discount": 0.997, "reward_floor": None, "entropy_weight": 0.002}
SHARD = 128  # Episodes in a worker's task. It must not depend on the number of workers.
Agent = Any  # JSON data and arrays, so that it can be saved, sent and shared as it is.
Job = tuple[Agent, Level]


# ---- Solvers ----


class Solver(Protocol):
    """Trains and scores agents, which it treats as values: no call changes an agent that it is given."""

    def new_agent(self, rng: np.random.Generator) -> Agent: ...

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        """For each job, the agent after one step of learning on the level, and the environment steps taken."""

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        """Results indexed [job, seed]."""

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        """The agent's policy with a fresh optimiser, or with another agent's."""

    def network(self, agent: Agent) -> Any:
        """The policy to publish."""


class NetworkSolver:
    """What ES and PPO share: an agent is scored through the very network that is published for it."""

    args: Args
    workers: Executor
    network: Callable[[Agent], Any]

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        networks = {key: self.network(agent) for key, agent in {id(agent): agent for agent, _ in jobs}.items()}
        plays, size = [(networks[id(agent)], level) for agent, level in jobs], max(1, SHARD // len(seeds))
        shards = (plays[start : start + size] for start in range(0, len(plays), size))
        tasks = [self.workers.submit(play_networks, self.args, shard, seeds) for shard in shards]
        return Scores.joined([task.result() for task in tasks], len(seeds))


def play_networks(args: Args, plays: Sequence[tuple[Any, Level]], seeds: Sequence[int]) -> Scores:
    """A worker's task: each network plays its level once for each seed."""
    networks, levels = zip(*(play for play in plays for _ in seeds), strict=True)
    actor = population_actor(networks, np.random.default_rng(list(seeds)))
    with closing(make_vec(args.env_id, len(levels), **args.training_arguments())) as envs:
        return play_episodes(envs, levels, list(seeds) * len(plays), actor.act)


class EvolutionStrategy(NetworkSolver):
    """OpenAI's ES (Salimans et al., 2017): mirrored noise, centred ranks and Adam."""

    def __init__(self, args: Args, task: LevelEnv, workers: Executor) -> None:
        self.args, self.workers = args, workers
        self.mlp = MLP(task.observation_space, task.action_space, MLPConfig(args.hidden_size or 40, args.action_noise))
        check_int("--population times the policy's weights", args.population * len(self.mlp.weights), 1, 2**29)

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return self.moved({"weights": rng.normal(0, 0.1, len(self.mlp.weights)).astype(np.float32)})

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        sizes = [min(SHARD, self.args.population - start) for start in range(0, self.args.population, SHARD)]
        trials = []
        for agent, level in jobs:
            sigma, centre = self.args.noise * max(0.999 ** agent["updates"], 0.1), self.network(agent)
            shards = list(zip(rng.integers(2**31, size=len(sizes)).tolist(), sizes, strict=True))
            tasks = [self.workers.submit(play_perturbed, self.args, centre, level, sigma, *shard) for shard in shards]
            trials.append((agent, sigma, shards, tasks))
        return [self.update(*trial) for trial in trials]

    def update(self, agent: Agent, sigma: float, shards: list[tuple[int, int]], tasks: list[Any]) -> tuple[Agent, int]:
        scores = Scores.joined([task.result() for task in tasks], 1)
        ranks = centred_ranks(scores.returns.ravel())
        noise = np.concatenate([directions(seed, size, len(agent["weights"])) for seed, size in shards])
        gains = (ranks[0::2] - ranks[1::2]).astype(np.float32)
        # Not a matrix product, whose last bits would depend on the BLAS library's number of threads.
        gradient = np.einsum("i,ij->j", gains, noise) / (len(gains) * sigma)
        # Adam descends, so it gets the gradient and its running mean with their signs turned.
        parts = agent["weights"], -gradient, -agent["mean"], agent["square"], float(agent["updates"])
        weights, descent, mean, square, step = map(torch.tensor, parts)
        adam(
            [weights], [descent], [mean], [square], [], [step], beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False,
            lr=self.args.learning_rate * max(0.9999 ** agent["updates"], 0.1), weight_decay=self.args.weight_penalty,
            maximize=False,
        )  # fmt: skip
        if not (weights.isfinite().all() and square.isfinite().all()):
            raise InputError("a step of ES made the weights NaN or infinite: lower --learning-rate or --weight-penalty")
        arrays = {"weights": weights.numpy(), "mean": -mean.numpy(), "square": square.numpy()}
        return arrays | {"updates": agent["updates"] + 1}, int(scores.lengths.sum())

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        zeros = np.zeros_like(agent["weights"])
        return (optimiser_of or {"mean": zeros, "square": zeros, "updates": 0}) | {"weights": agent["weights"]}

    def network(self, agent: Agent) -> MLP:
        return self.mlp.with_weights(agent["weights"])


def directions(seed: int, episodes: int, size: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((episodes // 2, size), np.float32)


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """From -0.5 to 0.5. Ties share their mean rank: breaking them by position would invent a difference."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes + len(values)) / 2)[group] / max(len(values) - 1, 1)


def play_perturbed(args: Args, centre: MLP, level: Level, sigma: float, seed: int, episodes: int) -> Scores:
    """A worker's task: only a seed comes in for the noise, and only scores go out."""
    offsets = sigma * directions(seed, episodes, len(centre.weights))
    weights = np.stack([centre.weights + offsets, centre.weights - offsets], 1).reshape(episodes, -1)
    actor = MLPActor(centre, weights, np.random.default_rng([seed, 1]))
    seeds = [seed + episode // 2 for episode in range(episodes)]  # Mirror images meet the same noise.
    with closing(make_vec(args.env_id, episodes, **args.training_arguments())) as envs:
        return play_episodes(envs, [level] * episodes, seeds, actor.act, args.patience)


class ProximalPolicy(NetworkSolver):
    """PPO in place of ES, as in Watts. The critic and the statistics move with the policy."""

    def __init__(self, args: Args, task: LevelEnv, workers: Executor) -> None:
        self.args, self.workers, self.spaces = args, workers, (task.observation_space, task.action_space)
        width, last_width, has_memory = args.hidden_size or 64, args.hidden_size or 32, args.memory != "none"
        self.layers = NetworkConfig(args.memory, width, width, last_width, 0, has_memory, 0.01, encoder=args.encoder)
        self.layers, self.config = replace(self.layers, action_repeat=args.action_repeat), args.ppo_config()
        self.learner()  # A faulty encoder or network is refused before anything is written.

    def learner(self, agent: Agent | None = None, seed: int | None = None) -> PPO:
        config = self.config
        if agent is not None and agent.get("age", 0) < self.args.warm_up:
            config = replace(config, **WARM_UP)
        elif agent is not None and agent.get("is_careful"):
            config = replace(config, learning_rate=config.learning_rate / 2.5, **CAREFUL)
        network = make_network(*self.spaces, self.layers, seed, self.args.network).to(self.args.device)
        learner = PPO(network, config)
        if agent is not None:
            learner.load_state(agent)
        return learner

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return self.learner(seed=int(rng.integers(2**31))).state() | {"age": 0}

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        tasks = [
            self.workers.submit(collect_and_update, self.args, self.learner(agent), level, self.band(agent), stream)
            for (agent, level), stream in zip(jobs, rng.spawn(len(jobs)), strict=True)
        ]
        results = zip(jobs, (task.result() for task in tasks), strict=True)
        return [(state | {"age": agent.get("age", 0) + 1}, steps) for (agent, _), (state, steps) in results]

    def band(self, agent: Agent) -> int:
        """How many copies play a neighbour of the level. A careful agent attends to the level alone."""
        return 0 if agent.get("is_careful") else round(self.args.band * self.args.ppo_envs)

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        optimiser = optimiser_of or {"moments": np.zeros_like(agent["moments"]), "updates": 0}
        return optimiser | {"network": agent["network"], "age": agent.get("age", 0)}

    def network(self, agent: Agent) -> ActorCritic:
        """With --action-noise in place of the noise that the agent explores with."""
        network = self.learner(agent).network
        if (log_std := getattr(network.distribution, "log_std", None)) is not None:
            log_std.data.fill_(np.log(max(self.args.action_noise, 1e-6)))
        return network


def collect_and_update(
    args: Args, learner: PPO, level: Level, band: int, rng: np.random.Generator
) -> tuple[Agent, int]:
    """A worker's task: one step of the PPO solver. The rate falls to 0 at its end, which leaves a steadier policy."""
    with closing(make_vec(args.env_id, args.ppo_envs, "Disabled", **args.training_arguments())) as envs:
        neighbours = [envs.level_space.mutate(level, rng) for _ in range(band)]
        collector = Collector(learner.network, envs, rng, [level] * (args.ppo_envs - band) + neighbours)
        for number in range(args.ppo_rollouts):
            rollout = collector.collect(args.update_every)
            learner.update(rollout, rng, rate_factor=annealed(number / args.ppo_rollouts, share=0.25))
    return learner.state(), args.ppo_rollouts * args.update_every * args.ppo_envs


# ---- The population ----


@dataclass
class Pair:
    number: int
    level: Level
    agent: Agent
    is_new_challenge: bool
    """Whether the best of all agents so far scored within the range when the level was made. ANNECS needs that."""
    recent_scores: list[float] = field(default_factory=list)
    best_score: float | None = None
    is_solved: bool = False
    is_active: bool = True
    steps: int = 0
    """Environment steps spent on learning this level."""
    solver_steps: int = 0
    born: int = 0
    """The iteration."""
    stalled: int = 0
    """Iterations of learning since its best score."""
    untrained_score: float | None = None
    """Of the first pair, where scores are measured."""
    archived_scores: dict[str, float] = field(default_factory=dict)
    """Of a retired agent, by level id. Without them, each round of PATA-EC would replay all agents on all levels."""


@dataclass
class World:
    """All that a module may look at or use. Scoring and learning go through it, so that every step is counted."""

    args: Any
    """The `Args`, with numbers for the scores that are measured."""
    space: LevelSpace
    solver: Solver
    run: Run
    rng: np.random.Generator
    pairs: list[Pair]
    """Every pair so far, oldest first, retired ones included."""
    rejections: Counter[str] = field(default_factory=Counter)
    """The reasons, since the last birth."""

    @property
    def active(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_active]

    @property
    def learning(self) -> list[Pair]:
        unsolved = [pair for pair in self.active if not pair.is_solved]
        return (unsolved or self.active[-1:]) if self.args.rest_when_solved else self.active

    def play(self, jobs: Sequence[Job], episodes: int | None = None) -> Scores:
        """All jobs of a call meet the same episode seeds, which makes their scores comparable."""
        seeds = self.rng.integers(2**31, size=episodes or self.args.score_episodes).tolist()
        scores = self.solver.evaluate(jobs, seeds)
        if not np.isfinite(scores.returns).all():
            raise InputError("the solver gave a score that is NaN or infinite")
        self.run.steps += int(scores.lengths.sum())
        return scores

    def score(self, jobs: Sequence[Job]) -> np.ndarray:
        return self.play(jobs).returns.mean(1) if jobs else np.zeros(0)

    def score_matrix(self, pairs: Sequence[Pair], levels: Sequence[Level]) -> np.ndarray:
        """Indexed [level, pair]."""
        return self.score([(pair.agent, level) for level in levels for pair in pairs]).reshape(len(levels), len(pairs))

    def optimize(self, jobs: Sequence[Job]) -> list[tuple[Agent, int]]:
        results = self.solver.optimize(jobs, self.rng)
        self.run.steps += sum(steps for _, steps in results)
        return results


@dataclass
class Candidate:
    """An agent on offer for a level."""

    source: Pair
    agent: Agent
    score: float


# ---- Modules ----


def competent_parents(world: World) -> list[Pair]:
    """Active pairs that have solved their level, or whose latest score is high enough."""
    return [pair for pair in world.active if pair.is_solved or pair.recent_scores[-1] >= world.args.parent_score]


def newest_parent(world: World) -> list[Pair]:
    """Or a pair left behind could start the climb again, since its children are as novel as any."""
    return competent_parents(world)[-1:]


def mutated(world: World, level: Any) -> Level:
    child, space = level, cast(WalkerSpace, world.space)
    for _ in range(world.rng.integers(1, world.args.mutations + 1)):
        child = space.harden(child, world.rng) if world.args.harden else space.mutate(child, world.rng)
    # Flat ground has no terrain to keep, and every run would inherit its one seed.
    return replace(child, seed=level.seed) if world.args.keep_seed and level != space.simplest() else child


def range_verdict(args: Any, score: float) -> str | None:
    return "too hard" if score < args.min_score else "too easy" if score > args.max_score else None


def score_range(world: World, jobs: Sequence[Job]) -> list[str | None]:
    """POET's minimal criterion. A validator gives, for each agent and child, the reason to reject it or `None`."""
    return [range_verdict(world.args, score) for score in world.score(jobs)]


def solvability(world: World, jobs: Sequence[Job]) -> list[str | None]:
    """PINSKY's criterion: an untrained agent never succeeds, but success is possible.

    Where the level space cannot tell what is solvable, the given agent has to show it by succeeding once.
    """
    novice = world.solver.new_agent(world.rng)
    is_easy = world.play([(novice, level) for _, level in jobs]).successes.sum(1) > 0
    solvable: Any = [easy or world.space.is_solvable(level) for easy, (_, level) in zip(is_easy, jobs, strict=True)]
    if None in solvable:
        solvable = world.play(jobs).successes.any(1).tolist()
    return [
        "too easy" if easy else None if possible else "unsolvable"
        for easy, possible in zip(is_easy, solvable, strict=True)
    ]


def regret(world: World, jobs: Sequence[Job]) -> list[str | None]:
    """The active agents must differ on the level, best against worst: some still have something to learn there."""
    if len(world.active) == 1:  # There is nobody to compare with yet.
        return score_range(world, jobs)
    scores = world.score_matrix(world.active, [level for _, level in jobs])
    return [None if gap > world.args.min_regret else "no regret" for gap in np.ptp(scores, 1)]


def encoding(world: World, levels: Sequence[Level]) -> np.ndarray:
    """A row of numbers for each level, in which novelty is a distance. Here: the level's own, unscaled."""
    return np.array([list(world.space.describe(level).values()) for level in levels])


def scaled(world: World, levels: Sequence[Level]) -> np.ndarray:
    """Each number over its spread among these levels, so that those in large units do not drown the others."""
    rows = encoding(world, levels)
    return rows / np.maximum(rows.std(0), 1e-9)


def pata_ec(world: World, levels: Sequence[Level]) -> np.ndarray:
    """How the level ranks all agents, active and retired, once their scores are clipped to the range."""
    new = [(pair, level) for level in levels for pair in world.pairs if level.id not in pair.archived_scores]
    scores = {pair.number: dict(pair.archived_scores) for pair in world.pairs}
    admitted = {pair.level.id for pair in world.pairs}
    for (pair, level), score in zip(
        new, world.score([(pair.agent, level) for pair, level in new]).tolist(), strict=True
    ):
        scores[pair.number][level.id] = score
        if not pair.is_active and level.id in admitted:
            pair.archived_scores[level.id] = score
    matrix = np.array([[scores[pair.number][level.id] for pair in world.pairs] for level in levels])
    return np.array([centred_ranks(row) for row in matrix.clip(world.args.min_score, world.args.max_score)])


def oldest(world: World) -> Pair:
    return world.active[0]


def stepping_stone(world: World) -> Pair:
    """A lineage that moves on at --parent-score always scores about that much. Only a pair left behind improves."""
    older = world.active[:-1]
    finished = (
        pair for pair in older if pair.is_solved or np.mean(pair.recent_scores or -np.inf) >= world.args.finish_score
    )
    return next(finished, older[-1])


def zero_shot(world: World, level: Level, incumbent: Pair | None) -> list[Candidate]:
    """Every active agent as it is, the incumbent included."""
    scores = world.score_matrix(world.active, [level])[0]
    return [Candidate(pair, pair.agent, score) for pair, score in zip(world.active, scores.tolist(), strict=True)]


def proposals(world: World, sources: Sequence[Pair], level: Level, incumbent: Pair | None) -> list[Candidate]:
    """These agents after one step on the level, taken with a copy of the incumbent's optimiser."""
    jobs = [(world.solver.moved(pair.agent, incumbent and incumbent.agent), level) for pair in sources]
    agents = [agent for agent, _ in world.optimize(jobs)]
    scores = world.score([(agent, level) for agent in agents]).tolist()
    return [Candidate(*candidate) for candidate in zip(sources, agents, scores, strict=True)]


def one_shot(world: World, level: Level, incumbent: Pair | None) -> list[Candidate]:
    others = [pair for pair in world.active if pair is not incumbent]
    return zero_shot(world, level, incumbent) + proposals(world, others, level, incumbent)


def promising(world: World, level: Level, incumbent: Pair | None) -> list[Candidate]:
    """Enhanced POET: an agent must beat the incumbent's recent best, both as it is and after a step."""
    if incumbent is None:
        return one_shot(world, level, incumbent)
    bar = max(incumbent.recent_scores)
    sources = [direct.source for direct in zero_shot(world, level, incumbent) if direct.score > bar]
    others = [pair for pair in sources if pair is not incumbent]
    return [Candidate(incumbent, incumbent.agent, bar), *proposals(world, others, level, incumbent)]


def highest(candidates: Sequence[Candidate], incumbent: Pair | None) -> Candidate:
    """The best score wins, and the incumbent keeps its place in a tie."""
    return max(candidates, key=lambda candidate: (candidate.score, candidate.source is incumbent))


@dataclass(frozen=True)
class Modules:
    """Watts' modules. Pass replacements to `train` by these names."""

    solver: Callable[[Args, LevelEnv, Executor], Solver]
    validate: Callable[[World, Sequence[Job]], list[str | None]]
    characterise: Callable[[World, Sequence[Level]], np.ndarray]
    score_transfers: Callable[[World, Level, Pair | None], list[Candidate]] | None
    rank_transfers: Callable[[Sequence[Candidate], Pair | None], Candidate] = highest
    select_parents: Callable[[World], list[Pair]] = competent_parents
    generate: Callable[[World, Level], Level] = mutated
    select_retiree: Callable[[World], Pair] = oldest


CHOICES: dict[str, dict[str, Any]] = {
    "solver": {"es": EvolutionStrategy, "ppo": ProximalPolicy},
    "validator": {"score-range": score_range, "solvability": solvability, "regret": regret},
    "novelty": {"encoding": encoding, "scaled": scaled, "pata-ec": pata_ec},
    "transfer": {"none": None, "zero-shot": zero_shot, "one-shot": one_shot, "promising": promising},
    "parents": {"competent": competent_parents, "newest": newest_parent},
}


def chosen_modules(args: Args) -> Modules:
    chosen = {flag: options[getattr(args, flag)] for flag, options in CHOICES.items()}
    return Modules(
        solver=chosen["solver"],
        validate=chosen["validator"],
        characterise=chosen["novelty"],
        score_transfers=chosen["transfer"],
        select_parents=chosen["parents"],
        select_retiree=oldest if args.finish_score is None else stepping_stone,
    )


# ---- The algorithm ----


def reproduce(world: World, modules: Modules) -> None:
    args = world.args
    if 0 < args.revive_after <= world.run.iteration - world.pairs[-1].born:
        revive(world)
    elif args.retire_after and is_still_learning(world):
        return
    if not (parents := modules.select_parents(world)):
        return

    def reject(parent: Pair, level: Level, reason: str) -> None:
        world.rejections[reason.removesuffix(" after transfer")] += 1
        world.run.record("rejection", parent=parent.number, level_id=level.id, reason=reason)

    # 1. Mutate parents, and keep the new children that are valid for their parent's agent.
    known, children = {world.space.genome(pair.level) for pair in world.pairs}, []
    for index in world.rng.integers(len(parents), size=args.children):
        level = modules.generate(world, parents[index].level)
        if (genome := world.space.genome(level)) in known:
            reject(parents[index], level, "duplicate")
        else:
            known.add(genome)
            children.append((parents[index], level))
    verdicts = modules.validate(world, [(parent.agent, level) for parent, level in children]) if children else []
    for child, verdict in zip(children, verdicts, strict=True):
        if verdict is not None:
            reject(*child, verdict)
    children = [child for child, verdict in zip(children, verdicts, strict=True) if verdict is None]
    if not children:
        return

    # 2. Order them by their mean distance to the nearest of all levels ever admitted.
    rows = modules.characterise(world, [level for _, level in children] + [pair.level for pair in world.pairs])
    distances = np.linalg.norm(rows[: len(children), None] - rows[None, len(children) :], axis=2)
    novelty = np.sort(distances, 1)[:, :NEIGHBOURS].mean(1)

    # 3. Give each the best agent on offer, and admit it if it is still valid for that agent.
    places = args.admitted
    for parent, level in (children[index] for index in np.argsort(-novelty, kind="stable")):
        if not places:
            reject(parent, level, "less novel")
            continue
        source, agent = parent, parent.agent
        if modules.score_transfers is not None:
            best = modules.rank_transfers(modules.score_transfers(world, level, None), None)
            source, agent = best.source, best.agent
            if (verdict := modules.validate(world, [(agent, level)])[0]) is not None:
                reject(parent, level, f"{verdict} after transfer")
                continue
        is_new_challenge = range_verdict(args, world.score_matrix(world.pairs, [level]).max()) is None
        admit(world, Pair(len(world.pairs), level, world.solver.moved(agent), is_new_challenge), parent, source)
        places -= 1
    if places < args.admitted:
        world.rejections.clear()

    # 4. Make room.
    while len(world.active) > args.capacity:
        retire(world, modules.select_retiree(world))


def has_qualified(world: World, pair: Pair) -> bool:
    """Whether the pair has ever been good enough to be a parent."""
    return pair.is_solved or (pair.best_score is not None and pair.best_score >= world.args.parent_score)


def is_still_learning(world: World) -> bool:
    """Retire the pairs that have stalled below a parent's score, and say whether any other is still below it."""
    below = [pair for pair in world.active if not has_qualified(world, pair)]
    for pair in below:
        if pair.stalled >= world.args.retire_after and len(world.active) > 1:
            retire(world, pair)
    return any(pair.is_active for pair in below)


def retire(world: World, pair: Pair) -> None:
    pair.is_active = False
    world.run.record("retirement", pair=pair.number, steps=pair.steps)


def revive(world: World) -> None:
    """A small population can fill up with levels that nobody can solve, and would then never have a parent again."""
    solved = [pair for pair in world.pairs if pair.is_solved]
    # Some environments never tell of a success.
    for pair in solved or [pair for pair in world.pairs if has_qualified(world, pair)]:
        if not pair.is_active:
            pair.is_active, pair.archived_scores = True, {}
            world.run.record("revival", pair=pair.number)


def admit(world: World, pair: Pair, parent: Pair | None, source: Pair | None) -> None:
    pair.born = world.run.iteration
    world.pairs.append(pair)
    origin = {"parent": parent and parent.number, "source": source and source.number}
    world.run.record(
        "birth", pair=pair.number, **origin, level=pair.level.to_dict(), description=world.space.describe(pair.level)
    )
    world.run.log_levels([pair.level])


def learn(world: World) -> None:
    pairs = world.learning
    for _ in range(world.args.solver_steps or (5 if world.args.solver == "es" else 2)):
        results = world.optimize([(minded(world, pair), pair.level) for pair in pairs])
        for pair, (agent, steps) in zip(pairs, results, strict=True):
            pair.agent, pair.steps, pair.solver_steps = agent, pair.steps + steps, pair.solver_steps + 1
    scores = world.play([(pair.agent, pair.level) for pair in pairs])
    for pair, score, share in zip(pairs, scores.returns.mean(1).tolist(), scores.successes.mean(1), strict=True):
        pair.recent_scores, pair.stalled = [*pair.recent_scores, score][-RECENT_SCORES:], pair.stalled + 1
        if pair.best_score is None or score > pair.best_score:
            pair.best_score, pair.stalled = score, 0
            world.run.record("best", pair=pair.number, score=score)
        if share >= SOLVED_SHARE and not pair.is_solved and is_confirmed(world, pair):
            pair.is_solved = True
            world.run.record("solved", pair=pair.number, score=score, steps=pair.steps)


def minded(world: World, pair: Pair) -> Agent:
    """The pair's agent. With --careful, PPO's is told when to turn from getting far to never falling."""
    is_careful = world.args.careful and isinstance(world.solver, ProximalPolicy) and has_qualified(world, pair)
    return pair.agent | {"is_careful": True} if is_careful else pair.agent


def is_confirmed(world: World, pair: Pair) -> bool:
    episodes = world.args.confirm_episodes
    return not episodes or bool(world.play([(pair.agent, pair.level)], episodes).successes.mean() >= SOLVED_SHARE)


def transfer(world: World, modules: Modules) -> None:
    assert modules.score_transfers is not None
    # All scoring comes first, so that no agent is judged after another has taken its place.
    winners = [
        (pair, modules.rank_transfers(modules.score_transfers(world, pair.level, pair), pair))
        for pair in world.learning
    ]
    for pair, winner in winners:
        if winner.source is not pair:
            pair.agent = world.solver.moved(winner.agent)
            world.run.record("transfer", pair=pair.number, source=winner.source.number, score=winner.score)


def train(args: Args, **replacements: Any) -> Path:
    """Run POET and return the run folder. Keywords replace fields of `Modules`."""
    args = resolve_args("poet", args, PRESETS)
    task = inspect_env(args.env_id, **args.training_arguments())
    complete_arguments(args, task)
    modules = replace(chosen_modules(args), **replacements)

    useful = args.capacity * max(2, args.population // SHARD)
    with open_workers(args.workers, useful, cluster=args.cluster, imports=args.imports()) as workers:
        solver = modules.solver(args, task, workers)
        warn_of_unused_flags(args, task)
        with Run("poet", args, replacements=replacements) as run:
            pairs = [Pair(**saved | {"level": level_from_dict(saved["level"])}) for saved in run.saved_state or ()]
            world = World(args, task.level_space, solver, run, run.rng(), pairs)

            for iteration in run.iterations(
                state=lambda: [vars(pair) | {"level": pair.level.to_dict()} for pair in pairs],
                policies=lambda: {
                    f"pair-{pair.number}": solver.network(pair.agent)
                    for pair in sorted(pairs, key=lambda pair: not pair.is_active)
                },
                until=lambda: run.iteration >= (args.iterations or np.inf),
            ):
                world.rng = run.rng()
                if not pairs:
                    first_level = task.level or task.level_space.simplest()
                    admit(world, Pair(0, first_level, solver.new_agent(world.rng), False), None, None)
                world.args = with_measured_scores(world, args, task.solved_return)
                if iteration and args.reproduce_every and iteration % args.reproduce_every == 0:
                    reproduce(world, modules)
                learn(world)
                if modules.score_transfers and len(world.active) > 1 and (iteration + 1) % args.transfer_every == 0:
                    transfer(world, modules)
                measured = {f"range/{name}": vars(world.args)[name] for name in MEASURED if vars(args)[name] is None}
                run.log(summary(world) | measured, headline=("score/newest", "pairs/solved"))
                warn_if_stuck(world)
    return run.path


def with_measured_scores(world: World, args: Args, solved_return: float | None) -> Args:
    """Put each score that is `None` at its share of the way from an untrained agent's score to a good one."""
    first, names = world.pairs[0], [name for name in MEASURED if getattr(args, name) is None]
    if not names:
        return args
    if first.untrained_score is None:
        first.untrained_score = float(world.score([(first.agent, first.level)])[0])
    low = first.untrained_score
    is_stated = solved_return is not None and solved_return > low
    since_best = first.recent_scores[-1 - first.stalled :] or [low]  # The best alone may have been luck.
    good: Any = solved_return if is_stated else max(float(np.mean(since_best)), low)
    scores = {name: low + share * (good - low) for name, share in MEASURED.items()}
    if not (is_stated or len(world.pairs) > 1 or (good > low and first.stalled >= 3)):
        scores["parent_score"] = np.inf  # The first pair is still finding out what a good score is.
    return replace(args, **{name: scores[name] for name in names})


# ---- Reports and arguments ----


def summary(world: World) -> dict[str, float]:
    scores = [pair.recent_scores[-1] for pair in world.active]
    levels = world.space.summarise([pair.level for pair in world.active])
    return {
        "solver_steps": sum(pair.solver_steps for pair in world.pairs),
        "score/oldest": scores[0],
        "score/newest": scores[-1],
        "score/mean": float(np.mean(scores)),
        "pairs/active": len(scores),
        "pairs/created": len(world.pairs),
        "pairs/solved": sum(pair.is_solved for pair in world.pairs),
        "pairs/annecs": sum(pair.is_solved and pair.is_new_challenge for pair in world.pairs),
    } | {f"levels/{name}": value for name, value in levels.items()}


def warn_if_stuck(world: World) -> None:
    """After three rounds without a birth, and whenever the wait has doubled; also at the end of a run that had none."""
    args, done = world.args, world.run.iteration + 1
    waited, is_over = done - world.pairs[-1].born, world.run.progress == 1 or done == args.iterations
    is_due = np.log2(waited / max(3 * args.reproduce_every, 10)) in range(64)
    if not (is_due or (is_over and len(world.pairs) == 1 and waited > max(args.reproduce_every, 1))):
        return
    if reasons := world.rejections.most_common():
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons)
        advice = {
            "too hard": f"lower --min-score ({args.min_score:.4g}) or --mutations",
            "too easy": f"raise --mutations or, for a score range, --max-score ({args.max_score:.4g})",
            "no regret": "lower --min-regret",
            "duplicate": "raise --mutations, or widen the levels' limits in --env-kwargs",
        }.get(reasons[0][0], "lower --mutations, or choose another --validator")
        warn(f"no child was admitted in {waited} iterations; rejected: {counts}. To admit more, {advice}")
    elif not any(has_qualified(world, pair) for pair in world.active):
        needed = f" ({args.parent_score:.4g})" if np.isfinite(args.parent_score) else ""
        warn(
            f"no pair has become a parent in {waited} iterations, so no child was tried; the newest scores "
            f"{world.active[-1].recent_scores[-1]:.4g}. Train for longer, lower --parent-score{needed}, or start from "
            'an easier "level" in --env-kwargs'
        )


def complete_arguments(args: Args, task: LevelEnv) -> None:
    """Check the arguments, and fill in those that nobody chose and that follow the environment or the budget."""
    args.resolve_solver()
    args.check_each("children admitted mutations capacity score_episodes", check_int, 1, MAX_COUNT)
    args.check_each("confirm_episodes", check_int, 0, MAX_COUNT)
    args.check_each("iterations transfer_every", check_int, 1)
    args.check_each("reproduce_every retire_after revive_after", check_int, 0)
    args.check_each("parent_score finish_score min_score max_score min_regret", check_float, -np.inf)
    if not isinstance(task.level_space, WalkerSpace | CppnSpace):
        args.suggest(**ELSEWHERE)
        if args.keep_seed:
            args.warn_unused("outside the walkers", "keep_seed")
            args.keep_seed = False
        # Aim at 20 iterations or more, even if episodes last to the limit and a minute gives only 300,000 steps.
        steps = min(args.total_steps or 10**9, round(300_000 * (args.minutes or 1000))) // 20
        args.fit_solver(steps // 3, task.max_steps)
        args.suggest(score_episodes=min(max(steps // task.max_steps // 20, 2), Args.score_episodes))
        args.suggest(children=min(max(steps // task.max_steps // (2 * args.score_episodes), 2), Args.children))
        args.suggest(confirm_episodes=2 * args.score_episodes)
    if args.harden and not isinstance(task.level_space, WalkerSpace):
        args.warn_unused("outside oel/Walker-v0", "harden")
        args.harden = False
    if args.min_score is not None:
        args.check_each("max_score", check_float, args.min_score)
    if args.validator is None:
        has_range = (task.solved_return, args.min_score, args.max_score) != (None, None, None)
        can_search = task.level_space.is_solvable(task.level or task.level_space.simplest()) is not None
        args.validator = "solvability" if can_search and not has_range else "score-range"
    for name, options in CHOICES.items():
        check_choice(*args.flag(name), options)


def warn_of_unused_flags(args: Args, task: LevelEnv) -> None:
    args.warn_unused_by_solver(task)
    if not args.reproduce_every:
        names = "retire_after revive_after children admitted mutations harden keep_seed validator min_score max_score"
        names += (
            " parent_score" * (not args.careful)
            + " parents min_regret novelty capacity finish_score transfer transfer_every rest_when_solved"
        )
        return args.warn_unused("with --reproduce-every 0", *names.split())
    if args.validator != "regret":
        args.warn_unused(f"with --validator {args.validator}", "min_regret")
    if args.validator == "solvability":
        args.warn_unused("on admission with --validator solvability", "min_score", "max_score")
    if args.transfer == "none" or args.capacity == 1:
        args.warn_unused("with --transfer none, or with room for only one pair", "transfer_every")


if __name__ == "__main__":
    run_script(Args, train)
