"""Small worlds that between them use all that `World` offers."""

import numpy as np
from gymnasium import spaces

import oel_envs
from oel_envs.levels import World, register


def clamp(value, low, high):
    return min(max(value, low), high)


class Walk(World):
    """Walk right to the goal, slipping now and then. It has noise, settings, a helper and a `Dict`."""

    state_type = np.dtype([("x", "i8"), ("goal", "i8"), ("visits", "u1", (12,))])

    def __init__(self, slip=0.2, max_steps=16, **kwargs):
        space = oel_envs.ParameterSpace(goal=(1, 9), integers=["goal"])
        super().__init__(space, max_steps=max_steps, **kwargs)
        self.slip = slip
        self.action_space = spaces.Discrete(3, start=-1)
        self.observation_space = spaces.Dict(x=spaces.Discrete(12), visits=spaces.Box(0, 255, (12,), np.uint8))

    def load(self, level, state, rng):
        state.goal = level.goal

    @staticmethod
    def rule(state, action, rng, slip):
        move = rng.integers(-1, 2) if rng.random() < slip else action
        state.x = clamp(state.x + move, 0, 11)
        state.visits[state.x] += 1
        has_won = state.x == state.goal
        return 1.0 if has_won else -0.01, has_won, has_won

    @staticmethod
    def see(state, out):
        out.x = state.x
        out.visits[:] = state.visits


class Race(World):
    """Runners on a line. One that passes the goal wins, and one that falls 1 behind the start loses."""

    def __init__(self, runners=3, max_steps=12, **kwargs):
        super().__init__(oel_envs.ParameterSpace(goal=(0.5, 3.0)), max_steps=max_steps, **kwargs)
        self.state_type = np.dtype([("goal", "f8"), ("x", "f8", (runners,))])
        self.set_team(runners, spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,)))

    def load(self, level, state, rng):
        state["goal"] = level.goal
        state["x"] = rng.uniform(-0.1, 0.1, self.team_size)

    @staticmethod
    def rule(state, actions, agents):
        for runner in range(len(actions)):
            state.x[runner] += clamp(actions[runner, 0], -1.0, 1.0)
            agents.successes[runner] = state.x[runner] >= state.goal
            agents.terminated[runner] = agents.successes[runner] or state.x[runner] < -1
            agents.rewards[runner] = 1.0 if agents.successes[runner] else -0.0625

    @staticmethod
    def see(state, out):
        for runner in range(len(out)):
            out[runner, 0], out[runner, 1] = state.x[runner], state.goal


register("Walk-v0", Walk)
register("Race-v0", "worlds:Race")
