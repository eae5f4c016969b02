"""`World` and its native batch."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError, check_choice
from oel_envs.levels.batches.native import BatchedLevelEnv
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.observations import part_of
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelSpace, LevelT

if TYPE_CHECKING:
    from oel_envs.levels.world.episodes import Episodes
    from oel_envs.levels.world.loops import Mode

_MOVING = np.ones(1, bool)
_NO_LIMIT = 2**62


class World(LevelEnv[LevelT]):
    """A level environment that is written as `load`, `rule` and `see`, and so gets a compiled batch.

    All that changes in an episode lives in `state`, one record of `state_type`. `rule` and `see` are static methods,
    which Numba compiles, together with the plain functions that they call. With `compiled=False` they run as Python.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 10}  # noqa: RUF012
    state_type: np.dtype
    """The fields of a state. A class sets it, or else `__init__` does."""
    rule: Callable[..., Any]
    """`rule(state, action)` changes `state`, and returns the reward, `terminated` and `is_success`.

    A team's is `rule(state, actions, agents)`, and writes those into `agents`. Next may come `rng`, for noise. Each
    further parameter, here and in `see`, gets the environment's attribute of that name.
    """
    see: Callable[..., None]
    """`see(state, out)` fills the observation, which starts as zeros."""
    compile_options: Mapping[str, Any] = MappingProxyType({})
    """Numba's options for the rules and their plain helpers, such as `{"fastmath": True}`."""
    compiled = Fixed()

    def __init__(self, level_space: LevelSpace[LevelT], *, compiled: bool = True, **kwargs: Any) -> None:
        check_choice("compiled", compiled, (True, False))
        self.compiled = compiled
        super().__init__(level_space, **kwargs)

    @abstractmethod
    def load(self, level: LevelT, state: Any, rng: np.random.Generator) -> None:
        """Write the start of an episode into `state`, which holds zeros. This is Python, and any noise is `rng`'s."""

    @property
    def state(self) -> Any:
        """The record of the episode in play."""
        return self._episodes.states[0]

    def start(self, level: LevelT) -> Any:
        self._episodes.forget_levels()
        self._episodes.start(0, level, self.np_random)
        return part_of(self._episodes.observe(), 0)

    def advance(self, action: Any) -> tuple[Any, Any, Any, Any]:
        agents = None if self.team_size is None else self.agents.waiting()
        in_a_batch = agents and type(agents)(*(array[None] for array in agents))
        results = self._episodes.step([action], _MOVING, 1, np.zeros(1, np.int64), _NO_LIMIT, in_a_batch)
        observation = part_of(self._episodes.observe(), 0)
        if agents is not None:
            return observation, agents.rewards, agents.terminated, agents.successes
        return observation, results[0][0], bool(results[1][0]), bool(results[3][0])

    def draw(self) -> np.ndarray:
        """By default the state as the level space's `draw_state` shows it, or else the level."""
        assert self.level is not None
        draw_state = getattr(self.level_space, "draw_state", None)
        return self.level.draw() if draw_state is None else draw_state(self.level, self.state)

    def native_batch(
        self, count: int, autoreset_mode: AutoresetMode | str, max_episode_steps: int | None = None
    ) -> "WorldBatch | None":
        """The compiled batch, unless a subclass adds Python to its episodes, which that batch would leave out."""
        if any(getattr(type(self), name) is not getattr(World, name) for name in ("reset", "start", "step", "advance")):
            return None
        return WorldBatch(self, count, autoreset_mode, max_episode_steps)

    def _prepare(self) -> None:
        """`gym.make` calls this through `spec`, so that rules that cannot be compiled are refused there."""
        _ = self._episodes

    @cached_property
    def _episodes(self) -> "Episodes":
        return self._room_for(1)

    def _room_for(self, count: int, mode: "Mode | None" = None) -> "Episodes":
        from oel_envs.levels.world.episodes import Episodes

        for name in ("observation_space", "action_space", "state_type", "rule", "see"):
            if not hasattr(self, name):
                raise InputError(f"{type(self).__name__} needs its {name}, as every World does")
        return Episodes(self, count, (mode or "compiled") if self.compiled else "plain")


class WorldBatch(BatchedLevelEnv):
    """Many episodes of a `World`, stepped in one compiled call."""

    template: World

    def __init__(
        self,
        template: World,
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None,
        mode: "Mode | None" = None,
    ) -> None:
        super().__init__(template, num_envs, autoreset_mode, max_episode_steps)
        self._episodes = template._room_for(self.num_envs, mode)
        self._guard_settings(template, self._episodes.settings)

    @property
    def start(self) -> Callable[[int, Any, np.random.Generator], None]:
        return self._episodes.start

    def hold(self, actions: np.ndarray, moving: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        limit = min(self.template.max_steps, self._user_limit or _NO_LIMIT, _NO_LIMIT)
        if self.team_size is None:
            return self._episodes.step(actions, moving, steps, self._steps_taken, limit, None)
        self.agents = self.agents.waiting()
        return self._episodes.step(actions, moving, steps, self._steps_taken, limit, self.agents)

    def observe(self) -> Any:
        return self._episodes.observe()

    def draw(self, index: int) -> Any:
        """The template takes on the member's episode, so that a world has one `draw` for both."""
        world = self.template
        world._episodes.memory[0], world._level = self._episodes.memory[index], self.levels[index]
        world.steps_taken, world.render_mode = int(self._steps_taken[index]), self.render_mode
        if self.team_size is not None:
            world.agents = type(self.agents)(*(array[index] for array in self.agents))
        return world.render()

    def share(self, name: str, value: Any) -> None:
        super().share(name, value)
        self._episodes.forget_levels()
