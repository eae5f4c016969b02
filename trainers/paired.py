"""PAIRED (Dennis et al., 2020): unsupervised environment design (UED) by a teacher that is paid its students' regret.

In each iteration the teacher, called the builder, makes a batch of levels. A protagonist and an antagonist play them
and update their policies, and the builder learns from how they fared. docs/paired.md lists the departures.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs import Builder, InputError, Level, make_vec
from oel_envs.agents import PPO, Actor, Rollout, Visit, annealed, plain_path_reason
from oel_envs.curricula import SCORES, LevelBuffer, Outcome, Reads, Score, ScoreName, reads_of, summarise
from oel_envs.levels import inspect_env
from oel_envs.runs import BuilderArgs, Range, Run, When, resolve_args, run_script

Returns = Sequence[Sequence[float]]  # On one level: each student's episode returns, the protagonist's first.
Payoff = Callable[[Returns], float]
STUDENTS = {"paired": 2, "flexible": 2, "repaired": 2, "population": 3, "minimax": 1, "shortfall": 1, "random": 1}
REPAIRED = When(algo="repaired")
BUILDING, PLAYING, REPLAYING, TOSSING = range(4)  # Separate random streams.
LEVELS_LOGGED = 4


@dataclass(kw_only=True)
class Args(BuilderArgs):
    """Train an agent with PAIRED, or with one of its variants and baselines."""

    algo: Literal["paired", "flexible", "population", "repaired", "minimax", "shortfall", "random"] = "paired"
    """What the builder is paid: regret with fixed roles, with flexible roles or within a population; regret while the
    students learn only from replays (REPAIRED; Jiang et al., 2021); the student's loss (minimax); our `shortfall`; or
    nothing, while it builds at random."""
    students: Annotated[int | None, Range(1, 256)] = None
    """Number of students; by default 2, but 3 in a population and 1 for minimax, shortfall and random."""
    clip_regret: Annotated[bool, When(algo=("paired", "repaired"))] = True
    """Pay the builder 0 where regret is negative."""
    replay_probability: Annotated[float | None, Range(0, 1), REPAIRED] = 0.95
    """The chance that an iteration replays, and does not build. With None, every iteration does both."""
    minimum_fill: Annotated[float, Range(0, 1), REPAIRED] = 0.5
    """The coin is tossed once this fraction of a buffer's capacity has been built."""
    replays: Annotated[int, Range(1, 2**16), REPAIRED] = 256
    """Levels that each student replays; by default as many as are built."""
    score: Annotated[ScoreName, REPAIRED] = "maxmc"
    """What makes a level worth replaying."""
    capacity: Annotated[int, Range(1, 10**7), REPAIRED] = 4000
    """Levels in each student's buffer; by default no more than those of 8 iterations."""
    temperature: Annotated[float, Range(1e-3), REPAIRED] = 2.0
    """The lower it is, the more the best ranks are favoured (beta). At 0.3, most of a batch is the one best level."""
    staleness: Annotated[float, Range(0, 1), REPAIRED] = 0.3
    """The fraction of replays that goes by waiting time, not by rank (rho)."""

    def defaults(self, env: Any) -> dict[str, Any]:
        sizes = {"students": STUDENTS[self.algo], "replays": self.levels, "capacity": min(4000, self.levels_in(8))}
        return super().defaults(env) | sizes

    def check(self, env: Any) -> None:
        super().check(env)
        if self.algo not in ("population", "minimax", "random") and self.students != STUDENTS[self.algo]:
            raise InputError(f"--algo {self.algo} needs --students {STUDENTS[self.algo]}; use --algo population")

    @property
    def method(self) -> str:
        return ("random-builder" if self.algo == "random" else self.algo) + self.help

    @property
    def students_playing(self) -> int:
        return self.students or STUDENTS[self.algo]

    @property
    def builder_learns(self) -> bool:
        return self.algo != "random"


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


PAYOFFS: dict[str, Payoff] = {
    **dict.fromkeys(["paired", "repaired"], paired_regret),
    **dict.fromkeys(["population", "random"], population_regret),  # A random builder's regret is only logged.
    "flexible": flexible_regret,
    "minimax": minimax_payoff,
}


def pay(args: Args, payoff: Payoff | None, played: Sequence[Sequence[Outcome]]) -> np.ndarray:
    """The builder's reward for each level, from the outcomes by student and level."""
    if payoff is None and args.algo == "shortfall":
        return np.array(shortfalls([outcome for student in played for outcome in student]))
    returns = ([outcome.returns for outcome in student] for student in played)
    payoffs = np.array([(payoff or PAYOFFS[args.algo])(on_level) for on_level in zip(*returns, strict=True)])
    return payoffs.clip(min=0) if args.clip_regret and args.algo != "minimax" else payoffs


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
            for _ in range(args.steps_played // args.rollout_steps):
                rollout = visit.collect(args.rollout_steps)
                if learn:
                    metrics = student.update(rollout, rng, rate_factor)
        outcomes += visit.outcomes()
        metrics |= summarise(outcomes[-len(levels) :])
    return student.state(), outcomes, metrics


# ---- The algorithm ----


def train(args: Args, payoff: Payoff | None = None, score: Score | None = None) -> Path:
    """Run PAIRED and return the run folder. `payoff` replaces the builder's reward, and `score` REPAIRED's score."""
    args, replacements = resolve_args("paired", args), {"payoff": payoff, "score": score}
    if score is not None and (args.algo != "repaired" or "score" in args.given):
        raise InputError("a score of your own has no effect except with --algo repaired, and leaves none to --score")
    env = inspect_env(args.env_id, **args.training_arguments())
    score, space = score or SCORES[args.score], args.level_space(env)
    rules, count = space.builder(args.builder), args.students_playing
    names = ["protagonist", "antagonist", *(f"student{number}" for number in range(3, count + 1))][:count]
    *seeds, builder_seed = np.random.default_rng(args.seed).integers(2**31, size=count + 1).tolist()
    agents = {name: args.make_student(env, seed) for name, seed in zip(names, seeds, strict=True)}
    agents |= {"builder": args.make_builder(rules, builder_seed)} if args.builder_learns else {}
    buffers = {name: LevelBuffer(args.capacity, args.temperature, args.staleness) for name in names if REPAIRED(args)}
    reads = reads_of(score) if buffers else "totals"

    def state() -> dict[str, Any]:
        of_buffers = {name: {"buffer": buffer.state()} for name, buffer in buffers.items()}
        return {name: agent.state() | of_buffers.get(name, {}) for name, agent in agents.items()}

    with (
        args.open_workers(count) as workers,
        Run("paired", args, replacements, source=train, plain_path=plain_path_reason(agents["protagonist"])) as run,
    ):
        for name, saved in (run.saved_state or {}).items():
            agents[name].load_state(saved)
            if name in buffers:
                buffers[name] = LevelBuffer.from_state(saved["buffer"])

        for iteration in run.iterations(state, lambda: {name: agent.network for name, agent in agents.items()}):
            rate_factor, rng = annealed(run.progress, args.anneal_share), run.rng(BUILDING)
            builds, replays = True, bool(buffers) and all(buffers.values())
            if replays and args.replay_probability is not None:  # REPAIRED's replay decision.
                is_ready = iteration * args.levels >= args.minimum_fill * args.capacity
                replays = is_ready and run.rng(TOSSING).random() < args.replay_probability
                builds = not replays

            # 1. The builder builds. Nobody plays an invalid level, and it pays 0. Unsolvable ones are kept.
            built: Sequence[Level | None] = []
            if not args.builder_learns:
                built = build_at_random(rules, args.levels, rng)
            elif builds:
                built, building = build(agents["builder"], rules, args.levels, rng)
            levels, is_valid = [level for level in built if level], np.array([bool(level) for level in built], bool)
            run.steps += len(built) * rules.n_steps

            # 2. The students collect rollouts and update on them, side by side.
            tasks = {}
            for n, name in enumerate(names):
                replayed = buffers[name].sample(args.replays, run.rng(REPLAYING, n)) if replays else []
                if levels or replayed:
                    work = args, agents[name], levels, replayed, reads, rate_factor, run.rng(PLAYING, n)
                    tasks[name] = workers.submit(train_student, *work)
            metrics, played = prefixed("levels", space.summarise(levels)), []
            for name, playing in tasks.items():
                learned, outcomes, of_student = playing.result()
                agents[name].load_state(learned)
                run.steps += len(outcomes) * args.steps_played
                played.append(outcomes[: len(levels)])
                metrics |= prefixed(name, of_student | {"updates": agents[name].updates})
                if name in buffers:
                    buffers[name].offer([outcome.level for outcome in outcomes], outcomes, score)

            # 3. The builder is paid at its last step, and updates.
            payoffs = np.zeros(len(built))
            if builds:
                payoffs[is_valid] = pay(args, payoff, played)
                metrics |= {"regret": payoffs.mean(), "levels/valid": is_valid.mean()}
            if builds and args.builder_learns:
                building.rewards[-1] = payoffs
                losses = agents["builder"].update(building, rng, rate_factor)
                metrics |= prefixed("builder", losses | {"updates": agents["builder"].updates})
                del building  # It is large, and the next one is made before this name is bound again.

            run.log(metrics, headline=("regret", "validation/solve_rate"))
            run.log_levels(levels[:LEVELS_LOGGED], payoffs[is_valid][:LEVELS_LOGGED])
    return run.path


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": value for name, value in metrics.items()}


if __name__ == "__main__":
    run_script(Args, train)
