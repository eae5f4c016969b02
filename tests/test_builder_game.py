import copy
import pickle
import re

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from helpers import FORWARD, LEFT, assert_same, plan
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test, state_test

from oel_envs import GridSpace, InputError, paired_v0
from oel_envs.levels import World, register


class Vote(World):
    """A team on a grid, whose members each win by choosing the last action."""

    state_type = np.dtype([("cells", "u1", (4, 4))])

    def __init__(self, voters=2, **kwargs):
        super().__init__(GridSpace("vote", 4, 4, {"#": (0, 1), "A": (1, 1)}), max_steps=3, compiled=False, **kwargs)
        self.set_team(voters, gym.spaces.Dict(choice=gym.spaces.Discrete(2)), gym.spaces.Discrete(3))

    def load(self, level, state, rng):
        state.cells = level.cells

    @staticmethod
    def rule(state, actions, agents):
        agents.rewards[:] = agents.terminated[:] = agents.successes[:] = actions == 2

    @staticmethod
    def see(state, out):
        pass


register("Vote-v0", Vote)

SMALL = {"size": 3, "n_walls": 1, "max_steps": 10}
BUILD = [8, 0, 4]  # Goal, agent, wall.
VARIANTS = [
    {},
    {"flat": True, **SMALL},
    {"builder": "relaxed", "size": 3, "n_walls": 8, "max_steps": 10},
    {"builder": "relaxed", "flat": True, "regret": "watts", "size": 3, "n_walls": 8, "max_steps": 10},
    {"env_id": "oel/Walker-v0", "max_steps": 10, "episodes": 1},
    {"env_id": "oel/WalkerCppn-v0", "max_steps": 10, "episodes": 1, "flat": True},
    {"env_id": "slider:Slider-v0"},
    {"env_id": "slider:Slider-v0", "flat": True},
    {"env_id": "worlds:Walk-v0", "flat": True},
    {"env_id": "worlds:Race-v0"},
    {"env_id": "worlds:Race-v0", "flat": True},
    {"env_id": "Vote-v0", "builder": "relaxed"},
    {"env_id": "Vote-v0", "flat": True},
    {"env_id": "Vote-v0", "flat": True, "voters": 64},
]


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")  # Its advice on names, dicts and all-zero observations.
@pytest.mark.filterwarnings("ignore:.*unknown option 'options'")
@pytest.mark.parametrize("kwargs", VARIANTS, ids=str)
def test_pettingzoos_own_tests_pass(kwargs):
    api_test(pettingzoo.make("aec", "oel/Paired-v0", **kwargs), num_cycles=1200)
    parallel_api_test(pettingzoo.make("parallel", "oel/Paired-v0", **kwargs), num_cycles=1200)
    state_test(paired_v0.env(**kwargs), paired_v0.parallel_env(**kwargs))
    seed_test(lambda: paired_v0.env(**kwargs))
    parallel_seed_test(lambda: paired_v0.parallel_env(**kwargs))


@pytest.mark.parametrize(
    "env_id",
    [
        *(name for name in gym.registry if re.match("oel/(Sokoban|Navigation(Team)?)-", name)),
        "worlds:Walk-v0",
        "Vote-v0",
    ],
)
def test_a_world_is_built_played_and_drawn(env_id):
    game = paired_v0.parallel_env(env_id, episodes=1, render_mode="rgb_array")
    game.reset(seed=0)
    shapes = {game.render().shape}
    while game.level is None:
        game.step({"builder": game.action_space("builder").sample()})
    observations, *_, infos = game.step({agent: game.action_space(agent).sample() for agent in game.agents})
    assert all(observations[agent] in game.observation_space(agent) for agent in observations)
    assert infos["antagonist"]["level_id"] == game.level.id
    assert game.state() in game.state_space and shapes == {game.render().shape}


def test_a_student_acts_for_its_whole_team_and_earns_its_mean():
    game = paired_v0.parallel_env("Vote-v0", episodes=1, voters=4)
    game.reset(seed=0)
    paid = []
    while game.agents:
        paid.append(game.step({"builder": 0, "protagonist": [2, 0, 0, 0], "antagonist": [2, 2, 2, 2]})[1])
    totals = {agent: sum(step[agent] for step in paid) for agent in paid[0]}
    assert totals == {"builder": 0.75, "protagonist": 0.25, "antagonist": 1}


def scripts(level):
    """The protagonist wins twice, the second time two steps late. The antagonist times out, then wins."""
    route = plan(level)
    return {"protagonist": [*route, LEFT, 1 - LEFT, *route], "antagonist": [LEFT] * 10 + route}, len(route)


def play_in_parallel(**kwargs):
    game = paired_v0.parallel_env(episodes=2, **SMALL, **kwargs)
    game.reset(seed=0)
    steps = [game.step({"builder": action}) for action in BUILD]
    moves, length = scripts(game.level)
    while game.agents:
        steps.append(game.step({agent: script.pop(0) for agent, script in moves.items() if script}))
    return steps, 1 - 0.09 * length


@pytest.mark.parametrize(
    ("regret", "expected"),
    [
        ("paired", lambda best: 0.09),
        ("flexible", lambda best: 0.09),
        ("minimax", lambda best: 0.09 - best),
        (lambda protagonist, antagonist: protagonist[1] + 10 * antagonist[0], lambda best: best - 0.18),
    ],
)
def test_the_builder_is_paid_once_at_the_end_and_students_get_the_levels_reward(regret, expected):
    steps, best = play_in_parallel(regret=regret)
    rewards = {agent: [step[1][agent] for step in steps] for agent in steps[0][1]}
    assert rewards["builder"] == pytest.approx([0] * (len(steps) - 1) + [expected(best)])
    assert (sum(rewards["protagonist"]), sum(rewards["antagonist"])) == pytest.approx((2 * best - 0.18, best))


def test_flexible_regret_lets_the_better_student_be_the_antagonist():
    from oel_envs.game.rules import REGRETS

    assert (REGRETS["paired"]([1, 0.5], [0.25, 0.75]), REGRETS["flexible"]([1, 0.5], [0.25, 0.75])) == (0, 0.5)


def test_watts_pays_everyone_the_regret_and_nothing_else():
    steps, best = play_in_parallel(regret="watts")
    regret = best / 2 - (best - 0.09)
    assert not any(reward for step in steps[:-1] for reward in step[1].values())
    assert steps[-1][1] == pytest.approx({"builder": regret, "antagonist": regret, "protagonist": -regret})


def test_waiting_agents_see_zeros_and_info_tells_how_each_episode_ended():
    steps, _ = play_in_parallel()
    for observations, _, terminated, truncated, infos in steps[:-1]:
        assert not any(terminated.values()) and not any(truncated.values())
        for agent, info in infos.items():
            assert any(np.any(part) for part in observations[agent].values()) == info["active"]
    endings = [step[4]["antagonist"] for step in steps if step[4]["antagonist"]["episode_over"]]
    assert [(info["terminated"], info["truncated"]) for info in endings] == [(False, True), (True, False)]
    first_view = steps[len(BUILD) - 1][0]["antagonist"]
    assert endings[0]["final_obs"]["direction"] == (first_view["direction"] + 2) % 4
    assert all(steps[-1][2].values())


def test_info_is_a_plain_dict_that_lists_all_its_entries():
    info = play_in_parallel()[0][-1][4]["antagonist"]
    assert type(info) is dict and {"level_id", "final_obs", "episode_return", "active"} <= set(info.keys())


def test_a_students_last_time_out_sets_only_truncated_and_shows_its_last_observation():
    game = paired_v0.parallel_env(episodes=1, **SMALL)
    game.reset(seed=0)
    for action in BUILD + [LEFT] * 10:
        observations, _, terminated, truncated, infos = game.step(dict.fromkeys(game.agents, action))
    assert not game.agents and terminated["builder"]
    assert truncated["protagonist"] and not terminated["protagonist"]
    assert_same(observations["protagonist"], infos["protagonist"]["final_obs"])


def test_in_turns_the_builder_reads_its_regret_once_and_students_read_every_ending():
    game = paired_v0.env(episodes=2, **SMALL)
    game.reset(seed=0)
    moves, read = {"builder": list(BUILD)}, {agent: [] for agent in game.agents}
    for agent in game.agent_iter():
        _, reward, terminated, truncated, info = game.last()
        read[agent].append((reward, info.get("episode_over")))
        if agent not in moves:
            moves |= scripts(game.unwrapped.level)[0]
        game.step(None if terminated or truncated else moves[agent].pop(0))
    assert [reward for reward, _ in read["builder"]] == pytest.approx([0, 0, 0, 0.09])
    assert [sum(over for _, over in read[student]) for student in ("protagonist", "antagonist")] == [2, 2]


def test_a_blank_level_ends_the_game_with_nothing_for_anyone():
    game = paired_v0.parallel_env(builder="relaxed", regret=lambda *_: 5, **SMALL)
    game.reset()
    for _ in BUILD:
        _, rewards, terminated, *_ = game.step({"builder": [0, 0, 0]})
    assert game.level is None and not game.agents and all(terminated.values()) and not any(rewards.values())


def test_a_bad_or_missing_action_moves_nobody():
    games = [paired_v0.parallel_env(render_mode="rgb_array", **SMALL) for _ in range(2)]
    for game in games:
        game.reset(seed=0)
        for action in BUILD:
            game.step({"builder": action, "protagonist": "ignored"})
    for actions in ({"protagonist": LEFT}, {"protagonist": LEFT, "antagonist": 3}):
        with pytest.raises(InputError, match="antagonist"):
            games[0].step(actions)
    assert_same(*(game.step({"protagonist": FORWARD, "antagonist": FORWARD}) for game in games))
    assert_same(*(game.render() for game in games))


@pytest.mark.parametrize("kwargs", [{"builder": "x"}, {"regret": "x"}, {"episodes": 0}, {"sise": 3}, {"level": None}])
def test_a_bad_argument_is_named(kwargs):
    with pytest.raises(InputError, match=next(iter(kwargs))):
        paired_v0.env(**kwargs)


def test_supersuit_vectorises_the_flat_game_for_stable_baselines():
    import supersuit
    from stable_baselines3 import PPO

    game = supersuit.pettingzoo_env_to_vec_env_v1(paired_v0.parallel_env(flat=True, episodes=1, **SMALL))
    envs = supersuit.concat_vec_envs_v1(game, 2, base_class="stable_baselines3")
    model = PPO("MlpPolicy", envs, n_steps=32, batch_size=32, n_epochs=1).learn(192)
    assert envs.num_envs == 6 and model.rollout_buffer.episode_starts.sum() >= 2 * 6


def test_a_student_that_timed_out_early_is_truncated_with_its_last_observation():
    parallel, in_turns = paired_v0.parallel_env(episodes=1, **SMALL), paired_v0.env(episodes=1, **SMALL)
    parallel.reset(seed=0), in_turns.reset(seed=0)
    for action in BUILD + [LEFT] * 10:
        observations = parallel.step(dict.fromkeys(parallel.agents, action))[0]
    for action in BUILD + [LEFT] * 20:  # In turns, the protagonist times out one move before the game ends.
        in_turns.step(action)
    for agent in in_turns.agent_iter():
        observation, _, _, truncated, info = in_turns.last()
        assert truncated == (agent != "builder")
        if truncated:
            assert observation["image"].any()
            assert_same([observation, info["final_obs"]], [observations[agent]] * 2)
        in_turns.step(None)


def test_a_truncated_student_that_waited_for_the_other_sees_its_last_observation():
    game = paired_v0.parallel_env(episodes=2, **SMALL)
    game.reset(seed=0)
    for action in BUILD:
        game.step({"builder": action})
    moves = {"protagonist": plan(game.level) + [LEFT] * 10, "antagonist": [LEFT] * 20}
    steps = [game.step({agent: script.pop(0) for agent, script in moves.items() if script}) for _ in range(20)]
    (time_out,) = [step[4]["protagonist"] for step in steps if step[4]["protagonist"]["truncated"]]
    observations, _, _, truncated, infos = steps[-1]
    assert truncated["protagonist"] and not steps[-2][0]["protagonist"]["image"].any()
    assert_same([observations["protagonist"], infos["protagonist"]["final_obs"]], [time_out["final_obs"]] * 2)


@pytest.mark.parametrize("kwargs", [VARIANTS[1], VARIANTS[4]], ids=str)
def test_state_and_frames_keep_their_shapes_and_looking_changes_nothing(kwargs):
    watched, unwatched = (
        paired_v0.parallel_env(render_mode="rgb_array", **kwargs | {"max_steps": 2}) for _ in range(2)
    )
    watched.reset(seed=0), unwatched.reset(seed=0)
    states, shapes = [], set()
    while watched.agents:
        states.append(watched.state())
        shapes.add(watched.render().shape)
        actions = {agent: watched.action_space(agent).sample() for agent in watched.agents}
        assert_same(watched.step(actions), unwatched.step(actions))
    assert all(state in watched.state_space for state in states) and shapes == {unwatched.render().shape}
    assert len({state.tobytes() for state in states}) == len(states)


def test_the_state_ends_with_each_students_progress():
    game = paired_v0.parallel_env(episodes=2, **SMALL)
    game.reset(seed=0)
    for action in BUILD:
        game.step({"builder": action})
    route = plan(game.level)
    for action in route:
        game.step({"protagonist": action, "antagonist": LEFT})
    won = 1 - 0.09 * len(route)
    assert game.state()[-12:] == pytest.approx([1, 0.5, 0, 0, won, won, 1, 0, len(route) / 10, 0, 0, 0])


@pytest.mark.parametrize("make", [paired_v0.env, paired_v0.parallel_env])
def test_a_game_in_play_copies_and_pickles(make):
    game = make(**SMALL)
    game.reset(seed=0)
    games = [game, copy.deepcopy(game), pickle.loads(pickle.dumps(game))]
    for one in games:
        for action in [*BUILD, FORWARD]:
            one.step(action if make is paired_v0.env else dict.fromkeys(one.agents, action))
    assert_same([one.state() for one in games[1:]], [game.state()] * 2)


def test_settings_of_a_game_work_or_say_that_they_do_not():
    game, seeded = paired_v0.parallel_env(**SMALL), paired_v0.parallel_env(**SMALL)
    game.np_random = np.random.default_rng(5)
    assert_same(game.reset(), seeded.reset(seed=5))
    assert (game.np_random_seed, seeded.np_random_seed) == (-1, 5)
    with pytest.warns(UserWarning, match="option 'level'"):
        game.reset(options={"level": None})
    for name in ("max_steps", "episodes", "regret", "size", "level", "level_space"):
        with pytest.raises(AttributeError, match=name):
            setattr(game, name, 2)


def test_supersuit_skips_frames_of_the_parallel_game():
    import supersuit

    game = supersuit.frame_skip_v0(paired_v0.parallel_env(flat=True, episodes=1, **SMALL), 2)
    game.reset(seed=0)
    for _ in range(7):  # Three moves of the builder, and ten turns on the spot.
        truncated = game.step(dict.fromkeys(game.agents, LEFT))[3]
    assert truncated["protagonist"] and not game.agents
