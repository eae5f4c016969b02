import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, FORWARD, ROOT, refusal
from PIL import Image, ImageSequence
from studies import copy_run, printed_by

import oel_envs
from oel_envs.evaluation.task import Task
from oel_envs.levels.pictures import caption_font, fitted
from oel_envs.reports.drawing import films
from oel_envs.reports.drawing.sketch import sketch

POET = ROOT / "tests/released/poet-v1"


def test_show_captions_levels_from_the_start_of_a_run_to_its_end(trained_run, tmp_path, capsys):
    run = copy_run(trained_run, tmp_path / "run")
    rows = [CORRIDOR.to_dict() | {"_run": {"step": 1000 * number, "score": number / 100}} for number in range(101)]
    (run / "levels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"kind": "ma')
    titles = [line for line in printed_by(capsys, "show", run, "--count", 3).splitlines() if CORRIDOR.id in line]
    assert [title.split(") ")[1] for title in titles] == [
        "step 0, score 0",
        "step 50,000, score 0.5",
        "step 100,000, score 1",
    ]


def test_show_gives_poets_levels_their_birth_and_best_score_without_torch():
    program = (
        f"from oel_envs.cli import main; main(['show', {str(POET)!r}]); import sys; assert 'torch' not in sys.modules"
    )
    assert "step 440, score -0.972" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_a_run_without_levels_says_so(capsys):
    assert "logged no levels" in refusal(capsys, "show", ROOT / "tests/released/erl-v1")


def test_a_levels_id_names_its_agent_in_a_run_of_poet():
    for number, level in enumerate(oel_envs.load_levels(POET)):
        by_id, by_name = (oel_envs.load_policy(POET, agent).network for agent in (level.id, f"pair-{number}"))
        assert np.array_equal(by_id.weights, by_name.weights)
    assert number == 1


def test_a_film_is_captioned_and_a_long_episode_is_shown_faster(tmp_path, monkeypatch):
    captions, frame = [], films._frame
    monkeypatch.setattr(films, "_frame", lambda *parts: captions.append(parts[2:]) or frame(*parts))
    task, levels = Task("oel/Maze-v0", {"max_steps": 90}), {"open": CORRIDOR, "shut": BLOCKED}
    (tmp_path / "a.gif").write_bytes(films.film(lambda _: lambda _: FORWARD, task, levels, frames=4))
    assert captions[2:] == [("open", "step 2, return 0.98, solved")] + [
        ("shut", f"step {n}, return 0.00") for n in (0, 30, 60, 90)
    ]
    with Image.open(tmp_path / "a.gif") as film:
        assert len({picture.convert("RGB").tobytes() for picture in ImageSequence.Iterator(film)}) == 7


def test_watch_names_the_film_after_the_run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed_by(capsys, "watch", POET, "--agent", "own", "--env-kwargs", '{"max_steps": 2}')
    with Image.open("poet-v1.gif") as film:
        assert film.n_frames == 2 * 3


def test_a_long_caption_loses_its_middle():
    text = fitted("first " + "x" * 500 + " last", 120)
    assert text.startswith("first") and text.endswith("last") and caption_font().getlength(text) <= 120


@pytest.mark.parametrize("name", ["Hopper", "Ant", "Swimmer", "InvertedDoublePendulum", "Reacher"])
def test_a_sketch_keeps_the_body_in_view_however_far_it_has_gone(name):
    pytest.importorskip("mujoco")
    with gym.make(f"oel/Hard{name}-v0") as env:
        env.reset(seed=0)
        scene = env.unwrapped
        scene.set_state(
            scene.data.qpos + 80.0 * (name in ("Hopper", "Ant", "Swimmer")) * np.eye(scene.model.nq)[0], scene.data.qvel
        )
        colour = (255 * scene.model.geom_rgba[-2, :3]).astype(int)
        body = (sketch(scene) == colour).all(-1)
    assert body[20:-20, 20:-20].sum() == body.sum() > 0


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(("own", "camera"), [({}, 0), ({"default_camera_config": {"distance": 9}}, -1)])
def test_an_opengl_film_follows_the_body_unless_the_user_sets_the_camera(tmp_path, monkeypatch, own, camera, wrapped):
    used = set()

    def render(env):
        used.add(env.mujoco_renderer.camera_id)
        return np.zeros((8, 8, 3), np.uint8)

    monkeypatch.setattr("gymnasium.envs.mujoco.MujocoEnv.render", render)
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    task = Task("oel/HardHopper-v0", {"max_episode_steps": 2} | own)
    if wrapped:
        task = Task("oel/Wrapped-v0", {"base": "Hopper-v5", "base_kwargs": own, "max_episode_steps": 2})
    (tmp_path / "film.gif").write_bytes(films.film(lambda _: lambda _: np.zeros(3), task, {"hopper": None}))
    assert used == {camera}
