"""Opening what somebody else made never runs code that only their files name."""

import json
import os
import shutil
import sys
from contextlib import suppress

import pytest
from helpers import refusal

import oel_envs
from oel_envs.cli import main
from oel_envs.tensor_file import read_tensor_file, write_tensor_file
from oel_envs.workers import open_workers
from oel_envs.workers.local import InlineExecutor


@pytest.fixture
def received(trained_run, tmp_path, monkeypatch):
    """A run, and beside it a module that leaves a mark when it is imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "from oel_envs.agents import ActorCritic as Network\nopen('executed', 'w').close()\n"
    (tmp_path / "their_module.py").write_text(source)
    yield shutil.copytree(trained_run, tmp_path / "received")
    sys.modules.pop("their_module", None)


def store_args(run, **args):
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(config | {"args": config["args"] | args}))


def store_policy(run, change):
    agents = read_tensor_file(run / "policy.safetensors", "policy", 1)
    change(agents["protagonist"])
    write_tensor_file(run / "policy.safetensors", "policy", 1, agents)


@pytest.mark.parametrize("command", ["eval", "watch", "train paired --resume --total-steps 9999 --run-dir"])
@pytest.mark.parametrize(
    "args",
    [
        {"env_id": "their_module:oel/Maze-v0"},
        {"env_id": "oel/Wrapped-v0", "env_kwargs": {"base": "CartPole-v1", "wrappers": [{"name": "their_module:X"}]}},
        {"env_id": "oel/Wrapped-v0", "env_kwargs": {"base": "their_module:CartPole-v1"}},
        {"env_id": "oel/Wrapped-v0", "env_kwargs": {"base_kwargs": {"inner": ["their_module:CartPole-v1"]}}},
    ],
)
def test_a_stored_environment_is_refused_with_the_flag_that_allows_it(received, capsys, command, args):
    store_args(received, **args)
    assert "--import their_module" in refusal(capsys, *command.split(), received)
    assert not (received.parent / "executed").exists()


@pytest.mark.parametrize("command", ["show", "plot --metric regret --out a.png", "report"])
def test_looking_at_a_run_imports_nothing(received, command):
    store_args(received, env_id="their_module:oel/Maze-v0")
    (received / "metrics.jsonl").write_text('{"step": 1, "seconds": 1, "regret": 0}\n')
    try:
        main([command.split()[0], str(received), *command.split()[1:]])
    except SystemExit as stop:
        assert stop.code == 2
    assert not (received.parent / "executed").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda agent: agent.update({"class": "their_module:Network"}),
        lambda agent: agent["config"].update(encoder="their_module:Network"),
        lambda agent: agent.update(kind="module", config={"name": "their_module:Network"}),
    ],
)
def test_a_policy_that_names_a_class_is_refused(received, change):
    store_policy(received, change)
    with pytest.raises(oel_envs.InputError, match="--import their_module"):
        oel_envs.load_policy(received)
    assert not (received.parent / "executed").exists()


@pytest.mark.parametrize("command", ["export", "train plr --total-steps 1 --init-from"])
def test_a_command_that_reads_only_the_policy_refuses_its_class(received, capsys, command):
    store_policy(received, lambda agent: agent.update({"class": "their_module:Network"}))
    assert "--import their_module" in refusal(capsys, *command.split(), received)
    assert not (received.parent / "executed").exists()


def test_a_policy_loads_once_the_caller_names_its_module(received):
    store_policy(received, lambda agent: agent.update({"class": "their_module:Network"}))
    assert oel_envs.load_policy(received, imports=["their_module"]).action_space.n == 3


def test_a_command_imports_what_the_flag_names(received, capsys):
    store_args(received, env_id="their_module:oel/Maze-v0")
    main(
        [
            "eval",
            str(received),
            "--import",
            "their_module",
            "--episodes",
            "1",
            "--suite",
            "validation",
            "--env-kwargs",
            '{"max_steps": 1}',
        ]
    )
    assert "mean" in capsys.readouterr().out


def test_workers_get_no_class_that_only_the_configuration_names(received, monkeypatch):
    monkeypatch.setattr("oel_envs.workers.opening.LocalWorkers", lambda *_: InlineExecutor())
    store_args(received, encoder="their_module:Network")
    main(["eval", str(received), "--workers", "2", "--episodes", "1", "--env-kwargs", '{"max_steps": 1}'])
    assert not (received.parent / "executed").exists()


@pytest.mark.parametrize("command", ["show", "play"])
def test_levels_of_a_users_own_kind_are_refused_with_the_flag(received, capsys, command):
    store_args(received, env_id="their_module:Theirs-v0")
    (received / "levels.jsonl").write_text('{"kind": "theirs", "version": 1}\n')
    assert "--import their_module" in refusal(capsys, command, received)


def test_an_id_that_nothing_has_registered_is_refused_with_the_flag(received, capsys):
    store_args(received, env_id="Theirs-v0")
    assert "--import" in refusal(capsys, "eval", received)


def test_workers_import_nothing_from_the_current_folder(received):
    for name in ("signal", "multiprocessing"):
        (received.parent / f"{name}.py").write_text("open('executed', 'w').close()")
    with suppress(Exception), open_workers(2, 2) as workers:
        workers.submit(bool).result()
    assert not (received.parent / "executed").exists()


@pytest.mark.skipif(os.name != "posix", reason="makes links")
@pytest.mark.parametrize(
    ("link", "command"),
    [
        (".report.html.partial", "report --episodes 0"),
        ("history.jsonl", "train paired --resume --total-steps 3100 --workers 1 --run-dir"),
    ],
)
def test_a_link_in_a_run_does_not_lead_writing_out_of_it(received, link, command):
    (precious := received.parent / "precious").write_text("mine")
    (received / "metrics.jsonl").write_text("")
    (received / link).unlink(missing_ok=True)
    (received / link).symlink_to(precious)
    with suppress(SystemExit):
        main([*command.split(), str(received)])
    assert precious.read_text() == "mine"


def test_a_name_of_ours_does_not_put_the_current_folder_on_the_path(received):
    store_args(received, env_id="oel_envs:oel/Maze-v0")
    main(["eval", str(received), "--episodes", "1", "--suite", "validation", "--env-kwargs", '{"max_steps": 1}'])
    assert str(received.parent) not in sys.path
