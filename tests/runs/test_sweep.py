import os
import re
import shlex
import shutil
import signal
import sys
import time

import pytest
import tally
from helpers import ROOT, contents_of, metrics_of

from oel_envs import InputError
from oel_envs.runs import launch, spellings
from oel_envs.runs.grid import make_grid
from oel_envs.runs.sweep import sweep_from_flags
from oel_envs.workers.rehearsal import REHEARSAL

FIELDS = spellings(tally.Args)


@pytest.fixture
def sweep(tmp_path):
    return lambda flags, trainer=tally.__file__: sweep_from_flags(
        [trainer, "--out", str(tmp_path / "out"), *flags.split()]
    )


@pytest.fixture
def in_process(monkeypatch):
    """Rehearse and train here, to spare the start of a process for each. Gives the runs that were started."""
    started = []

    class Training:
        def __init__(self, trainer, flags, log):
            started.append(log.parent.name)
            launch._train(trainer, flags)
            self.returncode = 0

        def poll(self):
            return self.returncode

    def rehearse(trainer, commands):
        token = REHEARSAL.set(None)
        verdicts = [launch._rehearse(trainer, flags) for flags in commands]
        REHEARSAL.reset(token)
        return verdicts

    monkeypatch.setattr(sys, "argv", ["oel"])
    monkeypatch.setattr("oel_envs.runs.sweep.rehearse", rehearse)
    monkeypatch.setattr("oel_envs.runs.sweep.start_training", Training)
    return started


def test_the_grid_takes_second_spellings_switches_and_json():
    grid = make_grid(FIELDS, ["--seed", "5"], ["negate=true,False", "increment=1e-3"], 2)
    assert [point.name for point in grid] == [
        f"amount=1e-3_negate={negate}_seed={seed}" for seed in (5, 6) for negate in ("true", "false")
    ]
    assert grid[-1].flags == ["--seed", "5", "--amount=1e-3", "--no-negate", "--seed=6"]
    values = ['{"a": [1, 2], "b": "},/"}', '{"a": [1, 2], "b": "},*"}']
    grid = make_grid(FIELDS, [], [f"env_kwargs={','.join(values)}"], None)
    assert [point.flags[0] for point in grid] == [f"--env-kwargs={value}" for value in values]
    assert grid[0].name != grid[1].name and not set(grid[0].name) & set('/\\:*"')


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary amont=1,2", "no flag --amont; did you mean amount"),
        ("--vary amount", "give the values"),
        ("--vary amount=1,1", "listed twice"),
        ("--vary amount=1,1.0", "would be the same run"),
        ("--vary amount=1,2 --increment 3", "--amount is given twice"),
        ("--vary amount=1,many", "amount=many_seed=0: .*many"),
        ("--vary amount=1,-1", "amount=-1_seed=0: --amount must be at least 0"),
        ("--vary negate=0,1", "negate=true,false"),
        ("--vary workers=1,2", "not a setting"),
        ("--vary seed=1,2 --seeds 2", "either"),
        ("--seeds 0", "--seeds must be"),
        ("--seeds 10000 --vary amount=1,2", "the limit is 10,000"),
        ("--run-dir elsewhere", "a sweep sets --run-dir"),
        ("--colour red", "--colour"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run_starts(sweep, in_process, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        sweep(f"--total-steps 2 {flags}")
    assert not in_process and not (tmp_path / "out").exists()


def test_a_stock_trainers_own_checks_apply(sweep, in_process):
    with pytest.raises(InputError, match=r"discount=7_seed=0: .*discount"):
        sweep("--vary gamma=0.9,7 --total-steps 100", "plr")
    assert not in_process


def test_the_same_command_finishes_only_what_is_missing(sweep, in_process):
    runs = sweep("--vary amount=1,2 --seeds 2 --total-steps 3 --checkpoint-seconds 0").finished
    shutil.rmtree(runs[0])
    (runs[1] / "checkpoint.safetensors").unlink()
    (runs[2] / "config.json").write_text("{")
    untouched = contents_of(runs[3])
    in_process.clear()
    result = sweep("--vary increment=1,2 --seeds 2 --total-steps 3")
    assert in_process == [runs[0].name, runs[1].name] and result.failed == [runs[2]]
    assert [metrics_of(run)[-1]["total"] for run in result.finished] == [3, 3, 6] and contents_of(runs[3]) == untouched
    with pytest.raises(InputError, match="was started with --negate"):
        sweep("--vary amount=1,2 --seeds 2 --total-steps 3 --negate")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("--total-steps 2 --amount 2", "--total-steps 2", "--amount 2.0, and this sweep would have 1.0"),
        ("--total-steps 2 --negate", "--total-steps 3", "--negate True"),
        ("--total-steps 2 --exp-name mine", "--total-steps 2", "--exp-name mine"),
        ('--total-steps 2 --env-kwargs {"size":9}', "--total-steps 2", "--env-kwargs"),
        ("--total-steps 3", "--total-steps 2", "--total-steps 3"),
        ("--total-steps 2", "--minutes 1", "--minutes None"),
    ],
)
def test_a_stored_run_with_other_settings_is_not_the_sweeps_own(sweep, in_process, first, second, message):
    sweep(first)
    with pytest.raises(InputError, match=message):
        sweep(second)


def test_a_larger_budget_extends_the_runs(sweep, in_process):
    for steps in (2, 3, 3):
        (run,) = sweep(f"--total-steps {steps}").finished
    assert len(in_process) == 2 and metrics_of(run)[-1]["step"] == 3


@pytest.fixture
def planned(in_process, monkeypatch):
    """The flags of each run, in place of training it."""
    commands = {}
    monkeypatch.setattr("oel_envs.runs.sweep._train", lambda _, own, jobs: commands.update(own) or [])
    return lambda: {path.name: flags for path, flags in commands.items()}


def test_a_flag_goes_only_to_the_methods_that_use_it(sweep, planned):
    sweep("--vary algo=dr,plr --capacity 12 --total-steps 100", "plr")
    assert ["--capacity" in flags or "12" in flags for flags in planned().values()] == [False, True]


def test_a_method_is_trained_once_for_all_values_of_a_flag_that_it_does_not_use(sweep, planned):
    sweep("--vary algo=dr,plr --vary capacity=12,13 --total-steps 100", "plr")
    assert list(planned()) == ["algo=dr_seed=0", "algo=plr_capacity=12_seed=0", "algo=plr_capacity=13_seed=0"]


@pytest.mark.parametrize("flag", ["--capacity 12", "--vary capacity=12,13"])
def test_a_flag_that_no_method_uses_is_refused_by_name(sweep, planned, flag):
    with pytest.raises(InputError, match="no run of the sweep uses --capacity"):
        sweep(f"--algo dr --seeds 2 {flag} --total-steps 100", "plr")


def test_a_run_that_crashes_does_not_end_the_others(sweep, capsys):
    result = sweep("--vary amount=2,13 --total-steps 3")
    assert [run.name for run in result.failed] == ["amount=13_seed=0"] and "code 13" in capsys.readouterr().err
    assert metrics_of(*result.finished)[-1]["total"] == 6


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_ctrl_c_lets_the_runs_save_and_starts_no_more(sweep, in_process, monkeypatch, tmp_path):
    def interrupt_once_it_trains(seconds):
        time.sleep(seconds)
        if not sent and any(log.stat().st_size for log in tmp_path.glob("out/*/metrics.jsonl")):
            sent.append(signal.raise_signal(signal.SIGINT))

    sent = []
    monkeypatch.setattr("oel_envs.runs.sweep.start_training", launch.start_training)
    monkeypatch.setattr("oel_envs.runs.sweep.time", type("Clock", (), {"sleep": interrupt_once_it_trains}))
    with pytest.raises(SystemExit, match="130"):
        sweep("--seeds 2 --jobs 1 --minutes 2")
    (run_dir,) = (tmp_path / "out").iterdir()
    assert f"Saved at step {metrics_of(run_dir)[-1]['step']:,}" in (run_dir / "output.log").read_text()


@pytest.mark.skipif(os.name != "posix", reason="an orphan cannot tell on Windows")
def test_a_run_ends_when_its_sweep_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "getpid", lambda: 0)  # To the run, that is a parent which it no longer has.
    process = launch.start_training(
        tally.__file__, ["--run-dir", str(tmp_path), "--total-steps", "1"], tmp_path / "log"
    )
    assert process.wait() == 1 and contents_of(tmp_path) == {"log": b""}


def test_the_manuals_sweeps_pass_the_checks(in_process, monkeypatch, tmp_path):
    planned = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("oel_envs.runs.sweep._train", lambda _, commands, jobs: planned.append(len(commands)) or [])
    for words in re.findall(r"^oel sweep (.*)", (ROOT / "docs/sweeps.md").read_text(), re.MULTILINE):
        sweep_from_flags(shlex.split(words))
    assert planned == [12, 4]
