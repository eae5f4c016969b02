"""PAIRED (Dennis et al., 2020): unsupervised environment design (UED) by a teacher that is paid its students' regret.

In each iteration the teacher, called the builder, makes a batch of levels. Every student collects rollouts on them and
updates its policy, and the teacher learns from how they fared. `--algo paired` is the paper's game, and docs/paired.md
lists the departures from it.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs import Builder, Level, LevelEnv, make_vec
from oel_envs.agents import PPO, Actor, NetworkConfig, Policy, Rollout, Visit, annealed, make_network
from oel_envs.agents.features import Features
from oel_envs.curricula import SCORES, LevelBuffer, Outcome, Reads, Score, ScoreName, reads_of, summarise
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels import inspect_env
from oel_envs.runs import PPOArgs, Run, also, evaluate, resolve_args, run_script
from oel_envs.runs.ppo_arguments import DCD_STUDENT, MAX_LEVELS, Memory, sees_images
from oel_envs.workers import open_workers

Returns = Sequence[Sequence[float]]  # On one level: each student's episode returns, the protagonist's first.
Payoff = Callable[[Returns], float]


@dataclass(kw_only=True)
class Args(PPOArgs):
    """Train an agent with PAIRED, or with one of its baselines."""

    preset: str = "laptop"
    """`laptop`; `walker`, for the walkers; or `paper` for the published settings. Other flags override it."""
    algo: Literal["shortfall", "paired", "flexible", "population", "repaired", "minimax", "random"] = "shortfall"
    """What the builder is paid: one student's shortfall on levels that it can win; regret with fixed roles (the paper's
    PAIRED), with flexible roles or within a population; the student's loss (minimax); or nothing, while it builds at
    random. `repaired` pays regret too, but its students learn only from levels that each replays from a buffer of its
    own (Jiang et al., 2021). Outside the grids, and with settings that only regret has, the default is `paired`."""
    students: int | None = None
    """Number of students; by default 2, but 3 in a population and 1 for shortfall, minimax and random."""
    builder: Literal["fixed", "relaxed"] = "fixed"
    """The builder's rules: objects in a fixed order, or a free choice at each step."""
    clip_regret: bool = True
    """Pay the builder 0 where regret is negative."""
    levels: Annotated[int, also("--num-envs")] = 256
    """Levels built in each iteration. By default there are fewer if the budget would give under 20 iterations."""
    memory_size: int = 64
    """Width of a student's memory."""
    encoder_size: int = 64
    """Width of a student's dense layer before the memory; 0 for none."""

    replays: int = 256
    """For repaired: levels that each student replays in each iteration."""
    replay_probability: float | None = None
    """For repaired: toss the paper's coin. With this chance an iteration only replays, and otherwise it only builds."""
    minimum_fill: float = 0.5
    """With --replay-probability: the share of each buffer that must be full before any replay."""
    score: ScoreName = "maxmc"
    """For repaired: what makes a level worth replaying."""
    capacity: int = 4000
    """For repaired: levels in each buffer."""
    temperature: float = 1.0
    """For repaired: the lower it is, the more the best ranks are favoured."""
    staleness: float = 0.5
    """For repaired: the share of replays that goes by waiting time, not by rank."""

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


# ---- What the teacher is paid ----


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


def shortfalls(outcomes: Sequence[Outcome]) -> list[float]:
    """Regret with the student as its own antagonist: its best episode on any level, less its mean on this one.

    A level that it never won pays nothing, since it may be impossible. Unlike the gap between two students, this does
    not vanish where both are equally slow.
    """
    best = max((outcome.best_return for outcome in outcomes), default=0.0)
    return [best - outcome.mean_return if outcome.wins else 0.0 for outcome in outcomes]


# The builder's payoff for one level, and the usual number of students. A random builder's regret is only logged.
ALGORITHMS: dict[str, tuple[Payoff | None, int]] = {
    "shortfall": (None, 1),
    "paired": (paired_regret, 2),
    "flexible": (flexible_regret, 2),
    "population": (population_regret, 3),
    "repaired": (paired_regret, 2),
    "minimax": (minimax_payoff, 1),
    "random": (population_regret, 1),
}
BUILDING, PLAYING, REPLAYING, TOSSING = range(4)  # Separate random streams.
LEVELS_LOGGED = 4


# ---- Building and playing ----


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


def train_student(
    args: Args,
    student: PPO,
    built: list[Level],
    replayed: list[Level],
    reads: Reads,
    rate_factor: float,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], list[Outcome], dict[str, float]]:
    """A worker's task: play the built levels, then any replayed ones, and learn from the levels' own rewards."""
    student, outcomes, metrics = student.copy(), [], {}
    # REPAIRED's stop-gradient: built levels are scored but never trained on.
    for levels, learn in ((built, args.algo != "repaired"), (replayed, True)):
        if not levels:
            continue
        with closing(make_vec(args.env_id, len(levels), "Disabled", **args.training_arguments())) as envs:
            visit = Visit(student, envs, levels, rng, reads)
            for _ in range(args.steps_played // args.update_every):
                rollout = visit.collect(args.update_every)
                if learn:
                    metrics = student.update(rollout, rng, rate_factor)
        outcomes += visit.outcomes()
        metrics |= summarise(outcomes[-len(levels) :])
    return student.state(), outcomes, metrics


def replay_decision(args: Args, buffers: Sequence[LevelBuffer], rng: np.random.Generator) -> tuple[bool, bool]:
    """Whether this iteration builds, and whether it replays."""
    if not buffers or args.replay_probability is None:
        return True, bool(buffers) and all(buffers)
    is_ready = all(len(buffer) >= max(1, args.minimum_fill * buffer.capacity) for buffer in buffers)
    replays = is_ready and rng.random() < args.replay_probability
    return not replays, replays


# ---- The algorithm ----


def train(args: Args, payoff: Payoff | None = None, score: Score | None = None) -> Path:
    """Run PAIRED and return the run folder. `payoff` replaces the teacher's reward, and `score` REPAIRED's score."""
    replacements = {name: part for name, part in {"payoff": payoff, "score": score}.items() if part is not None}
    args = resolve_args("paired", args, presets_for(args))
    task = inspect_env(args.env_id, **args.training_arguments())
    rules = task.level_space.builder(args.builder)
    complete_arguments(args, task, rules, replacements)
    payoff, score = payoff or ALGORITHMS[args.algo][0], score or SCORES[args.score]
    validation_levels = list(task.level_space.suite("validation").values())
    assert args.students is not None
    names = ["protagonist", "antagonist", *(f"student{number}" for number in range(3, args.students + 1))]
    names = names[: args.students]

    with open_workers(
        args.workers, len(names), cluster=args.cluster, env_id=args.env_id, imports=args.imports()
    ) as workers:
        agents = make_agents(args, task, rules, names)
        roles = {name: name for name in agents} | ({"antagonist": "protagonist"} if args.algo == "shortfall" else {})
        replayers = names if args.algo == "repaired" else []
        buffers = {name: LevelBuffer(args.capacity, args.temperature, args.staleness) for name in replayers}
        reads = reads_of(score) if buffers else "totals"
        with Run("paired", args, replacements) as run:
            for name, state in (run.saved_state or {}).items():
                agents[name].load_state(state)
                if name in buffers:
                    buffers[name] = LevelBuffer.from_state(state["buffer"])

            for iteration in run.iterations(
                state=lambda: {
                    name: agent.state() | ({"buffer": buffers[name].state()} if name in buffers else {})
                    for name, agent in agents.items()
                },
                policies=lambda: {role: agents[name].network for role, name in roles.items()},
            ):
                rate_factor, rng = annealed(run.progress, args.anneal_share), run.rng(BUILDING)
                builds, replays = replay_decision(args, list(buffers.values()), run.rng(TOSSING))

                # 1. The teacher builds. Nobody plays an invalid level, and it pays 0. Unsolvable ones are kept.
                built: Sequence[Level | None] = []
                if args.algo == "random":
                    built = build_at_random(rules, args.levels, rng)
                elif builds:
                    built, building = build(agents["builder"], rules, args.levels, rng)
                levels = [level for level in built if level is not None]
                is_valid = np.array([level is not None for level in built])
                run.steps += len(built) * rules.n_steps

                # 2. The students collect rollouts and update on them, side by side.
                tasks = {}
                for n, name in enumerate(names):
                    replayed = buffers[name].sample(args.replays, run.rng(REPLAYING, n)) if replays else []
                    if levels or replayed:
                        tasks[name] = workers.submit(
                            train_student, args, agents[name], levels, replayed, reads, rate_factor, run.rng(PLAYING, n)
                        )
                metrics, played = prefixed("levels", task.level_space.summarise(levels)), []
                for name, playing in tasks.items():
                    state, outcomes, of_student = playing.result()
                    agents[name].load_state(state)
                    run.steps += len(outcomes) * args.steps_played
                    played.append(outcomes[: len(levels)])
                    for role in (role for role, player in roles.items() if player == name):
                        metrics |= prefixed(role, of_student | {"updates": agents[name].updates})
                    if name in buffers:
                        buffers[name].offer([outcome.level for outcome in outcomes], outcomes, score)

                # 3. The teacher is paid at its last step, and updates.
                payoffs = np.zeros(len(built))
                if builds:
                    if payoff is None:
                        payoffs[is_valid] = shortfalls([outcome for student in played for outcome in student])
                    else:
                        returns = ([outcome.returns for outcome in student] for student in played)
                        payoffs[is_valid] = [payoff(on_level) for on_level in zip(*returns, strict=True)]
                    if args.clip_regret and args.algo != "minimax":
                        payoffs = payoffs.clip(min=0)
                    metrics |= {"regret": payoffs.mean(), "levels/valid": is_valid.mean()}
                if builds and args.algo != "random":
                    building.rewards[-1] = payoffs
                    metrics |= prefixed("builder", agents["builder"].update(building, rng, rate_factor))
                    metrics["builder/updates"] = agents["builder"].updates
                    del building  # It is large, and the next one is made before this name is bound again.

                if args.validate_every and ((iteration + 1) % args.validate_every == 0 or run.progress == 1):
                    policy = Policy(agents["protagonist"].network)
                    scores = evaluate(policy, args.env_id, validation_levels, env_kwargs=args.env_arguments())
                    metrics |= scores.means("validation/")
                run.log(metrics, headline=("regret", "validation/solve_rate"))
                run.log_levels(levels[:LEVELS_LOGGED], payoffs[is_valid][:LEVELS_LOGGED] if builds else None)
    return run.path


def make_agents(args: Args, task: LevelEnv, rules: Builder, student_names: list[str]) -> dict[str, PPO]:
    seeds = iter(np.random.default_rng(args.seed).integers(2**31, size=len(student_names) + 1).tolist())
    agents = {name: args.make_student(task, next(seeds)) for name in student_names}
    if args.algo == "random":
        return agents
    layers = NetworkConfig(
        memory=args.builder_memory,
        memory_size=args.builder_memory_size,
        encoder_size=args.builder_encoder_size,
        conv_filters=args.builder_conv_filters,
        sees_last_action=False,
    )
    learning = replace(
        args.ppo_config(),
        learning_rate=args.builder_learning_rate,
        discount=args.builder_discount,
        gae_lambda=args.builder_gae_lambda,
        entropy_weight=args.builder_entropy,
        minibatches=args.builder_minibatches,
        value_weight=0.5,
        reward_floor=None,
    )
    builder = make_network(rules.observation_space, rules.action_space, layers, next(seeds))
    return agents | {"builder": PPO(builder.to(args.device), learning)}


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": value for name, value in metrics.items()}


# ---- Settings ----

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
    # The game of Dennis et al. (2020), with the learners of facebookresearch/dcd.
    "paper": {
        **DCD_STUDENT,
        "algo": "paired",
        "env_kwargs": '{"n_walls": 50, "n_actions": 7}',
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
MINIGRID = {"one_hot": True, "entropy": 0.01}  # What `laptop` is on oel/Minigrid-v0.
# Jiang et al. (2021), "Replay-guided adversarial environment design": the 25-block run of facebookresearch/dcd.
REPAIRED = {
    "env_kwargs": '{"n_walls": 25, "n_actions": 7}',
    "replays": 32,
    "replay_probability": 0.95,
    "temperature": 0.1,
    "staleness": 0.3,
}


def presets_for(args: Args) -> dict[str, dict[str, Any]]:
    """`paper` depends on the algorithm. Each student gets 250M steps, and the builder's count too."""
    algo = args.algo if args.algo in ALGORITHMS and args.algo != "shortfall" else "paired"
    students = args.students or ALGORITHMS[algo][1]
    builders_share = (0.05 * 27 if args.algo == "repaired" else 52) / 256
    budget = {"total_steps": round(250_000_000 * (students + builders_share))}
    paper = PRESETS["paper"] | budget | (REPAIRED if args.algo == "repaired" else {})
    return PRESETS | {"paper": paper} | ({"laptop": MINIGRID} if args.env_id == "oel/Minigrid-v0" else {})


def complete_arguments(args: Args, task: LevelEnv, rules: Builder, replacements: dict[str, Any]) -> None:
    """Check the arguments, and fill in those that depend on the algorithm or the environment."""
    check_choice("--algo", args.algo, ALGORITHMS)
    check_choice("--score", args.score, SCORES)
    wants_regret = "payoff" in replacements or args.students not in (None, 1) or not args.clip_regret
    if wants_regret or not (sees_images(task) and getattr(task, "tells_success", True)):
        args.suggest(algo="paired")
    students = ALGORITHMS[args.algo][1] if args.students is None else args.students
    args.students = check_int("--students", students, 1, 256)
    if args.algo in ("paired", "flexible", "repaired") and args.students != 2:
        raise InputError(f"--algo {args.algo} has 2 students; use --algo population for {args.students}")
    if args.algo == "shortfall" and args.students != 1:
        raise InputError(f"--algo shortfall has 1 student; use --algo population for {args.students}")
    if "score" in replacements and args.algo != "repaired":
        raise InputError(
            f"a score ranks levels for replay, which --algo {args.algo} does not do; use payoff= or repaired"
        )
    args.fit(task, args.students)
    args.entropy = 0.005 if args.entropy is None else args.entropy
    if args.algo == "shortfall" and args.env_id == "oel/Minigrid-v0":  # Or it soon builds no level that needs a key.
        args.suggest(builder_entropy=0.03)
    args.suggest(replays=args.levels)
    check_int("--replays", args.replays, 1, MAX_LEVELS)
    check_float("--replay-probability", args.replay_probability or 0, 0, 1)
    check_float("--minimum-fill", args.minimum_fill, 0, 1)

    replays, learns = args.algo == "repaired", args.algo != "random"
    args.warn_unless(
        clip_regret=args.algo in ("paired", "repaired") or ("payoff" in replacements and args.algo != "minimax"),
        score=replays and "score" not in replacements,
        minimum_fill=replays and args.replay_probability is not None,
        **dict.fromkeys(["replays", "replay_probability", "capacity", "temperature", "staleness"], replays),
        **dict.fromkeys([name for name in vars(args) if name.startswith("builder_")], learns)
        | {"builder_conv_filters": learns and bool(Features(rules.observation_space).images)},
        sequence_length=args.memory != "none" or (learns and args.builder_memory != "none"),
    )


if __name__ == "__main__":
    run_script(Args, train)
