"""POET (Wang et al., 2019) and Enhanced POET (Wang et al., 2020): levels and their agents evolve in pairs.

Each iteration the pairs may reproduce, every agent learns on its own level, and agents may move to
levels where they do better. The modules of Watts (Dharna et al., 2022) are small functions, gathered in `Modules`.
docs/poet.md lists where the defaults depart from the papers.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from oel_envs import Level, LevelEnv, LevelSpace, level_from_dict, make_vec
from oel_envs.agents import MLP, PPO, ActorCritic, Crowd, MLPActor, MLPConfig, NetworkConfig, PPOConfig, practise
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels import inspect_env
from oel_envs.runs import Run, RunArgs, open_workers, play_episodes, run_script, settle
from oel_envs.runs.evaluation import Scores


@dataclass(kw_only=True)
class Args(RunArgs):
    """Evolve levels and agents with POET."""

    env_id: str = "oel/Walker-v0"
    """The environment. A "level" in --env-kwargs is the first level; by default it is the simplest."""
    preset: str = "laptop"
    """`laptop`; `paper` for the original POET; `enhanced` for Enhanced POET; `pinsky`. Other flags override it."""

    reproduce_every: int = 3
    """Iterations between rounds of reproduction; 0 for never."""
    parent_score: float = 200.0
    """The score that a pair needs to be a parent, unless it has solved its level."""
    revive_after: int = 20
    """After this many iterations without a birth, solved pairs come out of retirement to be parents; 0 for never."""
    children: int = 64
    """Children tried in each round."""
    admitted: int = 1
    """Children admitted in each round, at most."""
    mutations: int = 16
    """A child differs from its parent by 1 to this many mutations."""
    validator: Literal["score-range", "solvability", "regret"] | None = None
    """What makes a child worth learning; by default score-range where success is a score, else solvability."""
    min_score: float = 20.0
    """For score-range: a child is too hard below this score."""
    max_score: float = 300.0
    """For score-range: a child is too easy above this score."""
    min_regret: float = 0.0
    """For regret: the best active agent must beat the worst by more than this."""
    novelty: Literal["encoding", "pata-ec"] = "encoding"
    """Compare levels by their own numbers, or by how they rank all agents."""
    capacity: int = 3
    """Active pairs. Beyond this the oldest retires."""
    transfer: Literal["none", "zero-shot", "one-shot", "promising"] = "zero-shot"
    """Try other agents on a level as they are; also after a step of learning there; or give that step only to those
    that beat the incumbent's recent scores."""
    transfer_every: int = 4
    """Iterations between rounds of transfer."""
    score_episodes: int = 10
    """Episodes in a score. A level is solved when nine in ten of them succeed."""
    rest_when_solved: bool = True
    """Spend no more steps on a solved pair, as long as another is unsolved."""

    solver: Literal["es", "ppo"] = "ppo"
    """How agents learn."""
    solver_steps: int | None = None
    """Steps of learning in each iteration, before the pair is scored; by default 2 of PPO, or 5 of ES."""
    hidden_size: int | None = None
    """Width of the policy's hidden layers; by default 64, 64 and 32 for PPO, and 40 for ES."""
    learning_rate: float = 0.04
    """The step size of ES. It decays by 0.01% a step, to a tenth."""
    population: int = 256
    """Episodes in a step of ES: half as many directions, each tried both ways."""
    noise: float = 0.1
    """The spread of the population's weights. It decays by 0.1% a step, to a tenth."""
    weight_penalty: float = 0.1
    """The L2 term of ES. With less, the outputs saturate and the gait wastes torque."""
    action_noise: float = 0.0
    """Noise on a policy's outputs; with 0 it is deterministic. PPO learns with noise of its own, and always samples
    discrete actions."""
    patience: int = 100
    """In a step of ES, cut an episode short after this many steps without a new high in its return; 0 for never.
    Raise it for sparse rewards."""
    ppo_learning_rate: float = 0.002
    """PPO's learning rate. It falls to 0 at the end of each step."""
    ppo_envs: int = 128
    """Copies of the level that PPO plays at once."""
    ppo_rollouts: int = 40
    """Rollouts of 32 steps in a step of PPO. They start afresh at each step, so they should span a good episode."""
    ppo_epochs: int = 2
    """Passes over each rollout."""
    ppo_weight_decay: float = 0.03
    """PPO's decoupled weight decay."""
    discount: float = 0.99
    """PPO's discount."""
    gae_lambda: float = 0.92
    """PPO's GAE lambda."""
    entropy: float = 0.004
    """PPO's entropy bonus."""
    reward_floor: float | None = -15.0
    """PPO learns as if no reward were lower, or a fall's -100 teaches the walker to stand still. Scores are true."""
    warm_up: int = 5
    """PPO's first steps in a lineage are short-sighted and fearless. A walker then learns to run, not to kneel."""
    memory: Literal["none", "gru"] = "none"
    """The recurrent layer of PPO's policy."""


PUBLISHED = {
    "solver": "es",
    "validator": "score-range",
    "score_episodes": 5,
    "revive_after": 0,
    "children": 8,
    "mutations": 1,
    "min_score": 25.0,
    "max_score": 340.0,
    "transfer_every": 25,
    "rest_when_solved": False,
    "solver_steps": 1,
    "learning_rate": 0.01,
    "population": 512,
    "weight_penalty": 0.01,
    "patience": 0,
}
PRESETS = {
    "paper": {
        **PUBLISHED,
        "env_kwargs": '{"max_pit_gap": 8, "max_stair_steps": 0}',
        "reproduce_every": 200,
        "capacity": 25,
        "transfer": "one-shot",
    },
    "enhanced": {
        **PUBLISHED,
        "env_id": "oel/WalkerCppn-v0",
        "reproduce_every": 150,
        "capacity": 40,
        "transfer": "promising",
        "novelty": "pata-ec",
    },
    "pinsky": {
        "env_id": "oel/GriddlyMaze-v0",
        "validator": "solvability",
        "transfer": "zero-shot",
        "parent_score": -1e9,
        "children": 4,
        "mutations": 60,
        "capacity": 2,
        "reproduce_every": 1,
        "transfer_every": 1,
        "score_episodes": 1,
        "rest_when_solved": False,
        "solver_steps": 1,
        "warm_up": 0,
        "ppo_epochs": 1,
        "discount": 0.995,
        "memory": "gru",
        "hidden_size": 32,
        "ppo_envs": 64,
        "ppo_rollouts": 16,
        "ppo_learning_rate": 0.002,
        "gae_lambda": 0.97,
        "entropy": 0.05,
        "ppo_weight_decay": 0.05,
        "patience": 0,
        "action_noise": 0.3,
    },
}
NEIGHBOURS, RECENT_SCORES, ROLLOUT, SOLVED_SHARE = 5, 5, 32, 0.9
WARM_UP: dict[str, Any] = {"discount": 0.97, "gae_lambda": 0.9, "reward_floor": -1, "entropy_weight": 0.003}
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


def shards_of(jobs: Sequence[Job], seeds: Sequence[int]) -> list[Sequence[Job]]:
    per_task = max(1, SHARD // len(seeds))
    return [jobs[start : start + per_task] for start in range(0, len(jobs), per_task)]


class EvolutionStrategy:
    """OpenAI's ES (Salimans et al., 2017): mirrored noise, centred ranks and Adam."""

    def __init__(self, args: Args, task: LevelEnv, workers: Executor) -> None:
        self.args, self.workers = args, workers
        self.mlp = MLP(task.observation_space, task.action_space, MLPConfig(args.hidden_size or 40, args.action_noise))

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return self.moved({"weights": rng.normal(0, 0.1, len(self.mlp.weights)).astype(np.float32)})

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        sizes = [min(SHARD, self.args.population - start) for start in range(0, self.args.population, SHARD)]
        trials = []
        for agent, level in jobs:
            spread = self.args.noise * max(0.999 ** agent["updates"], 0.1)
            shards = list(zip(rng.integers(2**31, size=len(sizes)).tolist(), sizes, strict=True))
            centre = self.mlp.with_weights(agent["weights"])
            tasks = [self.workers.submit(try_directions, self.args, centre, level, spread, *shard) for shard in shards]
            trials.append((agent, spread, shards, tasks))
        return [self._step(*trial) for trial in trials]

    def _step(self, agent: Agent, spread: float, shards: list[tuple[int, int]], tasks: list[Any]) -> tuple[Agent, int]:
        results = [task.result() for task in tasks]
        utilities = centred_ranks(np.concatenate([result.returns for result in results]))
        noise = np.concatenate([directions(seed, size, len(agent["weights"])) for seed, size in shards])
        gains = (utilities[0::2] - utilities[1::2]).astype(np.float32)
        # Not a matrix product, whose last bits would depend on the BLAS library's number of threads.
        gradient = np.einsum("i,ij->j", gains, noise) / (len(gains) * spread)
        gradient -= self.args.weight_penalty * agent["weights"]
        updates = agent["updates"] + 1
        mean, square = 0.9 * agent["mean"] + 0.1 * gradient, 0.999 * agent["square"] + 0.001 * gradient**2
        rate = self.args.learning_rate * max(0.9999 ** agent["updates"], 0.1) * (1 - 0.999**updates) ** 0.5
        weights = agent["weights"] + rate / (1 - 0.9**updates) * mean / (np.sqrt(square) + 1e-8)
        steps = sum(int(result.lengths.sum()) for result in results)
        return {"weights": weights, "mean": mean, "square": square, "updates": updates}, steps

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        tasks = [
            self.workers.submit(
                try_weights, self.args, self.mlp, [(agent["weights"], level) for agent, level in part], seeds
            )
            for part in shards_of(jobs, seeds)
        ]
        return Scores.joined([task.result() for task in tasks], len(seeds))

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


def try_directions(args: Args, centre: MLP, level: Level, spread: float, seed: int, episodes: int) -> Scores:
    """A worker's task: only a seed comes in for the noise, and only scores go out."""
    offsets = spread * directions(seed, episodes, len(centre.weights))
    weights = np.stack([centre.weights + offsets, centre.weights - offsets], 1).reshape(episodes, -1)
    actor = MLPActor(centre, weights, np.random.default_rng([seed, 1]))
    seeds = [seed + episode // 2 for episode in range(episodes)]  # Mirror images meet the same noise.
    with closing(make_vec(args.env_id, episodes, **args.training_arguments())) as envs:
        return play_episodes(envs, [level] * episodes, seeds, actor.act, args.patience)


def try_weights(args: Args, mlp: MLP, jobs: Sequence[tuple[np.ndarray, Level]], seeds: Sequence[int]) -> Scores:
    weights, levels = zip(*(job for job in jobs for _ in seeds), strict=True)
    actor = MLPActor(mlp, np.stack(weights), np.random.default_rng(list(seeds)))
    with closing(make_vec(args.env_id, len(levels), **args.training_arguments())) as envs:
        return play_episodes(envs, levels, list(seeds) * len(jobs), actor.act)


class ProximalPolicy:
    """PPO in place of ES, as in Watts. The critic and the statistics move with the policy."""

    def __init__(self, args: Args, task: LevelEnv, workers: Executor) -> None:
        check_float("--action-noise", args.action_noise, 0)
        self.args, self.workers, self.spaces = args, workers, (task.observation_space, task.action_space)
        width, last_width = args.hidden_size or 64, args.hidden_size or 32
        self.layers = NetworkConfig(args.memory, width, width, last_width, 0, args.memory != "none", 0.01)
        self.config = PPOConfig(
            learning_rate=args.ppo_learning_rate,
            weight_decay=args.ppo_weight_decay,
            discount=args.discount,
            gae_lambda=args.gae_lambda,
            entropy_weight=args.entropy,
            value_weight=8,
            epochs=args.ppo_epochs,
            minibatches=4,
            reward_floor=args.reward_floor,
        )

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return PPO(ActorCritic(*self.spaces, self.layers, int(rng.integers(2**31))), self.config).state() | {"age": 0}

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        tasks = [
            self.workers.submit(try_ppo, self.args, self._learner(agent), level, stream)
            for (agent, level), stream in zip(jobs, rng.spawn(len(jobs)), strict=True)
        ]
        results = zip(jobs, (task.result() for task in tasks), strict=True)
        return [(state | {"age": agent.get("age", 0) + 1}, steps) for (agent, _), (state, steps) in results]

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        playing = {id(agent): self._for_play(agent) for agent, _ in jobs}
        tasks = [
            self.workers.submit(
                try_networks,
                self.args,
                self.spaces,
                self.layers,
                [(playing[id(agent)], level) for agent, level in part],
                seeds,
            )
            for part in shards_of(jobs, seeds)
        ]
        return Scores.joined([task.result() for task in tasks], len(seeds))

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        return (optimiser_of or {"moments": np.zeros_like(agent["moments"]), "updates": 0}) | {
            "network": agent["network"],
            "age": agent.get("age", 0),
        }

    def network(self, agent: Agent) -> ActorCritic:
        network = self._learner(agent).network
        network.load_arrays(self._for_play(agent))
        return network

    def _for_play(self, agent: Agent) -> dict[str, np.ndarray]:
        """The agent's weights, with --action-noise in place of the noise that it explores with."""
        spread = np.log(max(self.args.action_noise, 1e-6))
        return {
            name: np.full_like(array, spread) if name.endswith("log_std") else array
            for name, array in agent["network"].items()
        }

    def _learner(self, agent: Agent) -> PPO:
        config = replace(self.config, **WARM_UP) if agent.get("age", 0) < self.args.warm_up else self.config
        learner = PPO(ActorCritic(*self.spaces, self.layers, seed=None).to(self.args.device), config)
        learner.load_state(agent)
        return learner


def try_ppo(args: Args, learner: PPO, level: Level, rng: np.random.Generator) -> tuple[Agent, int]:
    steps = args.ppo_rollouts * ROLLOUT
    with closing(make_vec(args.env_id, args.ppo_envs, "Disabled", **args.training_arguments())) as envs:
        practise(learner, envs, [level] * args.ppo_envs, rng, steps=steps, update_every=ROLLOUT, anneal_share=0.25)
    return learner.state(), args.ppo_envs * steps


def try_networks(args: Args, spaces: Any, layers: NetworkConfig, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
    networks, owners = {}, []
    for arrays, _ in jobs:
        if id(arrays) not in networks:  # An agent often has many jobs.
            networks[id(arrays)] = ActorCritic(spaces[0], spaces[1], layers, seed=None)
            networks[id(arrays)].load_arrays(arrays)
        owners += [list(networks).index(id(arrays))] * len(seeds)
    crowd = Crowd(list(networks.values()), owners, np.random.default_rng(list(seeds)))
    with closing(make_vec(args.env_id, len(owners), **args.training_arguments())) as envs:
        return play_episodes(envs, [level for _, level in jobs for _ in seeds], list(seeds) * len(jobs), crowd.act)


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


@dataclass
class World:
    """All that a module may look at or use. Scoring and learning go through it, so that every step is counted."""

    args: Args
    space: LevelSpace
    solver: Solver
    run: Run
    rng: np.random.Generator
    pairs: list[Pair]
    """Every pair so far, oldest first, retired ones included."""

    @property
    def active(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_active]

    @property
    def learning(self) -> list[Pair]:
        unsolved = [pair for pair in self.active if not pair.is_solved]
        return (unsolved or self.active[-1:]) if self.args.rest_when_solved else self.active

    def play(self, jobs: Sequence[Job]) -> Scores:
        """All jobs of a call meet the same episode seeds, which makes their scores comparable."""
        scores = self.solver.evaluate(jobs, self.rng.integers(2**31, size=self.args.score_episodes).tolist())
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


def mutated(world: World, level: Level) -> Level:
    for _ in range(world.rng.integers(1, world.args.mutations + 1)):
        level = world.space.mutate(level, world.rng)
    return level


def range_verdict(args: Args, score: float) -> str | None:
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


def pata_ec(world: World, levels: Sequence[Level]) -> np.ndarray:
    """How the level ranks all agents, active and retired, once their scores are clipped to the range."""
    scores = world.score_matrix(world.pairs, levels).clip(world.args.min_score, world.args.max_score)
    return np.array([centred_ranks(row) for row in scores])


def oldest(world: World) -> Pair:
    return world.active[0]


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
    "novelty": {"encoding": encoding, "pata-ec": pata_ec},
    "transfer": {"none": None, "zero-shot": zero_shot, "one-shot": one_shot, "promising": promising},
}


# ---- The algorithm ----


def reproduce(world: World, modules: Modules) -> None:
    args = world.args
    if 0 < args.revive_after <= world.run.iteration - world.pairs[-1].born:
        revive(world)
    if not (parents := modules.select_parents(world)):
        return

    def reject(parent: Pair, level: Level, reason: str) -> None:
        world.run.record("rejection", parent=parent.number, level_id=level.id, reason=reason)

    # 1. Mutate parents, and keep the new children that are valid for their parent's agent.
    known, children = {pair.level for pair in world.pairs}, []
    for index in world.rng.integers(len(parents), size=args.children):
        level = modules.generate(world, parents[index].level)
        if level in known:
            reject(parents[index], level, "duplicate")
        else:
            known.add(level)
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

    # 4. Make room.
    while len(world.active) > args.capacity:
        retiree = modules.select_retiree(world)
        retiree.is_active = False
        world.run.record("retirement", pair=retiree.number, steps=retiree.steps)


def revive(world: World) -> None:
    """A small population can fill up with levels that nobody can solve, and would then never have a parent again."""
    for pair in world.pairs:
        if pair.is_solved and not pair.is_active:
            pair.is_active = True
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
        results = world.optimize([(pair.agent, pair.level) for pair in pairs])
        for pair, (agent, steps) in zip(pairs, results, strict=True):
            pair.agent, pair.steps, pair.solver_steps = agent, pair.steps + steps, pair.solver_steps + 1
    scores = world.play([(pair.agent, pair.level) for pair in pairs])
    for pair, score, is_solved in zip(
        pairs, scores.returns.mean(1).tolist(), scores.successes.mean(1) >= SOLVED_SHARE, strict=True
    ):
        pair.recent_scores = [*pair.recent_scores, score][-RECENT_SCORES:]
        if pair.best_score is None or score > pair.best_score:
            pair.best_score = score
            world.run.record("best", pair=pair.number, score=score)
        if is_solved and not pair.is_solved:
            pair.is_solved = True
            world.run.record("solved", pair=pair.number, score=score, steps=pair.steps)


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
    args = settle("poet", args, PRESETS)
    task = inspect_env(args.env_id, **args.env_arguments())
    args.validator = args.validator or ("solvability" if task.solved_return is None else "score-range")
    check_arguments(args)
    modules = replace(Modules(*(options[getattr(args, flag)] for flag, options in CHOICES.items())), **replacements)

    useful = args.capacity * max(2, args.population // SHARD)
    with open_workers(args.workers, useful, cluster=args.cluster, env_id=args.env_id) as workers:
        solver = modules.solver(args, task, workers)
        with Run("poet", args) as run:
            pairs = [Pair(**saved | {"level": level_from_dict(saved["level"])}) for saved in run.saved_state or ()]
            world = World(args, task.level_space, solver, run, run.rng(), pairs)

            for iteration in run.iterations(
                state=lambda: [vars(pair) | {"level": pair.level.to_dict()} for pair in pairs],
                policies=lambda: {
                    f"pair-{pair.number}": solver.network(pair.agent)
                    for pair in sorted(pairs, key=lambda pair: not pair.is_active)
                },
            ):
                world.rng = run.rng()
                if not pairs:
                    first_level = task.level or task.level_space.simplest()
                    admit(world, Pair(0, first_level, solver.new_agent(world.rng), False), None, None)
                elif args.reproduce_every and iteration % args.reproduce_every == 0:
                    reproduce(world, modules)
                learn(world)
                if modules.score_transfers and len(world.active) > 1 and (iteration + 1) % args.transfer_every == 0:
                    transfer(world, modules)
                run.log(summary(world), headline=("score/newest", "pairs/solved"))
    return run.path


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


def check_arguments(args: Args) -> None:
    for name, options in CHOICES.items():
        check_choice(*args.flag(name), options)
    for name in ("children", "admitted", "mutations", "capacity", "transfer_every", "score_episodes"):
        check_int(*args.flag(name), 1)
    for name in ("solver_steps", "hidden_size", "ppo_rollouts", "ppo_envs"):
        if getattr(args, name) is not None:
            check_int(*args.flag(name), 1)
    for name in ("reproduce_every", "revive_after", "patience", "warm_up"):
        check_int(*args.flag(name), 0)
    for name in ("learning_rate", "weight_penalty"):
        check_float(*args.flag(name), 0)
    for name in ("parent_score", "min_score", "min_regret"):
        check_float(*args.flag(name), -np.inf)
    check_float(*args.flag("max_score"), args.min_score)
    check_float(*args.flag("noise"), 1e-6)
    if check_int(*args.flag("population"), 2) % 2:
        raise InputError(f"--population must be even, since each direction is tried both ways; got {args.population}")


if __name__ == "__main__":
    run_script(Args, train)
