"""Many copies of one of Gymnasium's MuJoCo tasks, stepped by `mujoco.batch`."""

import importlib.util
import inspect
import math
from collections.abc import Sequence
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from oel_envs.errors import InputError
from oel_envs.mujoco_batch.tasks import TASKS, Task

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, np.ndarray]]


def task_of(env: gymnasium.Env) -> Task | None:
    """The task, if `Simulations` can stand in for this environment with all its wrappers."""
    while type(env) in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
        env = env.env  # type: ignore[attr-defined]
    kind = type(env)
    package, _, module = kind.__module__.rpartition(".")
    # Only if the entry point is the class itself does the spec hold all arguments. `mujoco.batch` came with MuJoCo 4.2.
    is_known = env.spec is not None and env.spec.entry_point in (kind, f"{kind.__module__}:{kind.__name__}")
    has_batch = package == "gymnasium.envs.mujoco" and importlib.util.find_spec("mujoco.batch")
    return TASKS.get(module) if is_known and has_batch else None


class Simulations:
    """Each gives the same numbers as `env` would. `env` itself serves for resets and pictures.

    Each has its own values of the model's `varied` fields, such as `body_mass` or `opt.gravity`.
    """

    def __init__(self, env: gymnasium.Env, count: int, varied: Sequence[str] = ()) -> None:
        import mujoco.batch

        task = task_of(env)
        assert task is not None, f"there is no batch for {env}"
        self._task, self._mujoco = task, mujoco
        self._spec, self._env = cast(EnvSpec, env.spec), cast(Any, env.unwrapped)
        self._max_steps = self._spec.max_episode_steps or math.inf
        defaults = {name: one.default for name, one in inspect.signature(type(self._env)).parameters.items()}
        made = {"model": self._env.model, "init_qpos": self._env.init_qpos}
        self._settings = SimpleNamespace(**defaults | self._spec.kwargs | made)

        # MuJoCo computes contact forces only on request, and from all that the last step left in a simulation's data.
        self._reads_forces = "cfrc_ext" in task.derived
        self._batch = mujoco.batch.Batch(self._env.model, count, nthread=1, persistent=self._reads_forces)
        bound = {name: self._batch.bind(name) for name in ("qpos", "qvel", "ctrl", *task.derived) if name != "cfrc_ext"}
        self._varied = {name: self._batch.expand(name) for name in varied}
        masses = self._varied.get("body_mass", np.tile(self._env.model.body_mass, (count, 1)))
        forces = np.zeros((count, *self._env.data.cfrc_ext.shape))
        self._data = SimpleNamespace(**bound, cfrc_ext=forces, body_mass=masses)
        self._steps, self._places = np.zeros(count, np.int64), np.zeros((count, 2))
        self._memory = self._varied | {"state": self._batch.state, "steps": self._steps, "places": self._places}

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remade, (self._spec, len(self._steps), list(self._varied)), self._memory

    @classmethod
    def _remade(cls, spec: EnvSpec, count: int, varied: Sequence[str]) -> "Simulations":
        return cls(gymnasium.make(spec), count, varied)  # A copy of a MuJoCo task would have lost its spec.

    def __setstate__(self, memory: dict[str, np.ndarray]) -> None:
        for name, values in memory.items():
            self._memory[name][:] = values
        self._follow_masses(None)

    def reset(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, Any]]:
        self._env.np_random = rng
        first = self._env.reset()
        self.take_over(index, self._env)
        return first

    def take_over(self, index: int, source: gymnasium.Env) -> None:
        """Let a simulation go on from an environment of the same task that has just been reset."""
        env, mujoco = cast(Any, source.unwrapped), self._mujoco
        for name, values in self._varied.items():
            values[index] = attrgetter(name)(env.model)
        self._follow_masses([index])
        mujoco.mj_getState(env.model, env.data, self._batch.state[index], mujoco.mjtState.mjSTATE_INTEGRATION)
        fields = {name: getattr(env.data, name)[None] for name in ("qpos", *self._task.derived)}
        alone = SimpleNamespace(**fields, body_mass=env.model.body_mass[None])
        self._steps[index], self._places[index] = 0, self._task.place(self._settings, alone)[0]

    def _follow_masses(self, indices: list[int] | None) -> None:
        if "body_mass" in self._varied:
            self._batch.set_const(indices)  # The solver keeps values that are derived from them.

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Step:
        """Step those in the mask `playing`. The others wait, and their rows mean nothing."""
        env, data = self._env, self._data
        if actions.shape != data.ctrl.shape:
            raise InputError(f"the actions must have shape {data.ctrl.shape}, got {actions.shape}")
        data.ctrl[:] = actions
        self._batch.step(playing, env.frame_skip)
        for index in playing.nonzero()[0].tolist() if self._reads_forces else ():
            self._mujoco.mj_rnePostConstraint(env.model, self._batch.get_data(index, env.data))
            data.cfrc_ext[index] = env.data.cfrc_ext
        places = self._task.place(self._settings, data)
        velocities = (places - self._places) / env.dt
        np.copyto(self._places, places, where=playing[:, None])
        observations, rewards, terminated, info = self._task.outcome(self._settings, data, actions, velocities)
        self._steps += playing
        return observations, rewards, terminated, self._steps >= self._max_steps, info

    def render(self, index: int) -> Any:
        env, mujoco = self._env, self._mujoco
        mujoco.mj_setState(env.model, env.data, self._batch.state[index], mujoco.mjtState.mjSTATE_INTEGRATION)
        mujoco.mj_forward(env.model, env.data)
        return env.render()
