"""PAIRED (Dennis et al., 2020): a builder is paid the regret between two students, who learn from its levels.

Each iteration the builder makes a batch of levels, every student plays and learns from all of them, and the builder
learns from how they fared. docs/paired.md lists where the defaults depart from the paper.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs import Builder, Level, LevelEnv, make_vec
from oel_envs.agents import (
    PPO,
    Actor,
    ActorCritic,
    NetworkConfig,
    Policy,
    PPOConfig,
    Practice,
    Rollout,
    annealed,
    practise,
)
from oel_envs.curricula import SCORES, LevelBuffer
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels import inspect_env
from oel_envs.runs import Run, RunArgs, evaluate, open_workers, run_script, settle

Memory = Literal["gru", "lstm", "none"]
Returns = Sequence[Sequence[float]]  # On one level: each student's episode returns, the protagonist's first.


@dataclass(kw_only=True)
class Args(RunArgs):
    """Train an agent with PAIRED, or with one of its baselines."""

    preset: str = "laptop"
    """`laptop`; `walker`, for the walkers; or `paper` for the published settings. Other flags override it."""
    algo: Literal["paired", "flexible", "population", "repaired", "minimax", "random"] = "paired"
    """What the builder is paid: regret with fixed roles, with flexible roles or within a population; the student's
    loss (minimax); or nothing, while it builds at random. `repaired` pays regret too, but its students learn only
    from levels that each replays from a buffer of its own (Jiang et al., 2021)."""
    students: int | None = None
    """Number of students; by default 2, but 3 in a population and 1 for minimax and random."""
    builder: Literal["fixed", "relaxed"] = "fixed"
    """The builder's rules: objects in a fixed order, or a free choice at each step."""
    clip_regret: bool = True
    """Pay the builder 0 where regret is negative."""
    levels: int = 256
    """Levels built in each iteration."""
    steps_per_level: int | None = None
    """How long a student plays each level, restarting it when an episode ends; by default the time limit."""
    update_every: int = 64
    """Steps on each level between a student's updates. --steps-per-level is rounded up to a multiple."""
    replays: int = 256
    """For repaired: levels that each student replays in each iteration."""
    score: Literal["learnability", "maxmc", "pvl"] = "maxmc"
    """For repaired: what makes a level worth replaying."""
    capacity: int = 4000
    """For repaired: levels in each buffer."""
    temperature: float = 1.0
    """For repaired: the lower it is, the more the best ranks are favoured."""
    staleness: float = 0.5
    """For repaired: the share of replays that goes by waiting time, not by rank."""

    optimiser: Literal["muon", "adam"] = "muon"
    """Muon orthogonalises the steps of weight matrices, and leaves the other weights to Adam."""
    learning_rate: float = 0.01
    """The students' step size."""
    anneal_share: float = 0.5
    """The last share of the budget, over which all learning rates fall to 0."""
    weight_decay: float = 0.1
    """Decoupled weight decay, for students and builder. Without it the students' policies freeze in long runs."""
    value_weight: float = 8.0
    """Weight of the students' value loss."""
    discount: float = 0.995
    """The students' discount."""
    gae_lambda: float = 0.97
    """The students' GAE lambda."""
    entropy: float = 0.005
    """The students' entropy bonus."""
    reward_floor: float | None = None
    """The students learn as if no reward were lower; -5 suits the walkers. Regret comes from the true returns."""
    epochs: int = 1
    """Passes over each rollout, for students and builder."""
    minibatches: int = 8
    """Gradient steps in each of a student's passes."""
    sequence_length: int = 32
    """Steps that gradients flow back through a memory."""
    clip_values: bool = False
    """Clip the value loss as PPO clips the policy's."""
    memory: Memory = "gru"
    """The students' recurrent layer."""
    memory_size: int = 64
    """Its width."""
    encoder_size: int = 64
    """Width of the students' dense layer before the memory; 0 for none."""
    conv_filters: int = 0
    """Filters of the students' 3x3 convolution; 0 for none."""
    sees_last_action: bool = True
    """Give the students their previous action as an input."""
    trail: bool = False
    """On the maze: the students also read a record of the cells that they have entered, kept by dead reckoning."""

    builder_learning_rate: float = 0.01
    """The builder's step size."""
    builder_discount: float = 1.0
    """The builder's discount."""
    builder_gae_lambda: float = 1.0
    """The builder's GAE lambda."""
    builder_entropy: float = 0.002
    """The builder's entropy bonus. Without one it soon builds a single level."""
    builder_minibatches: int = 4
    """Gradient steps in each of the builder's passes."""
    builder_memory: Memory = "none"
    """The builder's recurrent layer. It sees the whole level, so it needs none."""
    builder_memory_size: int = 32
    """Its width."""
    builder_encoder_size: int = 32
    """Width of the builder's dense layer before the memory; 0 for none."""
    builder_conv_filters: int = 0
    """Filters of the builder's 3x3 convolution; 0 for none."""

    validate_every: int = 40
    """Iterations between scores on the validation suite; 0 for never. These steps are not counted or learned from."""

    @property
    def steps_played(self) -> int:
        """On each level: a whole number of updates."""
        assert self.steps_per_level is not None
        return math.ceil(self.steps_per_level / self.update_every) * self.update_every


PRESETS: dict[str, dict[str, Any]] = {
    "walker": {
        "env_id": "oel/Walker-v0",
        "levels": 128,
        "steps_per_level": 1024,
        "update_every": 32,
        "learning_rate": 0.003,
        "weight_decay": 0.05,
        "discount": 0.99,
        "gae_lambda": 0.92,
        "entropy": 0.004,
        "reward_floor": -5.0,
        "epochs": 2,
        "minibatches": 4,
        "memory": "none",
        "sees_last_action": False,
    },
    "paper": {
        "env_kwargs": '{"n_walls": 50, "n_actions": 7}',
        "total_steps": 500_000_000,  # 250M for each student.
        "optimiser": "adam",
        "levels": 32,
        "replays": 608,  # A replay rate of 0.95.
        "temperature": 0.1,
        "staleness": 0.3,
        "update_every": 256,
        "learning_rate": 1e-4,
        "anneal_share": 0.0,
        "weight_decay": 0.0,
        "value_weight": 0.5,
        "gae_lambda": 0.95,
        "entropy": 0.0,
        "epochs": 5,
        "minibatches": 1,
        "sequence_length": 256,
        "clip_values": True,
        "memory": "lstm",
        "memory_size": 256,
        "encoder_size": 0,
        "conv_filters": 16,
        "sees_last_action": False,
        "builder_learning_rate": 1e-4,
        "builder_discount": 0.995,
        "builder_gae_lambda": 0.95,
        "builder_entropy": 0.0,
        "builder_minibatches": 1,
        "builder_memory": "lstm",
        "builder_memory_size": 256,
        "builder_encoder_size": 0,
        "builder_conv_filters": 128,
    },
}


def paired_regret(returns: Returns) -> float:
    """The antagonist's best episode, less the protagonist's mean."""
    protagonist, antagonist = returns
    return max(antagonist) - float(np.mean(protagonist))


def flexible_regret(returns: Returns) -> float:
    """As above, but whoever played the best episode is this level's antagonist."""
    return paired_regret(sorted(returns, key=max))


def population_regret(returns: Returns) -> float:
    """The best episode of all, less the mean of the students' means."""
    return max(map(max, returns)) - float(np.mean([np.mean(student) for student in returns]))


def minimax_payoff(returns: Returns) -> float:
    """The protagonist's loss. An impossible level is best."""
    return -float(np.mean(returns[0]))


# The builder's payoff and the usual number of students. A random builder's regret is only logged.
ALGORITHMS: dict[str, tuple[Callable[[Returns], float], int]] = {
    "paired": (paired_regret, 2),
    "flexible": (flexible_regret, 2),
    "population": (population_regret, 3),
    "repaired": (paired_regret, 2),
    "minimax": (minimax_payoff, 1),
    "random": (population_regret, 1),
}
BUILDING, PLAYING, REPLAYING = range(3)  # Separate random streams.
LEVELS_LOGGED = 4


def build(builder: PPO, rules: Builder, count: int, rng: np.random.Generator) -> tuple[Sequence[Level | None], Rollout]:
    """Let the builder make `count` levels."""
    actor, rollout = Actor(builder.network, count, rng), Rollout(builder.network, rules.n_steps, count)
    observations = rules.reset(count, rng)
    while not rules.done:
        observations = rules.step(actor.act(observations, rollout))
    rollout.ended[-1] = True
    return rules.levels(), rollout


def build_at_random(rules: Builder, count: int, rng: np.random.Generator) -> Sequence[Level | None]:
    """Make `count` levels with uniformly random actions."""
    actions = batch_space(rules.action_space, count)
    actions.seed(int(rng.integers(2**31)))
    rules.reset(count, rng)
    while not rules.done:
        rules.step(actions.sample())
    return rules.levels()


def study(
    args: Args, student: PPO, built: list[Level], replayed: list[Level], rate_factor: float, rng: np.random.Generator
) -> tuple[PPO, list[Practice]]:
    """A worker's task: play the built levels, then any replayed ones, and learn from their own rewards.

    In REPAIRED the built levels are only scored.
    """
    practices = []
    for levels, rate in ((built, None if args.algo == "repaired" else rate_factor), (replayed, rate_factor)):
        if levels:
            with closing(make_vec(args.env_id, len(levels), "Disabled", **args.training_arguments())) as envs:
                practices.append(
                    practise(
                        student,
                        envs,
                        levels,
                        rng,
                        steps=args.steps_played,
                        update_every=args.update_every,
                        rate_factor=rate,
                    )
                )
    return student, practices


def train(args: Args, payoff: Callable[[Returns], float] | None = None) -> Path:
    """Run PAIRED and return the run folder. `payoff` replaces the builder's reward for a level."""
    args = settle("paired", args, PRESETS)
    task = inspect_env(args.env_id, **args.env_arguments())
    complete_arguments(args, task)
    payoff = payoff or ALGORITHMS[args.algo][0]
    rules = task.level_space.builder(args.builder)
    validation_levels = list(task.level_space.suite("validation").values())
    assert args.students is not None
    names = ["protagonist", "antagonist", *(f"student{number + 1}" for number in range(2, args.students))][
        : args.students
    ]

    with open_workers(args.workers, len(names), cluster=args.cluster, env_id=args.env_id) as workers:
        agents = make_agents(args, task, rules, names)
        replayers = names if args.algo == "repaired" else []
        buffers = {name: LevelBuffer(args.capacity, args.temperature, args.staleness) for name in replayers}
        with Run("paired", args) as run:
            for name, state in (run.saved_state or {}).items():
                agents[name].load_state(state)
                if name in buffers:
                    buffers[name] = LevelBuffer.from_state(state["buffer"])

            for iteration in run.iterations(
                state=lambda: {
                    name: agent.state() | ({"buffer": buffers[name].state()} if name in buffers else {})
                    for name, agent in agents.items()
                },
                policies=lambda: {name: agent.network for name, agent in agents.items()},
            ):
                rate_factor = annealed(run.progress, args.anneal_share)

                # 1. The builder makes levels. Nobody plays an invalid one, and it pays 0. Unsolvable ones are kept.
                rng = run.rng(BUILDING)
                if args.algo == "random":
                    built = build_at_random(rules, args.levels, rng)
                else:
                    built, building = build(agents["builder"], rules, args.levels, rng)
                levels = [level for level in built if level is not None]
                is_valid = np.array([level is not None for level in built])
                run.steps += args.levels * rules.n_steps

                # 2. The students play them side by side, each learning from the level's own reward.
                lessons = {}
                for number, name in enumerate(names):
                    replayed = (
                        buffers[name].sample(args.replays, run.rng(REPLAYING, number)) if buffers.get(name) else []
                    )
                    if played := levels + replayed:
                        rng_of_play = run.rng(PLAYING, number)
                        lessons[name] = (
                            played,
                            workers.submit(study, args, agents[name], levels, replayed, rate_factor, rng_of_play),
                        )
                        run.steps += len(played) * args.steps_played
                metrics = prefixed("levels", task.level_space.summarise(levels) | {"valid": is_valid.mean()})
                returns = []
                for name, (played, lesson) in lessons.items():
                    agents[name], practices = lesson.result()
                    returns.append(practices[0].returns[: len(levels)])
                    metrics |= prefixed(name, practices[-1].metrics | {"updates": agents[name].updates})
                    if name in buffers:
                        outcomes = [outcome for practice in practices for outcome in practice.outcomes]
                        buffers[name].offer(played, outcomes, SCORES[args.score])

                # 3. The builder is paid at its last step, and learns.
                payoffs = np.zeros(args.levels)
                payoffs[is_valid] = [payoff(on_level) for on_level in zip(*returns, strict=True)]
                if args.clip_regret and args.algo != "minimax":
                    payoffs = payoffs.clip(min=0)
                metrics["regret"] = payoffs.mean()
                if args.algo != "random":
                    building.rewards[-1] = payoffs
                    metrics |= prefixed("builder", agents["builder"].update(building, rng, rate_factor))
                    metrics["builder/updates"] = agents["builder"].updates
                    del building  # It is large, and the next one is made before this name is bound again.

                if args.validate_every and ((iteration + 1) % args.validate_every == 0 or run.progress == 1):
                    policy = Policy(agents["protagonist"].network)
                    scores = evaluate(policy, args.env_id, validation_levels, env_kwargs=args.env_arguments())
                    metrics |= scores.means("validation/")
                run.log(metrics, headline=("regret", "validation/solve_rate"))
                run.log_levels(levels[:LEVELS_LOGGED])
    return run.path


def make_agents(args: Args, task: LevelEnv, rules: Builder, student_names: list[str]) -> dict[str, PPO]:
    seeds = iter(np.random.default_rng(args.seed).integers(2**31, size=len(student_names) + 1).tolist())
    shared = PPOConfig(
        optimiser=args.optimiser,
        weight_decay=args.weight_decay,
        epochs=args.epochs,
        sequence_length=args.sequence_length,
        clip_values=args.clip_values,
    )
    network = NetworkConfig(
        memory=args.memory,
        memory_size=args.memory_size,
        encoder_size=args.encoder_size,
        conv_filters=args.conv_filters,
        sees_last_action=args.sees_last_action,
        least_variance=0.01,
        trail=args.trail,
    )
    learning = replace(
        shared,
        learning_rate=args.learning_rate,
        value_weight=args.value_weight,
        discount=args.discount,
        gae_lambda=args.gae_lambda,
        entropy_weight=args.entropy,
        minibatches=args.minibatches,
        reward_floor=args.reward_floor,
    )
    agents = {
        name: PPO(
            ActorCritic(task.observation_space, task.action_space, network, next(seeds)).to(args.device), learning
        )
        for name in student_names
    }
    if args.algo == "random":
        return agents
    network = NetworkConfig(
        memory=args.builder_memory,
        memory_size=args.builder_memory_size,
        encoder_size=args.builder_encoder_size,
        conv_filters=args.builder_conv_filters,
        sees_last_action=False,
    )
    learning = replace(
        shared,
        learning_rate=args.builder_learning_rate,
        discount=args.builder_discount,
        gae_lambda=args.builder_gae_lambda,
        entropy_weight=args.builder_entropy,
        minibatches=args.builder_minibatches,
    )
    builder = ActorCritic(rules.observation_space, rules.action_space, network, next(seeds))
    return agents | {"builder": PPO(builder.to(args.device), learning)}


def complete_arguments(args: Args, task: LevelEnv) -> None:
    """Check the arguments, and fill in those that depend on the algorithm or the environment."""
    check_choice("--algo", args.algo, ALGORITHMS)
    if "level" in args.env_arguments():
        raise InputError("--env-kwargs cannot pin a level here: the builder makes the levels")
    args.students = check_int("--students", ALGORITHMS[args.algo][1] if args.students is None else args.students, 1)
    if args.algo in ("paired", "flexible", "repaired") and args.students != 2:
        raise InputError(f"--algo {args.algo} has 2 students; use --algo population for {args.students}")
    check_int("--levels", args.levels, 1)
    check_int("--replays", args.replays, 1)
    check_choice("--score", args.score, SCORES)
    check_int("--update-every", args.update_every, 1)
    check_int("--validate-every", args.validate_every, 0)
    check_float("--anneal-share", args.anneal_share, 0, 1)
    args.steps_per_level = task.max_steps if args.steps_per_level is None else args.steps_per_level
    check_int("--steps-per-level", args.steps_per_level, 1)


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": value for name, value in metrics.items()}


if __name__ == "__main__":
    run_script(Args, train)
