"""Films of an agent playing."""

import copy
import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from oel_envs.errors import InputError, check_int
from oel_envs.evaluation.episodes import steps_of_episode
from oel_envs.evaluation.scoring import as_agent
from oel_envs.evaluation.task import NamedLevels, Task
from oel_envs.levels import Level, LevelEnv, make_env
from oel_envs.levels.pictures import caption_font, fitted
from oel_envs.reports.drawing.sketch import can_sketch, sketch

MAX_EPISODES, MAX_FRAMES_PER_EPISODE = 64, 150
_LARGEST, _NARROWEST, _CAPTION_HEIGHT, _COLOURS = 600, 240, 38, 64
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = (30, 100), 800
_CAMERA_ARGUMENTS = ("camera_id", "camera_name", "default_camera_config")


def film(
    agent_for: Callable[[Any], Any],
    task: Task,
    levels: NamedLevels,
    seed: int = 0,
    *,
    frames: int = MAX_FRAMES_PER_EPISODE,
    largest: int = _LARGEST,
) -> bytes:
    """A GIF of one episode on each level, under a caption. One of more than `frames` steps is shown faster."""
    check_int("the number of episodes in a film", len(levels), 1, MAX_EPISODES)
    check_int("seed", seed, 0)
    env, draw = _camera(task)
    with closing(env):
        # Play first and draw a replay: only the episode's length tells which frames to keep.
        episodes, sizes = [], []
        for level in levels.values():
            episodes.append(_actions(env, level, seed, as_agent(agent_for(level), task).episode(env, seed)))
            sizes.append(draw().shape[1::-1])
        width, height = np.max(sizes, 0) * min(1, largest / np.max(sizes))
        size, pictures, durations = (max(round(width), min(_NARROWEST, largest)), round(height)), [], []
        for (name, level), actions in zip(levels.items(), episodes, strict=True):
            shown = spread(len(actions) + 1, frames)
            replay = _replay(env, level, seed, actions, set(shown))
            pictures += _with_one_palette([_frame(draw(), size, name, status) for status in replay])
            real_time = 1000 / (env.metadata.get("render_fps") or 30) * len(actions) / (len(shown) - 1)
            durations += [int(np.clip(real_time, *_FRAME_MILLISECONDS))] * (len(shown) - 1) + [_LAST_FRAME_MILLISECONDS]
    content = io.BytesIO()
    pictures[0].save(content, "gif", save_all=True, append_images=pictures[1:], duration=durations, loop=0)
    return content.getvalue()


def spread(total: int, count: int) -> list[int]:
    """At most `count` places among `total`, from the first to the last."""
    return list(range(total)) if count >= total else [n * (total - 1) // max(count - 1, 1) for n in range(count)]


def _camera(task: Task) -> tuple[gymnasium.Env, Callable[[], Any]]:
    """The environment, and how to draw it as it stands."""
    env = make_env(task.env_id, **task.env_kwargs)

    def scene() -> Any:
        return getattr(env.unwrapped, "base", env).unwrapped  # A reset may give a wrapped environment a new base.

    if "MUJOCO_GL" not in os.environ and can_sketch(scene()):
        return env, lambda: sketch(scene())
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        if isinstance(env.unwrapped, LevelEnv) and not hasattr(env.unwrapped, "base"):
            return env, env.unwrapped.draw
        env.close()
        raise InputError(f"{task.env_id} cannot be filmed: it has no rgb_array render mode")
    env.close()
    env = make_env(task.env_id, **task.env_kwargs | {"render_mode": "rgb_array"})

    def draw() -> Any:
        if hasattr(scene(), "mujoco_renderer") and not _has_own_camera(scene()):
            _follow_the_body(scene())
        return env.unwrapped.draw() if isinstance(env.unwrapped, LevelEnv) else env.render()

    return env, draw


def _has_own_camera(scene: Any) -> bool:
    """Whether it was made with one: by the caller, by its registration, or as the base of a wrapped environment."""
    return scene.spec is not None and not scene.spec.kwargs.keys().isdisjoint(_CAMERA_ARGUMENTS)


def _follow_the_body(scene: Any) -> None:
    """Gymnasium's default camera stands still, and a trained agent soon leaves its picture."""
    cameras = [scene.model.camera(number).name for number in range(scene.model.ncam)]
    if "track" in cameras:
        scene.mujoco_renderer.camera_id = cameras.index("track")


def _actions(env: gymnasium.Env, level: Level | None, seed: int, act: Callable[[Any], Any]) -> list[Any]:
    actions = []

    def recorded(observation: Any) -> Any:
        actions.append(copy.deepcopy(act(observation)))  # An agent may reuse its array.
        return actions[-1]

    for _ in steps_of_episode(env, level, seed, recorded):
        pass
    return actions


def _replay(env: gymnasium.Env, level: Level | None, seed: int, actions: list[Any], shown: set[int]) -> Iterator[str]:
    """Stop at each step that is shown, with a line on how the episode stands."""
    upcoming = iter(actions)
    for total, success, step in steps_of_episode(env, level, seed, lambda _: next(upcoming)):
        if step in shown:
            status = f"step {step}, return {total:.{0 if abs(total) >= 100 else 2}f}"
            verdict = ", solved" if success == 1 else f", {success:.0%} solved" if success else ""
            yield status + verdict * (step == len(actions))
        if step == len(actions):
            return


def _frame(pixels: np.ndarray, size: tuple[int, int], name: str, status: str) -> Image.Image:
    picture, frame = Image.fromarray(pixels), Image.new("RGB", (size[0], size[1] + _CAPTION_HEIGHT), "white")
    if picture.size != size:
        grows = picture.width <= size[0] and picture.height <= size[1]
        picture = ImageOps.contain(picture, size, Image.Resampling.NEAREST if grows else Image.Resampling.BOX)
    frame.paste(picture, ((size[0] - picture.width) // 2, _CAPTION_HEIGHT + (size[1] - picture.height) // 2))
    pen = ImageDraw.Draw(frame)
    for line, text in enumerate((name, status)):
        pen.text((4, 2 + 17 * line), fitted(text, size[0] - 8), "black", caption_font())
    return frame


def _with_one_palette(frames: list[Image.Image]) -> list[Image.Image]:
    """With the same colours throughout, a GIF stores only what changes, and is written several times as fast."""
    sample = Image.fromarray(np.concatenate([np.asarray(frames[place]) for place in spread(len(frames), 4)]))
    palette = sample.quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    return [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
