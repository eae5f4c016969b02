"""No state of the kernels' cache changes a result or stops a run."""

import importlib
import subprocess
import sys

import numba
import pytest

from oel_envs import compiled

RULES = """
import os
import helpers
from helpers import TABLE
from oel_envs.compiled import kernel

BONUS = int(os.environ.get("RULES_BONUS", 0))

@kernel
def rule(x):
    return helpers.scale(x) + helpers.OFFSET + TABLE[0] + BONUS

def adding(number):
    return kernel(lambda x: x + number)

def calling(number):
    def long(x):  # Too long to be inlined.
        return number + {y: y for y in range(x)}[0]

    inner = kernel(long)
    return kernel(lambda x: inner(x) + inner(x + 1))
"""
HELPERS = """
from constants import FACTOR, OFFSET, TABLE
from oel_envs.compiled import kernel

@kernel
def scale(x):
    return x * FACTOR
"""
CONSTANTS = "import numpy as np\nFACTOR = 2\nOFFSET = 10\nTABLE = np.array([100])\n"
FILES = {"rules": RULES, "helpers": HELPERS, "constants": CONSTANTS}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    yield tmp_path
    for name in FILES:
        sys.modules.pop(name, None)


def import_anew():
    for name in FILES:
        sys.modules.pop(name, None)
    return importlib.import_module("rules")


def play(rule=None):
    """The rule's result, and how often compilation was announced."""
    said = []
    with compiled.announcing_compilation(lambda: said.append(1)):
        return (rule or import_anew().rule)(1), len(said)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_only_a_real_compilation_is_announced(folder):
    assert [play(), play()] == [(112, 1), (112, 0)]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("helpers", "x * FACTOR", "x - FACTOR", 109),
        ("constants", "FACTOR = 2", "FACTOR = 3", 113),
        ("constants", "OFFSET = 10", "OFFSET = 20", 122),
        ("constants", "[100]", "[200]", 212),
    ],
)
def test_a_kernel_follows_an_update_of_another_file(folder, file, old, new, expected):
    play()
    edit(folder / f"{file}.py", old, new)
    assert play() == (expected, 1)


def test_an_update_that_a_kernel_does_not_use_compiles_nothing(folder):
    play()
    edit(folder / "constants.py", "FACTOR = 2", "FACTOR = 2\nOTHER = 5")
    assert play() == (112, 0)


def test_a_kernel_follows_a_constant_that_is_in_no_source(folder, monkeypatch):
    play()
    monkeypatch.setenv("RULES_BONUS", "1000")
    assert play() == (1112, 1)


def test_a_process_that_began_before_an_update_leaves_no_stale_kernel(folder):
    old = import_anew().rule
    edit(folder / "helpers.py", "x * FACTOR", "x - FACTOR")
    assert [play(old), play()] == [(112, 1), (109, 1)]


def test_closures_of_one_function_are_kept_apart(folder):
    adding = import_anew().adding
    assert [play(adding(number)) for number in (1, 2, 1, 2)] == [(2, 1), (3, 1), (2, 0), (3, 0)]


def test_closures_that_two_processes_stored_at_once_do_not_take_each_others_place(folder):
    commands = [[sys.executable, "-B", "-c", f"import rules; rules.calling({number})(1)"] for number in (1, 2)]
    assert [process.wait() for process in [subprocess.Popen(command, cwd=folder) for command in commands]] == [0, 0]
    assert [play(import_anew().calling(number)) for number in (1, 2)] == [(2, 0), (4, 0)]


def test_other_options_compile_anew(folder):
    function = import_anew().helpers.scale.py_func
    assert [play(compiled.kernel(function, boundscheck=on))[1] for on in (False, True, True)] == [1, 1, 0]


def test_another_version_compiles_anew(folder, monkeypatch):
    play()
    monkeypatch.setattr(compiled, "_VERSIONS", ("another",))
    assert play() == (112, 1)


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-100], lambda old: old[:999] + bytes([old[999] ^ 1]) + old[1000:]]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    play()
    for path in folder.glob("__pycache__/*.kernel"):
        path.write_bytes(damage(path.read_bytes()))
    assert [play(), play()] == [(112, 1), (112, 0)]


def test_an_entry_under_another_entrys_name_is_not_run(folder):
    adding = import_anew().adding
    play(adding(1)), play(adding(2))
    one, other = folder.glob("__pycache__/*.kernel")
    one.write_bytes(other.read_bytes())
    assert [play(adding(number))[0] for number in (1, 2)] == [2, 3]


def test_a_full_disk_stops_nothing(folder, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    assert play() == (112, 1)
    assert not list(folder.glob("__pycache__/*"))


def test_having_nowhere_to_write_stops_nothing(folder, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Read-only file system")

    monkeypatch.setattr("os.makedirs", refuse)
    assert play() == (112, 1)


def test_old_entries_are_deleted(folder, monkeypatch):
    monkeypatch.setattr(compiled, "_MOST_ENTRIES", 2)
    adding = import_anew().adding
    for number in range(4):
        play(adding(number))
    assert len(list(folder.glob("__pycache__/*.kernel"))) == 2
