"""`World`: three plain functions give the single environment and the compiled batch."""

import copy
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from worlds import Walk

import oel_envs
from oel_envs import InputError, paired_v0
from oel_envs.levels import World, register

PRIZE = 1.0


class Dot(World):
    """The least that a world needs. Uncompiled, it costs a test nothing."""

    state_type = np.dtype([("x", "i8"), ("cells", "u1", (6,))])

    def __init__(self, actions=None, seen=None, compiled=False, **kwargs):
        super().__init__(oel_envs.ParameterSpace(x=(0, 2), integers=["x"]), max_steps=8, compiled=compiled, **kwargs)
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.observation_space = spaces.Box(-99, 99, (1,)) if seen is None else seen
        self.loads = 0

    def load(self, level, state, rng):
        state.x, self.loads = level.x, self.loads + 1

    @staticmethod
    def rule(state, action):
        state.x += np.sum(action)
        return PRIZE, False, False

    @staticmethod
    def see(state, out):
        out[0] = state.x


def variant(**members):
    functions = {name: staticmethod(members.pop(name)) for name in ("rule", "see") if name in members}
    return type("Variant", (Dot,), members | functions)


def make(world, **kwargs):
    return gym.make(EnvSpec("Variant-v0", world), **kwargs).unwrapped


def line_of(function, offset):
    return f"test_world.py, line {inspect.getsourcelines(function)[1] + offset} "


def play(envs, steps=60):
    envs.action_space.seed(0)
    return [envs.reset(seed=3)[0], *(envs.step(envs.action_space.sample())[:4] for _ in range(steps))]


def test_a_world_passes_gymnasiums_checker():
    check_env(gym.make("Walk-v0").unwrapped, skip_render_check=True)


def test_a_world_passes_our_check():
    oel_envs.check_level_env(gym.make("Walk-v0"))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("kwargs", [{}, {"level": {"goal": 2}}, {"max_episode_steps": 5}, {"compiled": False}])
def test_the_noisy_batch_plays_as_single_environments_do(mode, kwargs):
    native = gym.make_vec("Walk-v0", 4, autoreset_mode=mode, **kwargs | {"compiled": True})
    singles = gym.make_vec("Walk-v0", 4, "sync", vector_kwargs={"autoreset_mode": mode}, **kwargs)
    assert isinstance(native, oel_envs.levels.BatchedLevelEnv)
    assert data_equivalence(play(native), play(singles), exact=True)


def test_a_batch_samples_a_grid_space_as_single_environments_do():
    def load(self, level, state, rng):
        state.x = level.find("A")[0]

    worlds = [make(variant(load=load)) for _ in range(4)]
    for world in worlds:
        world.level_space = oel_envs.GridSpace("dots", 9, 3, {"A": (1, 1)})
    singles = gym.vector.SyncVectorEnv([lambda world=world: world for world in worlds[1:]])
    assert data_equivalence(play(worlds[0].native_batch(3, "NextStep")), play(singles), exact=True)


def test_the_noise_has_the_distributions_that_it_names():
    def rule(state, action, rng):
        state.draws[:] = [rng.random(), rng.uniform(2, 4), rng.integers(3), rng.integers(-2, 0), rng.normal(1, 2)]
        return 0, False, False

    def see(state, out):
        out[:] = state.draws

    world = variant(rule=rule, see=see, state_type=np.dtype([("x", "i8"), ("draws", "f8", 5)]))
    envs = make(world, seen=spaces.Box(-99, 99, (5,)), compiled=True).native_batch(500, "Disabled")
    envs.reset(seed=0)
    draws = np.concatenate([envs.step(np.zeros(500, int))[0] for _ in range(8)])
    assert draws.mean(0) == pytest.approx([0.5, 3, 1, -1.5, 1], abs=0.1)
    assert draws.std(0) == pytest.approx([12**-0.5, 3**-0.5, (2 / 3) ** 0.5, 0.5, 2], rel=0.05)


def test_a_changed_setting_reaches_the_rule_at_once():
    env = gym.make("Walk-v0", slip=1.0, level={"goal": 9}).unwrapped
    env.reset(seed=0)
    env.slip = 0.0
    assert [env.step(1)[0]["x"] for _ in range(8)] == list(range(1, 9))


def test_a_batch_refuses_a_setting_that_would_not_reach_the_rule():
    with pytest.raises(AttributeError, match="slip cannot be changed"):
        oel_envs.make_vec("Walk-v0", 2).slip = 0.5


def test_a_changed_constant_is_compiled_anew(monkeypatch):
    def rule(state, action):
        return Rules.paid(), False, False

    class Rules:
        @staticmethod
        def paid():
            return PRIZE

    rewards = []
    for prize in (1.0, 2.0):
        monkeypatch.setitem(globals(), "PRIZE", prize)
        env = make(variant(rule=rule), compiled=True)
        env.reset()
        rewards.append(env.step(0)[1])
    assert rewards == [1, 2]


@pytest.mark.parametrize(
    ("space", "action"),
    [(spaces.MultiDiscrete([3, 3]), [1, 2]), (spaces.MultiBinary(3), [1, 1, 1]), (spaces.Box(-1, 1, (2,)), [1, 2.0])],
)
def test_an_array_of_actions_reaches_the_rule_unclipped(space, action):
    env = make(Dot, actions=space, level={"x": 0})
    env.reset()
    assert env.step(action)[0] == [3]


def test_a_bare_discrete_observation_is_the_first_entry_of_out():
    assert make(Dot, seen=spaces.Discrete(12), level={"x": 2}).reset()[0] == 2


def test_a_pinned_level_is_not_loaded_for_every_episode():
    envs = (world := make(Dot, level={"x": 1})).native_batch(1, "SameStep")
    assert {step[0][0, 0] for step in play(envs, 80)[1:] if step[3][0]} == {1} and world.loads == 2


@pytest.mark.parametrize("takes_the_argument", [True, False])
def test_a_load_that_draws_noise_runs_for_every_episode(takes_the_argument):
    def load(self, level, state, rng):
        state.x = (rng if takes_the_argument else self.np_random).integers(90)

    envs = make(variant(load=load), level={"x": 1}).native_batch(1, "SameStep")
    assert len({step[0][0, 0] for step in play(envs, 80)[1:] if step[3][0]}) > 6


def test_python_added_to_a_step_is_not_lost_in_a_batch():
    class Taxed(Dot):
        def advance(self, action):
            observation, reward, *flags = super().advance(action)
            return observation, reward - 5, *flags

    register("Taxed-v0", Taxed)
    assert play(oel_envs.make_vec("Taxed-v0", 2), 1)[1][1].tolist() == [-4, -4]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("maker", [gym.make, gym.make_vec])
def test_a_copy_goes_on_from_the_middle_of_an_episode(maker, clone):
    env = maker("Walk-v0")
    play(env, 2)
    twin, actions = clone(env), [env.action_space.sample() for _ in range(3)]
    assert data_equivalence([twin.step(action) for action in actions], [env.step(action) for action in actions], True)


def test_a_batch_draws_each_members_live_state():
    def draw(self):
        return np.full((2, 2, 3), 10 * self.level.x + self.state.x, np.uint8)

    envs = make(variant(draw=draw), render_mode="rgb_array").native_batch(2, "NextStep")
    envs.reset(options={"levels": [{"x": 1}, {"x": 2}]})
    envs.step([1, 0])
    assert [frame[0, 0, 0] for frame in envs.render()] == [12, 22]


def test_register_gives_a_builder():
    assert gym.make("WalkBuilder-v0").unwrapped.level_space == Walk().level_space


def test_a_registered_world_has_a_builder_game():
    assert paired_v0.parallel_env(env_id="Walk-v0").reset(seed=0)[0]


def test_the_spec_of_a_world_registered_by_name_survives_json():
    spec = EnvSpec.from_json(gym.make_vec("Race-v0", 2, runners=3).spec.to_json())
    assert gym.make_vec(spec).observation_space.shape == (2, 3, 2)


def test_the_name_of_a_batch_imports_no_unregistered_module():
    with pytest.raises(AttributeError, match="no environment is registered"):
        getattr(oel_envs.levels.world.registration, "their_module.Anything")


def unknown_field(state, action):
    state.x += 1
    return state.y, False, False


def calls_a_bad_helper(state, action):
    return bad_helper(action), False, False


def bad_helper(action):
    action += 1
    return open("file")


def unsupported_syntax(state, action):
    import math

    return math.pi, False, False


@pytest.mark.parametrize(
    ("rule", "place", "reason"),
    [
        (unknown_field, line_of(unknown_field, 2), "'y'"),
        (calls_a_bad_helper, line_of(bad_helper, 2), "'open'"),
        (unsupported_syntax, line_of(unsupported_syntax, 1), "IMPORT_NAME"),
    ],
)
def test_a_rule_that_cannot_be_compiled_is_refused_at_make_with_its_line(rule, place, reason):
    with pytest.raises(InputError, match=f"Numba cannot compile Variant.rule, at .*{place}.*{reason}"):
        make(variant(rule=rule), compiled=True)


def test_a_see_that_cannot_be_compiled_is_named():
    def see(state, out):
        out[0] = "x"

    with pytest.raises(InputError, match=f"Variant.see, at .*{line_of(see, 1)}"):
        make(variant(see=see), compiled=True)


@pytest.mark.parametrize(
    ("world", "kwargs", "message"),
    [
        (variant(rule=lambda state, action: (0.0, False)), {"compiled": True}, r"must return \(reward, terminated"),
        (type("Bound", (Dot,), {"rule": lambda self, state, action: 0}), {}, "must be a @staticmethod"),
        (variant(rule=lambda state, action, wind: 0), {}, "set self.wind"),
        (variant(rule=lambda state, action, wind: 0, wind=[1]), {}, "wind must be a number.*got a list"),
        (variant(see=lambda state, out, rng: 0), {}, "only rule can take rng"),
        (variant(rule=lambda state, action: (np.random.rand(), 0, 0)), {}, "take rng"),
        (variant(state_type=np.dtype("i8")), {}, "named fields"),
        (variant(state_type=np.dtype([("x", object)])), {}, "named fields of numbers"),
        (variant(state_type=np.dtype([("x", "?", 3)])), {}, r"state_type\['x'\].*use uint8"),
        (variant(state_type=np.dtype([("x", "u1", 2**24 + 1)])), {}, "beyond the limit of 16,777,216"),
        (Dot, {"seen": spaces.Text(3)}, "observes a Box.*Text"),
        (Dot, {"actions": spaces.Dict(a=spaces.Discrete(2))}, "actions are.*Dict"),
    ],
)
def test_a_world_that_could_not_play_is_refused_at_make(world, kwargs, message):
    with pytest.raises(InputError, match=message):
        make(world, **kwargs)


def test_a_batch_of_states_past_the_limit_is_refused():
    with pytest.raises(InputError, match="beyond a batch's limit"):
        make(variant(state_type=np.dtype([("x", "u1", 2**20)]))).native_batch(4097, "NextStep")


def test_a_reward_that_is_not_finite_is_refused():
    with pytest.raises(InputError, match=r"Variant.rule gave a reward that is NaN"):
        play(make(variant(rule=lambda state, action: (np.nan, False, False))).native_batch(2, "NextStep"))


def test_the_check_finds_an_index_out_of_bounds_with_its_line():
    def mark(cells, x):
        cells[x] = 1

    def rule(state, action):
        state.x += action
        mark(state.cells, state.x)
        return 0.0, False, False

    with pytest.raises(InputError, match=f"rules: index 6 is out of bounds.*{line_of(mark, 1)}"):
        oel_envs.check_level_env(variant(rule=rule)(compiled=True))


def test_the_check_finds_an_episodes_state_kept_outside_the_record():
    def load(self, level, state, rng):
        self.prize = float(level.x)

    register("Leaky-v0", variant(load=load, rule=lambda state, action, prize: (prize, False, False), prize=0.0))
    with pytest.raises(InputError, match=r"batch: WorldBatch plays unlike the single environment.*reward"):
        oel_envs.check_level_env(gym.make("Leaky-v0"))
