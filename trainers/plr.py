"""Unsupervised environment design (UED) by level replay: PLR and Robust PLR (Jiang et al., 2021), ACCEL (Parker-Holder
et al., 2022), SFL (Rutherford et al., 2024), and domain randomisation.

The teacher is a buffer of the levels that score highest. In each iteration the student collects rollouts on replayed
and new levels, updates its policy or not, and the levels are scored. docs/plr.md lists the departures from the papers.
"""

import math
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from oel_envs import Level, LevelEnv, LevelSpace, make_vec
from oel_envs.agents import PPO, Policy, Visit, annealed, merge_shards
from oel_envs.curricula import SCORES, LevelBuffer, Outcome, Reads, Score, ScoreName, reads_of, summarise
from oel_envs.errors import InputError, check_choice, check_float, check_int, warn
from oel_envs.levels import inspect_env
from oel_envs.levels.trails import find_trail
from oel_envs.runs import PPOArgs, Run, evaluate, resolve_args, run_script
from oel_envs.runs.ppo_arguments import DCD_STUDENT, sees_images
from oel_envs.workers import open_workers


@dataclass(kw_only=True)
class Args(PPOArgs):
    """Train one robust agent under a curriculum of replayed levels."""

    when_not_stored: ClassVar[dict[str, Any]] = {"trail": False}

    preset: str = "laptop"
    """`laptop`; `walker`, tuned for the walkers; or `paper`, as --algo was published. Other flags override it."""
    algo: Literal["blend", "random", "dr", "plr", "robust-plr", "accel", "sfl"] = "blend"
    """`blend` edits levels as ACCEL does, scores them as SFL does, and learns from all of them as PLR does. `random` is
    the plain baseline: the space's samples as they come. `dr` passes them through the planner's filter."""
    score: ScoreName | None = None
    """What makes a level worth replaying; by default the algorithm's own score."""
    replay_share: float | None = None
    """The share of each iteration's levels that is replayed; by default the algorithm's own."""
    replay_probability: float | None = None
    """In place of a share, toss the papers' coin: with this chance, an iteration replays all its levels."""
    minimum_fill: float = 0.5
    """With --replay-probability: the share of the buffer that must be full before any replay."""
    edit_share: float = 0.9
    """For accel and blend: the share of the new levels that are edits of replayed ones."""
    edits: int = 1
    """Mutations in an edit."""
    start: Literal["random", "simplest"] = "random"
    """Fresh levels are random, or edits of the simplest level."""
    capacity: int = 2000
    """Levels in the buffer."""
    temperature: float = 1.0
    """The lower it is, the more the best ranks are favoured (beta)."""
    staleness: float = 0.5
    """The share of replays that goes by waiting time, not by rank (rho)."""

    planner: bool = True
    """Let the level space's description filter new levels, as the next four flags say."""
    solvable_only: bool = True
    """Pass over new levels that the space describes as unsolvable."""
    solvable_search: bool = False
    """Where the description does not tell, ask the space's slow search. Giving --solvable-only turns this on."""
    prefer: str = "shortest_path"
    """A number in the description of levels; see --candidates."""
    candidates: int = 12
    """Each new level is the highest in --prefer of 1 to this many candidates, if levels have such a number."""

    scouts: int = 2048
    """For sfl: fresh levels scored in a round of scouting."""
    scouts_kept: float = 0.125
    """For sfl: this share of them, the best, replaces the buffer; but no more than --capacity."""
    scout_every: int = 20
    """For sfl: iterations between rounds."""
    scout_steps: int = 2
    """For sfl: time on each scouted level, in multiples of --steps-per-level."""

    shards: int = 2
    """Copies of the student that learn side by side, each on its part of the levels, and are then merged."""
    merge_rate: float = 1.5
    """The merged student moves by this many times the copies' mean change."""
    trail: bool = True
    """On the maze: the student also reads a record of the cells that it has entered, kept by dead reckoning."""


class Algorithm(NamedTuple):
    score: ScoreName
    replay_share: float
    learns_from_new: bool
    """If not, new levels are only scored: the stop-gradient of Robust PLR."""
    edits: bool = False
    scouts: bool = False
    """The buffer comes from rounds of scouting and is drawn from uniformly. Training leaves it as it is."""


ALGORITHMS = {
    "blend": Algorithm("learnability", 0.6, learns_from_new=True, edits=True),
    "random": Algorithm("learnability", 0.0, learns_from_new=True),
    "dr": Algorithm("learnability", 0.0, learns_from_new=True),
    "plr": Algorithm("maxmc", 0.5, learns_from_new=True),
    "robust-plr": Algorithm("maxmc", 0.5, learns_from_new=False),
    "accel": Algorithm("pvl", 0.5, learns_from_new=False, edits=True),
    "sfl": Algorithm("learnability", 0.5, learns_from_new=True, scouts=True),
}
CHOOSING, PLAYING, SCOUTING = range(3)  # Separate random streams.
SCOUTS_PER_TASK, ATTEMPTS, LEVELS_LOGGED = 512, 20, 4


# ---- The teacher ----


def choose(args: Args, buffer: LevelBuffer, rng: np.random.Generator) -> tuple[list[Level], list[Level | None]]:
    """The levels to replay, and the parent of each new one: `None` for a fresh one."""
    assert args.replay_share is not None
    algorithm = ALGORITHMS[args.algo]
    if args.replay_probability is None:
        replays = round(args.replay_share * args.levels) if len(buffer) else 0
        edits = round(args.edit_share * (args.levels - replays)) if algorithm.edits and replays else 0
        fresh = args.levels - replays - edits
    else:  # The replay decision of the papers. ACCEL then edits each level that it has replayed.
        is_ready = len(buffer) >= max(1, args.minimum_fill * buffer.capacity)
        replays = args.levels if is_ready and rng.random() < args.replay_probability else 0
        edits, fresh = replays * algorithm.edits, args.levels - replays
    if not replays:
        return [], [None] * fresh
    if algorithm.scouts:
        stored = buffer.levels
        replayed = [stored[slot] for slot in rng.integers(len(stored), size=replays)]
    else:
        replayed = buffer.sample(replays, rng)
    return replayed, [*(replayed[number % replays] for number in range(edits)), *[None] * fresh]


def propose(args: Args, space: LevelSpace, parent: Level | None, rng: np.random.Generator) -> Level:
    """An edit of `parent`, or a fresh level."""
    if parent is None and args.start == "random":
        return space.sample(rng)
    level = space.simplest() if parent is None else parent
    for _ in range(args.edits):
        level = space.mutate(level, rng)
    return level


def new_level(args: Args, space: LevelSpace, parent: Level | None, rng: np.random.Generator) -> Level:
    """A proposal that passes the planner. The planner only filters: the student never sees what it knows."""
    if args.algo == "random":
        return space.sample(rng)
    if not args.planner:
        return propose(args, space, parent, rng)
    # Always the best of many would leave a novice nothing that it can win.
    candidates, wanted = [], round(args.candidates ** rng.random())
    for _ in range(ATTEMPTS * wanted):
        level = propose(args, space, parent, rng)
        description = space.describe(level)
        if args.solvable_only and args.solvable_search and "solvable" not in description:
            description = description | {"solvable": space.is_solvable(level) is not False}
        if description.get("solvable", True) or not args.solvable_only:
            candidates.append((description.get(args.prefer, 0), level))
            if len(candidates) == wanted or args.prefer not in description:
                break
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else level


# ---- The student ----


def play(
    args: Args,
    student: PPO,
    levels: list[Level],
    steps: int,
    reads: Reads,
    rng: np.random.Generator,
    *,
    learn: bool,
    rate_factor: float = 1.0,
) -> tuple[list[Outcome], dict[str, float]]:
    """Collect `steps` on each level. Return how each went, and the metrics."""
    losses = {}
    with closing(make_vec(args.env_id, len(levels), "Disabled", **args.training_arguments())) as envs:
        visit = Visit(student, envs, levels, rng, reads)
        for _ in range(steps // args.update_every):
            rollout = visit.collect(args.update_every)
            if learn:
                losses = student.update(rollout, rng, rate_factor)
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
    rng: np.random.Generator,
) -> tuple[dict[str, Any], list[Outcome], dict[str, float]]:
    """A worker's task: a copy of the student plays the replayed levels, and a new one for each parent."""
    student, new = student.copy(), [new_level(args, space, parent, rng) for parent in parents]
    # The stop-gradient: under Robust PLR and ACCEL, new levels are scored but never trained on.
    trained_on, only_scored = (replayed + new, []) if ALGORITHMS[args.algo].learns_from_new else (replayed, new)
    outcomes: list[Outcome] = []
    metrics: dict[str, float] = {}
    for levels, learn in ((trained_on, True), (only_scored, False)):
        if levels:
            found, measured = play(
                args, student, levels, args.steps_played, reads, rng, learn=learn, rate_factor=rate_factor
            )
            outcomes, metrics = outcomes + found, metrics or measured
    return student.state(), outcomes, metrics


def scout(
    args: Args, student: PPO, space: LevelSpace, count: int, reads: Reads, rng: np.random.Generator
) -> list[Outcome]:
    """A worker's task: play fresh levels without learning."""
    levels = [new_level(args, space, None, rng) for _ in range(count)]
    return play(args, student, levels, args.scout_steps * args.steps_played, reads, rng, learn=False)[0]


def scouted_buffer(
    args: Args, student: PPO, space: LevelSpace, score: Score, workers: Executor, run: Run
) -> LevelBuffer:
    counts = {done: min(SCOUTS_PER_TASK, args.scouts - done) for done in range(0, args.scouts, SCOUTS_PER_TASK)}
    tasks = [
        workers.submit(scout, args, student, space, count, reads_of(score), run.rng(SCOUTING, done))
        for done, count in counts.items()
    ]
    outcomes = [outcome for task in tasks for outcome in task.result()]
    buffer = LevelBuffer(min(args.capacity, math.ceil(args.scouts * args.scouts_kept)))
    buffer.offer([outcome.level for outcome in outcomes], outcomes, score)
    return buffer


# ---- The algorithm ----


def train(args: Args, score: Score | None = None) -> Path:
    """Run the curriculum and return the run folder. `score` replaces the function that ranks levels."""
    replacements = {"score": score}
    args = resolve_args("plr", args, presets_for(args))
    task = inspect_env(args.env_id, **args.training_arguments())
    complete_arguments(args, task, has_own_score=score is not None)
    assert args.score is not None
    algorithm, score, space = ALGORITHMS[args.algo], score or SCORES[args.score], task.level_space
    buffer = LevelBuffer(args.capacity, args.temperature, args.staleness)
    validation_levels = list(space.suite("validation").values())

    with open_workers(
        args.workers, args.shards, cluster=args.cluster, env_id=args.env_id, imports=args.imports()
    ) as workers:
        student = args.make_student(task, args.seed)
        with Run("plr", args, replacements) as run:
            if run.saved_state is not None:
                student.load_state(run.saved_state["student"])
                buffer = LevelBuffer.from_state(run.saved_state["buffer"])

            def state() -> dict[str, Any]:
                return {"student": student.state(), "buffer": buffer.state()}

            for iteration in run.iterations(state, policies=lambda: {"student": student.network}):
                # 1. The teacher chooses what to replay and what to edit. SFL's buffer is the best of many fresh levels.
                if algorithm.scouts and iteration % args.scout_every == 0:
                    buffer = scouted_buffer(args, student, space, score, workers, run)
                    run.steps += args.scouts * args.scout_steps * args.steps_played
                replayed, parents = choose(args, buffer, run.rng(CHOOSING))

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
                if (args.replay_share or args.replay_probability) and not algorithm.scouts:
                    buffer.offer(levels, outcomes, score)

                metrics = {f"student/{name}": value for name, value in of_student.items()}
                metrics |= {f"levels/{name}": value for name, value in space.summarise(levels[:64]).items()}
                metrics |= {"student/updates": student.updates, "buffer/size": len(buffer)}
                if args.validate_every and ((iteration + 1) % args.validate_every == 0 or run.progress == 1):
                    policy = Policy(student.network)
                    scores = evaluate(policy, args.env_id, validation_levels, env_kwargs=args.env_arguments())
                    metrics |= scores.means("validation/")
                run.log(metrics, headline=("student/return", "validation/solve_rate"))
                run.log_levels(logged := levels[:LEVELS_LOGGED], [buffer.score_of(level) for level in logged])
    return run.path


# ---- Settings ----

PRESETS: dict[str, dict[str, Any]] = {
    "laptop": {"env_kwargs": '{"n_walls": 70}'},
    "walker": {
        "env_id": "oel/Walker-v0",
        "levels": 256,
        "start": "simplest",
        "edits": 12,
        "edit_share": 1.0,
        "capacity": 500,
        "shards": 2,
        "merge_rate": 1.0,
        "action_repeat": 3,
        "steps_per_level": 1152,
        "update_every": 96,
        "learning_rate": 0.002,
        "weight_decay": 0.03,
        "discount": 0.985,
        "gae_lambda": 0.85,
        "entropy": 0.006,
        "reward_floor": -20.0,
        "epochs": 1,
        "minibatches": 4,
        "memory": "none",
        "memory_size": 128,
        "encoder_size": 128,
        "head_size": 48,
        "sees_last_action": False,
        "validate_every": 0,
    },
}
# A visit holds about one episode of a walker, which is too few to tell a win rate.
WALKER_BLEND = {"score": "pvl", "temperature": 0.4, "replay_share": 0.4, "edits": 8}
MINIGRID: dict[str, Any] = {  # What `laptop` is on oel/Minigrid-v0.
    "one_hot": True,
    "memory_size": 64,
    "encoder_size": 64,
    "levels": 256,
    "shards": 1,
    "merge_rate": 1.0,
    "entropy": 0.01,
}
# There, chains of edits drift to large levels that seldom need a key, so the default replays only samples.
MINIGRID_BLEND = {"edit_share": 0.0, "capacity": 1000}
PUBLISHED = DCD_STUDENT | {"solvable_only": False, "candidates": 1, "shards": 1, "merge_rate": 1.0, "capacity": 4000}
# Jiang et al. (2021), "Replay-guided adversarial environment design": the 25-block runs of facebookresearch/dcd.
JIANG = PUBLISHED | {"env_kwargs": '{"n_walls": 25, "n_actions": 7}', "entropy": 0.01, "total_steps": 250_000_000}
JIANG_REPLAY = JIANG | {"score": "maxmc", "replay_probability": 0.5, "temperature": 0.1, "staleness": 0.3}
PAPERS: dict[str, dict[str, Any]] = {
    "random": JIANG,
    "dr": JIANG,
    "plr": JIANG_REPLAY,
    "robust-plr": JIANG_REPLAY | {"algo": "robust-plr"},
    # Parker-Holder et al. (2022), in facebookresearch/dcd: 20,000 updates from empty rooms. A mutation is 5 edits.
    "accel": PUBLISHED
    | {"env_kwargs": '{"n_walls": 0, "n_actions": 7}', "total_steps": 370_000_000}
    | {"score": "pvl", "replay_probability": 0.8, "temperature": 0.3, "staleness": 0.3},
    # Rutherford et al. (2024), in amacrutherford/sampling-for-learnability: 300M steps, and 46 rounds of scouting.
    "sfl": PUBLISHED
    | {"env_kwargs": '{"n_walls": 60, "n_actions": 7}', "total_steps": 300_000_000 + 46 * 25_000 * 2048}
    | {"levels": 256, "capacity": 1000, "scouts": 25_000, "scouts_kept": 0.04, "scout_every": 100, "scout_steps": 8}
    | {
        "learning_rate": 2.5e-4,
        "anneal_share": 1.0,
        "discount": 0.99,
        "epochs": 4,
        "minibatches": 4,
        "clip_range": 0.04,
    },
}


def presets_for(args: Args) -> dict[str, dict[str, Any]]:
    if args.preset == "paper" and args.algo == "blend" and "algo" in (args.given or ()):
        warn("--algo blend has no paper, so it takes the published settings of Robust PLR")
    paper = PAPERS.get(args.algo, PAPERS["robust-plr"])
    paper = paper if args.replay_share is None else paper | {"replay_probability": None}
    minigrid = MINIGRID | (MINIGRID_BLEND if args.algo == "blend" else {})
    walker = PRESETS["walker"] | (WALKER_BLEND if args.algo == "blend" else {})
    return (
        PRESETS
        | {"paper": paper, "walker": walker}
        | ({"laptop": minigrid} if args.env_id == "oel/Minigrid-v0" else {})
    )


def complete_arguments(args: Args, task: LevelEnv, has_own_score: bool = False) -> None:
    """Check the arguments, and fill in those that depend on the algorithm or the environment."""
    check_choice("--algo", args.algo, ALGORITHMS)
    check_choice("--start", args.start, ["random", "simplest"])
    algorithm = ALGORITHMS[args.algo]
    has_no_wins = algorithm.score == "learnability" and not getattr(task, "tells_success", True)
    numbers = task.level_space.describe(task.level_space.simplest())
    may_be_impossible = args.algo == "blend" and not args.planner and "solvable" in numbers
    usual: ScoreName = "spread" if has_no_wins else "proven-learnability" if may_be_impossible else algorithm.score
    args.score = args.score or usual
    check_choice("--score", args.score, SCORES)
    if (
        args.replay_share is not None
        and (args.given or set()) & {"replay_share", "replay_probability"} == {"replay_share"}
        and not args.resume
    ):
        args.replay_probability = None  # The user's share beats the preset's coin.
    if not sees_images(task):  # Such runs have few steps, so few may go to a second copy, or to scoring alone.
        args.suggest(shards=1, merge_rate=1.0, capacity=500, replay_share=None if algorithm.learns_from_new else 0.85)
    args.replay_share = algorithm.replay_share if args.replay_share is None else args.replay_share
    if not algorithm.replay_share and (args.replay_share or args.replay_probability):
        raise InputError(f"--algo {args.algo} replays nothing, so --replay-share and --replay-probability must be 0")
    for name in ("replay_share", "edit_share", "staleness", "minimum_fill"):
        check_float(*args.flag(name), 0, 1)
    check_float("--replay-probability", args.replay_probability or 0, 0, 1)
    check_float("--scouts-kept", args.scouts_kept, 1e-6, 1)
    check_float("--merge-rate", args.merge_rate, 0)
    for name in ("edits", "candidates", "scout_steps"):
        check_int(*args.flag(name), 1, 10_000)
    for name in ("capacity", "scouts", "scout_every"):
        check_int(*args.flag(name), 1, 10_000_000)

    args.fit(task)
    if "trail" not in (args.given or ()):  # Asked for by name, it is an error on another environment.
        args.trail &= args.action_repeat == 1 and find_trail(task.observation_space, task.action_space) is not None
    if args.entropy is None:  # Without a trail, only chance breaks a loop.
        args.entropy = 0.003 if args.trail else 0.03
    args.suggest(scouts=min(args.scouts, 4 * args.levels), solvable_search="solvable_only" in (args.given or ()))
    replays = round(args.replay_share * args.levels) if args.replay_probability is None else args.replay_probability
    if not (replays or algorithm.learns_from_new):
        raise InputError(f"--algo {args.algo} learns only from replayed levels, but these settings give none")
    busiest = args.levels if args.replay_probability is not None else max(replays, args.levels - replays)
    args.suggest(shards=min(args.shards, int(busiest)))
    check_int("--shards", args.shards, 1, busiest)
    warn_of_unused(args, task.level_space, has_own_score)


def warn_of_unused(args: Args, space: LevelSpace, has_own_score: bool) -> None:
    algorithm, has_coin = ALGORITHMS[args.algo], args.replay_probability is not None
    replays = bool(args.replay_probability if has_coin else args.replay_share)
    edits, numbers = algorithm.edits and replays, space.describe(space.simplest())
    has_planner, is_told = args.planner and args.algo != "random", "solvable" in numbers
    can_search = type(space).is_solvable is not LevelSpace.is_solvable
    args.warn_unless(
        score=(replays or algorithm.scouts) and not has_own_score,
        replay_share=not has_coin,
        minimum_fill=has_coin and replays,
        edit_share=edits and not has_coin,
        edits=bool(edits and (has_coin or args.edit_share)) or (args.start == "simplest" and args.algo != "random"),
        start=args.algo != "random",
        capacity=replays,
        **dict.fromkeys(["temperature", "staleness"], replays and not algorithm.scouts),
        **dict.fromkeys(["scouts", "scouts_kept", "scout_every", "scout_steps"], algorithm.scouts),
        planner=args.algo != "random" and (is_told or args.prefer in numbers or (args.solvable_search and can_search)),
        solvable_only=has_planner and (is_told or (args.solvable_search and can_search)),
        solvable_search=has_planner and args.solvable_only and can_search and not is_told,
        prefer=has_planner and args.prefer in numbers and args.candidates > 1,
        candidates=has_planner and args.prefer in numbers,
        sequence_length=args.memory != "none",
    )


if __name__ == "__main__":
    run_script(Args, train)
