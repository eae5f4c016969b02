"""Reading a real Minigrid environment, or refusing one whose rules a level cannot hold."""

from typing import Any

import gymnasium
import numpy as np

from oel_envs.errors import LevelError
from oel_envs.grids.gridworld import FORWARD, TOGGLE
from oel_envs.grids.minigrid_face import MinigridFace
from oel_envs.minigrid import cells as c
from oel_envs.minigrid import words
from oel_envs.minigrid.scene import Scene

_OBJECTS = "minigrid.core.world_object"
_KIND_OF_CODE = {code: kind for kind, code in c.THING_AND_STATE.items()}
# A task that overrides one of these has rules of its own.
_RULES = ("step", "_reward", "gen_obs", "gen_obs_grid", "get_view_exts", "front_pos", "dir_vec")
_ACTIONS = ("left", "right", "forward", "pickup", "drop", "toggle", "done")
_PICKUP_TASKS = ("BlockedUnlockPickupEnv", "KeyCorridorEnv", "ObstructedMazeEnv", "UnlockPickupEnv")
_REASONS = {
    "DynamicObstaclesEnv": "its obstacles move",
    **dict.fromkeys(("FetchEnv", "GoToDoorEnv", "GoToObjectEnv", "PutNearEnv", "RoomGridLevel"), "it has a mission"),
}
_RULE_WRAPPERS = ("NoDeath", "StochasticActionWrapper", "MoveActionWrapper")


def read_scene(env: gymnasium.Env) -> Scene:
    task: Any = getattr(env, "unwrapped", env)
    if isinstance(task, MinigridFace):
        task = task.as_minigrid()
    if not any(_is_minigrids(parent, "MiniGridEnv") for parent in type(task).__mro__):
        raise LevelError(f"expected a Minigrid environment, got {type(task).__name__}")
    name = f"{task.spec.id} ({type(task).__name__})" if task.spec else type(task).__name__
    try:
        _refuse_wrappers(env)
        rules = _rules_of(task)
        if task.agent_pos is None:
            raise LevelError("it has not been reset")
        scene = _read(task, rules)
        needs_hands = np.isin(scene.cells & c.KIND, c.DOORS + c.PORTABLE).any()
        if task.action_space.n <= (TOGGLE if needs_hands else FORWARD):
            raise LevelError(f"it has only {task.action_space.n} actions, and all seven could make it easier")
        return scene
    except LevelError as error:
        raise LevelError(f"cannot make a level of {name}: {error}") from None


def _is_minigrids(cls: type, *names: str) -> bool:
    return cls.__module__.startswith("minigrid.") and cls.__name__ in names


def _refuse_wrappers(env: Any) -> None:
    while isinstance(env, gymnasium.Wrapper):
        if _is_minigrids(type(env), *_RULE_WRAPPERS):
            raise LevelError(f"the wrapper {type(env).__name__} changes its rules; pass env.unwrapped to do without")
        env = env.env


def _rules_of(task: Any) -> str:
    """The name of the class whose `step` the task has, if a level can hold all of its rules."""
    own = [cls for cls in type(task).__mro__ if vars(cls).keys() & _RULES and cls is not gymnasium.Env]
    for cls in own:
        if _is_minigrids(cls, *_REASONS):
            raise LevelError(_REASONS[cls.__name__])
    if patched := sorted(vars(task).keys() & _RULES):
        raise LevelError(f"its {patched[0]} has been replaced")
    if [getattr(task.actions, name, None) for name in _ACTIONS] != list(range(len(_ACTIONS))):
        raise LevelError(f"its actions are not numbered as {', '.join(_ACTIONS)}")
    if not isinstance(task.action_space, gymnasium.spaces.Discrete) or task.action_space.start:
        raise LevelError(f"it has actions of its own, {task.action_space}")
    known = (*_PICKUP_TASKS, "UnlockEnv", "RedBlueDoorEnv", "MemoryEnv", "MiniGridEnv")
    for cls in own:
        if not _is_minigrids(cls, *known) and cls.__module__ != "oel_envs.minigrid.converters.to_env":
            raise LevelError(f"{cls.__name__} has rules of its own, in {', '.join(sorted(vars(cls).keys() & _RULES))}")
    return own[0].__name__


def _read(task: Any, rules: str) -> Scene:
    marks: dict[int, int] = {}
    ground_marks: dict[tuple[int, int], int] = {}
    pickup_toggles = False
    if rules in _PICKUP_TASKS:
        marks = {id(task.obj): c.WINS}
    elif rules == "UnlockEnv":
        marks = {id(task.door): c.WINS}
    elif rules == "RedBlueDoorEnv":
        marks = {id(task.blue_door): c.WINS, id(task.red_door): c.COMES_FIRST}
    elif rules == "MemoryEnv":
        ground_marks, pickup_toggles = {task.success_pos: c.WINS, task.failure_pos: c.LOSES}, True
    elif rules == "FixedMinigrid":
        ground_marks, pickup_toggles = task.ground_marks, task.scene.pickup_toggles

    def cell_of(thing: Any, layer: int = 1) -> int:
        if thing is None:
            return c.EMPTY
        if type(thing).__module__ != _OBJECTS or type(thing).__name__ == "WorldObj":
            raise LevelError(f"it has the custom object {type(thing).__name__}")
        if layer > c.MAX_LAYERS:
            raise LevelError("it nests boxes too deeply: the limit is a box in a box")
        code, colour, state = thing.encode()
        mark = getattr(thing, "mark", 0) if rules == "FixedMinigrid" else marks.get(id(thing), 0)
        contents = cell_of(thing.contains, layer + 1) if thing.type == "box" else 0
        return c.coloured(_KIND_OF_CODE[code, state], colour) | mark | contents << c.CONTENTS_SHIFT

    cells = np.zeros((task.grid.height, task.grid.width), c.CELL)
    for y, x in np.ndindex(cells.shape):
        try:
            cells[y, x] = cell_of(task.grid.get(x, y)) | ground_marks.get((x, y), 0)
        except LevelError as error:
            raise LevelError(f"{words.place(x, y)}: {error}") from None
    pose = int(task.agent_pos[0]), int(task.agent_pos[1]), int(task.agent_dir)
    return Scene(cells, pose, cell_of(task.carrying), pickup_toggles)
