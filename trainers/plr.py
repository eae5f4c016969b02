"""Level replay: DR, PLR and Robust PLR (Jiang et al., 2021), ACCEL (Parker-Holder et al., 2022) and SFL (Rutherford et
al., 2024).

Each iteration one student plays replayed and new levels, and the buffer keeps those that it can learn most from.
docs/plr.md lists where the defaults depart from the papers.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from oel_envs import Level, LevelEnv, LevelSpace, make_vec
from oel_envs.agents import PPO, ActorCritic, NetworkConfig, Policy, PPOConfig, Practice, annealed, practise
from oel_envs.curricula import SCORES, LevelBuffer, Score
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels import inspect_env
from oel_envs.maze.trail import Trail
from oel_envs.runs import Run, RunArgs, evaluate, open_workers, run_script, settle


@dataclass(kw_only=True)
class Args(RunArgs):
    """Train one robust agent under a curriculum of replayed levels."""

    when_not_stored: ClassVar[dict[str, Any]] = {"trail": False}

    preset: str = "laptop"
    """`laptop`; `walker`, tuned for the walkers; or `paper`, as published for mazes. Other flags override it."""
    algo: Literal["blend", "dr", "plr", "robust-plr", "accel", "sfl"] = "blend"
    """`blend` edits levels as ACCEL does, scores them as SFL does, and learns from all of them as PLR does."""
    score: Literal["learnability", "maxmc", "pvl"] | None = None
    """What makes a level worth replaying; by default the algorithm's own score."""
    levels: int = 512
    """Levels played in each iteration, replayed and new."""
    replay_share: float | None = None
    """The share of them that is replayed; by default the algorithm's own."""
    edit_share: float = 0.9
    """For accel and blend: the share of the new levels that are edits of replayed ones."""
    edits: int = 1
    """Mutations in an edit."""
    start: Literal["random", "simplest"] = "random"
    """Fresh levels are random, or edits of the simplest level."""
    solvable_only: bool = True
    """Pass over new levels that the level space describes as unsolvable."""
    prefer: str = "shortest_path"
    """A number in the description of levels; see --candidates."""
    candidates: int = 12
    """Each new level is the highest in --prefer of 1 to this many candidates, if levels have such a number."""
    capacity: int = 2000
    """Levels in the buffer."""
    temperature: float = 1.0
    """The lower it is, the more the best ranks are favoured."""
    staleness: float = 0.5
    """The share of replays that goes by waiting time, not by rank."""
    scouts: int = 2048
    """For sfl: fresh levels scored in a round of scouting. The best --capacity of them replace the buffer."""
    scout_every: int = 20
    """For sfl: iterations between rounds."""
    scout_steps: int = 2
    """For sfl: time on each scouted level, in multiples of --steps-per-level."""

    shards: int = 2
    """Copies of the student that learn side by side, each on its part of the levels, and are then merged."""
    merge_rate: float = 1.5
    """The merged student moves by this many times the copies' mean change."""
    steps_per_level: int | None = None
    """How long the student plays each level, restarting it when an episode ends; by default the time limit."""
    update_every: int = 64
    """Steps on each level between updates. --steps-per-level is rounded up to a multiple."""
    optimiser: Literal["muon", "adam"] = "muon"
    """Muon orthogonalises the steps of weight matrices, and leaves the other weights to Adam."""
    learning_rate: float = 0.01
    """The step size."""
    anneal_share: float = 0.5
    """The last share of the budget, over which the step size falls to 0."""
    weight_decay: float = 0.1
    """Decoupled weight decay."""
    value_weight: float = 8.0
    """Weight of the value loss."""
    discount: float = 0.995
    """The discount."""
    gae_lambda: float = 0.97
    """GAE's lambda."""
    entropy: float | None = None
    """The entropy bonus; by default 0.003 with a trail, and 0.03 without, when only chance breaks a loop."""
    reward_floor: float | None = None
    """Learn as if no reward were lower. Logged returns are the true ones."""
    epochs: int = 1
    """Passes over each rollout."""
    minibatches: int = 8
    """Gradient steps in each pass."""
    sequence_length: int = 32
    """Steps that gradients flow back through the memory."""
    clip_values: bool = False
    """Clip the value loss as PPO clips the policy's."""
    memory: Literal["gru", "lstm", "none"] = "gru"
    """The recurrent layer."""
    memory_size: int = 32
    """Its width."""
    encoder_size: int = 48
    """Width of the dense layer before the memory; 0 for none."""
    head_size: int = 32
    """Width of the policy's and the critic's own layers."""
    conv_filters: int = 0
    """Filters of a 3x3 convolution; 0 for none."""
    sees_last_action: bool = True
    """Give the student its previous action as an input."""
    trail: bool = True
    """On the maze: the student also reads a record of the cells that it has entered, kept by dead reckoning."""

    validate_every: int = 40
    """Iterations between scores on the validation suite; 0 for never. These steps are not counted or learned from."""

    @property
    def steps_played(self) -> int:
        """On each level: a whole number of updates."""
        assert self.steps_per_level is not None
        return math.ceil(self.steps_per_level / self.update_every) * self.update_every


PRESETS: dict[str, dict[str, Any]] = {
    "laptop": {"env_kwargs": '{"n_walls": 70}'},
    "walker": {
        "env_id": "oel/Walker-v0",
        "levels": 256,
        "start": "simplest",
        "edits": 12,
        "edit_share": 1.0,
        "capacity": 500,
        "merge_rate": 1.0,
        "steps_per_level": 1024,
        "update_every": 32,
        "learning_rate": 0.002,
        "weight_decay": 0.03,
        "discount": 0.99,
        "gae_lambda": 0.92,
        "entropy": 0.004,
        "reward_floor": -10.0,
        "epochs": 1,
        "minibatches": 4,
        "memory": "none",
        "memory_size": 96,
        "encoder_size": 96,
        "head_size": 48,
        "sees_last_action": False,
        "validate_every": 0,
    },
    "paper": {
        "env_kwargs": '{"n_actions": 7}',
        "total_steps": 330_000_000,
        "algo": "robust-plr",
        "levels": 64,
        "edit_share": 0.8,
        "solvable_only": False,
        "candidates": 1,
        "capacity": 4000,
        "temperature": 0.3,
        "staleness": 0.3,
        "shards": 1,
        "merge_rate": 1.0,
        "update_every": 256,
        "optimiser": "adam",
        "learning_rate": 1e-4,
        "anneal_share": 0.0,
        "weight_decay": 0.0,
        "value_weight": 0.5,
        "discount": 0.995,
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
        "trail": False,
    },
}


class Algorithm(NamedTuple):
    score: str
    replay_share: float
    learns_from_new: bool
    """If not, new levels are only scored: the stop-gradient of Robust PLR."""
    edits: bool = False
    scouts: bool = False
    """The buffer comes from rounds of scouting and is drawn from uniformly. Training leaves it as it is."""


ALGORITHMS = {
    "blend": Algorithm("learnability", 0.6, learns_from_new=True, edits=True),
    "dr": Algorithm("learnability", 0.0, learns_from_new=True),
    "plr": Algorithm("maxmc", 0.5, learns_from_new=True),
    "robust-plr": Algorithm("maxmc", 0.5, learns_from_new=False),
    "accel": Algorithm("pvl", 0.5, learns_from_new=False, edits=True),
    "sfl": Algorithm("learnability", 0.5, learns_from_new=True, scouts=True),
}
CHOOSING, PLAYING, SCOUTING = range(3)  # Separate random streams.
SCOUTS_PER_TASK, ATTEMPTS, LEVELS_LOGGED = 512, 20, 4


def new_level(args: Args, space: LevelSpace, parent: Level | None, rng: np.random.Generator) -> Level:
    """An edit of `parent`, or a fresh level. The space's description only filters: the student never sees it."""
    if parent is None and args.start == "simplest":
        parent = space.simplest()
    # Always the best of many would leave a novice nothing that it can win.
    candidates, wanted = [], round(args.candidates ** rng.random())
    for _ in range(ATTEMPTS * wanted):
        level = space.sample(rng) if parent is None else parent
        for _ in range(0 if parent is None else args.edits):
            level = space.mutate(level, rng)
        description = space.describe(level)
        if description.get("solvable", True) or not args.solvable_only:
            candidates.append((description.get(args.prefer, 0), level))
            if len(candidates) == wanted or args.prefer not in description:
                break
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else level


class Lesson(NamedTuple):
    """Levels that a student played together."""

    levels: list[Level]
    practice: Practice


def play(
    args: Args, student: PPO, levels: list[Level], steps: int, rate_factor: float | None, rng: np.random.Generator
) -> Lesson:
    with closing(make_vec(args.env_id, len(levels), "Disabled", **args.training_arguments())) as envs:
        practice = practise(
            student, envs, levels, rng, steps=steps, update_every=args.update_every, rate_factor=rate_factor
        )
    return Lesson(levels, practice)


def study(
    args: Args,
    student: PPO,
    space: LevelSpace,
    replayed: list[Level],
    parents: list[Level | None],
    rate_factor: float,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], list[Lesson]]:
    """A worker's task: a copy of the student plays the replayed levels, and a new one for each parent."""
    student, new = student.copy(), [new_level(args, space, parent, rng) for parent in parents]
    studied, scored = (replayed + new, []) if ALGORITHMS[args.algo].learns_from_new else (replayed, new)
    lessons = [
        play(args, student, levels, args.steps_played, rate, rng)
        for levels, rate in ((studied, rate_factor), (scored, None))
        if levels
    ]
    return student.state(), lessons


def scout(args: Args, student: PPO, space: LevelSpace, count: int, rng: np.random.Generator) -> Lesson:
    """A worker's task: score fresh levels without learning."""
    levels = [new_level(args, space, None, rng) for _ in range(count)]
    return play(args, student, levels, args.scout_steps * args.steps_played, None, rng)


def scouted_buffer(
    args: Args, student: PPO, space: LevelSpace, score: Score, workers: Executor, run: Run
) -> LevelBuffer:
    tasks = [
        workers.submit(scout, args, student, space, min(SCOUTS_PER_TASK, args.scouts - done), run.rng(SCOUTING, done))
        for done in range(0, args.scouts, SCOUTS_PER_TASK)
    ]
    lessons = [task.result() for task in tasks]
    buffer = LevelBuffer(min(args.capacity, math.ceil(args.scouts / 8)))
    buffer.offer(*gathered(lessons), score)
    return buffer


def choose(args: Args, buffer: LevelBuffer, rng: np.random.Generator) -> tuple[list[Level], list[Level | None]]:
    """The levels to replay, and the parent of each new one: `None` for a fresh one."""
    assert args.replay_share is not None
    algorithm, replays = ALGORITHMS[args.algo], round(args.replay_share * args.levels)
    if not (replays and len(buffer)):
        return [], [None] * args.levels
    if algorithm.scouts:
        stored = buffer.levels
        replayed = [stored[slot] for slot in rng.integers(len(stored), size=replays)]
    else:
        replayed = buffer.sample(replays, rng)
    edits = round(args.edit_share * (args.levels - replays)) if algorithm.edits else 0
    parents: list[Level | None] = [replayed[number % replays] for number in range(edits)]
    return replayed, parents + [None] * (args.levels - replays - edits)


def gathered(lessons: Sequence[Lesson]) -> tuple[list[Level], list[Any]]:
    return (
        [level for lesson in lessons for level in lesson.levels],
        [outcome for lesson in lessons for outcome in lesson.practice.outcomes],
    )


def merge(student: PPO, copies: Sequence[dict[str, Any]], rate: float) -> None:
    """Local SGD: move the student towards the mean of its copies. Statistics and moments are plain means."""
    before, weights = student.state(), dict(student.network.named_parameters())
    network = {}
    for name, old in before["network"].items():
        change = np.mean([copy["network"][name] - old for copy in copies], 0)
        network[name] = (old + change * (rate if name in weights else 1)).astype(old.dtype)
    moments = np.mean([copy["moments"] for copy in copies], 0)
    student.load_state({"network": network, "moments": moments, "updates": max(copy["updates"] for copy in copies)})


def train(args: Args, score: Score | None = None) -> Path:
    """Run the curriculum and return the run folder. `score` replaces the function that ranks levels."""
    args = settle("plr", args, PRESETS)
    task = inspect_env(args.env_id, **args.env_arguments())
    complete_arguments(args, task)
    assert args.score is not None
    algorithm, score, space = ALGORITHMS[args.algo], score or SCORES[args.score], task.level_space
    buffer = LevelBuffer(args.capacity, args.temperature, args.staleness)
    validation_levels = list(space.suite("validation").values())

    with open_workers(args.workers, args.shards, cluster=args.cluster, env_id=args.env_id) as workers:
        student = make_student(args, task)
        with Run("plr", args) as run:
            if run.saved_state is not None:
                student.load_state(run.saved_state["student"])
                buffer = LevelBuffer.from_state(run.saved_state["buffer"])

            def state() -> dict[str, Any]:
                return {"student": student.state(), "buffer": buffer.state()}

            for iteration in run.iterations(state, policies=lambda: {"student": student.network}):
                rate_factor = annealed(run.progress, args.anneal_share)

                # 1. SFL replaces its buffer with the most learnable of many fresh levels.
                if algorithm.scouts and iteration % args.scout_every == 0:
                    buffer = scouted_buffer(args, student, space, score, workers, run)
                    run.steps += args.scouts * args.scout_steps * args.steps_played

                # 2. Choose what to replay and what to edit. Copies of the student play it, and are merged.
                replayed, parents = choose(args, buffer, run.rng(CHOOSING))
                shards = [(replayed[n :: args.shards], parents[n :: args.shards]) for n in range(args.shards)]
                tasks = [
                    workers.submit(study, args, student, space, *shard, rate_factor, run.rng(PLAYING, number))
                    for number, shard in enumerate(shards)
                ]
                copies, lessons = zip(*(task.result() for task in tasks), strict=True)
                merge(student, copies, args.merge_rate)
                run.steps += args.levels * args.steps_played

                # 3. Replayed levels get their new scores, and new ones compete for a place.
                levels, outcomes = gathered([lesson for shard in lessons for lesson in shard])
                if args.replay_share and not algorithm.scouts:
                    buffer.offer(levels, outcomes, score)

                metrics = {f"student/{name}": value for name, value in lessons[0][0].practice.metrics.items()}
                metrics |= {f"levels/{name}": value for name, value in space.summarise(levels[:64]).items()}
                metrics |= {"student/updates": student.updates, "buffer/size": len(buffer)}
                if args.validate_every and ((iteration + 1) % args.validate_every == 0 or run.progress == 1):
                    scores = evaluate(
                        Policy(student.network), args.env_id, validation_levels, env_kwargs=args.env_arguments()
                    )
                    metrics |= scores.means("validation/")
                run.log(metrics, headline=("student/return", "validation/solve_rate"))
                run.log_levels(levels[:LEVELS_LOGGED])
    return run.path


def make_student(args: Args, task: LevelEnv) -> PPO:
    assert args.entropy is not None
    sizes = args.memory_size, args.encoder_size, args.head_size, args.conv_filters
    layers = NetworkConfig(args.memory, *sizes, args.sees_last_action, least_variance=0.01, trail=args.trail)
    learning = PPOConfig(
        learning_rate=args.learning_rate,
        optimiser=args.optimiser,
        weight_decay=args.weight_decay,
        discount=args.discount,
        gae_lambda=args.gae_lambda,
        entropy_weight=args.entropy,
        value_weight=args.value_weight,
        clip_values=args.clip_values,
        epochs=args.epochs,
        minibatches=args.minibatches,
        sequence_length=args.sequence_length,
        reward_floor=args.reward_floor,
    )
    return PPO(ActorCritic(task.observation_space, task.action_space, layers, args.seed).to(args.device), learning)


def complete_arguments(args: Args, task: LevelEnv) -> None:
    """Check the arguments, and fill in those that depend on the algorithm or the environment."""
    check_choice("--algo", args.algo, ALGORITHMS)
    check_choice("--start", args.start, ["random", "simplest"])
    algorithm = ALGORITHMS[args.algo]
    if "level" in args.env_arguments():
        raise InputError("--env-kwargs cannot pin a level here: the curriculum chooses the levels")
    args.score = args.score or algorithm.score  # type: ignore[assignment]
    check_choice("--score", args.score, SCORES)
    args.replay_share = algorithm.replay_share if args.replay_share is None else args.replay_share
    if args.algo == "dr" and args.replay_share:
        raise InputError("--algo dr replays nothing, so --replay-share must be 0")
    for name in ("replay_share", "edit_share", "anneal_share", "staleness"):
        check_float(*args.flag(name), 0, 1)
    for name in ("levels", "edits", "candidates", "capacity", "scouts", "scout_every", "scout_steps", "update_every"):
        check_int(*args.flag(name), 1)
    replays = round(args.replay_share * args.levels)
    if not (replays or algorithm.learns_from_new):
        raise InputError(f"--algo {args.algo} learns only from replayed levels, but --replay-share gives none")
    check_int("--shards", args.shards, 1, max(replays, args.levels - replays))
    check_int("--validate-every", args.validate_every, 0)
    check_float("--merge-rate", args.merge_rate, 0)
    if "trail" not in (args.given or ()):  # Asked for by name, it is an error on another environment.
        args.trail &= Trail.fits(task.observation_space, task.action_space)
    if args.entropy is None:
        args.entropy = 0.003 if args.trail else 0.03
    args.steps_per_level = task.max_steps if args.steps_per_level is None else args.steps_per_level
    check_int("--steps-per-level", args.steps_per_level, 1)


if __name__ == "__main__":
    run_script(Args, train)
