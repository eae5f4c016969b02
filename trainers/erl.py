"""Evolutionary reinforcement learning (Khadka and Tumer, 2018): evolution and a gradient learner share experience.

A population of actors plays, and is selected by whole returns. An off-policy learner trains on everyone's steps, and
its actor joins the population. `--algo erl` is that alone; docs/erl.md says what the default adds.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from torch import nn

from oel_envs import InputError
from oel_envs.agents import Policy, off_policy, torch_seeded
from oel_envs.agents.off_policy import TD3, DeterministicPolicy, QNetwork, parts, returns_of, weights_of
from oel_envs.runs import OffPolicyArgs, Range, Run, When, resolve_args, run_script, upgraded_erl_state

# The paper's algorithm, where the defaults differ from it in more than a size or a rate.
PAPER: dict[str, Any] = {"population_share": 1.0, "mutation": "proportional", "boldness": 1.0, "champion": "fittest"}
PAPER |= {"actor": "tanh", "critic": "branched", "normalise": False, "rescale": False, "redistribute": "none"}
PAPER |= {"n_step": 1, "recency": 1.0, "embedding_size": 0, "learner_episodes": 1, "random_episodes": 0}
PAPER |= {"white_noise": 0.0, "anneal": False, "weight_decay": 0.0, "saturation_penalty": 0.0, "pessimism": 1.0}
PAPER |= {"learner": "ddpg"}
TOURNAMENT, SUPER_MUTATION, RESET = 3, 0.05, 0.05
FATES = ("elite", "selected", "discarded")
STARTING, PLAYING, TESTING, LEARNING, EVOLVING, FITTING = range(6)  # Separate random streams.
EVOLVES, BOTH = When(algo=("erl+decomposition", "erl", "ea")), When(algo=("erl+decomposition", "erl"))


@dataclass(kw_only=True)
class Args(OffPolicyArgs):
    """Train an agent with ERL, or with one of its halves."""

    limits = ("target_score", "total_episodes")

    env_id: str = "oel/HardInvertedDoublePendulum-v0"
    """Any Gymnasium environment with bounded Box actions. `my_module:MyEnv-v0` imports the module first."""
    algo: Literal["erl+decomposition", "ea", "rl", "erl", "ddpg"] = "erl+decomposition"
    """Ours, its evolution alone, or its learner alone; or plain ERL or DDPG, which have none of our additions."""
    target_score: Annotated[float | None, Range()] = None
    """Stop once the test score reaches this."""
    total_episodes: Annotated[int | None, Range(1)] = None
    """Stop after the iteration that reaches this many training episodes."""
    test_every: Annotated[int, Range(1)] = 40
    """Training episodes between tests, at least. The final agent is always tested."""
    champion: Literal["proven", "fittest"] = "proven"
    """The result: the best so far of the learner and the elites that played twice; or the latest fittest member."""
    actor: Literal["relu", "tanh"] = "relu"
    """The activation of the actors' hidden layers."""
    actor_size: Annotated[int, Range(1, 8192)] = 128
    """Width of the actors' two hidden layers."""
    critic: Annotated[Literal["joint", "branched"], When(lambda args: args.has_learner, "with a learner")] = "joint"
    """Whether the critic's first layer sees the observation and the action together, or each in its own half."""
    normalise: bool = True
    """Standardise observations by their running mean and variance, which all actors share."""

    population: Annotated[int, Range(2, 10_000), EVOLVES] = 6
    """Actors in the population."""
    elites: Annotated[int, Range(1), EVOLVES] = 1
    """The fittest, of which a copy passes unchanged into the next generation."""
    episodes: Annotated[int, Range(1, 1000), EVOLVES] = 1
    """Episodes in a member's fitness."""
    selection: Annotated[bool, EVOLVES] = True
    """Without selection, elites and parents are chosen at random: the paper's ablation."""
    boldness: Annotated[float, Range(0, 1000), EVOLVES, When(lambda args: not args.init_from, "from scratch")] = 15.0
    """Every second member starts with its last matrix this many times as large, and so acts at its bounds."""
    mutation: Annotated[Literal["safe", "proportional"], EVOLVES] = "safe"
    """Noise on all weights, scaled by its effect on the actions; or the paper's, on a few weights."""
    mutation_probability: Annotated[float, Range(0, 1), EVOLVES] = 0.9
    """The chance that an unprotected member is mutated."""
    mutation_fraction: Annotated[float, Range(0, 1), EVOLVES, When(mutation="proportional")] = 0.1
    """The largest fraction of a matrix that a mutation touches."""
    mutation_strength: Annotated[float, Range(0, 1000), EVOLVES] = 0.8
    """The usual change of an action in a safe mutation. In a proportional one a weight's, by default 0.1 of it."""
    sync_every: Annotated[int, Range(0), BOTH] = 1
    """Generations between copies of the learner's actor into the population; 0 for never."""
    population_share: Annotated[float, Range(0, 1), BOTH] = 0.2
    """The population rests while it has played more than this fraction of all steps. Those of a lead do not count."""
    lead: Annotated[float, Range(0, 10**6), BOTH] = 2.0
    """When it breeds a record return, it plays on until the run is this many times as long, or the learner beats it."""

    @property
    def has_learner(self) -> bool:
        return self.algo != "ea"

    @property
    def method(self) -> str:
        name: str = "ea" if self.algo == "ea" else "erl" if EVOLVES(self) else self.learner
        name += "-without-selection" * (EVOLVES(self) and not self.selection)
        if self.has_learner and self.redistribute != "none":
            return name + "+decomposition"
        return name + "+extras" * any(getattr(self, setting) != value for setting, value in PAPER.items())

    def defaults(self, env: Any) -> dict[str, Any]:
        strength = {"mutation_strength": 0.1} if self.mutation == "proportional" else {}
        return super().defaults(env) | strength | (PAPER if self.algo in ("erl", "ddpg") else {})

    def inherited(self, policy: Policy) -> dict[str, Any]:
        if not isinstance(network := policy.network, DeterministicPolicy):
            raise InputError(f"--init-from {self.init_from}: that agent is not an actor of this trainer")
        config, shape = network.config, {"normalise": network.normaliser.count > 0}
        if config.blocks is None:  # A class of the user's own.
            return shape | {"actor_size": config.arguments[-1]}
        _, width, _, activation = config.blocks[0]
        return shape | {"actor_size": width, "actor": "tanh" if activation == "tanh" else "relu"}

    def check(self, env: Any) -> None:
        super().check(env)
        if self.elites >= self.population:
            raise InputError(f"--elites must be fewer than the {self.population} members, got {self.elites}")
        if self.population * self.episodes > 100_000:
            raise InputError("--population times --episodes must be at most 100,000")


# ---- The networks. Edit or replace them freely. ----


class Actor(nn.Sequential):
    """From observations to actions between -1 and 1. The learner's actor and all members are of this class."""

    activation: type[nn.Module] = nn.ReLU

    def __init__(self, observation_size: int, action_size: int, width: int) -> None:
        super().__init__(
            *(nn.Linear(observation_size, width), nn.LayerNorm(width), self.activation()),
            *(nn.Linear(width, width), nn.LayerNorm(width), self.activation()),
            *(nn.Linear(width, action_size), nn.Tanh()),
        )


class TanhActor(Actor):  # The paper's.
    activation = nn.Tanh


class Critic(QNetwork):
    def __init__(self, observation_size: int, action_size: int, branch_width: int, width: int) -> None:
        head = nn.Sequential(
            *(nn.Linear(observation_size + action_size, 2 * branch_width), nn.LayerNorm(2 * branch_width), nn.ReLU()),
            *(nn.Linear(2 * branch_width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, 1)),
        )
        super().__init__(nn.Sequential(), nn.Sequential(), head)


class BranchedCritic(QNetwork):  # The paper's.
    def __init__(self, observation_size: int, action_size: int, branch_width: int, width: int) -> None:
        super().__init__(
            nn.Sequential(nn.Linear(observation_size, branch_width), nn.ELU()),
            nn.Sequential(nn.Linear(action_size, branch_width), nn.ELU()),
            nn.Sequential(nn.Linear(2 * branch_width, width), nn.LayerNorm(width), nn.ELU(), nn.Linear(width, 1)),
        )


def small_outputs(network: nn.Module) -> nn.Module:
    """The learner's networks start with a last layer of a tenth the usual size. The population's do not."""
    for last in [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1:]:
        for parameter in last.parameters():
            parameter.data *= 0.1
    return network


# ---- The genetic algorithm. A member is a vector of weights, of which `parts` gives the actor's tensors. ----


def evolve(
    args: Args, members: np.ndarray, fitness: np.ndarray, policy: DeterministicPolicy, seen: Any, rng: Generator
) -> tuple[list[str], list[int], int]:
    """Make the next generation in place. Return the members' fates, the elites' new slots and the weakest other."""
    order = np.argsort(-fitness, kind="stable") if args.selection else rng.permutation(len(members))
    elites, parents = order[: args.elites].tolist(), members.copy()
    winners = np.unique(order[rng.integers(len(order), size=(len(order) - args.elites, TOURNAMENT)).min(1)]).tolist()
    fates = [FATES[0 if slot in elites else 1 if slot in winners else 2] for slot in range(len(order))]
    free = rng.permutation([slot for slot, fate in enumerate(fates) if fate == "discarded"]).tolist()

    # Elites are copied, and only the copies are protected. They take free slots first, then those of winners.
    protected = [*free, *(slot for slot in order[::-1].tolist() if slot not in free)][: args.elites]
    members[protected], free = parents[elites], free[args.elites :]
    for first, second in zip(free[::2], [*free[1::2], None], strict=False):
        pair = parents[[rng.choice(elites), rng.choice(winners)]]
        cross(pair[0], pair[1], policy.shapes, rng)
        members[first] = pair[0]
        if second is not None:
            members[second] = pair[1]
    for slot, member in enumerate(members):
        if slot not in protected and rng.random() < args.mutation_probability:
            if args.mutation == "safe":  # Small steps refine, and large ones escape.
                policy.perturb(member, args.mutation_strength * 2 ** rng.uniform(-3, 1), seen, rng)
            else:
                mutate(args, member, policy.shapes, rng)
    return fates, protected, next(slot for slot in order[::-1].tolist() if slot not in protected)


def cross(one: np.ndarray, other: np.ndarray, shapes: Sequence[Any], rng: Generator) -> None:
    """Copy random neurons' inputs, and single entries of vectors, in random directions."""
    for ours, theirs in zip(parts(one, shapes), parts(other, shapes), strict=True):
        if ours.ndim and ours.size:
            # A neuron's first copy settles it, since both sides then agree.
            neurons = np.unique(rng.integers(len(ours), size=rng.integers(min(ours.ndim, 2) * len(ours))))
            is_given = rng.random(len(neurons)) < 0.5
            theirs[neurons[is_given]] = ours[neurons[is_given]]
            ours[neurons] = theirs[neurons]


def mutate(args: Args, weights: np.ndarray, shapes: Sequence[Any], rng: Generator) -> None:
    """Change a few entries of the matrices in proportion to their size; rarely by far more, or to a new value."""
    for matrix in parts(weights, shapes):
        if matrix.ndim > 1 and rng.random() < rng.uniform(0, 2):
            count = rng.integers(max(1, math.ceil(args.mutation_fraction * matrix.size)))
            entries, noise, kind = rng.integers(matrix.size, size=count), rng.normal(size=count), rng.random(count)
            changed = matrix.flat[entries] * (1 + np.where(kind < SUPER_MUTATION, 10, args.mutation_strength) * noise)
            matrix.flat[entries] = np.where(kind > 1 - RESET, noise, changed).clip(-1e6, 1e6)


# ---- The algorithm ----


@dataclass
class Progress:
    episodes: int = 0
    learner_episodes: int = 0
    population_steps: int = 0
    generations: int = 0
    record: float | None = None  # The best return so far, to a hundredth.
    leads_until: float = 0  # A step.
    updates_owed: float = 0.0
    learner_returns: list[float] = field(default_factory=list)  # The last few.
    elite: int | None = None  # The slot of the last generation's fittest member.
    elite_fitness: float = 0.0
    weakest: int | None = None  # The slot that the learner's actor would take.
    synced: int | None = None  # The slot that it has taken.
    fates: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FATES, 0))  # Of the learner's copies.
    test_score: float | None = None
    tested_at: int = 0


class ERL:
    def __init__(self, args: Args, actor: type[nn.Module], critic: type[nn.Module], learner: type[TD3]) -> None:
        self.args, self.task, self.progress = args, args.make_task(), Progress()
        make_actor = partial(actor, *self.task.sizes, args.actor_size)
        self.policy = args.make_policy(self.task, make_actor)  # It holds the shapes, and the normaliser of all actors.
        if args.population * len(self.policy.weights) > 2**28:
            raise InputError(f"--population times the actor's {len(self.policy.weights):,} weights is beyond 2^28")
        self.replay = args.make_replay(self.task)
        self.champion = off_policy.Champion(fading=0.05 if args.champion == "proven" else None)
        with torch_seeded(int(np.random.default_rng([args.seed, STARTING]).integers(2**63))):
            self.members = np.array([weights_of(make_actor()) for _ in range(args.population * EVOLVES(args))])
            for slot, member in enumerate(self.members):
                self.policy.mirror(member)
                for last in [part for part in parts(member, self.policy.shapes) if part.ndim > 1][-1:]:
                    last *= args.boldness if slot % 2 else 1
                if args.init_from:
                    member[:] = self.policy.weights
            first = self.policy.module().train() if args.init_from else small_outputs(make_actor())
            widths = args.critic_branch_size, args.critic_size
            self.learner = args.make_learner(self.task, learner, first, lambda *n: small_outputs(critic(*n, *widths)))
            self.rewards = off_policy.Redistribution(self.replay, args.redistribute if args.has_learner else "none")

    def iterate(self, run: Run, workers: Executor) -> dict[str, float]:
        args, now = self.args, self.progress
        annealing = 1 - 0.9 * run.progress if args.anneal else 1.0
        explorer, is_trained = self.policy.having(weights_of(self.learner.actor)), self.learner.is_trained
        is_leading = run.steps < now.leads_until or not args.has_learner
        is_resting = not is_leading and now.population_steps > args.population_share * run.steps

        # 1. Now and then the learner's actor replaces the weakest member.
        is_sync_due = not is_resting and args.sync_every and now.generations % args.sync_every == 0
        if is_sync_due and is_trained and now.weakest is not None:
            self.members[now.weakest], now.synced = explorer.weights, now.weakest

        # 2. Members play without noise. The learner's actor plays with Ornstein-Uhlenbeck noise, or at first at random.
        actors = [] if is_resting else [member for member in self.members for _ in range(args.episodes)]
        noises = [
            math.inf if now.learner_episodes + n < args.random_episodes else annealing * args.exploration
            for n in range(args.learner_episodes * args.has_learner)
        ]
        task = replace(self.task, steps=run.steps, deadline=time.time() + 60 * (args.minutes or math.inf) - run.seconds)
        everyone = [*actors, *[explorer.weights] * len(noises)], [*[0.0] * len(actors), *noises]
        wait_for_episodes = task.start(workers, self.policy, *everyone, run.rng(PLAYING))

        # 3. Meanwhile the learner makes the updates that the last iteration earned.
        metrics = self.learn(run, annealing) if args.has_learner else {}
        episodes = wait_for_episodes()
        returns, steps = returns_of(episodes), np.concatenate(episodes)
        run.steps, now.episodes = run.steps + len(steps), now.episodes + len(episodes)
        if time.time() > task.deadline:  # The episodes may have been cut short, so their returns say nothing.
            return metrics

        # 4. The population evolves, on nothing but returns.
        if now.record is None or returns.max() > now.record + abs(now.record) / 100:
            is_bred = returns.argmax() < len(actors) and returns.argmax() // args.episodes != now.synced
            now.record, now.leads_until = returns.max(), args.lead * run.steps if is_bred else 0
        if actors:
            now.population_steps += 0 if is_leading else sum(map(len, episodes[: len(actors)]))
            fitness = returns[: len(actors)].reshape(-1, args.episodes).mean(1)
            metrics |= self.select(fitness, np.concatenate(episodes[: len(actors)]), run.rng(EVOLVING))
        if args.normalise:
            self.policy.update_normaliser(steps[:, self.replay.observation], self.members)

        # 5. Everyone's steps go into the one buffer, and all of them earn updates.
        if args.has_learner:
            self.replay.add(episodes)
            if run.steps > (5 * args.batch_size if args.learning_starts is None else args.learning_starts):
                now.updates_owed += args.updates_per_step * len(steps)
            metrics |= self.rewards.update(episodes, self.policy.normaliser, run.rng(FITTING))
            metrics["learner/exploring"] = returns[len(actors) :].mean()
            now.learner_episodes += len(noises)
            now.learner_returns = [*now.learner_returns, *returns[len(actors) :].tolist()][-6:]
            if args.champion == "proven" and is_trained:
                self.champion.nominate("learner", explorer, float(np.mean(now.learner_returns)))
        return metrics

    def learn(self, run: Run, annealing: float) -> dict[str, float]:
        args, now, rng = self.args, self.progress, run.rng(LEARNING)
        updates, now.updates_owed = divmod(now.updates_owed, 1)
        scale = args.reward_scale or self.rewards.scale
        batches = self.replay.batches(
            int(updates), lambda rows: scale * self.rewards(rows), self.policy.normaliser, rng
        )
        self.learner.learn(takewhile(lambda _: run.progress < 1, batches), annealing, rng)
        metrics = {"updates": self.learner.updates, "reward_scale": scale, "rescaled": int(self.learner.is_rescaled)}
        return {f"learner/{name}": value for name, value in metrics.items()}

    def select(self, fitness: np.ndarray, steps: np.ndarray, rng: Generator) -> dict[str, float]:
        """Nominate a member for champion, breed the next generation, and note what became of the learner's copy."""
        args, now = self.args, self.progress
        best, score = int(fitness.argmax()), fitness.max()
        if args.champion == "proven" and args.selection and now.elite is not None:  # One fitness may be luck.
            best, score = now.elite, min(now.elite_fitness, fitness[now.elite])
        self.champion.nominate("population", self.policy.having(self.members[best]), score)

        seen = steps[rng.integers(len(steps), size=64), self.replay.observation]
        fates, elites, now.weakest = evolve(args, self.members, fitness, self.policy, seen, rng)
        now.elite, now.elite_fitness, now.generations = elites[0], fitness.max(), now.generations + 1
        if now.synced is not None:
            now.fates[fates[now.synced]] += 1
            now.synced = None
        judged = sum(now.fates.values())
        metrics = {f"synced/{fate}": count / judged for fate, count in now.fates.items() if judged}
        return metrics | {"population/best": fitness.max(), "population/mean": fitness.mean()}

    def policies(self) -> dict[str, DeterministicPolicy]:
        learner = self.policy.having(weights_of(self.learner.actor))
        return {"champion": self.champion.policy or learner} | ({"learner": learner} if self.args.has_learner else {})

    def state(self) -> dict[str, Any]:
        state = {"version": 3, "progress": vars(self.progress), "members": self.members, "replay": self.replay.save()}
        learned = {"learner": self.learner.state(), "rewards": self.rewards.state()}
        return state | learned | {"policy": self.policy.arrays(), "champion": self.champion.state()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.progress, self.members = Progress(**state["progress"]), state["members"]
        self.policy.load_arrays(state["policy"])
        self.champion.load_state(state["champion"], self.policy)
        self.learner.load_state(state["learner"])
        self.replay.load(state["replay"])
        self.rewards.load_state(state["rewards"])


def train(args: Args, actor: Any = None, critic: Any = None, learner: type[TD3] | None = None) -> Path:
    """Run ERL and return the run folder. `actor` and `critic` replace the classes above, and `learner` `TD3`."""
    args, replacements = resolve_args("erl", args), {"actor": actor, "critic": critic, "learner": learner}
    if unused := [name for name in ("actor", "critic") if replacements[name] and name in args.given]:
        raise InputError(f"--{unused[0]} has no effect with a class of your own")
    actor = actor or (Actor if args.actor == "relu" else TanhActor)
    erl = ERL(args, actor, critic or (Critic if args.critic == "joint" else BranchedCritic), learner or TD3)
    erl.learner.compiled &= not any(replacements.values())
    most_episodes = len(erl.members) * args.episodes + args.has_learner * args.learner_episodes

    def is_over() -> bool:
        score = erl.progress.test_score
        is_solved = score is not None and args.target_score is not None and score >= args.target_score
        return is_solved or erl.progress.episodes >= (args.total_episodes or math.inf)

    with (
        args.open_workers(args.has_learner + math.ceil(most_episodes / erl.task.SHARD), args.has_learner) as workers,
        Run("erl", args, replacements, source=train, plain_path=erl.learner.plain_path) as run,
    ):
        if run.saved_state is not None:
            erl.load_state(upgraded_erl_state(run.saved_state, erl.learner, run.iteration, run.steps))
        now = erl.progress
        for _ in run.iterations(state=erl.state, policies=erl.policies, until=is_over):
            metrics = erl.iterate(run, workers)
            if now.test_score is None or now.episodes - now.tested_at >= args.test_every or run.is_over or is_over():
                task = replace(erl.task, steps=run.steps)  # Tests are neither counted nor learned from.
                metrics |= task.scores(workers, erl.policies(), args.test_episodes, run.rng(TESTING))
                now.test_score, now.tested_at = metrics["score/champion"], now.episodes
            run.log(metrics | {"episodes": now.episodes}, headline=("score/champion", "score/learner"))
    print(f"The champion's last test score: {now.test_score:.2f}")
    return run.path


if __name__ == "__main__":
    run_script(Args, train)
