"""Evolutionary reinforcement learning (Khadka and Tumer, 2018): evolution and a gradient learner share experience.

A population of actors plays, and is selected by whole returns. An off-policy learner trains on everyone's steps, and
its actor joins the population. `--preset paper` is the published algorithm; docs/erl.md says what the defaults add.
"""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.optim import Optimizer

from oel_envs.agents.fast.learner import update_if_stock
from oel_envs.agents.features import Features
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.off_policy.decomposition import Redistribution
from oel_envs.agents.off_policy.deterministic import (
    DeterministicPolicy,
    Normaliser,
    Shapes,
    load_weights,
    parts,
    weights_of,
)
from oel_envs.agents.off_policy.replay import REWARD, Batch, ReplayBuffer, episodes_of, row_width
from oel_envs.agents.off_policy.ring import Ring
from oel_envs.agents.off_policy.updates import check_critic, load_optimiser_state, optimiser_state, soft_update, step
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.runs import Run, RunArgs, run_script
from oel_envs.runs.arguments import also, resolve_args
from oel_envs.runs.erl_v1 import STATE_VERSION, upgraded
from oel_envs.runs.lockstep import Task, inspect_task, lockstep
from oel_envs.workers import open_workers

# The published algorithm has none of what the defaults add.
FAITHFUL = {
    "redistribute": "none",
    "adaptive_share": False,
    "champion": "fittest",
    "mutation": "proportional",
    "boldness": 1.0,
    "learner_episodes": 1,
    "random_episodes": 0,
    "normalise": False,
    "actor": "tanh",
    "critic": "branched",
    "recency": 1.0,
    "n_step": 1,
    "anneal": False,
    "weight_decay": 0.0,
    "saturation_penalty": 0.0,
    "white_noise": 0.0,
    "max_penalty": 0.0,
}
PAPER = FAITHFUL | {  # The authors' code of October 2018.
    "learner": "ddpg",
    "population": 10,
    "elites": 1,
    "mutation_strength": 0.1,
    "sync_every": 10,
    "actor_size": 128,
    "critic_branch_size": 200,
    "critic_size": 300,
    "actor_learning_rate": 5e-5,
    "critic_learning_rate": 5e-4,
    "tau": 0.001,
    "updates_per_step": 1.0,
    "exploration": 0.3,
    "policy_noise": 0.2,
    "reward_scale": 1.0,
    "timeouts": "terminal",
    "test_every": 10,
    "total_steps": 2_000_000,
}
PAPER_TASKS = {
    "Reacher": {"elites": 2, "episodes": 5},
    "Ant": {"elites": 3, "sync_every": 1, "total_steps": 6_000_000},
    "Hopper": {"elites": 3, "episodes": 5, "sync_every": 1, "total_steps": 4_000_000},
    "Walker2d": {"elites": 2, "episodes": 3, "total_steps": 8_000_000},
}


@dataclass(kw_only=True)
class Args(RunArgs):
    """Train an agent with ERL, or with one of its halves."""

    limits = ("target_score", "total_episodes")
    when_not_stored = FAITHFUL | {"max_episode_steps": 1_000_000}

    env_id: str = "oel/HardInvertedDoublePendulum-v0"
    """Any Gymnasium environment with bounded Box actions. `my_module:MyEnv-v0` imports the module first."""
    algo: Literal["erl", "ea", "rl", "ddpg"] = "erl"
    """Both parts; evolution alone; the learner alone; or that with DDPG as the default --learner."""
    learner: Literal["td3", "ddpg"] = "td3"
    """TD3 adds to DDPG a second critic, noise on the target's actions, and a slower actor."""
    redistribute: Literal["auto", "none", "linear", "network"] = "auto"
    """The model of step rewards that is fitted to episode returns. `auto` uses none if most steps pay, and otherwise
    the one that better predicts new episodes."""
    target_score: float | None = None
    """Stop once the test score reaches this."""
    total_episodes: int | None = None
    """Stop after the generation that reaches this many training episodes."""
    max_episode_steps: int = 5000
    """The time limit of an environment that has none, or a longer one."""
    normalise: bool = True
    """Standardise observations by their running mean and variance, which all actors share."""
    champion: Literal["proven", "fittest"] = "proven"
    """The run's result: the better of an elite that has played twice and the learner at its best; or the member that
    has just been fittest."""

    population: int = 6
    """Actors in the population."""
    elites: int = 1
    """The fittest, of which a copy passes unchanged into the next generation."""
    episodes: int = 1
    """Episodes in a member's fitness."""
    boldness: float = 15.0
    """Every second member starts with its last matrix this many times as large, and so acts at its bounds."""
    selection: bool = True
    """Without selection, elites and parents are chosen at random: the paper's ablation."""
    mutation: Literal["safe", "proportional"] = "safe"
    """Noise on all weights, scaled by its effect on the actions; or the paper's, on a few weights."""
    mutation_probability: float = 0.9
    """The chance that an unprotected member is mutated."""
    mutation_fraction: float = 0.1
    """The largest share of a matrix that a proportional mutation touches."""
    mutation_strength: float = 0.8
    """The usual change of an action in a safe mutation. In a proportional one a weight's, by default 0.1 of it."""
    sync_every: int = 1
    """The population's generations between copies of the learner's actor into it; 0 for never."""
    adaptive_share: bool = True
    """Let the population rest unless it leads and improves; and breed from the learner only once it is far ahead."""

    actor: Literal["relu", "tanh"] = "relu"
    """The activation of the actors' hidden layers."""
    actor_size: int = 128
    """Width of the actors' two hidden layers."""
    critic: Literal["joint", "branched"] = "joint"
    """Whether the critic's first layer sees the observation and the action together, or each in its own half."""
    critic_branch_size: int = 64
    """Half the width of the critic's first layer."""
    critic_size: int = 128
    """Width of the critic's second layer."""
    actor_learning_rate: Annotated[float, also("--policy-lr")] = 1e-3
    """Adam's step size for the learner's actor."""
    critic_learning_rate: Annotated[float, also("--q-lr")] = 2e-3
    """Adam's step size for the critic."""
    weight_decay: float = 0.02
    """Decoupled, on both networks."""
    saturation_penalty: float = 0.001
    """Keeps the actor off its bounds, where it would get no gradient. It is the tanh's term in SAC's entropy."""
    anneal: Annotated[bool, also("--anneal-lr")] = True
    """Let the learning rates and the exploration noise fall to a tenth over the budget."""
    max_grad_norm: float = 10.0
    """Longer gradients are scaled down to this."""
    discount: Annotated[float, also("--gamma")] = 0.99
    """The discount."""
    n_step: int = 3
    """Rewards in the critic's target before it bootstraps."""
    tau: float = 0.02
    """How far the target networks follow in each of the actor's updates."""
    policy_frequency: int = 2
    """TD3: the critics' updates for each of the actor's."""
    policy_noise: float = 0.1
    """TD3: the spread of the noise on the target's actions."""
    noise_clip: float = 0.5
    """TD3: the largest such noise."""
    batch_size: int = 128
    """Transitions in an update."""
    updates_per_step: float = 0.25
    """Updates for each step of anyone's training episodes."""
    buffer_size: int = 1_000_000
    """Transitions in the replay buffer."""
    recency: float = 2.0
    """How far batches favour new transitions: 1 is uniform, and 2 draws half from the newest quarter of the buffer."""
    learning_starts: int | None = None
    """Steps before any earn updates; by default five batches."""
    learner_episodes: int = 2
    """Episodes that the learner's actor plays in each generation."""
    random_episodes: int = 15
    """The learner plays with uniformly random actions until it has had this many episodes."""
    exploration: Annotated[float, also("--exploration-noise")] = 0.25
    """The weight of the Ornstein-Uhlenbeck noise on the learner's actions."""
    white_noise: float = 0.8
    """The spread of noise that is new in each step, as a multiple of --exploration. It shows what one action does."""
    reward_scale: float | None = None
    """The learner's rewards are multiplied by this; by default so that a step pays about 0.1."""
    max_penalty: float = 0.0
    """For the learner, no step costs more than this many times a reward's mean size; 0 for no limit. A limit can
    change which policy is best."""
    timeouts: Literal["auto", "bootstrap", "terminal"] = "auto"
    """Whether value goes on after a time limit. `auto` says so unless the learner sees the limit pay a delayed sum."""

    test_episodes: int = 5
    """Episodes in a test score. They are not counted or learned from."""
    test_every: int = 40
    """Training episodes between tests, at least."""


TOURNAMENT, SUPER_MUTATION, RESET, MIRRORED = 3, 0.05, 0.05, 0.8
FATES = ("elite", "selected", "discarded")
SHARE_IMPROVING, SHARE_BOTH_STALLED, SHARE_LEADING, SHARE_BEHIND = 0.8, 0.5, 0.3, 0.1  # The population's, of all steps.
GAINS = {"learner": 0.15, "population": 0.02}  # The least that counts as progress.
CATCHING_UP = 0.2  # The learner's progress must also close this share of its gap to the population.
PATIENCE = 1.6  # A side has stalled if it makes none while the steps grow by this factor.
CLEAR_LEAD = 0.5  # The learner has overtaken when it leads by this share of all that the population has gained.
RECENT_EPISODES = 6  # In the learner's score.
SHARD = 16  # Episodes in a worker's task. It must not depend on the number of workers.
STARTING, PLAYING, TESTING, LEARNING, EVOLVING, FITTING = range(6)  # Separate random streams.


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


class TanhActor(Actor):
    """The paper's."""

    activation = nn.Tanh


class Critic(nn.Module):
    def __init__(self, observation_size: int, action_size: int, branch_width: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Linear(observation_size + action_size, 2 * branch_width), nn.LayerNorm(2 * branch_width), nn.ReLU()),
            *(nn.Linear(2 * branch_width, width), nn.LayerNorm(width), nn.ReLU()),
            nn.Linear(width, 1),
        )

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([observations, actions], 1))


class BranchedCritic(nn.Module):
    """The paper's."""

    def __init__(self, observation_size: int, action_size: int, branch_width: int, width: int) -> None:
        super().__init__()
        self.of_observation = nn.Sequential(nn.Linear(observation_size, branch_width), nn.ELU())
        self.of_action = nn.Sequential(nn.Linear(action_size, branch_width), nn.ELU())
        self.head = nn.Sequential(
            nn.Linear(2 * branch_width, width), nn.LayerNorm(width), nn.ELU(), nn.Linear(width, 1)
        )

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.head(torch.cat([self.of_observation(observations), self.of_action(actions)], 1))


def with_small_outputs(network: nn.Module) -> nn.Module:
    """The learner's networks start with a last layer of a tenth the usual size. The population's do not."""
    for last in [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1:]:
        for parameter in last.parameters():
            parameter.data *= 0.1
    return network


# ---- The learner ----


def capped(rewards: np.ndarray, max_penalty: float) -> np.ndarray:
    return np.maximum(rewards, -max_penalty * np.abs(rewards).mean()) if max_penalty else rewards


class Learner:
    """DDPG (Lillicrap et al., 2016) or TD3 (Fujimoto et al., 2018)."""

    def __init__(self, args: Args, actor: nn.Module, critics: Sequence[nn.Module]) -> None:
        self.args, self.updates = args, 0
        self.policy_frequency = args.policy_frequency if args.learner == "td3" else 1
        self.actor = with_small_outputs(actor).to(args.device)
        self.critics = nn.ModuleList(map(with_small_outputs, critics)).to(args.device)
        self.target_actor, self.target_critics = copy.deepcopy(self.actor).eval(), copy.deepcopy(self.critics).eval()
        adam = partial(torch.optim.AdamW, weight_decay=args.weight_decay, fused=True)
        self.actor_optimiser = adam(self.actor.parameters(), args.actor_learning_rate)
        self.critic_optimiser = adam(self.critics.parameters(), args.critic_learning_rate)

    def update(self, batch: Batch) -> None:
        args = self.args
        with torch.no_grad():  # The Bellman target.
            next_actions = self.target_actor(batch.next_observations)
            if args.learner == "td3":
                noise = (torch.randn(next_actions.shape) * args.policy_noise).clamp(-args.noise_clip, args.noise_clip)
                next_actions = (next_actions + noise.to(args.device)).clamp(-1, 1)
            next_values = [critic(batch.next_observations, next_actions) for critic in self.target_critics]
            target = batch.rewards + batch.discounts * reduce(torch.minimum, next_values)
        values = [critic(batch.observations, batch.actions) for critic in self.critics]
        critic_loss = torch.stack([mse_loss(value, target) for value in values]).sum()
        step(self.critic_optimiser, critic_loss, args.max_grad_norm)
        self.updates += 1

        if self.updates % self.policy_frequency == 0:
            actions = self.actor(batch.observations)
            saturation = -torch.log(1.001 - actions.square().clamp(max=1)).sum(1).mean()
            actor_loss = -self.critics[0](batch.observations, actions).mean() + args.saturation_penalty * saturation
            step(self.actor_optimiser, actor_loss, args.max_grad_norm)
            soft_update(self.target_actor, self.actor, args.tau)
            soft_update(self.target_critics, self.critics, args.tau)

    def learn(self, batches: Iterable[Batch], annealing: float, rng: np.random.Generator) -> None:
        for optimiser in (self.actor_optimiser, self.critic_optimiser):
            for group in optimiser.param_groups:
                group["lr"] = annealing * group.setdefault("initial_lr", group["lr"])
        with torch_seeded(int(rng.integers(2**63))):
            # The library has `update` in compiled form, and steps aside once it or a network's `forward` is edited.
            if not update_if_stock(self, batches):
                for batch in batches:
                    self.update(batch)

    @property
    def is_trained(self) -> bool:
        return self.updates >= self.policy_frequency

    def state(self) -> dict[str, Any]:
        networks = {name: weights_of(part) for name, part in vars(self).items() if isinstance(part, nn.Module)}
        optimisers = {name: optimiser_state(part) for name, part in vars(self).items() if isinstance(part, Optimizer)}
        return {"networks": networks, "optimisers": optimisers, "updates": self.updates}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, weights in state["networks"].items():
            load_weights(getattr(self, name), weights)
        for name, moments in state["optimisers"].items():
            load_optimiser_state(getattr(self, name), moments)
        self.updates = state["updates"]


# ---- The genetic algorithm. A member is a vector of weights, of which `parts` gives the actor's tensors. ----


def evolve(
    args: Args,
    members: np.ndarray,
    fitness: np.ndarray,
    policy: DeterministicPolicy,
    observations: np.ndarray,
    rng: np.random.Generator,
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
            if args.mutation == "safe":
                mutate_safely(args, member, policy, observations, rng)
            else:
                mutate(args, member, policy.shapes, rng)
    return fates, protected, next(slot for slot in order[::-1].tolist() if slot not in protected)


def cross(one: np.ndarray, other: np.ndarray, shapes: Shapes, rng: np.random.Generator) -> None:
    """Copy random neurons' inputs, and single entries of vectors, in random directions."""
    for ours, theirs in zip(parts(one, shapes), parts(other, shapes), strict=True):
        if ours.ndim and ours.size:
            # A neuron's first copy settles it, since both sides then agree.
            neurons = np.unique(rng.integers(len(ours), size=rng.integers(min(ours.ndim, 2) * len(ours))))
            is_given = rng.random(len(neurons)) < 0.5
            theirs[neurons[is_given]] = ours[neurons[is_given]]
            ours[neurons] = theirs[neurons]


def mutate(args: Args, weights: np.ndarray, shapes: Shapes, rng: np.random.Generator) -> None:
    """Change a few entries of the matrices in proportion to their size; rarely by far more, or to a new value."""
    for matrix in parts(weights, shapes):
        if matrix.ndim > 1 and rng.random() < rng.uniform(0, 2):
            count = rng.integers(max(1, math.ceil(args.mutation_fraction * matrix.size)))
            entries, noise, kind = rng.integers(matrix.size, size=count), rng.normal(size=count), rng.random(count)
            changed = matrix.flat[entries] * (1 + np.where(kind < SUPER_MUTATION, 10, args.mutation_strength) * noise)
            matrix.flat[entries] = np.where(kind > 1 - RESET, noise, changed).clip(-1e6, 1e6)


def mutate_safely(
    args: Args, weights: np.ndarray, policy: DeterministicPolicy, observations: np.ndarray, rng: np.random.Generator
) -> None:
    """Noise on all matrices, rescaled to move the actions on `observations` by a set amount (Lehman et al., 2018)."""
    noise = np.zeros_like(weights)
    for own, matrix in zip(parts(noise, policy.shapes), parts(weights, policy.shapes), strict=True):
        if matrix.ndim > 1:
            own[:] = rng.standard_normal(matrix.shape, np.float32) * matrix.std()
    if rng.random() < MIRRORED:  # Near-linear actors evolve much faster, and this keeps them so.
        policy.mirror(noise)
    wanted = args.mutation_strength * 2 ** rng.uniform(-3, 1)  # Small steps refine, and large ones escape.
    before, size = policy.outputs(weights, observations), wanted
    for _ in range(2):
        moved = float(np.sqrt(np.mean((policy.outputs(weights + size * noise, observations) - before) ** 2)))
        size = min(size * wanted / (moved + 1e-6), 1.0)
    weights += size * noise


# ---- Playing ----


def task_for(args: Args) -> Task:
    """A learner that bootstraps past a time limit which has paid the episode's sum would count value twice."""
    task = inspect_task(args, args.max_episode_steps)
    sees_delayed_sum = task.is_delayed and args.redistribute == "none"
    is_limit_final = sees_delayed_sum if args.timeouts == "auto" else args.timeouts == "terminal"
    return task._replace(is_limit_final=is_limit_final)


def play(
    task: Task,
    policy: DeterministicPolicy,
    actors: np.ndarray,
    noises: np.ndarray,
    rng: np.random.Generator,
    white_noise: float = 0.0,
) -> list[np.ndarray]:
    """Each row of `actors` plays an episode with its weight of noise, or at random if that is infinite."""
    count, act, is_random = len(actors), policy.population(actors), np.isinf(noises)
    weights = np.where(is_random, 0, noises).astype(np.float32)[:, None]
    playing, drift = np.ones(count, bool), np.zeros((count, policy.distribution.size), np.float32)
    steps, any_noisy, any_random = [], weights.any(), is_random.any()
    with lockstep(task, policy.features, count) as envs, torch_seeded(int(rng.integers(2**63))):
        observations = envs.reset(rng.integers(2**31, size=count).tolist())
        while playing.any():
            actions = act(observations, playing)
            if any_noisy:
                push, white = rng.standard_normal((2, *drift.shape), np.float32)
                drift += 0.2 * push - 0.15 * drift  # Ornstein-Uhlenbeck.
                actions += weights * (drift + white_noise * white)
            if any_random:
                actions[is_random] = rng.uniform(-1, 1, actions[is_random].shape)
            actions = np.minimum(np.maximum(actions, -1), 1)
            following, rewards, terminated, truncated = envs.step(policy.distribution.for_env(actions), playing)
            ended = terminated | truncated
            steps.append(
                (playing, observations, actions, following, rewards, ended if task.is_limit_final else terminated)
            )
            observations, playing = following, playing & ~ended
    return episodes_of(steps)


def start_playing(
    workers: Executor,
    task: Task,
    policy: DeterministicPolicy,
    actors: Sequence[np.ndarray],
    noises: Sequence[float],
    rng: np.random.Generator,
    white_noise: float = 0.0,
) -> Callable[[], list[np.ndarray]]:
    """Hand the episodes to the workers. The result waits for them."""
    starts, job = range(0, len(actors), SHARD), partial(play, task, policy, white_noise=white_noise)
    shards = [
        workers.submit(job, np.stack(actors[n : n + SHARD]), np.array(noises[n : n + SHARD]), own)
        for n, own in zip(starts, rng.spawn(len(starts)), strict=True)
    ]
    return lambda: [episode for shard in shards for episode in shard.result()]


def returns_of(episodes: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([episode[:, REWARD].sum(dtype=np.float64) for episode in episodes])


# ---- The two sides' standing, which decides who plays and who is champion ----


@dataclass
class Population:
    members: np.ndarray
    generations: int = 0
    weakest: int | None = None
    """The slot that the learner's actor would take."""
    synced: int | None = None
    fates: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FATES, 0))
    """Of the learner's copies."""
    elite: int | None = None
    """The slot of the last generation's fittest member, and that fitness."""
    elite_fitness: float = 0.0
    first_fitness: float = 0.0
    """The first generation's mean."""
    record: float | None = None
    share: float = SHARE_IMPROVING
    rests_until: float = 0.0
    """A number of steps."""
    is_overtaken: bool = False
    """Whether the learner has been far ahead. Until then its copies are only guests."""
    guests: list[float] = field(default_factory=list)
    """The fitness of the last two."""
    marks: dict[str, tuple[float, int]] = field(default_factory=dict)
    """Each side's score when it last made progress, and the steps by then."""

    def candidate(self, args: Args, fitness: np.ndarray) -> tuple[int, float]:
        """The slot and score of its best. One fitness may be luck, so a proven member has the lower of two."""
        if args.champion == "proven" and self.elite is not None and args.selection:
            return self.elite, min(self.elite_fitness, fitness[self.elite])
        return int(fitness.argmax()), fitness.max()

    def has_stalled(self, side: str, score: float, steps_so_far: int, rival: float = -math.inf) -> bool:
        mark, _ = self.marks.setdefault(side, (score, steps_so_far))
        if score > mark + max(GAINS[side] * abs(mark), CATCHING_UP * (rival - mark)):
            self.marks[side] = score, steps_so_far
        return steps_so_far > PATIENCE * self.marks[side][1]

    def adapt_share(self, fitness: np.ndarray, learner_score: float, steps: int, steps_so_far: int) -> None:
        """Standing still may well beat a young learner, so leading is not enough to earn most of the steps."""
        best, borrowed = float(fitness.max()), -math.inf if self.synced is None else fitness[self.synced]
        if self.record is None:
            self.record = self.first_fitness = float(fitness.mean())
        before = max(self.record, borrowed, learner_score)
        has_learner_stalled = self.has_stalled("learner", learner_score, steps_so_far, self.record)
        has_stalled = self.has_stalled("population", best, steps_so_far)
        if best > before + GAINS["population"] * abs(before):
            self.share = SHARE_IMPROVING
        elif has_learner_stalled and not self.is_overtaken:
            self.share = SHARE_BOTH_STALLED if has_stalled else SHARE_IMPROVING
        else:
            self.share = max(self.share / 2, SHARE_LEADING if best > max(borrowed, learner_score) else SHARE_BEHIND)
        self.record = max(best, self.record)
        self.is_overtaken |= learner_score > self.record + CLEAR_LEAD * (self.record - self.first_fitness)
        # The learner's episodes beside the population's own make up the rest of the largest share.
        self.rests_until = steps_so_far + steps * (1 / self.share - 1 / SHARE_IMPROVING)


@dataclass
class Progress:
    episodes: int = 0
    learner_episodes: int = 0
    recent_returns: list[float] = field(default_factory=list)
    """The learner's."""
    scores: dict[str, float] = field(default_factory=dict)
    """Of each side's candidate for champion."""
    test_score: float | None = None
    tested_at: int = 0
    updates_owed: float = 0.0
    reward_sum: float = 0.0
    """Of absolute rewards, as is the next."""
    largest_reward: float = 0.0

    def reward_scale(self, steps: int) -> float:
        """A step pays 0.1 on average, whether rewards are dense or delayed; but no rare reward exceeds 100."""
        return min(0.1 * steps / self.reward_sum, 100 / self.largest_reward) if self.reward_sum else 1.0


# ---- The algorithm ----


class ERL:
    def __init__(self, args: Args, actor: type[nn.Module], critic: type[nn.Module]) -> None:
        self.args, self.task = args, task_for(args)
        observation_space, action_space = self.task.observation_space, self.task.action_space
        self.has_learner, size = args.algo != "ea", args.population * (args.algo in ("erl", "ea"))
        sizes = Features(observation_space).size, math.prod(action_space.shape)
        make_actor = partial(actor, *sizes, args.actor_size)
        self.policy = DeterministicPolicy.of(observation_space, action_space, make_actor)
        """It holds the shapes and the shared normaliser. Its own weights are not used."""
        check_int("--population times the actor's weights", size * len(self.policy.weights), 0, MAX_WEIGHTS)
        assert args.run_dir is not None
        self.ring = Ring(args.run_dir, "replay", args.buffer_size if self.has_learner else 1, row_width(*sizes))
        self.replay = ReplayBuffer(self.ring, sizes[0])
        with torch_seeded(int(np.random.default_rng([args.seed, STARTING]).integers(2**63))):
            self.population = Population(np.array([weights_of(make_actor()) for _ in range(size)], np.float32))
            for member in self.population.members:
                self.policy.mirror(member)
            for member in self.population.members[1::2]:
                for last in [part for part in parts(member, self.policy.shapes) if part.ndim > 1][-1:]:
                    last *= args.boldness
            make_critic = partial(critic, *sizes, args.critic_branch_size, args.critic_size)
            self.learner = Learner(args, make_actor(), [make_critic() for _ in range(1 + (args.learner == "td3"))])
            self.rewards = Redistribution(self.replay, args.redistribute if self.has_learner else "none")
        check_critic(self.learner.critics[0], *sizes, args.device)
        self.progress = Progress()
        self.candidates: dict[str, DeterministicPolicy] = {}

    def generation(self, run: Run, workers: Executor) -> dict[str, float]:
        args, population, learner, now = self.args, self.population, self.learner, self.progress
        annealing = 1 - 0.9 * run.progress if args.anneal else 1.0
        explorer = self.policy.having(weights_of(learner.actor))
        metrics: dict[str, float] = {}

        # 1. Now and then the learner's actor replaces the weakest member.
        members = list(population.members) if run.steps >= population.rests_until else []
        is_sync_due = members and args.sync_every and population.generations % args.sync_every == 0
        if is_sync_due and learner.is_trained and population.weakest is not None:
            population.members[population.weakest], population.synced = explorer.weights, population.weakest

        # 2. Members play without noise, unless they rest. The learner's actor plays with noise.
        actors = [member for member in members for _ in range(args.episodes)]
        noises = [
            math.inf if now.learner_episodes + n < args.random_episodes else annealing * args.exploration
            for n in range(args.learner_episodes * self.has_learner)
        ]
        everyone = [*actors, *[explorer.weights] * len(noises)], [*[0.0] * len(actors), *noises]
        wait_for_episodes = start_playing(
            workers, self.task, self.policy, *everyone, run.rng(PLAYING), args.white_noise
        )

        # 3. Meanwhile the learner makes the updates that the last generation earned.
        was_trained = learner.is_trained
        if self.has_learner:
            metrics |= self.learn(run, annealing)
        episodes = wait_for_episodes()
        returns, steps = returns_of(episodes), np.concatenate(episodes)
        run.steps, now.episodes = run.steps + len(steps), now.episodes + len(episodes)
        if self.has_learner:
            now.learner_episodes += len(noises)
            self.judge_learner(explorer, returns[len(actors) :], was_trained)
            metrics["learner/exploring"] = returns[len(actors) :].mean()

        # 4. The population evolves, on nothing but returns.
        if actors:
            fitness = returns[: len(actors)].reshape(-1, args.episodes).mean(1)
            metrics |= self.select(run, fitness, np.concatenate(episodes[: len(actors)]))

        # 5. Everyone's steps go into the one buffer.
        if args.normalise:
            self.policy.update_normaliser(steps[:, self.replay.observation], population.members)
        if self.has_learner:
            metrics |= self.store(run, episodes)
        return metrics

    def learn(self, run: Run, annealing: float) -> dict[str, float]:
        args, now, rng = self.args, self.progress, run.rng(LEARNING)
        updates, now.updates_owed = divmod(now.updates_owed, 1)
        scale = args.reward_scale or now.reward_scale(run.steps)
        batches = self.replay.batches(
            int(updates),
            args.batch_size,
            rng,
            n_step=args.n_step,
            gamma=args.discount,
            rewards=lambda rows: scale * capped(self.rewards(rows), args.max_penalty),
            normalise=self.policy.normaliser,
            device=args.device,
            recency=args.recency,
        )
        self.learner.learn(batches, annealing, rng)
        return {"learner/updates": self.learner.updates, "learner/reward_scale": scale}

    def store(self, run: Run, episodes: Sequence[np.ndarray]) -> dict[str, float]:
        args, now = self.args, self.progress
        for episode in episodes:
            self.replay.add(episode)
            rewards = np.abs(episode[:, REWARD])
            now.reward_sum += float(rewards.sum())
            now.largest_reward = max(now.largest_reward, float(rewards.max()))
        if run.steps > (5 * args.batch_size if args.learning_starts is None else args.learning_starts):
            now.updates_owed += args.updates_per_step * sum(map(len, episodes))
        return self.rewards.update(episodes, self.policy.normaliser, run.rng(FITTING))

    def select(self, run: Run, fitness: np.ndarray, steps: np.ndarray) -> dict[str, float]:
        """Note the population's candidate for champion and what share it has earned, then breed it."""
        args, population, now, rng = self.args, self.population, self.progress, run.rng(EVOLVING)
        metrics = {"population/best": fitness.max(), "population/mean": fitness.mean()}
        if args.adaptive_share and not population.is_overtaken and (guest := population.synced) is not None:
            # It may be champion, but ranks last as a parent, or it could lead all members onto the learner's plateau.
            population.guests = [*population.guests[-1:], float(fitness[guest])]
            if len(population.guests) == 2:
                self.nominate("guest", self.policy.having(population.members[guest]), min(population.guests))
            fitness[guest] = np.nextafter(fitness.min(), -math.inf)
        slot, score = population.candidate(args, fitness)
        self.nominate("population", self.policy.having(population.members[slot]), float(score))
        if args.adaptive_share and self.has_learner:
            population.adapt_share(fitness, float(np.mean(now.recent_returns)), len(steps), run.steps)
            metrics["population/share"] = population.share

        observations = steps[rng.integers(len(steps), size=64), self.replay.observation]
        fates, elites, population.weakest = evolve(args, population.members, fitness, self.policy, observations, rng)
        population.elite, population.elite_fitness = elites[0], fitness.max()
        population.generations += 1
        if population.synced is not None:
            population.fates[fates[population.synced]] += 1
            population.synced = None
        if judged := sum(population.fates.values()):
            metrics |= {f"synced/{fate}": count / judged for fate, count in population.fates.items()}
        return metrics

    def judge_learner(self, explorer: DeterministicPolicy, returns: np.ndarray, is_trained: bool) -> None:
        now = self.progress
        now.recent_returns = [*now.recent_returns, *returns.tolist()][-RECENT_EPISODES:]
        if self.args.champion == "proven" and is_trained:
            self.nominate("learner", explorer, float(np.mean(now.recent_returns)))

    def nominate(self, side: str, policy: DeterministicPolicy, score: float) -> None:
        """Returns swing, so a side's proven candidate is kept from when they were best. That record slowly fades."""
        record = self.progress.scores.get(side, score)
        if score >= record or self.args.champion == "fittest":
            self.progress.scores[side], self.candidates[side] = score, policy
        else:
            self.progress.scores[side] = record + 0.05 * (score - record)

    def policies(self) -> dict[str, DeterministicPolicy]:
        scores, learner = self.progress.scores, self.policy.having(weights_of(self.learner.actor))
        champion = self.candidates[max(scores, key=scores.__getitem__)] if scores else learner
        return {"champion": champion} | ({"learner": learner} if self.has_learner else {})

    def test(self, run: Run, workers: Executor) -> dict[str, float]:
        """Fresh episodes without noise. They change nothing."""
        count = self.args.test_episodes
        waits = {
            name: start_playing(workers, self.task, policy, [policy.weights] * count, [0] * count, run.rng(TESTING))
            for name, policy in self.policies().items()
        }
        return {f"score/{name}": returns_of(wait()).mean() for name, wait in waits.items()}

    def state(self) -> dict[str, Any]:
        return {
            "version": STATE_VERSION,
            "progress": vars(self.progress),
            "population": vars(self.population),
            "candidates": {side: policy.arrays() for side, policy in self.candidates.items()},
            "normaliser": asdict(self.policy.normaliser),
            "learner": self.learner.state(),
            "rewards": self.rewards.state(),
            "replay": self.ring.save(),
        }

    def load_state(self, state: dict[str, Any], iteration: int) -> None:
        state = upgraded(state, self.learner.actor, self.learner.critics[0], iteration)
        self.progress, self.population = Progress(**state["progress"]), Population(**state["population"])
        self.policy.normaliser = Normaliser(**state["normaliser"])
        for side, arrays in state["candidates"].items():
            self.candidates[side] = copy.copy(self.policy)
            self.candidates[side].load_arrays(arrays)
        self.learner.load_state(state["learner"])
        self.ring.load(state["replay"])
        self.replay.find_episodes()
        self.rewards.load_state(state["rewards"])


def train(args: Args, actor: type[nn.Module] | None = None, critic: type[nn.Module] | None = None) -> Path:
    """Run ERL and return the run folder. `actor` and `critic` replace the classes above, and take their arguments."""
    args = resolved(args)
    replacements = {"actor": actor, "critic": critic}
    check_arguments(args, [name for name, own in replacements.items() if own is not None])
    actor = actor or (Actor if args.actor == "relu" else TanhActor)
    erl = ERL(args, actor, critic or (Critic if args.critic == "joint" else BranchedCritic))
    most_episodes = len(erl.population.members) * args.episodes + erl.has_learner * args.learner_episodes
    useful = erl.has_learner + math.ceil(most_episodes / SHARD)

    def is_over() -> bool:
        score = erl.progress.test_score
        is_solved = score is not None and args.target_score is not None and score >= args.target_score
        return is_solved or erl.progress.episodes >= (args.total_episodes or math.inf)

    with (
        open_workers(
            args.workers,
            useful,
            cluster=args.cluster,
            env_id=args.env_id,
            imports=args.imports(),
            busy_trainer=erl.has_learner,
        ) as workers,
        Run("erl", args, replacements=replacements) as run,
    ):
        if run.saved_state is not None:
            erl.load_state(run.saved_state, run.iteration)
        now = erl.progress
        for _ in run.iterations(state=erl.state, policies=erl.policies, until=is_over):
            metrics = erl.generation(run, workers)
            if now.test_score is None or now.episodes - now.tested_at >= args.test_every:
                metrics |= erl.test(run, workers)
                now.test_score, now.tested_at = metrics["score/champion"], now.episodes
            run.log(metrics | {"episodes": now.episodes}, headline=("score/champion", "score/learner"))
    return run.path


# ---- Checking the input ----

MAX_WEIGHTS = 2**28
WHOLE_NUMBERS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(["episodes", "learner_episodes", "test_episodes"], (1, 1000)),
    **dict.fromkeys(["actor_size", "critic_branch_size", "critic_size"], (1, 8192)),
    **dict.fromkeys(["n_step", "policy_frequency"], (1, 100)),
    **dict.fromkeys(["elites", "test_every", "total_episodes"], (1, math.inf)),
    **dict.fromkeys(["sync_every", "random_episodes", "learning_starts"], (0, math.inf)),
    "population": (2, 10_000),
    "batch_size": (1, 65_536),
    "buffer_size": (1, 10**9),
    "max_episode_steps": (1, 1_000_000),
}
NUMBERS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(["mutation_probability", "mutation_fraction", "discount", "tau"], (0, 1)),
    **dict.fromkeys(["mutation_strength", "updates_per_step", "exploration", "policy_noise", "noise_clip"], (0, 1000)),
    **dict.fromkeys(["actor_learning_rate", "critic_learning_rate", "max_penalty"], (0, math.inf)),
    **dict.fromkeys(["weight_decay", "saturation_penalty", "white_noise", "boldness"], (0, 1000)),
    **dict.fromkeys(["reward_scale", "max_grad_norm"], (1e-12, math.inf)),
    "recency": (1, 100),
    "target_score": (-math.inf, math.inf),
}
OF_POPULATION = [
    *("population", "elites", "episodes", "boldness", "selection", "mutation"),
    *("mutation_probability", "mutation_fraction", "mutation_strength"),
]
OF_TD3 = ["policy_frequency", "policy_noise", "noise_clip"]
OF_LEARNER = [
    *("learner", "redistribute", "critic", "critic_branch_size", "critic_size", "actor_learning_rate"),
    *("critic_learning_rate", "anneal", "max_grad_norm", "discount", "n_step", "tau", "batch_size", "updates_per_step"),
    *("buffer_size", "learning_starts", "learner_episodes", "random_episodes", "exploration", "reward_scale"),
    *("weight_decay", "saturation_penalty", "white_noise", "max_penalty", "recency", "timeouts", "device", *OF_TD3),
]


def resolved(args: Args) -> Args:
    task = args.env_id.rpartition("/")[2].removeprefix("Hard").partition("-")[0]
    args = resolve_args("erl", args, {"paper": PAPER | PAPER_TASKS.get(task, {})})
    if args.algo == "ddpg":
        args.suggest(learner="ddpg")
    if args.mutation == "proportional":
        args.suggest(mutation_strength=0.1)
    return args


def check_arguments(args: Args, replaced: Sequence[str]) -> None:
    for name, hint in Args.__annotations__.items():
        if get_origin(hint) is Literal:
            check_choice(*args.flag(name), get_args(hint))
    for check, ranges in ((check_int, WHOLE_NUMBERS), (check_float, NUMBERS)):
        for name, (low, high) in ranges.items():
            if not (getattr(args, name) is getattr(Args, name) is None):
                check(*args.flag(name), low, high)
    check_int("--population times --episodes", args.population * args.episodes, 1, 100_000)
    if args.elites >= args.population:
        raise InputError(f"--elites must be fewer than the {args.population} members, got {args.elites}")

    if args.algo != "erl":
        unused = OF_LEARNER if args.algo == "ea" else OF_POPULATION
        args.warn_unused(f"with --algo {args.algo}", *unused, "sync_every", "adaptive_share")
    if args.algo != "ea" and args.learner == "ddpg":
        args.warn_unused("with --learner ddpg", *OF_TD3)
    if args.algo in ("erl", "ea") and args.mutation == "safe":
        args.warn_unused("with --mutation safe", "mutation_fraction")
    if args.algo == "ea" and not args.selection:
        args.warn_unused("without selection, which leaves no elite to prove itself", "champion")
    for name in replaced:
        args.warn_unused(f"with your own {name}", name)


if __name__ == "__main__":
    run_script(Args, train)
