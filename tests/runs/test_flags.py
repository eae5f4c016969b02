"""Every flag of plr.py and paired.py works or is refused, and their presets are the published ones."""

import json

import pytest
from flags import misleading_flags, own_fields
from helpers import metrics_of, refusal
from oel_trainers import paired, plr

from oel_envs.cli import main
from oel_envs.runs import load_presets, parse_args, resolve_args


def changes(text):
    """From "--edits 3 --no-trail" to {"edits": "--edits 3", "trail": "--no-trail"}."""
    flags = [f"--{flag.strip()}" for flag in text.split("--")[1:]]
    return {flag.split()[0][2:].removeprefix("no-").replace("-", "_"): flag for flag in flags}


OF_PPO = changes("""
    --encoder own_parts:Noisy --network own_parts:Tempered --levels 6 --steps-per-level 8 --update-every 4
    --learning-rate 0.1 --anneal-share 1 --weight-decay 0 --value-weight 1 --discount 0.5 --gae-lambda 0.5 --entropy 1
    --clip-range 0.0001 --max-grad-norm 0.001 --reward-floor 0.5 --epochs 2 --minibatches 3 --sequence-length 2
    --clip-values --memory lstm --memory-size 5 --encoder-size 5 --head-size 5 --conv-filters 2 --no-sees-last-action
    --optimiser adam --one-hot --validate-every 9 --action-repeat 2 --conv-strides
    --trail --planner --solvable-only --prefer walls --candidates 1
""")
OF_REPLAY = changes(
    "--score pvl --capacity 2 --temperature 0.1 --staleness 1 --replay-probability 0.9 --minimum-fill 0.01"
)
OF_PLR = OF_REPLAY | changes("""
    --replay-share 0.25 --anchor-share 1 --learn-from-samples --edit-share 0.3 --edits 3 --start simplest
    --scouts 5 --scouts-kept 1 --scout-every 1 --scout-steps 1 --shards 2 --merge-rate 3
""")
OF_PAIRED = OF_REPLAY | changes("""
    --students 4 --builder relaxed --no-clip-regret --replays 3 --builder-learning-rate 0.1 --builder-discount 0.5
    --builder-gae-lambda 0.5 --builder-entropy 1 --builder-minibatches 2 --builder-memory gru --builder-memory-size 5
    --builder-encoder-size 5 --builder-conv-filters 2
""")
MAZE = ["--env-kwargs", '{"size": 3, "n_walls": 4, "max_steps": 8}', "--validate-every", "0", "--levels", "12"]
SHORT = [*MAZE, "--update-every", "8", "--minibatches", "1", "--builder-minibatches", "1"]


def test_no_flag_is_left_out_of_the_sweeps():
    assert own_fields(plr) == {*OF_PPO, *OF_PLR, "algo", "par"}  # That needs a dense reward: see test_plr.py.
    assert own_fields(paired) == {*OF_PPO, *OF_PAIRED, "algo"}


@pytest.mark.parametrize(
    ("trainer", "flags"), [(plr, ""), (plr, "--memory none --encoder own_parts:Noisy"), (paired, "")]
)
def test_the_flags_of_ppo(trainer, flags):
    swept = OF_PPO | {"steps_per_level": "--steps-per-level 16"}
    if flags:
        swept = {name: OF_PPO[name] for name in ("sequence_length", "encoder_size", "conv_filters", "one_hot")}
    usual = [*MAZE, *flags.split(), "--update-every", "8", "--minibatches", "4", "--learning-rate", "0.05"]
    usual += ["--clip-range", "0.01"]  # In so short a run, no value moves far enough for the usual range to clip it.
    assert not misleading_flags(trainer, [*usual, "--total-steps", "150" if trainer is plr else "300"], swept)


@pytest.mark.parametrize("flags", [*(f"--algo {algo}" for algo in plr.ALGORITHMS), "--algo accel --replay-share 0.5"])
def test_the_flags_of_level_replay(flags):
    swept, steps = OF_PLR | {"score": "--score maxmc" if "accel" in flags else "--score pvl"}, 380
    usual = [*SHORT[:-2], *flags.split()]
    if flags.split()[1] in ("plr", "robust-plr", "accel"):  # Their coin needs some iterations to show both sides.
        usual, steps = [*usual, "--capacity", "48"], 1100
        swept |= {"minimum_fill": "--minimum-fill 1", "replay_probability": "--replay-probability 0.01"}
        swept |= {"start": "--start random"} if "accel" in flags else {}
    if "sfl" in flags:
        usual, steps = [*usual, "--scouts", "24"], 600
    assert not misleading_flags(plr, [*usual, "--total-steps", str(steps)], swept)


@pytest.mark.parametrize("algo", paired.STUDENTS)
def test_the_flags_of_paired(algo):
    steps = {"repaired": 1100, "population": 400, "minimax": 200, "random": 200, "shortfall": 200}.get(algo, 300)
    usual, swept = (
        [*(SHORT[:-2] if algo == "random" else SHORT), "--algo", algo, "--total-steps", str(steps)],
        OF_PAIRED,
    )
    if algo == "repaired":
        usual, swept = [*usual, "--capacity", "24"], swept | changes("--minimum-fill 1 --replay-probability 0.01")
    elif algo != "paired":  # Their regret is not clipped, or never negative. Turning off what is off is no error.
        swept = swept | {"clip_regret": "--clip-regret"}
    assert not misleading_flags(paired, usual, swept)


# The published values: the configurations of facebookresearch/dcd and amacrutherford/sampling-for-learnability.
DCD = {
    **{"levels": 32, "update_every": 256, "epochs": 5, "minibatches": 1, "clip_range": 0.2, "max_grad_norm": 0.5},
    **{"optimiser": "adam", "learning_rate": 1e-4, "anneal_share": 0, "weight_decay": 0, "value_weight": 0.5},
    **{"discount": 0.995, "gae_lambda": 0.95, "entropy": 0, "clip_values": True, "n_actions": 7, "trail": False},
    **{"memory": "lstm", "memory_size": 256, "conv_filters": 16, "head_size": 32, "encoder_size": 0},
}
UNFILTERED = DCD | {"planner": False, "shards": 1, "merge_rate": 1}
DR = UNFILTERED | {"n_walls": 25, "entropy": 0.01, "total_steps": 250e6}
PLR = DR | {
    "score": "maxmc",
    "replay_probability": 0.5,
    "minimum_fill": 0.5,
    "temperature": 0.1,
    "staleness": 0.3,
    "capacity": 4000,
}
TEACHER = DCD | {
    "builder_conv_filters": 128,
    "builder_memory_size": 256,
    "builder_entropy": 0,
    "builder_learning_rate": 1e-4,
}
PUBLISHED = {
    (plr, "dr"): DR,
    (plr, "plr"): PLR,
    (plr, "robust-plr"): PLR,
    (plr, "accel"): UNFILTERED
    | {"n_walls": 0, "score": "pvl", "replay_probability": 0.8, "temperature": 0.3, "staleness": 0.3, "capacity": 4000}
    | {"edits": 1, "start": "simplest", "total_steps": 370e6},
    (plr, "sfl"): {"n_walls": 60, "levels": 256, "update_every": 256, "epochs": 4, "minibatches": 4, "clip_range": 0.04}
    | {"learning_rate": 2.5e-4, "anneal_share": 1, "discount": 0.99, "gae_lambda": 0.95, "entropy": 0}
    | {"scouts": 25_000, "scouts_kept": 1000 / 25_000, "capacity": 1000, "scout_every": 100, "scout_steps": 8},
    (paired, "paired"): TEACHER
    | {"n_walls": 50, "clip_regret": True, "total_steps": pytest.approx(30_000 * 32 * (512 + 52), rel=0.02)},
    (paired, "minimax"): TEACHER | {"n_walls": 50, "total_steps": pytest.approx(30_000 * 32 * (256 + 52), rel=0.02)},
    (paired, "repaired"): TEACHER
    | {"n_walls": 25, "replays": 32, "replay_probability": 0.95, "score": "maxmc", "temperature": 0.1, "staleness": 0.3}
    | {"capacity": 4000, "total_steps": pytest.approx(30_000 * 32 * 512, rel=0.03)},
}


@pytest.mark.parametrize(("trainer", "algo"), PUBLISHED)
def test_each_algorithms_paper_preset_has_the_published_values(trainer, algo):
    args = trainer.Args(preset="paper", algo=algo)
    args = resolve_args(trainer.__name__.rpartition(".")[2], args)
    values = vars(args) | args.env_arguments()
    assert {name: values[name] for name in PUBLISHED[trainer, algo]} == PUBLISHED[trainer, algo]


@pytest.mark.parametrize(
    ("trainer", "algo", "updates"), [("plr", "accel", "student"), ("paired", "repaired", "protagonist")]
)
def test_the_coin_replays_whole_iterations_once_the_buffer_is_half_full(tmp_path, trainer, algo, updates):
    flags = f"--algo {algo} --replay-probability 0.75 --capacity 60 --workers 1 --no-progress --total-steps 7000"
    main(["train", trainer, "--run-dir", str(tmp_path), *SHORT[:-2], *flags.split()])
    counts = [row[f"{updates}/updates"] for row in metrics_of(tmp_path)]
    assert counts[:3] == [0, 0, 0] and 0.55 < counts[-1] / (len(counts) - 3) < 0.95


@pytest.mark.parametrize("trainer", ["plr --algo accel", "paired"])
def test_an_iteration_is_sized_to_a_small_budget(tmp_path, trainer):
    env = [
        "--env-id",
        "oel/Wrapped-v0",
        "--env-kwargs",
        json.dumps({"base": "CartPole-v1", "ranges": {"gravity": [5, 15]}}),
    ]
    main(
        [
            "train",
            *trainer.split(),
            *env,
            "--run-dir",
            str(tmp_path),
            "--total-steps",
            "6000",
            "--workers",
            "1",
            "--validate-every",
            "0",
        ]
    )
    last = metrics_of(tmp_path)[-1]
    assert last["step"] < 9000 and last.get("student/updates", last.get("protagonist/updates")) > 0


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", (3, 96)), ("--update-every 32", (3, 33)), ("--action-repeat 5", (5, 100)), ("--update-every 6", (3, 6))],
)
def test_a_rollout_is_rounded_up_to_whole_actions(flags, expected):
    args = resolve_args("plr", parse_args(plr.Args, ["--preset", "walker", "--total-steps", "1", *flags.split()]))
    assert (args.action_repeat, args.rollout_steps) == expected


@pytest.mark.parametrize(
    ("trainer", "preset"), [(name, preset) for name in ("plr", "paired") for preset in ("laptop", *load_presets(name))]
)
def test_no_default_or_preset_has_help(trainer, preset):
    args_type = {"plr": plr, "paired": paired}[trainer].Args
    for algo in args_type.__annotations__["algo"].__args__:
        args = resolve_args(trainer, args_type(preset=preset, algo=algo, total_steps=1))
        assert not (args.planner or args.trail or "+" in args.method)


def test_a_rollout_that_would_cut_an_action_is_refused(tmp_path, capsys):
    error = refusal(capsys, "train", "plr", "--run-dir", tmp_path, "--update-every", 8, "--action-repeat", 3)
    assert "multiple of --action-repeat" in error
