"""A training run: its budget, its logs, and saving at the right moments."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, Self

import numpy as np
from tensorboardX import SummaryWriter
from tqdm import tqdm

from oel_envs.agents.policy import save_policies
from oel_envs.levels import Level
from oel_envs.runs.arguments import RunArgs
from oel_envs.runs.folder import HISTORY_FILE, LEVELS_FILE, METRICS_FILE, RunFolder
from oel_envs.runs.tracking import tracked


class Run:
    """The frame around a trainer's loop.

        with Run("name", args) as run:
            if run.saved_state is not None: ...  # Restore it.
            for iteration in run.iterations(state, policies):
                ...
                run.steps += steps_taken
                run.log(metrics)

    Ctrl-C or SIGTERM ends the loop after the current iteration, saves, and exits. A second one does not wait.
    """

    def __init__(self, trainer: str, args: RunArgs) -> None:
        assert args.run_dir is not None, "pass the arguments through settle() first"
        self.trainer, self.args, self.path = trainer, args, args.run_dir
        self._stop_signal: int | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._folder = stack.enter_context(closing(RunFolder(self.path, self.args.resume)))
            checkpoint = self._folder.checkpoint or {"iteration": 0, "step": 0, "seconds": 0.0, "state": None}
            self.iteration: int = checkpoint["iteration"]
            self.steps: int = checkpoint["step"]
            """Environment steps so far, all agents counted. The trainer adds to it."""
            self.saved_state: Any = checkpoint["state"]
            """What `state()` gave at the last checkpoint, or `None` in a new run."""
            self._zero_time = time.monotonic() - checkpoint["seconds"]
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    stack.callback(signal.signal, number, signal.signal(number, self._request_stop))
            self._folder.begin(self.trainer, self.args.as_json())
            self._events = stack.enter_context(SummaryWriter(str(self.path), purge_step=self.steps + 1))
            self._tracker = stack.enter_context(tracked(self.trainer, self.args)) if self.args.track else None
            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
            bar = tqdm(
                desc=self.trainer, total=1, initial=self.progress, bar_format=layout, disable=not self.args.progress
            )
            self._bar = stack.enter_context(bar)
            self._headline: dict[str, str] = {}
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.close()

    @property
    def seconds(self) -> float:
        """Time spent on the run, in all its starts."""
        return time.monotonic() - self._zero_time

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        by_steps = self.steps / (self.args.total_steps or math.inf)
        return min(1.0, max(by_steps, self.seconds / 60 / (self.args.minutes or math.inf)))

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream that depends only on the seed, the iteration and `purpose`, so it never needs saving."""
        return np.random.default_rng(np.random.SeedSequence(self.args.seed, spawn_key=(self.iteration, *purpose)))

    def iterations(
        self, state: Callable[[], Any], policies: Callable[[], Mapping[str, Any]], until: Callable[[], bool] = bool
    ) -> Iterator[int]:
        """Count iterations until the budget is spent or `until()` holds, saving between them.

        `state()` gives all that the trainer needs to go on, as JSON data and arrays. `policies()` gives the agents
        to publish by name, the main one first.
        """

        def save() -> float:
            counters = {"iteration": self.iteration, "step": self.steps, "seconds": self.seconds}
            self._folder.write_checkpoint(counters | {"state": state()})
            save_policies(self.path, policies())
            return self.seconds

        saved_at = save() if self.saved_state is None else self.seconds
        while self._stop_signal is None and (self.progress < 1 or self.iteration == 0) and not until():
            yield self.iteration
            self.iteration += 1
            if self.seconds - saved_at >= self.args.checkpoint_seconds:
                saved_at = save()
        save()
        self._bar.close()
        if self._stop_signal is not None:
            print(f"Saved at step {self.steps:,}. Go on with --resume --run-dir {self.path}", file=sys.stderr)
            raise SystemExit(128 + self._stop_signal)

    def log(self, metrics: Mapping[str, float], headline: Iterable[str] = ()) -> None:
        """Add a line to the metrics. Those named in `headline` also show in the progress bar."""
        metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        counters = {"step": self.steps, "seconds": round(self.seconds, 3), "iteration": self.iteration + 1}
        self._folder.append(METRICS_FILE, [counters | metrics])
        for name, value in metrics.items():
            self._events.add_scalar(name, value, self.steps)
        if self._tracker is not None:
            self._tracker.log(counters | metrics)
        self._headline |= {name: f"{metrics[name]:.2f}" for name in headline if name in metrics}
        self._bar.set_postfix({"steps": f"{self.steps / 1e6:.1f}M", **self._headline}, refresh=False)
        self._bar.n = self.progress
        self._bar.update(0)

    def log_levels(self, levels: Iterable[Level]) -> None:
        """Add levels to `levels.jsonl`, which `load_levels` and `oel show` read."""
        self._folder.append(LEVELS_FILE, (level.to_dict() for level in levels))

    def record(self, event: str, **details: Any) -> None:
        """Add an event to `history.jsonl`, from which `oel report` draws a family tree."""
        self._folder.append(
            HISTORY_FILE, [{"event": event, "step": self.steps, "iteration": self.iteration + 1, **details}]
        )

    def _request_stop(self, number: int, frame: Any) -> None:
        if self._stop_signal is not None:
            raise SystemExit(128 + number)
        self._stop_signal = number
