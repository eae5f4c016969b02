import json
import re
import shutil
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from flags import misleading_flags, own_fields
from helpers import ROOT, contents_of, metrics_of, outcome, refusal
from oel_trainers import erl
from torch import nn

import oel_envs
from oel_envs.agents.off_policy import TD3, Champion, DeterministicPolicy, parts, returns_of, weights_of
from oel_envs.agents.off_policy.replay import CONTINUES, REWARD
from oel_envs.cli import main
from oel_envs.runs import parse_args, resolve_args
from oel_envs.runs.config import read_config
from oel_envs.runs.migrations import erl as migration
from oel_envs.tensor_file import read_tensor_file

TINY = {"actor_size": 8, "test_episodes": 1, "test_every": 4, "workers": 1}
TINY_LEARNER = {"critic_branch_size": 8, "critic_size": 16, "batch_size": 16, "embedding_size": 4}
SPACES = gym.spaces.Box(-9, 9, (3,)), gym.spaces.Box(-1, 1, (2,))
POLICY = DeterministicPolicy.of(*SPACES, partial(erl.Actor, 3, 2, 6))
OBSERVATIONS = np.random.default_rng(0).normal(size=(16, 3)).astype(np.float32)
COUNTER = ["--env-id", "counter:Counter-v0"]


class Quirky(gym.Env):
    """A step pays for an action near 0.5, whatever is seen. It has no time limit, and can be given a fault."""

    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, pay=1.0, spike=0.0, seconds=0.0):
        self.pay, self.spike, self.seconds = pay, float(spike), seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        reward = -self.pay * float((action[0] - 0.5) ** 2)
        seen = self.np_random.random(1, np.float32)
        if self.seconds:
            time.sleep(self.seconds)
        return seen + np.float32(self.spike if seen[0] < 0.01 else 0), reward, False, False, {}


DELAYED = gym.envs.registration.WrapperSpec("DelayedReward", "oel_envs:DelayedReward", {"every": None})
gym.register("EndlessQuirky-v0", Quirky, additional_wrappers=(DELAYED,))
gym.register("Quirky-v0", Quirky, max_episode_steps=6, additional_wrappers=(DELAYED,))
gym.register("InnerQuirky-v0", lambda: oel_envs.DelayedReward(Quirky()), max_episode_steps=6)


def tiny(*flags):
    """These flags, after the small sizes that their method takes."""
    sizes = TINY | ({} if "ea" in flags else TINY_LEARNER) | ({} if {"rl", "ddpg"} & {*flags} else {"population": 4})
    if "--init-from" in flags:
        del sizes["actor_size"]
    words = [word for name, size in sizes.items() for word in (f"--{name.replace('_', '-')}", size)]
    return [*map(str, [*words, "--no-progress", *flags])]


def train(run_dir, *flags, **replacements):
    erl.train(parse_args(erl.Args, tiny("--run-dir", run_dir, *flags)), **replacements)
    return metrics_of(run_dir)


def resolved(**settings):
    return resolve_args("erl", erl.Args(**{"env_id": COUNTER[1], "total_steps": 1} | settings))


def episodes(actors, **settings):
    task = resolved(**settings).make_task()
    policy = DeterministicPolicy.of(*task.spaces, partial(erl.Actor, *task.sizes, 4))
    members = np.zeros((len(actors), len(policy.weights)), np.float32)
    members[:, -1] = actors  # The last layer's bias.
    return task.play(policy, members, np.zeros(len(actors)), np.random.default_rng(0))


# ---- Evolution ----


@pytest.mark.parametrize("elites", [1, 3, 9])
def test_elites_survive_unchanged_and_the_sync_never_overwrites_them(elites):
    for seed in range(20):
        rng, args = np.random.default_rng(seed), erl.Args(elites=elites, mutation="proportional")
        members = rng.standard_normal((10, len(POLICY.weights)), np.float32)
        fitness, before = rng.permutation(10), members.copy()
        fates, slots, weakest = erl.evolve(args, members, fitness, POLICY, OBSERVATIONS, rng)
        assert [fate == "elite" for fate in fates] == (fitness >= 10 - elites).tolist()
        assert weakest not in slots and np.array_equal(members[slots], before[np.argsort(-fitness)[:elites]])


def test_selection_favours_the_fit_and_its_ablation_does_not():
    def share_kept(selection):
        rng, members = np.random.default_rng(0), np.ones((10, len(POLICY.weights)), np.float32)
        args = erl.Args(selection=selection, mutation_probability=0)
        fates = np.array([erl.evolve(args, members, np.arange(10), POLICY, OBSERVATIONS, rng)[0] for _ in range(150)])
        return (fates != "discarded").mean(0)

    with_it, without = share_kept(True), share_kept(False)
    assert with_it[9] == 1 and with_it[0] < 0.05 and np.ptp(without) < 0.25


def test_mutation_is_proportional_and_spares_vectors_and_crossover_moves_whole_neurons():
    policy, rng = DeterministicPolicy.of(*SPACES, partial(erl.Actor, 3, 2, 64)), np.random.default_rng(0)
    members = np.full((100, len(policy.weights)), 1000, np.float32)
    for member in members:
        erl.mutate(erl.Args(mutation_strength=0.1), member, policy.shapes, rng)
        assert all((vector == 1000).all() for vector in parts(member, policy.shapes) if vector.ndim == 1)
    changes = np.abs(members[members != 1000] - 1000)
    assert 0.025 < changes.size / members.size < 0.045 and 60 < np.median(changes) < 90
    one, other = np.zeros_like(policy.weights), np.ones_like(policy.weights)
    erl.cross(one, other, policy.shapes, rng)
    assert one.any() and not other.all() and (one <= other).all()
    assert all(np.ptp(matrix, 1).max() == 0 for matrix in parts(one, policy.shapes) if matrix.ndim == 2)


@pytest.mark.parametrize("scale", [0.1, 10])
def test_a_safe_mutation_moves_the_actions_alike_whatever_the_size_of_the_weights(scale):
    rng, parent, moves = np.random.default_rng(0), scale * POLICY.weights, []
    for _ in range(20):
        POLICY.perturb(child := parent.copy(), 0.002, OBSERVATIONS, rng)
        moves.append(
            np.sqrt(np.mean((POLICY.outputs(child, OBSERVATIONS) - POLICY.outputs(parent, OBSERVATIONS)) ** 2))
        )
    assert np.median(moves) == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize("share", [0.2, 0.5, 1])
def test_the_population_plays_its_share_of_the_steps(tmp_path, share):
    rows = train(tmp_path, "--env-id", "Quirky-v0", "--total-steps", 900, "--population-share", share, "--lead", 0)
    played = 4 * 6 * sum("population/best" in row for row in rows)
    assert played / rows[-1]["step"] == pytest.approx(min(share, 4 / 6), abs=0.03)


@pytest.mark.parametrize(("winner", "played"), [(0, [1, 1, 1, 1, 1, 1, 0]), (-1, [1, 1, 1, 0, 0, 0, 0])])
def test_a_population_that_bred_the_record_plays_until_the_run_has_doubled(tmp_path, monkeypatch, winner, played):
    """A member sets records in the first two iterations, and it or the learner in the third, at step 108."""
    records = iter([(0, 1), (0, 2), (winner, 3)])

    def returns(episodes):
        place, record = next(records, (0, 0))
        return record * np.eye(len(episodes))[place]

    monkeypatch.setattr(erl, "returns_of", returns)
    flags = "--env-id Quirky-v0 --total-steps 230 --population-share 0 --sync-every 0"
    assert [int("population/best" in row) for row in train(tmp_path, *flags.split())][:7] == played


@pytest.mark.parametrize(("fading", "kept"), [(0.05, "early"), (None, "steady")])
def test_a_proven_champion_outlasts_a_bad_spell(fading, kept):
    champion = Champion(fading)
    for side, policy, score in [("learner", "early", 9), ("population", "steady", 5), ("learner", "late", 1)]:
        champion.nominate(side, policy, score)
    assert champion.policy == kept


def test_every_second_member_starts_out_acting_at_its_bounds():
    run = erl.ERL(resolved(env_id="Pendulum-v1"), erl.Actor, erl.Critic, TD3)
    sizes = [np.abs(run.policy.outputs(member, OBSERVATIONS)).mean() for member in run.members]
    assert max(sizes[::2]) < 0.7 < min(sizes[1::2])


@pytest.mark.parametrize("width", [6, 7])
def test_mirrored_relus_act_as_linear_units_and_other_actors_are_left_alone(width):
    policy = DeterministicPolicy.of(*SPACES, partial(erl.Actor, 3, 2, width))
    policy.mirror(policy.weights)
    first, middle, last = (part for part in parts(policy.weights, policy.shapes) if part.ndim == 2)
    paired = np.maximum(np.maximum(OBSERVATIONS @ first[:6].T, 0) @ middle[:6, :6].T, 0) @ last[:, :6].T
    np.testing.assert_allclose(paired, OBSERVATIONS @ (last[:, :6:2] @ middle[:6:2, :6:2] @ first[:6:2]).T, atol=1e-5)
    smooth = DeterministicPolicy.of(*SPACES, partial(erl.TanhActor, 3, 2, width))
    smooth.mirror(weights := smooth.weights.copy())
    assert np.array_equal(weights, smooth.weights)


def test_members_act_as_before_when_the_normaliser_moves():
    policy, members = POLICY.having(POLICY.weights), POLICY.weights[None].copy()
    policy.update_normaliser(OBSERVATIONS * [1, 1, 0], members)
    before = policy.outputs(members[0], seen := (OBSERVATIONS * [1, 1, 0]).astype(np.float32))
    policy.update_normaliser(3 * seen + [2, 2, 0], members)
    np.testing.assert_allclose(policy.outputs(members[0], seen), before, atol=1e-4)
    assert not np.allclose(policy.outputs(POLICY.weights, seen), before, atol=0.01)
    policy.update_normaliser(OBSERVATIONS, members)
    assert np.abs(members).max() < 10


# ---- Playing ----


@pytest.mark.parametrize(("timeouts", "goes_on"), [("auto", 1), ("terminal", 0)])
def test_no_transition_spans_two_episodes_and_time_limits_are_as_asked(timeouts, goes_on):
    played = episodes([0, 9], env_id="counter:Counter-v0", timeouts=timeouts)  # The second ends its episode at once.
    assert returns_of(played) == pytest.approx([4000, 700], abs=1)
    long, short = (rows[:, [0, 2, CONTINUES]].tolist() for rows in played)
    assert long == [[0, 1, 1], [1, 2, 1], [2, 3, 1], [3, 4, 1], [4, 5, goes_on]] and short == [[0, 1, 0]]


@pytest.mark.parametrize(("redistribute", "goes_on"), [("none", 0), ("auto", 1)])
def test_a_time_limit_is_terminal_only_for_a_learner_that_sees_it_pay_out(redistribute, goes_on):
    (rows,) = episodes([0], env_id="Quirky-v0", redistribute=redistribute)
    assert rows[:, CONTINUES].tolist() == [1] * 5 + [goes_on] and np.flatnonzero(rows[:, REWARD]).tolist() == [5]


@pytest.mark.parametrize("limit", [6, 4])
def test_a_time_limit_outside_the_delay_pays_the_sum(limit):
    (rows,) = episodes([0], env_id="InnerQuirky-v0", max_episode_steps=limit)
    assert rows[:, REWARD].tolist() == [0] * (limit - 1) + [-0.25 * limit]


def test_endless_episodes_are_cut_and_paid_with_a_warning(capsys):
    (rows,) = episodes([0], env_id="EndlessQuirky-v0")
    assert np.flatnonzero(rows[:, REWARD]).tolist() == [4999] and "--max-episode-steps" in capsys.readouterr().err


# ---- Training ----


@pytest.mark.parametrize("flags", ["--algo erl+decomposition", "--algo erl", "--algo ea", "--algo ddpg", "--algo rl"])
def test_each_method_learns_large_rewards_within_odd_bounds(tmp_path, flags, capsys):
    learning = "--total-episodes 1500 --total-steps 9999 --target-score 4900"
    learning += " --updates-per-step 1 --gamma 0.5" * (flags != "--algo ea")
    rows = train(tmp_path, *COUNTER, *flags.split(), *learning.split())
    assert rows[0]["score/champion"] < 4900 <= rows[-1]["score/champion"]
    capsys.readouterr()
    main(["eval", str(tmp_path), "--json", "--episodes", "1"])
    assert json.loads(capsys.readouterr().out)["mean_return"] == pytest.approx(rows[-1]["score/champion"])


def test_the_learner_learns_from_returns_alone(tmp_path):
    learning = "--algo rl --updates-per-step 1 --gamma 0 --q-lr 0.01 --no-anneal --total-steps 800"
    rows = train(tmp_path, "--env-id", "Quirky-v0", *learning.split())
    assert rows[-1]["rewards/linear_in_use"]
    assert oel_envs.load_policy(tmp_path, "learner").act(np.zeros(1))[0] == pytest.approx(0.5, abs=0.15)


def test_the_log_counts_everyones_updates_and_no_untrained_actor_joins_the_population(tmp_path):
    rows = train(tmp_path, *COUNTER, "--total-steps", "400", "--updates-per-step", "1", "--population-share", 1)
    warm_up = max(row["step"] for row in rows if row["step"] <= 5 * 16)
    assert rows[-1]["learner/updates"] == rows[-2]["step"] - warm_up
    assert ["synced/elite" in row for row in rows[1:]] == [row["learner/updates"] > 0 for row in rows[:-1]]
    assert sum(rows[-1][f"synced/{fate}"] for fate in erl.FATES) == pytest.approx(1)
    assert {"score/champion", "score/learner", "population/best"} <= rows[-1].keys()


def test_neither_tests_nor_a_resume_change_what_is_learned(tmp_path):
    flags = ["--env-id", "Quirky-v0", "--total-steps", "9999", "--buffer-size", "100", "--total-episodes"]
    often, seldom = (train(tmp_path / every, *flags, "60", "--test-every", every) for every in ("1", "50"))
    assert sum("score/champion" in row for row in often) > 3 * sum("score/champion" in row for row in seldom)
    assert outcome(tmp_path / "1")[2] == outcome(tmp_path / "50")[2]
    train(tmp_path / "parts", *flags, "30", "--test-every", "50")
    train(tmp_path / "parts", *flags, "60", "--test-every", "50", "--resume")
    assert outcome(tmp_path / "parts")[::2] == outcome(tmp_path / "50")[::2]


@pytest.mark.parametrize("budget", ["--total-steps 100", "--total-steps 9999 --total-episodes 20", "--minutes 0.005"])
def test_the_final_agent_is_scored(tmp_path, budget):
    assert "score/champion" in train(tmp_path, *COUNTER, "--test-every", 10**6, *budget.split())[-1]


def test_the_clock_cuts_an_iteration_short_and_its_returns_select_nobody(tmp_path):
    slow = ["--env-id", "Quirky-v0", "--env-kwargs", '{"seconds": 0.002, "max_episode_steps": 100}']
    (row,) = train(tmp_path, *slow, "--population", 14, "--minutes", 0.005)
    assert row["step"] <= 0.3 / 0.002 + 16 and "population/best" not in row and row["score/champion"] < 0


def test_a_slow_environment_gets_fewer_test_episodes():
    slow = {"env_id": "Quirky-v0", "env_kwargs": '{"seconds": 0.02}', "total_steps": None}
    assert [resolved(**slow, minutes=minutes).test_episodes for minutes in (0.01, 100)] == [1, 5]


def test_the_plain_path_can_be_asked_for(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("oel_envs.agents.off_policy.td3.update_compiled", None)
    assert train(tmp_path, *COUNTER, "--total-steps", 200, "--no-compiled")[-1]["learner/updates"] > 0
    assert "plain PyTorch" in capsys.readouterr().out


@pytest.mark.parametrize("algo", ["erl+decomposition", "rl", "ea"])
def test_a_run_starts_from_an_agent_with_its_shape_and_its_skill(tmp_path, algo):
    first = ["--init-from", "pretrained:hard-pendulum", "--env-kwargs", '{"max_episode_steps": 100}', "--algo", algo]
    assert train(tmp_path, *first, "--total-steps", 1500)[-1]["score/champion"] > 900
    assert read_config(tmp_path)["args"]["actor_size"] == 128


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--init-from pretrained:hard-hopper", "other observations or actions"),
        ("--init-from pretrained:maze", "not an actor of this trainer"),
        ("--init-from pretrained:hard-pendulum --actor-size 9", "--actor-size 128"),
    ],
)
def test_an_agent_that_does_not_fit_is_no_start(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "train", "erl", "--run-dir", tmp_path / "run", "--total-steps", 1, *flags.split())


def test_it_trains_on_our_walker(tmp_path):
    train(tmp_path, "--env-id", "oel/Walker-v0", "--env-kwargs", '{"max_steps": 30}', "--total-steps", "200")
    env = gym.make("oel/Walker-v0")
    assert oel_envs.load_policy(tmp_path, "learner").act(env.reset()[0]) in env.action_space


# ---- A user's own networks ----


class HalfActor(nn.Module):
    def __init__(self, observation_size, action_size, width):
        super().__init__()
        self.hidden, self.last = nn.Linear(observation_size, width), nn.Linear(width, action_size)
        self.norm, self.gain = nn.BatchNorm1d(width), nn.Parameter(torch.tensor(1.0))

    def forward(self, observations):
        return 0.25 + 0.25 * (self.gain * self.last(self.norm(self.hidden(observations)).sin())).tanh()


class FlatCritic(erl.Critic):
    def forward(self, observations, actions):
        return super().forward(observations, actions)[:, 0]


def test_an_actor_of_ones_own_is_what_plays_learns_and_is_loaded(tmp_path):
    rows = train(
        tmp_path,
        *COUNTER,
        "--total-steps",
        "300",
        "--random-episodes",
        "0",
        "--exploration",
        "0",
        "--test-every",
        "1",
        actor=HalfActor,
    )
    (replay,) = tmp_path.glob("replay-*")
    actions = read_tensor_file(replay, "replay", 1)["rows"][:, 1]
    assert rows[-1]["learner/updates"] > 0 <= actions.min() < actions.max() <= 0.5
    policy = oel_envs.load_policy(tmp_path)
    assert type(policy.network.module()) is HalfActor
    assert oel_envs.evaluate(policy, COUNTER[1]).returns.mean() == pytest.approx(rows[-1]["score/champion"])


def test_a_learner_of_ones_own_makes_the_updates(tmp_path):
    class Idle(TD3):
        def update(self, batch):
            self.updates -= 1

    assert train(tmp_path, *COUNTER, "--total-steps", 200, learner=Idle)[-1]["learner/updates"] < 0


def test_the_population_acts_as_its_modules_do():
    members = np.stack([weights_of(erl.Actor(3, 2, 6)) for _ in OBSERVATIONS])
    policy = POLICY.having(POLICY.weights)
    policy.normaliser = policy.normaliser.updated(3 * OBSERVATIONS + 1)
    plain = [policy.outputs(weights, row[None])[0] for weights, row in zip(members, OBSERVATIONS, strict=True)]
    np.testing.assert_allclose(policy.population(members)(OBSERVATIONS, np.ones(16, bool)), plain, atol=1e-3)


@pytest.mark.parametrize(
    "own", [{"actor": lambda seen, acted, width: nn.Sequential(nn.Linear(seen, 2))}, {"critic": FlatCritic}]
)
def test_a_network_of_the_wrong_shape_is_named_before_anything_is_written(tmp_path, own):
    with pytest.raises(oel_envs.InputError, match=rf"the {min(own)} must give shape \(2, 1\)"):
        train(tmp_path / "run", *COUNTER, **own)
    assert not (tmp_path / "run").exists()


# ---- Settings ----

PUBLISHED = {
    **{"learner": "ddpg", "population": 10, "actor_size": 128, "critic_branch_size": 200, "critic_size": 300},
    **{"actor_learning_rate": 5e-5, "critic_learning_rate": 5e-4, "discount": 0.99, "tau": 0.001, "max_grad_norm": 10},
    **{"buffer_size": 10**6, "batch_size": 128, "updates_per_step": 1, "exploration": 0.3, "learner_episodes": 1},
    **{"mutation": "proportional", "mutation_probability": 0.9, "mutation_fraction": 0.1, "mutation_strength": 0.1},
    **{"critic": "branched", "timeouts": "terminal", "reward_scale": 1, "champion": "fittest", "test_episodes": 5},
    **{"redistribute": "none", "normalise": False, "anneal": False, "population_share": 1, "n_step": 1},
    **{"random_episodes": 0, "learning_starts": None, "selection": True, "boldness": 1, "test_every": 10},
    **{"weight_decay": 0, "saturation_penalty": 0, "white_noise": 0, "algo": "erl", "actor": "tanh", "recency": 1},
    **{"embedding_size": 0, "rescale": False},
}


@pytest.mark.parametrize(
    ("env_id", "elites", "episodes", "sync_every", "millions"),
    [
        *[("HalfCheetah-v5", 1, 1, 10, 2), ("Swimmer-v5", 1, 1, 10, 2), ("Reacher-v5", 2, 5, 10, 2)],
        *[("Ant-v5", 3, 1, 1, 6), ("oel/HardHopper-v0", 3, 5, 1, 4), ("Walker2d-v5", 2, 3, 10, 8)],
        ("oel/HardInvertedDoublePendulum-v0", 1, 1, 10, 2),
    ],
)
def test_the_papers_preset_has_the_published_values(
    tmp_path, monkeypatch, env_id, elites, episodes, sync_every, millions
):
    monkeypatch.chdir(tmp_path)  # HalfCheetah writes a log into the working folder.
    args = resolved(preset="paper", env_id=env_id, total_steps=None)
    own = {"elites": elites, "episodes": episodes, "sync_every": sync_every, "total_steps": millions * 10**6}
    assert {name: getattr(args, name) for name in PUBLISHED | own} == PUBLISHED | own


def test_an_argument_beats_a_preset_even_if_it_is_the_default():
    args = resolved(preset="paper", sync_every=1)
    assert (args.sync_every, args.critic_size) == (1, 300)


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({}, "erl+decomposition"),
        ({"redistribute": "none"}, "erl+extras"),
        ({"algo": "erl"}, "erl"),
        ({"algo": "erl", "learner": "td3"}, "erl+extras"),
        ({"algo": "erl", "selection": False}, "erl-without-selection"),
        ({"algo": "ddpg"}, "ddpg"),
        ({"algo": "ddpg", "redistribute": "linear"}, "ddpg+decomposition"),
        ({"algo": "rl"}, "td3+decomposition"),
        ({"algo": "ea"}, "ea+extras"),
        ({"preset": "paper"}, "erl"),
        ({"preset": "paper", "algo": "ea"}, "ea"),
        ({"preset": "paper", "algo": "rl"}, "ddpg"),
        ({"preset": "paper", "algo": "erl+decomposition"}, "erl+decomposition"),
    ],
)
def test_only_a_papers_algorithm_has_its_bare_name(settings, method):
    args = resolved(**settings)
    older = args.as_json() | {"algo": args.algo.partition("+")[0], "adaptive_share": args.population_share < 1}
    assert args.method == migration.method(migration.arguments(older)) == method


@pytest.mark.parametrize("algo", ["erl", "ddpg"])
def test_a_papers_algorithm_learns_from_the_environments_own_rewards(tmp_path, algo):
    rows = train(tmp_path, "--env-id", "Quirky-v0", "--algo", algo, "--total-steps", 200)
    assert rows[-1]["learner/updates"] > 0 and not any(name.startswith("rewards/") for row in rows for name in row)


CHANGES = {
    **{"learner_episodes": 1, "random_episodes": 0, "learning_starts": 120, "max_episode_steps": 3, "n_step": 1},
    **{"population": 5, "elites": 2, "episodes": 2, "sync_every": 0, "policy_frequency": 3, "batch_size": 5},
    **{"mutation_probability": 0.2, "mutation_fraction": 0.9, "mutation_strength": 0.9, "buffer_size": 20},
    **{"actor_size": 5, "critic_branch_size": 5, "critic_size": 5, "actor_learning_rate": 0.1, "tau": 0.5},
    **{"critic_learning_rate": 0.1, "max_grad_norm": 0.001, "discount": 0.5, "policy_noise": 1, "noise_clip": 0.01},
    **{"updates_per_step": 1, "exploration": 1, "reward_scale": 9, "test_episodes": 2, "test_every": 99},
    **{"target_score": -99, "total_episodes": 2, "timeouts": "terminal", "critic": "branched", "champion": "fittest"},
    **{"mutation": "proportional", "learner": "ddpg", "redistribute": "none", "actor": "tanh", "recency": 1},
    **{"weight_decay": 9, "saturation_penalty": 9, "white_noise": 2, "actor_learning_starts": 99, "boldness": 1},
    **dict.fromkeys(["normalise", "selection", "anneal", "rescale"], False),
    **{"population_share": 1, "lead": 99, "embedding_size": 3, "pessimism": 1},
}


@pytest.mark.parametrize(
    ("flags", "other", "off"),
    [
        ("--algo erl+decomposition --lead 0 --redistribute linear --random-episodes 2", {}, ""),
        (
            "--algo ea --mutation proportional",
            {"mutation": "safe"},
            "anneal random_episodes redistribute rescale sync_every",
        ),
        (
            "--algo rl --learner ddpg --redistribute linear --random-episodes 2",
            {"learner": "td3"},
            "selection sync_every",
        ),
    ],
)
def test_every_flag_works_or_is_refused(flags, other, off):
    def words(name, value):
        return f"--no-{name.replace('_', '-')}" if value is False else f"--{name.replace('_', '-')} {value}"

    assert CHANGES.keys() == own_fields(erl) - {"algo"}
    small = "--env-id Quirky-v0 --total-steps 300 --test-every 1"
    small += " --batch-size 8 --reward-scale 99" * ("ea" not in flags.split())  # --rescale needs large penalties.
    changes = {name: words(name, value) for name, value in (CHANGES | other).items()}
    silent = misleading_flags(erl, tiny(*small.split(), *flags.split()), changes)
    assert silent == dict.fromkeys(off.split(), "does nothing, in silence")  # To turn off what is off is no error.


# ---- Bad input, and old runs ----


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env-id", "CartPole-v1"], "continuous"),
        ([*COUNTER, "--env-kwargs", '{"high": "inf"}'], "unbounded"),
        (["--env-id", "Nowhere-v0"], "Nowhere"),
        ([*COUNTER, "--elites", "11"], "--elites"),
        ([*COUNTER, "--tau", "nan"], "--tau"),
        ([*COUNTER, "--population", "10000", "--actor-size", "1000"], "--population"),
        *(
            ([*COUNTER, flag, 10**10], flag)
            for flag in ("--population", "--episodes", "--test-episodes", "--batch-size")
        ),
        *(([*COUNTER, flag, 10**10], flag) for flag in ("--updates-per-step", "--n-step", "--buffer-size")),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "train", "erl", "--run-dir", tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("env_id", "fault", "cause"),
    [
        (COUNTER[1], '{"nan_after": 400}', "a reward was NaN"),
        ("Quirky-v0", '{"spike": "inf"}', "an observation was infinite"),
    ],
)
def test_a_number_that_is_not_finite_stops_the_run_and_leaves_its_checkpoint(tmp_path, capsys, env_id, fault, cause):
    flags = tiny("--env-id", env_id, "--env-kwargs", fault, "--checkpoint-seconds", 0, "--total-steps", 9999)
    said = refusal(capsys, "train", "erl", "--run-dir", tmp_path, *flags)
    assert re.search(rf"{cause} at step \d of an episode of {env_id}, which began after step \d+ of the run", said)
    checkpoint = contents_of(tmp_path)["checkpoint.safetensors"]
    assert np.isfinite(oel_envs.load_policy(tmp_path).network.weights).all()
    again = ["--resume", "--workers", "1", "--no-progress"]
    assert refusal(capsys, "train", "erl", "--run-dir", tmp_path, *again) == said
    assert contents_of(tmp_path)["checkpoint.safetensors"] == checkpoint


@pytest.mark.parametrize("fault", ['{"pay": 0}', '{"spike": 1e30}', '{"pay": 1e30}'])
def test_it_trains_on_through_equal_returns_and_huge_numbers(tmp_path, fault):
    rows = train(tmp_path, "--env-id", "Quirky-v0", "--env-kwargs", fault, "--total-steps", "400")
    assert rows[-1]["learner/updates"] > 50 and np.isfinite(oel_envs.load_policy(tmp_path).act(np.float32([0.5]))).all()


@pytest.mark.parametrize(
    ("folder", "method", "share"),
    [
        ("erl-v1", "erl", 1),
        ("f77225f/erl", "erl+decomposition", 0.25),
        ("f77225f/erl-ddpg", "ddpg+decomposition", 0.25),
    ],
)
def test_a_released_run_goes_on_from_the_agents_that_it_saved(tmp_path, folder, method, share):
    def actions(name):
        policy = oel_envs.load_policy(run_dir, name)
        seen = np.random.default_rng(0).normal(size=(16, *policy.observation_space.shape))
        return policy.batch(16, np.random.default_rng(0)).act(seen)

    run_dir = shutil.copytree(ROOT / "tests/released" / folder, tmp_path / "run")
    old, before = {name: actions(name) for name in ("champion", "learner")}, metrics_of(run_dir)
    (run_dir / "policy.safetensors").unlink()
    resume = ["train", "erl", "--run-dir", str(run_dir), "--resume", "--workers", "1", "--no-progress"]
    main(resume)  # Its budget is spent, so this only saves its agents anew.
    for name, acted in old.items():
        np.testing.assert_allclose(actions(name), acted, atol=1e-3)
    main([*resume, "--total-steps", "700"])
    config, rows = read_config(run_dir), metrics_of(run_dir)
    assert (config["method"], config["args"]["population_share"]) == (method, share)
    assert rows[: len(before)] == before and rows[-1]["learner/updates"] > before[-1]["learner/updates"]


def test_safe_mutations_that_nothing_selects_do_not_overflow():
    policy, rng = oel_envs.load_policy("pretrained:hard-pendulum").network, np.random.default_rng(0)
    member, seen = policy.weights.copy(), rng.normal(size=(64, policy.features.size)).astype(np.float32)
    for _ in range(300):
        policy.perturb(member, 100.0, seen, rng)
    assert np.abs(member).max() == pytest.approx(1000) and np.isfinite(policy.outputs(member, seen)).all()
