import os
import subprocess
import sys

from helpers import TINY_RUN, metrics_of


def test_weights_and_biases_gets_the_settings_and_the_metrics(tmp_path):
    offline = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_PROJECT": "our-project",
        "HOME": str(tmp_path),
    }
    flags = ["--run-dir", "run", "--track", "--total-steps", "600", "--validate-every", "0", *TINY_RUN]
    subprocess.run(
        [sys.executable, "-m", "oel_envs.cli", "train", "paired", *flags],
        cwd=tmp_path,
        env=os.environ | offline,
        check=True,
    )
    (log,) = (tmp_path / "run/wandb").glob("offline-run-*/*.wandb")
    last = metrics_of(tmp_path / "run")[-1]
    assert all(
        text.encode() in log.read_bytes()
        for text in ("our-project", "memory_size", "builder/entropy", repr(last["builder/entropy"]))
    )
