"""`oel/Wrapped-v0`, held against the environments that it wraps."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import assert_same

import oel_envs
from oel_envs import InputError, LevelError, ParameterSpace

pytestmark = pytest.mark.filterwarnings("ignore:.*trial episodes of Dial")

LANDER = {
    "base": "LunarLander-v3",
    "base_kwargs": {"enable_wind": True},
    "ranges": {"gravity": (-11.9, -2), "wind_power": (0, 20)},
}
CARTPOLE = {"base": "CartPole-v1", "ranges": {"length": (0.3, 1), "masscart": (0.5, 2)}}
HOPPER = {"base": "Hopper-v5", "ranges": {"mass": (0.5, 2), "mass.torso": (1, 3), "gravity": (0.5, 1)}}
DOOR_KEY = {"base": "MiniGrid-DoorKey-5x5-v0"}


class Dial(gym.Env):
    """Pays 1 for each step, gives up by itself after `patience` steps, and may give a verdict."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, patience=3, width=1, bound=1.0, verdict=None):
        self.patience, self.width, self.verdict, self.fuel = patience, width, verdict, 1.0
        numbers = gym.spaces.Box(-bound, bound, (width,))
        self.observation_space = gym.spaces.Tuple([gym.spaces.Text(5), numbers]) if verdict is False else numbers

    @property
    def fixed(self):
        return 1.0

    def reset(self, *, seed=None, options=None):
        self.count, self.fuel = 0, min(self.fuel, 1.0)
        return self.observe(), {"own": 0}

    def step(self, action):
        self.count += 1
        info = {"own": self.count} | ({} if self.verdict is None else {"is_success": self.verdict})
        return self.observe(), 1.0, False, self.count >= self.patience, info

    def observe(self):
        numbers = np.zeros(self.width, np.float32)
        return ("text", numbers) if self.verdict is False else numbers


class Errand(gym.Env):
    """Shows its seed's parity, and may have any of the faults that make a level lie."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, fault="", seed=None):
        self.fault, self.episodes, self.made_with = fault, 0, seed
        self.radius, self.rare = 1.0, 0.0
        self.area = self.radius**2 + (np.random.default_rng().random() if fault == "drawn when made" else 0)
        order = gym.spaces.Sequence(self.action_space) if fault == "sequence" else gym.spaces.Text(12)
        self.observation_space = gym.spaces.Dict(number=gym.spaces.Box(-np.inf, np.inf, (1,), np.float64), order=order)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes, self.order = self.episodes + 1, "go right" if seed == 77 else "go left"
        self.max_steps, self.count = 9 if seed == 78 else 5, 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), self.rare if self.count > 99 else 0.0, False, self.count >= self.max_steps, {}

    def observe(self):
        number = self.area + self.np_random.random() + self.episodes * (self.fault == "remembers")
        return {
            "number": np.array([number + np.random.default_rng().random() * (self.fault == "unseeded")]),
            "order": self.order,
        }


gym.register("Dial-v0", Dial, reward_threshold=3)
gym.register("Errand-v0", Errand)
PICTURES = ["GrayscaleObservation", {"name": "gymnasium.wrappers:FrameStackObservation", "kwargs": {"stack_size": 2}}]


def wrapped(**kwargs):
    return gym.make("oel/Wrapped-v0", **kwargs)


def play(env, steps=40):
    env.action_space.seed(0)
    seen = []
    while len(seen) < steps and not (seen and any(seen[-1][2:])):
        seen.append(env.step(env.action_space.sample())[:4])
    return seen


def episode(env, seed, steps=40, **options):
    return env.reset(seed=seed, options=options or None)[0], play(env, steps)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("kwargs", [LANDER, CARTPOLE, HOPPER, DOOR_KEY], ids=lambda kwargs: kwargs["base"])
def test_both_checkers_pass_and_a_copy_goes_on_from_where_the_original_stands(kwargs):
    env = wrapped(**kwargs)
    oel_envs.check_level_env(env)
    check_env(env.unwrapped, skip_render_check=True)
    episode(env, 1, steps=3)
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = play(env), episode(env, None)
    for duplicate in copies:
        assert_same((play(duplicate), episode(duplicate, None)), expected)


def test_a_level_plays_as_the_base_does_when_made_with_its_numbers():
    env, level = wrapped(**LANDER), {"gravity": -5, "wind_power": 3.5}
    episode(env, 0)
    expected = episode(gym.make("LunarLander-v3", enable_wind=True, **level), 4, 1000)
    assert_same(episode(env, 4, 1000, level=level), expected)
    assert env.unwrapped.base.gravity == -5 and (env.unwrapped.max_steps, env.unwrapped.solved_return) == (1000, 200)
    assert not np.array_equal(env.reset()[0], env.reset()[0])


def test_a_box2d_world_that_the_base_reuses_does_not_carry_over():
    used = wrapped(base="BipedalWalker-v3")
    episode(used, 0, 60)
    assert_same(episode(used, 0, 150, level={"seed": 3}), episode(gym.make("BipedalWalker-v3"), 3, 150))


def test_with_no_ranges_a_level_is_the_seed_and_text_is_left_out():
    env, base = wrapped(**DOOR_KEY, level={"seed": 7}), gym.make(DOOR_KEY["base"])
    expected = base.reset(seed=7)[0]
    del expected["mission"]
    for seed in (1, None):
        assert_same(env.reset(seed=seed)[0], expected)
    assert set(env.observation_space) == {"image", "direction"} and env.unwrapped.max_steps == 250
    space = env.unwrapped.level_space
    assert len({space.mutate(space.simplest()) for _ in range(20)}) == 20


def test_cartpoles_derived_values_follow_its_attributes():
    env = wrapped(**CARTPOLE, level={"length": 1, "masscart": 2})
    base = env.unwrapped.base
    assert (base.length, base.total_mass, base.polemass_length) == pytest.approx((1, 2.1, 0.1))


def test_an_attribute_holds_even_if_the_reset_overwrites_it():
    env = wrapped(base="Dial-v0", ranges={"fuel": (0, 9)}, max_steps=5, level={"fuel": 4.5})
    env.reset()
    assert env.unwrapped.base.fuel == 4.5


@pytest.mark.parametrize(
    "kwargs",
    [
        HOPPER | {"solved_return": 5},
        {"base": "Ant-v5", "ranges": {"friction": (0.2, 2), "gear": (0.5, 1), "damping": (1, 3)}},
        {"base": "Humanoid-v5", "ranges": {"mass.torso": (1, 3)}},
        {"base": "Reacher-v5"},
    ],
    ids=lambda kwargs: kwargs["base"],
)
def test_the_mujoco_batch_and_its_pickle_play_what_single_environments_play(kwargs):
    pytest.importorskip("mujoco.batch")
    kwargs = kwargs | {"max_steps": 12}
    ours, theirs = oel_envs.make_vec("oel/Wrapped-v0", 3, **kwargs), gym.make_vec("oel/Wrapped-v0", 3, **kwargs)
    assert not isinstance(ours, gym.vector.SyncVectorEnv)
    assert_same(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])
    theirs.action_space.seed(0)
    for step in range(30):
        ours, actions = pickle.loads(pickle.dumps(ours)) if step == 5 else ours, theirs.action_space.sample()
        (*found, info), (*wanted, wanted_info) = ours.step(actions), theirs.step(actions)
        for one, other in zip(found, wanted, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-9)
        assert info["is_success"].tolist() == list(wanted_info.get("is_success", [False] * 3))
        assert ours.levels == theirs.get_attr("level")


@pytest.mark.parametrize(
    "kwargs",
    [CARTPOLE, {"base": "Hopper-v5", "ranges": {"healthy_reward": (0.5, 2)}}, HOPPER | {"max_episode_steps": 3}],
)
def test_what_the_mujoco_batch_cannot_play_is_stepped_in_turn(kwargs):
    assert isinstance(oel_envs.make_vec("oel/Wrapped-v0", 2, **kwargs), gym.vector.SyncVectorEnv)


def test_mujoco_factors_multiply_the_models_own_values_and_do_not_pile_up():
    level = {"mass": 2, "mass.torso": 1.5, "friction.foot": 0.5, "damping": 3, "gear.leg_joint": 0.5, "gravity": 0.5}
    env, plain = wrapped(base="Hopper-v5", ranges=dict.fromkeys(level, (0.5, 3))), gym.make("Hopper-v5")
    episode(env, 0), episode(env, 0, level=level)
    ours, own = env.unwrapped.base.model, plain.unwrapped.model
    assert ours.body_mass == pytest.approx(own.body_mass * [1, 3, 2, 2, 2])
    assert ours.body_subtreemass[0] == pytest.approx(ours.body_mass.sum())
    assert ours.geom_friction[:, 0] == pytest.approx(own.geom_friction[:, 0] * [1, 1, 1, 1, 0.5])
    assert ours.dof_damping == pytest.approx(own.dof_damping * 3)
    assert ours.actuator_gear[:, 0] == pytest.approx(own.actuator_gear[:, 0] * [1, 0.5, 1])
    assert ours.opt.gravity == pytest.approx(own.opt.gravity / 2)
    assert_same(episode(env, 2, level=env.unwrapped.level_space.simplest()), episode(plain, 2))


def test_curricula_start_from_the_default_setting_or_the_nearest_one():
    space = wrapped(**LANDER).unwrapped.level_space
    assert dict(space.simplest().values) == {"gravity": -10, "wind_power": 15} and not space.integers
    assert space.suite("test")["default"] == space.simplest()
    assert space.suite("test")["ends/gravity=-2"]["gravity"] == -2
    assert not set(space.suite("test").values()) & set(space.suite("validation").values())
    space = wrapped(base="LunarLander-v3", ranges={"gravity": (-6, -2)}).unwrapped.level_space
    assert space.simplest()["gravity"] == -6 and "default" not in space.suite("test")
    with pytest.raises(LevelError, match="gravity must be a number from -6"):
        space.coerce({"gravity": -10})


def test_whole_arguments_stay_whole_and_the_spaces_and_limit_cover_every_level():
    env = wrapped(**DOOR_KEY, ranges={"size": (5, 7)})
    assert {(env.reset(seed=seed), env.unwrapped.base.width)[1] for seed in range(12)} == {5, 6, 7}
    assert env.unwrapped.max_steps == 490
    assert wrapped(base="Dial-v0", ranges={"bound": (1, 4)}, max_steps=5).observation_space.high == [4]


@pytest.mark.parametrize(
    ("kwargs", "successes"),
    [
        ({}, [False, False, True]),
        ({"solved_return": 4}, [False, False, False]),
        ({"solved_return": -1, "max_steps": 2}, [False, True]),
        ({"base_kwargs": {"verdict": False}}, [False, False, False]),
        ({"base_kwargs": {"verdict": True}, "solved_return": 9}, [True, True, True]),
    ],
)
def test_the_bases_verdict_or_else_the_return_decides_success(kwargs, successes):
    env = wrapped(**{"base": "Dial-v0", "max_steps": 10} | kwargs)
    observation, info = env.reset()
    assert observation in env.observation_space and info["own"] == 0
    steps = [env.step(0) for _ in successes]
    assert [step[4]["is_success"] for step in steps] == successes
    assert [step[3] for step in steps] == [False] * (len(steps) - 1) + [True]
    assert steps[-1][4]["own"] == len(steps)


def test_it_tells_whether_anything_can_succeed():
    assert wrapped(base="CartPole-v1").unwrapped.tells_success
    assert wrapped(base="oel/Maze-v0").unwrapped.tells_success
    assert not wrapped(base="Pendulum-v1").unwrapped.tells_success


def test_max_steps_may_exceed_the_registered_limit():
    env = wrapped(base="Pendulum-v1", max_steps=210)
    assert len(episode(env, 0, 300)[1]) == 210
    env.unwrapped.max_steps = 220
    assert len(episode(env, 0, 300)[1]) == 220


def test_a_registered_wrapper_sees_the_time_limit():
    env = wrapped(base="oel/HardSwimmer-v0", max_steps=3)
    for limit in (3, 5):
        env.unwrapped.max_steps = limit
        assert [step[1] != 0 for step in episode(env, 0)[1]] == [False] * (limit - 1) + [True]


def test_frames_are_the_bases():
    env, base = wrapped(base="CartPole-v1", render_mode="rgb_array"), gym.make("CartPole-v1", render_mode="rgb_array")
    env.reset(options={"level": {"seed": 2}}), base.reset(seed=2)
    assert np.array_equal(env.render(), base.render()) and env.metadata["render_fps"] == 50
    late = wrapped(base="CartPole-v1", level={"seed": 2}).unwrapped
    late.reset(), late.step(1), late.step(1), base.step(1), base.step(1)
    late.render_mode = "rgb_array"
    assert np.array_equal(late.render(), base.render())


@pytest.mark.parametrize("base", ["BabyAI-GoToRedBall-v0", "BabyAI-PutNextLocal-v0", "BabyAI-MiniBossLevel-v0"])
def test_babyai_keeps_the_time_limit_that_it_sets_at_each_reset(base):
    env = wrapped(base=base)
    longest = env.unwrapped.max_steps
    for seed in range(3):
        env.reset(options={"level": {"seed": seed}})
        steps = 1
        while not any(env.step(6)[2:4]):
            steps += 1
        assert steps == env.unwrapped.base.unwrapped.max_steps <= longest


def test_a_longer_limit_than_any_in_the_trials_is_followed():
    assert len(episode(wrapped(base="Errand-v0"), 0, level={"seed": 78})[1]) == 9
    assert len(episode(wrapped(base="Errand-v0", max_steps=7), 0, level={"seed": 78})[1]) == 7


@pytest.mark.parametrize("base", ["MiniGrid-Fetch-5x5-N2-v0", "BabyAI-GoToLocal-v0"])
def test_each_mission_has_numbers_of_its_own(base):
    env, pairs = wrapped(base=base), set()
    for seed in range(60):
        observation, _ = env.reset(seed=seed)
        assert observation in env.observation_space
        pairs.add((env.unwrapped.base.unwrapped.mission, observation["mission"].tobytes()))
    assert len(pairs) == len(dict(pairs)) == len({numbers for _, numbers in pairs}) > 10


def test_no_two_words_of_minigrid_or_babyai_have_the_same_numbers():
    from minigrid.wrappers import DictObservationSpaceWrapper

    from oel_envs.wrapped.observations import Reader

    words = {
        *DictObservationSpaceWrapper.get_minigrid_words(),
        *["next", "in", "front", "behind", "on", "your", "left", "right", "after"],
    }
    read = Reader(gym.spaces.Text(9), keeps_text=True)
    assert len({read(word).tobytes() for word in words | {""}}) == len(words) + 1


def test_text_that_was_taken_for_constant_is_not_dropped_in_silence():
    with pytest.raises(InputError, match=r"now it is .*go right.* text=True"):
        wrapped(base="Errand-v0").reset(options={"level": {"seed": 77}})
    for text in (False, True):
        assert ("order" in wrapped(base="Errand-v0", text=text).reset(options={"level": {"seed": 77}})[0]) == text


def test_without_trials_nothing_is_added_or_refused():
    assert set(wrapped(base="MiniGrid-Fetch-5x5-N2-v0", trials=False).observation_space) == {"image", "direction"}
    wrapped(**LANDER | {"base_kwargs": {}}, trials=False).reset()
    wrapped(base="FrozenLake-v1", base_kwargs={"map_name": None}, trials=False).reset()


@pytest.mark.parametrize(
    ("kwargs", "name"),
    [({"base": "Errand-v0", "ranges": {"rare": (0, 1)}}, "rare"), ({"base": "CliffWalking-v1"}, "seed")],
)
def test_a_range_that_only_seems_to_do_nothing_gets_a_warning(kwargs, name):
    with pytest.warns(UserWarning, match=f"{name} changed nothing"):
        wrapped(**kwargs, max_steps=5)


@pytest.mark.parametrize("kwargs", [LANDER, CARTPOLE, HOPPER, DOOR_KEY], ids=lambda kwargs: kwargs["base"])
def test_ranges_that_work_get_no_warning(kwargs):
    with warnings.catch_warnings(record=True) as caught:
        wrapped(**kwargs)
    assert not [warning for warning in caught if "changed nothing" in str(warning.message)]


def test_a_base_that_remembers_earlier_episodes_is_made_anew():
    env = wrapped(base="Errand-v0", base_kwargs={"fault": "remembers"}, level={"seed": 3})
    assert_same(episode(env, 0), episode(env, 1))


def test_a_seed_reaches_both_the_constructor_and_the_reset():
    env = wrapped(base="Errand-v0", level={"seed": 3})
    assert_same(episode(env, 0), episode(env, 1))
    assert env.unwrapped.base.made_with == 3


@pytest.mark.parametrize("seeds", [(0, 199), (5, 5), (0, 10**9), (2**31 - 50, 2**31 + 50)])
def test_the_suites_hold_no_training_seed_and_share_none(seeds):
    ranges = {"seed": seeds, "length": (0.3, 1)}
    env = wrapped(base="CartPole-v1", ranges=ranges)
    for space in (env.unwrapped.level_space, ParameterSpace(ranges, integers=["seed"])):
        levels = [*space.suite("validation").values(), *space.suite("test").values()]
        held_out = {space.coerce(level)["seed"] for level in levels}
        assert len(held_out) >= 64 and not any(seeds[0] <= seed <= seeds[1] for seed in held_out)
        assert seeds[0] <= space.mutate(levels[0])["seed"] <= seeds[1]


def test_held_out_seeds_are_solvable_where_the_space_can_tell():
    class Lottery(ParameterSpace):
        def is_solvable(self, level):
            return level["seed"] % 3 == 0

    suite = Lottery({"seed": (0, 199)}, integers=["seed"]).suite("test")
    assert len(suite) == 32 and all(level["seed"] % 3 == 0 for level in suite.values())


def test_a_mission_is_kept_even_if_the_training_seeds_all_have_the_same():
    assert "mission" in wrapped(base="MiniGrid-Fetch-5x5-N2-v0", ranges={"seed": (3, 3)}).observation_space.spaces


@pytest.mark.parametrize("high", [4, 10, 100])
def test_the_suites_of_a_small_space_share_no_level(high):
    space = wrapped(base="Dial-v0", ranges={"patience": (1, high)}, max_steps=5, trials=False).unwrapped.level_space
    validation, test = (set(space.suite(name).values()) for name in ("validation", "test"))
    assert validation and test and not validation & test


def test_wrappers_play_as_they_do_around_the_base_after_a_trip_through_json():
    pytest.importorskip("cv2")
    resize = {"name": "ResizeObservation", "kwargs": {"shape": (32, 32)}}
    spec = wrapped(base="CarRacing-v3", wrappers=[resize, *PICTURES], level={"seed": 3}).spec
    env = gym.make(gym.envs.registration.EnvSpec.from_json(spec.to_json()))
    plain = gym.wrappers.GrayscaleObservation(gym.wrappers.ResizeObservation(gym.make("CarRacing-v3"), (32, 32)))
    assert_same(episode(env, 0, 5), episode(gym.wrappers.FrameStackObservation(plain, 2), 3, 5))
    assert env.observation_space.shape == (2, 32, 32)


def test_wrappers_see_the_time_limit_in_every_kind_of_batch():
    kwargs = {"base": "Reacher-v5", "wrappers": ["TimeAwareObservation"], "max_steps": 70}
    envs = oel_envs.make_vec("oel/Wrapped-v0", 2, **kwargs)
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[0][:, -1].tolist() == [1, 1]
    assert envs.single_observation_space.high[-1] == 70


def test_a_wrapper_that_pays_at_the_end_pays_at_the_time_limit():
    env = wrapped(base="Pendulum-v1", wrappers=["oel_envs:DelayedReward"], max_steps=3)
    assert [step[1] != 0 for step in episode(env, 0)[1]] == [False, False, True]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({}, "base must be the id"),
        ({"base": "LunarLender-v3"}, "cannot make"),
        ({**LANDER, "base_kwargs": {"wnd": 1}}, "wnd"),
        ({**LANDER, "base_kwargs": {"gravity": -3}}, "both in base_kwargs and in ranges"),
        ({**LANDER, "ranges": {"gravty": (-5, -2)}}, "'gravty' names no number .* Did you mean 'gravity'"),
        ({**LANDER, "ranges": {"step": (0, 1)}}, "names no number"),
        ({**LANDER, "ranges": {"gravity": (-2, -5)}}, "high end of gravity .* reversed"),
        ({**LANDER, "ranges": {"gravity": -2}}, r"must be \(low, high\)"),
        ({**LANDER, "ranges": ["gravity"]}, "ranges must be a dict"),
        ({**LANDER, "ranges": {"gravity": (-12, -2)}}, "refuses gravity=-12"),
        ({**LANDER, "ranges": {"gravity": (-5, 0)}}, "refuses gravity=0"),
        ({**HOPPER, "ranges": {"mass.tail": (1, 2)}}, "names no part .* torso"),
        ({**HOPPER, "ranges": {"gravity.torso": (1, 2)}}, "names no part"),
        ({**HOPPER, "ranges": {"gravity": (-11, -2)}}, "is a factor"),
        ({"base": "Dial-v0"}, "no time limit.*give max_steps"),
        ({"base": "Dial-v0", "ranges": {"width": (1, 2)}}, "changes Dial-v0's observations"),
        ({"base": "Dial-v0", "ranges": {"fixed": (1, 2)}}, "refuses fixed=1"),
        ({"base": "Dial-v0", "max_steps": 5, "render_mode": "rgb_array"}, "cannot draw"),
        ({**LANDER, "base_kwargs": {}}, "wind_power changes nothing .* unless base_kwargs has enable_wind=True"),
        ({"base": "Errand-v0", "ranges": {"radius": (1, 2)}}, "radius changes nothing .* never read"),
        ({"base": "FrozenLake-v1", "base_kwargs": {"map_name": None}}, "the seed does not fix"),
        ({"base": "Errand-v0", "base_kwargs": {"fault": "drawn when made"}}, "the seed does not fix"),
        ({"base": "Errand-v0", "base_kwargs": {"fault": "unseeded"}}, "the seed does not fix"),
        ({"base": "Errand-v0", "base_kwargs": {"fault": "sequence"}}, "no network can read Sequence"),
        ({**CARTPOLE, "ranges": {"seed": (-1, 5)}}, "seed cannot be negative"),
        ({**CARTPOLE, "text": True}, "have no text"),
        ({**CARTPOLE, "wrappers": "ClipReward"}, "must be a list"),
        ({**CARTPOLE, "wrappers": [gym.wrappers.ClipReward]}, "must be a name"),
        ({**CARTPOLE, "wrappers": [{"name": "ClipReward", "max_reward": 1}]}, "a name with kwargs"),
        ({**CARTPOLE, "wrappers": ["ClipRewart"]}, "cannot find the wrapper 'ClipRewart'"),
        ({**CARTPOLE, "wrappers": ["builtins:print"]}, "no subclass of gymnasium.Wrapper"),
        ({**CARTPOLE, "wrappers": ["builtins:str"]}, "no subclass of gymnasium.Wrapper"),
        ({**CARTPOLE, "wrappers": ["RecordVideo"]}, "writes files"),
        ({**CARTPOLE, "wrappers": ["FrameStackObservation"]}, "FrameStackObservation failed .*stack_size"),
    ],
)
def test_bad_arguments_are_refused_when_the_environment_is_made(kwargs, message):
    with pytest.raises(InputError, match=message):
        wrapped(**kwargs)
