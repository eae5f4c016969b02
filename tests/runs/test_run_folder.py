import errno
import json
import os
import shutil
from types import SimpleNamespace

import pytest
from helpers import TINY_RUN, contents_of, metrics_of, refusal

import oel_envs
from oel_envs.cli import main
from oel_envs.runs import Run
from oel_envs.tensor_file import read_tensor_file, write_tensor_file


@pytest.fixture
def run_dir(trained_run, tmp_path):
    return shutil.copytree(trained_run, tmp_path / "run")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)


def test_a_run_folder_holds_what_the_manual_says(trained_run):
    config = json.loads((trained_run / "config.json").read_text())
    assert config["version"] == 2 and config["args"]["levels"] == 8 and "torch" in config["versions"]
    assert all(row["step"] > 0 and row["seconds"] > 0 for row in metrics_of(trained_run, drop=()))
    assert oel_envs.load_levels(trained_run / "levels.jsonl")[0].width == 7
    assert b"validation/solve_rate" in next(trained_run.glob("events.out.tfevents.*")).read_bytes()
    assert oel_envs.load_policy(trained_run, agent="builder").action_space.n == 25


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("checkpoint.safetensors", cut, "damaged or cut off"),
        ("checkpoint.safetensors", flip_a_bit, "checksum"),
        ("checkpoint.safetensors", lambda path: path.write_bytes(b""), "damaged"),
        ("checkpoint.safetensors", lambda path: path.unlink(), "missing"),
        ("checkpoint.safetensors", lambda path: write_tensor_file(path, "checkpoint", 99, {}), "format version 99"),
        ("checkpoint.safetensors", lambda path: shutil.copy(path.with_stem("policy"), path), "found a policy"),
        ("config.json", cut, "damaged or cut off"),
        ("config.json", lambda path: path.write_text('{"version": 99}'), "format version 99"),
        ("config.json", lambda path: path.write_text("[]"), "damaged"),
    ],
)
def test_a_damaged_run_is_refused_and_left_as_it_is(run_dir, capsys, name, damage, message):
    damage(run_dir / name)
    before = contents_of(run_dir)
    error = refusal(capsys, "train", "paired", "--run-dir", run_dir, "--resume", "--total-steps", 9000)
    assert name in error and message in error
    assert contents_of(run_dir) == before


@pytest.mark.parametrize("damage", [cut, flip_a_bit])
def test_a_damaged_policy_is_refused(run_dir, capsys, damage):
    damage(run_dir / "policy.safetensors")
    assert "policy.safetensors: the policy is damaged" in refusal(capsys, "eval", run_dir)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--total-steps", 100], "already holds a run"),
        (["--resume", "--levels", 256], "started with --levels 8, so it cannot resume with 256"),
        (["--resume", "--env-kwargs", "{}"], "started with --env-kwargs"),
    ],
)
def test_a_run_is_never_overwritten_or_changed_in_mid_course(run_dir, capsys, flags, message):
    before = contents_of(run_dir)
    assert message in refusal(capsys, "train", "paired", "--run-dir", run_dir, *flags)
    assert contents_of(run_dir) == before


def test_a_users_own_levels_file_is_not_appended_to(tmp_path, capsys):
    (tmp_path / "levels.jsonl").write_text("mine")
    assert "already holds levels.jsonl" in refusal(capsys, "train", "paired", "--run-dir", tmp_path)
    assert contents_of(tmp_path) == {"levels.jsonl": b"mine"}


def test_a_finished_run_stays_finished_until_given_a_larger_budget(run_dir):
    before, files = metrics_of(run_dir), contents_of(run_dir)
    main(["train", "paired", "--run-dir", str(run_dir), "--resume"])
    assert contents_of(run_dir) == files
    main(["train", "paired", "--run-dir", str(run_dir), "--resume", "--total-steps", "4000", "--workers", "1"])
    after = metrics_of(run_dir)
    assert after[: len(before)] == before and after[-2]["step"] < 4000 <= after[-1]["step"]


def test_a_full_disk_keeps_the_last_checkpoint(run_dir, capsys, monkeypatch):
    def fail_on_large_files(descriptor):
        if os.fstat(descriptor).st_size > 50_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents_of(run_dir)["checkpoint.safetensors"]
    monkeypatch.setattr(os, "fsync", fail_on_large_files)
    flags = ["--run-dir", run_dir, "--resume", "--total-steps", 4000, "--workers", 1, "--no-progress"]
    error = refusal(capsys, "train", "paired", *flags)
    assert "No space left" in error and "checkpoint.safetensors" in error
    assert contents_of(run_dir)["checkpoint.safetensors"] == before and not list(run_dir.glob(".*.partial"))


def test_minutes_end_a_run_by_the_clock(tmp_path, monkeypatch):
    def log_and_take_25_seconds(*arguments, **options):
        log(*arguments, **options)
        iterations.append(1)

    iterations, log = [], Run.log
    monkeypatch.setattr(Run, "log", log_and_take_25_seconds)
    monkeypatch.setattr("oel_envs.runs.run.time", SimpleNamespace(monotonic=lambda: 25.0 * len(iterations)))
    flags = ["train", "paired", "--run-dir", str(tmp_path), "--validate-every", "0", *TINY_RUN]
    main([*flags, "--minutes", "1"])
    assert [row["seconds"] for row in metrics_of(tmp_path, drop=())] == [0, 25, 50]
    main([*flags, "--minutes", "2", "--resume"])
    assert [row["seconds"] for row in metrics_of(tmp_path, drop=())] == [0, 25, 50, 75, 100]


def test_a_checkpoint_that_does_not_fit_is_refused_before_anything_is_rewritten(run_dir, capsys):
    checkpoint = read_tensor_file(run_dir / "checkpoint.safetensors", "checkpoint", 1)
    write_tensor_file(run_dir / "checkpoint.safetensors", "checkpoint", 1, checkpoint | {"state": {"stranger": {}}})
    before = contents_of(run_dir)
    error = refusal(capsys, "train", "paired", "--run-dir", run_dir, "--resume", "--total-steps", 9000, "--workers", 1)
    assert "does not fit this run" in error and contents_of(run_dir) == before


def test_a_lost_policy_is_written_again_from_the_checkpoint(run_dir):
    before = contents_of(run_dir)
    cut(run_dir / "policy.safetensors")
    main(["train", "paired", "--run-dir", str(run_dir), "--resume", "--workers", "1"])
    assert contents_of(run_dir) == before
