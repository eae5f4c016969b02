import subprocess
import sys
import tomllib

from helpers import ROOT


def test_the_wheel_lists_every_package_and_data_file():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {name: ROOT / name.replace("oel_trainers", "trainers").replace(".", "/") for name in settings["packages"]}
    patterns = [(name, "*.py") for name in folders] + [
        (n, p) for n, own in settings["package-data"].items() for p in own
    ]
    shipped = {file for name, pattern in patterns for file in folders[name].glob(pattern)}
    files = (file for top in ("oel_envs", "trainers") for file in (ROOT / top).rglob("*") if file.is_file())
    assert shipped == {file for file in files if "__pycache__" not in file.parts}


def test_a_missing_extra_is_named_with_its_install_command():
    script = """
import sys, gymnasium, oel_envs
sys.modules.update(dict.fromkeys(["Box2D", "yaml", "torch"]))
gymnasium.make("oel/Maze-v0").reset()
for env_id in ("oel/Walker-v0", "oel/Griddly-v0"):
    try:
        gymnasium.make(env_id)
    except ModuleNotFoundError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert all(extra in line for extra, line in zip(("'.[box2d]'", "griddly"), lines, strict=True))
