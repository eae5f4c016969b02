"""Unsupervised environment design (UED) by level replay: PLR and Robust PLR (Jiang et al., 2021), ACCEL (Parker-Holder
et al., 2022), SFL (Rutherford et al., 2024), domain randomisation, and our `blend` of them.

The teacher is a buffer of the levels that score highest. In each iteration the student collects rollouts on replayed
and new levels, updates its policy or not, and the levels are scored. docs/plr.md lists the departures from the papers.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from numpy.random import Generator

from oel_envs import InputError, Level, LevelSpace, make_vec
from oel_envs.agents import PPO, Visit, annealed, merge_shards, plain_path_reason
from oel_envs.curricula import SCORES, LevelBuffer, Outcome, Reads, Score, ScoreName, reads_of, summarise
from oel_envs.levels import inspect_env, mutations_of
from oel_envs.runs import PPOArgs, Range, Run, When, resolve_args, run_script

# What each teacher sets. Under `plr`, `robust-plr` and `accel`, a coin decides whether a whole iteration is replayed.
ALGORITHMS: dict[str, dict[str, Any]] = {
    "dr": {"replay_share": 0.0},
    "plr": {"score": "maxmc", "replay_probability": 0.5},
    "robust-plr": {"score": "maxmc", "replay_probability": 0.5},
    "accel": {"score": "pvl", "replay_probability": 0.8, "start": "simplest", "edit_share": 0.9},
    "sfl": {"score": "learnability", "replay_share": 0.5},
    "blend": {"score": "proven-learnability", "replay_share": 0.5, "start": "both", "temperature": 1, "staleness": 0.5},
}
ALGORITHMS["random"] = ALGORITHMS["dr"]
ONLY_LEARN_FROM_REPLAYS = ("robust-plr", "accel")
REPLAYS = When(algo=("blend", "plr", "robust-plr", "accel", "sfl"))
RANKS, EDITS = When(algo=("blend", "plr", "robust-plr", "accel")), When(algo=("blend", "accel"))
SCOUTS, MUTATES = When(algo="sfl"), When(lambda args: EDITS(args) or args.start != "random", EDITS.text)
COIN = When(lambda args: args.replay_probability is not None, "with a --replay-probability")
NO_COIN = When(lambda args: args.replay_probability is None, "with a --replay-share")
BLENDS, PROVES = When(algo="blend"), When(algo="blend", score="proven-learnability")
CHOOSING, PLAYING, SCOUTING = range(3)  # Separate random streams.
SCOUTS_PER_TASK, LEVELS_LOGGED, MOST_EDITS, SIMPLEST_SHARE, ENOUGH_WINS = 512, 4, 8, 1 / 8, 3


@dataclass(kw_only=True)
class Args(PPOArgs):
    """Train one robust agent under a curriculum of replayed levels."""

    algo: Literal["blend", "dr", "random", "plr", "robust-plr", "accel", "sfl"] = "blend"
    """`dr`, or `random`, is the space's samples as they come. `blend` is ours: half its replays are chosen much as
    Robust PLR chooses and half much as SFL does, and it edits levels as ACCEL does."""
    score: Annotated[ScoreName | None, REPLAYS] = None
    """What makes a level worth replaying; by default the algorithm's own score, or `spread` where nothing is a win."""
    par: Annotated[bool, PROVES] = True
    """While no level is won three times in a visit, an episode that earns more than is usual counts as a win."""
    replay_probability: Annotated[float | None, Range(0, 1), REPLAYS] = None
    """The chance that an iteration replays all its levels (p)."""
    replay_share: Annotated[float | None, Range(0, 1), REPLAYS, NO_COIN] = None
    """In place of that coin: the fraction of each iteration's levels that is replayed."""
    minimum_fill: Annotated[float, Range(0, 1), REPLAYS, COIN] = 0.5
    """The coin is tossed once this fraction of the buffer's capacity has been tried."""
    capacity: Annotated[int, Range(1, 10**7), REPLAYS] = 4000
    """Levels in the buffer; by default no more than those of 8 iterations, or 4 for `blend`."""
    start: Annotated[Literal["random", "simplest", "both"], REPLAYS] = "random"
    """Fresh levels are samples; or edits of the simplest level; or that in one case of eight."""
    temperature: Annotated[float, Range(1e-3), RANKS] = 2.0
    """The lower it is, the more the best ranks are favoured (beta). At 0.3, most of a batch is the one best level."""
    staleness: Annotated[float, Range(0, 1), RANKS] = 0.3
    """The fraction of replays that goes by waiting time, not by rank (rho)."""
    anchor_share: Annotated[float, Range(0, 1), BLENDS] = 0.5
    """The fraction of replays that are anchors: unedited samples from a second buffer, ranked by `proven-maxmc`."""
    learn_from_samples: Annotated[bool, BLENDS] = False
    """By default `blend` only scores the generator's fresh samples, since hopeless ones teach a student to give up."""
    edit_share: Annotated[float, Range(0, 1), EDITS, NO_COIN] = 0.6
    """The fraction of the new levels that are edits of replayed ones."""
    edits: Annotated[int | None, Range(1, 10_000), MUTATES] = None
    """Mutations in an edit; by default 1, but for `blend` 1 to 8, with each doubling about as likely."""
    scouts: Annotated[int, Range(1, 10**7), SCOUTS] = 2048
    """Fresh levels that are scored in a round; by default those of 4 iterations."""
    scouts_kept: Annotated[float, Range(1e-6, 1), SCOUTS] = 0.125
    """This fraction of them, the best, replaces the buffer; but no more than --capacity."""
    scout_every: Annotated[int, Range(1), SCOUTS] = 20
    """Iterations between rounds."""
    scout_steps: Annotated[int, Range(1, 10_000), SCOUTS] = 2
    """Time on each scouted level, in multiples of --steps-per-level."""
    shards: Annotated[int, Range(1)] = 2
    """Copies of the student that learn side by side and are then merged; by default one under 256 levels."""
    merge_rate: Annotated[float, Range(0)] = 1.5
    """The merged student moves by this many times the copies' mean change; by default 1 for a single copy."""

    def defaults(self, env: Any) -> dict[str, Any]:
        values = super().defaults(env) | ALGORITHMS[self.algo]
        if "replay_share" in self.given:
            values["replay_probability"] = None
        if "learnability" in values.get("score", "") and not getattr(env, "tells_success", True):
            values["score"] = "spread"
        sharding = {"shards": 2 if self.levels >= 256 else 1, "merge_rate": 1.5 if self.shards > 1 else 1.0}
        sizes = {"capacity": min(4000, self.levels_in(4 if self.algo == "blend" else 8)), "scouts": 4 * self.levels}
        return values | sharding | sizes | ({} if self.algo == "blend" else {"edits": 1})

    def check(self, env: Any) -> None:
        super().check(env)
        replays = round(self.levels * (bool(self.replay_probability) if COIN(self) else self.replay_share or 0))
        if self.algo in ONLY_LEARN_FROM_REPLAYS and not replays:
            raise InputError(f"--algo {self.algo} learns only from replayed levels, but these settings give none")
        if self.shards > max(replays, self.levels - replays):
            raise InputError(f"--shards {self.shards} would leave a copy of the student without levels")

    @property
    def method(self) -> str:
        is_usual = self.algo == "blend" or self.start == ALGORITHMS[self.algo].get("start", "random")
        return ("dr" if self.algo == "random" else self.algo) + f"+{self.start}-start" * (not is_usual) + self.help


# ---- The teacher ----


def choose(
    args: Args, buffer: LevelBuffer, anchors: LevelBuffer, chains: bool, iteration: int, rng: Generator
) -> tuple[list[Level], list[Level], int]:
    """The levels to replay, the parent of each edit, and the number of fresh levels."""
    if args.replay_probability is not None:  # The papers' replay decision. ACCEL then edits each replayed level.
        is_ready = len(buffer) and iteration * args.levels >= args.minimum_fill * buffer.capacity
        replays = args.levels if is_ready and rng.random() < args.replay_probability else 0
        edits, fresh = replays * EDITS(args), args.levels - replays
    else:
        replays = round((args.replay_share or 0) * args.levels) if len(buffer) else 0
        edits = round(args.edit_share * (args.levels - replays)) if EDITS(args) and replays else 0
        fresh = args.levels - replays - edits
    if not replays:
        return [], [], fresh
    if args.algo == "sfl":  # SFL draws uniformly.
        return list(map(buffer.levels.__getitem__, rng.integers(len(buffer), size=replays))), [], fresh
    # Ours: edits of edits drift away from the generator, so anchors are the only parents unless `chains` are needed.
    anchored = anchors.sample(round(args.anchor_share * replays), rng) if len(anchors) else []
    replayed = anchored + buffer.sample(replays - len(anchored), rng)
    parents = anchored if anchored and not chains else replayed
    return replayed, [parents[edit * len(parents) // edits] for edit in range(edits)], fresh


def starts(args: Args, space: LevelSpace, count: int, rng: Generator) -> list[Level | None]:
    """The parents of fresh levels: the simplest level, and then `None` for each sample."""
    simplest = rng.binomial(count, SIMPLEST_SHARE) if args.start == "both" else count * (args.start == "simplest")
    return [*(space.simplest() for _ in range(simplest)), *[None] * (count - simplest)]


def new_level(args: Args, space: LevelSpace, parent: Level | None, rng: Generator) -> Level:
    if parent is None:
        return space.sample(rng)
    if args.edits is None:
        return mutations_of(parent, space.mutate, MOST_EDITS, rng)
    for _ in range(args.edits):
        parent = space.mutate(parent, rng)
    return parent


def par_of(outcomes: list[Outcome], fresh: list[Outcome]) -> float:
    """Ours: halfway from the mean return of all levels to that of fresh ones, which keep it from creeping upwards."""
    if max(outcome.wins for outcome in outcomes) >= ENOUGH_WINS:  # Then real wins are the better guide.
        return math.inf
    return (summarise(outcomes)["return"] + summarise(fresh or outcomes)["return"]) / 2


def scout(args: Args, student: PPO, space: LevelSpace, count: int, reads: Reads, rng: Generator) -> list[Outcome]:
    """A worker's task: play fresh levels without learning."""
    levels = [new_level(args, space, parent, rng) for parent in starts(args, space, count, rng)]
    return play(args, student, levels, args.scout_steps * args.steps_played, reads, rng)[0]


def sfl_buffer(args: Args, student: PPO, space: LevelSpace, score: Score, workers: Executor, run: Run) -> LevelBuffer:
    """The best of many fresh levels."""
    counts = {done: min(SCOUTS_PER_TASK, args.scouts - done) for done in range(0, args.scouts, SCOUTS_PER_TASK)}
    tasks = [
        workers.submit(scout, args, student, space, count, reads_of(score), run.rng(SCOUTING, done))
        for done, count in counts.items()
    ]
    outcomes = [outcome for task in tasks for outcome in task.result()]
    run.steps += args.scouts * args.scout_steps * args.steps_played
    buffer = LevelBuffer(min(args.capacity, math.ceil(args.scouts * args.scouts_kept)), staleness=0)
    buffer.offer([outcome.level for outcome in outcomes], outcomes, score)
    return buffer


# ---- The student ----


def play(
    args: Args,
    student: PPO,
    levels: list[Level],
    steps: int,
    reads: Reads,
    rng: Generator,
    learns: Sequence[bool] = (),
    rate_factor: float = 1.0,
) -> tuple[list[Outcome], dict[str, float]]:
    """Collect `steps` on each level, and learn from those that `learns` marks. Return outcomes and metrics."""
    losses = {}
    with closing(make_vec(args.env_id, len(levels), "Disabled", **args.training_arguments())) as envs:
        visit = Visit(student, envs, levels, rng, reads)
        for _ in range(steps // args.rollout_steps):
            rollout = visit.collect(args.rollout_steps)
            if any(learns):
                losses = student.update(rollout.only(learns), rng, rate_factor)
    outcomes = visit.outcomes()
    return outcomes, losses | summarise(outcomes)


def train_copy(
    args: Args,
    student: PPO,
    space: LevelSpace,
    replayed: list[Level],
    parents: list[Level | None],
    reads: Reads,
    rate_factor: float,
    rng: Generator,
) -> tuple[dict[str, Any], list[Outcome], dict[str, float]]:
    """A worker's task: a copy of the student plays the replayed levels, and a new one for each parent."""
    student, new = student.copy(), [new_level(args, space, parent, rng) for parent in parents]
    if args.algo in ONLY_LEARN_FROM_REPLAYS:  # The stop-gradient: new levels are only scored, after the update.
        batches = [(replayed, [True] * len(replayed)), (new, [])]
    else:  # All levels are learned from, except the samples of `blend` once it replays.
        from_samples = args.learn_from_samples or not BLENDS(args) or not replayed
        batches = [(replayed + new, [from_samples or origin is not None for origin in [*replayed, *parents]])]
    played = [
        play(args, student, own, args.steps_played, reads, rng, marks, rate_factor) for own, marks in batches if own
    ]
    return student.state(), [outcome for found, _ in played for outcome in found], played[0][1] if played else {}


# ---- The algorithm ----


def train(args: Args, score: Score | None = None) -> Path:
    """Run the curriculum and return the run folder. `score` replaces the function that ranks levels."""
    args, replacements = resolve_args("plr", args), {"score": score}
    if score is not None and (not REPLAYS(args) or "score" in args.given or "par" in args.given):
        raise InputError("a score of your own has no effect with --algo dr, and leaves none to --score or --par")
    has_par = args.par and PROVES(args) and score is None
    env = inspect_env(args.env_id, **args.training_arguments())
    anchor_score, score = score or SCORES["proven-maxmc"], score or SCORES[args.score or "learnability"]
    student, space, chains = args.make_student(env, args.seed), args.level_space(env), True
    buffer, anchors = (LevelBuffer(args.capacity, args.temperature, args.staleness) for _ in range(2))

    with (
        args.open_workers(args.shards) as workers,
        Run("plr", args, replacements, source=train, plain_path=plain_path_reason(student)) as run,
    ):
        if run.saved_state is not None:
            student.load_state(run.saved_state["student"])
            buffer = LevelBuffer.from_state(run.saved_state["buffer"])
            anchors = LevelBuffer.from_state(run.saved_state.get("anchors", anchors.state()))
            chains = run.saved_state.get("chains", chains)

        def state() -> dict[str, Any]:
            return {"student": student.state(), "buffer": buffer.state(), "anchors": anchors.state(), "chains": chains}

        for iteration in run.iterations(state, policies=lambda: {"student": student.network}):
            # 1. The teacher chooses what to replay and what to edit.
            if args.algo == "sfl" and iteration % args.scout_every == 0:
                buffer = sfl_buffer(args, student, space, score, workers, run)
            replayed, edited, count = choose(args, buffer, anchors, chains, iteration, rng := run.rng(CHOOSING))
            parents = [*edited, *starts(args, space, count, rng)]

            # 2. Copies of the student collect rollouts and update on them, and are merged.
            shards = [(replayed[n :: args.shards], parents[n :: args.shards]) for n in range(args.shards)]
            reads, rate_factor = reads_of(score), annealed(run.progress, args.anneal_share)
            tasks = [
                workers.submit(train_copy, args, student, space, *shard, reads, rate_factor, run.rng(PLAYING, n))
                for n, shard in enumerate(shards)
            ]
            copies, by_shard, (of_student, *_) = zip(*(task.result() for task in tasks), strict=True)
            merge_shards(student, copies, args.merge_rate)
            outcomes = [outcome for shard in by_shard for outcome in shard]
            levels = [outcome.level for outcome in outcomes]
            run.steps += len(levels) * args.steps_played

            # 3. Replayed levels get their new scores, and new ones compete for a place.
            origins = [origin for old, own in shards for origin in old + own]
            fresh = [outcome for outcome, origin in zip(outcomes, origins, strict=True) if origin is None]
            if has_par and (par := par_of(outcomes, fresh)) < math.inf:
                outcomes = [outcome.against(par) for outcome in outcomes]
            if RANKS(args):
                buffer.offer(levels, outcomes, score)
            if BLENDS(args) and args.anchor_share:
                own = [one for n, one in enumerate(outcomes) if origins[n] is None or one.level in anchors]
                anchors.offer([outcome.level for outcome in own], own, anchor_score)
                chains = summarise(fresh)["solve_rate"] < 0.5 if fresh else chains  # Then the generator will not do.

            metrics = {f"student/{name}": value for name, value in of_student.items()}
            metrics |= {f"levels/{name}": value for name, value in space.summarise(levels[:64]).items()}
            metrics |= {"student/updates": student.updates, "buffer/size": len(buffer)}
            run.log(metrics, headline=("student/return", "validation/solve_rate"))
            run.log_levels(logged := levels[:LEVELS_LOGGED], [buffer.score_of(level) for level in logged])
    return run.path


if __name__ == "__main__":
    run_script(Args, train)
