"""A training run: its budget, its logs, and saving at the right moments."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from oel_envs.agents.policy import POLICY_FILE, POLICY_VERSION, save_policies
from oel_envs.errors import DamagedFileError, InputError, is_refusal, raised_by_us
from oel_envs.levels import Level
from oel_envs.runs.arguments import RunArgs
from oel_envs.runs.config import CONFIG_FILE
from oel_envs.runs.folder import CHECKPOINT_FILE, RunFolder
from oel_envs.runs.logs import HISTORY_FILE, LEVEL_NOTE, LEVELS_FILE, METRICS_FILE, append_rows
from oel_envs.runs.provenance import Provenance
from oel_envs.runs.tracking import EventFile, tracked
from oel_envs.tensor_file import read_tensor_file
from oel_envs.workers.arithmetic import training_arithmetic
from oel_envs.workers.opening import abandon_tasks
from oel_envs.workers.rehearsal import REHEARSAL, WouldTrain
from oel_envs.workers.system import on_stop_signals


class Run:
    """The frame around a trainer's loop.

        with Run("name", args) as run:
            if run.saved_state is not None: ...  # Restore it.
            for iteration in run.iterations(state, policies):
                ...
                run.steps += steps_taken
                run.log(metrics)

    The run records the source of the file that makes it, and `replacements`: what the user passed to `train`, by name.
    Ctrl-C or SIGTERM ends the loop after the current iteration, saves, and exits. A second one does not wait.
    """

    def __init__(self, trainer: str, args: RunArgs, replacements: Mapping[str, Any] | None = None) -> None:
        assert args.run_dir is not None, "pass the arguments through resolve_args() first"
        self.trainer, self.args, self.path = trainer, args, args.run_dir
        caller = sys._getframe(1)
        while caller.f_locals.get("self") is self and caller.f_back is not None:  # A subclass's constructor.
            caller = caller.f_back
        self._provenance = Provenance(caller, args, replacements)
        self._stop_signal: int | None = None
        self._is_impatient = self._has_begun = False

    def __enter__(self) -> Self:
        if (rehearsal := REHEARSAL.get()) is not None:
            rehearsal.args = self.args.as_json()
            if not (self.path / CONFIG_FILE).exists():
                raise WouldTrain
        with ExitStack() as stack:
            owner = f"{self.trainer} on {self.args.env_id} with seed {self.args.seed}"
            self._folder = stack.enter_context(closing(RunFolder(self.path, self.args.resume, owner)))
            checkpoint = self._folder.checkpoint or {"iteration": 0, "step": 0, "seconds": 0.0, "state": None}
            self.iteration: int = checkpoint["iteration"]
            self.steps: int = checkpoint["step"]
            """Environment steps so far, all agents counted. The trainer adds to it."""
            self.saved_state: Any = checkpoint["state"]
            """What `state()` gave at the last checkpoint, or `None` in a new run."""
            self._zero_time = time.monotonic() - checkpoint["seconds"]
            stack.enter_context(on_stop_signals(self._request_stop))
            stack.enter_context(training_arithmetic())
            self._cleanup = stack
            if self._folder.checkpoint is None:
                self._begin()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if self._is_impatient:
            abandon_tasks()
        self._cleanup.close()
        was_restoring = isinstance(error, Exception) and not self._has_begun
        if error and was_restoring and not is_refusal(error) and raised_by_us(error, ("numpy", "torch")):
            raise DamagedFileError(
                f"{self.path / CHECKPOINT_FILE}: the checkpoint does not fit this run ({kind.__name__}: {error})"
            ) from error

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
        saved_iteration, saved_at = self.iteration, self.seconds

        def goes_on() -> bool:
            return self._stop_signal is None and (self.progress < 1 or self.iteration == 0) and not until()

        def save() -> tuple[int, float]:
            self._folder.write_checkpoint(self.iteration, self.steps, self.seconds, state())
            save_policies(self.path, policies())
            return self.iteration, self.seconds

        if self._folder.checkpoint is None:
            saved_iteration, saved_at = save()
        while goes_on():
            self._begin()
            yield self.iteration
            self.iteration += 1
            if self.seconds - saved_at >= self.args.checkpoint_seconds:
                saved_iteration, saved_at = save()
        if self.iteration != saved_iteration:
            save()
        elif not self._has_begun and not self._has_current_policies():
            save_policies(self.path, policies())
        if self._has_begun:
            self._bar.close()
        if self._stop_signal is not None:
            print(f"Saved at step {self.steps:,}. Go on with --resume --run-dir {self.path}", file=sys.stderr)
            raise SystemExit(128 + self._stop_signal)

    def log(self, metrics: Mapping[str, float], headline: Iterable[str] = ()) -> None:
        """Add a line to the metrics. Those named in `headline` also show in the progress bar."""
        metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        counters = {"step": self.steps, "seconds": round(self.seconds, 3), "iteration": self.iteration + 1}
        self._append(METRICS_FILE, [counters | metrics])
        self._events.log(metrics, self.steps)
        if self._tracker is not None:
            self._tracker.log(counters | metrics)
        self._headline |= {name: f"{metrics[name]:.2f}" for name in headline if name in metrics}
        self._bar.set_postfix({"steps": f"{self.steps / 1e6:.1f}M", **self._headline}, refresh=False)
        self._bar.n = self.progress
        self._bar.update(0)

    def log_levels(self, levels: Iterable[Level], scores: Iterable[float | None] | None = None) -> None:
        """Add levels to `levels.jsonl`, which `load_levels` reads. `oel show` captions them with step and score."""
        levels, rows = list(levels), []
        for level, score in zip(levels, [None] * len(levels) if scores is None else scores, strict=True):
            scored = {"score": float(score)} if score is not None and math.isfinite(score) else {}
            rows.append(level.to_dict() | {LEVEL_NOTE: {"step": self.steps, **scored}})
        self._append(LEVELS_FILE, rows)

    def record(self, event: str, **details: Any) -> None:
        """Add an event to `history.jsonl`, from which `oel report` draws a family tree."""
        self._append(HISTORY_FILE, [{"event": event, "step": self.steps, "iteration": self.iteration + 1, **details}])

    def _begin(self) -> None:
        """Start writing. A resumed run gets here only once its state is restored, so a refusal changes nothing."""
        if self._has_begun:
            return
        if REHEARSAL.get() is not None:
            raise WouldTrain
        self._has_begun, enter = True, self._cleanup.enter_context
        code = self._provenance.continuing(self.path, self._folder.config, self.steps)
        self._tracker = enter(tracked(self.trainer, self.args)) if self.args.track else None
        args = self.args.as_json()
        given = {*(self._folder.config or {}).get("given", ()), *(self.args.given or ())}
        config = {"trainer": self.trainer, "args": args, "given": [name for name in args if name in given]}
        self._folder.begin(config | {"code": code}, self._provenance.sources)
        self._events = enter(closing(EventFile(self.path, self.steps + 1)))
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = enter(
            tqdm(desc=self.trainer, total=1, initial=self.progress, bar_format=layout, disable=not self.args.progress)
        )
        self._headline: dict[str, str] = {}

    def _append(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        self._begin()
        append_rows(self.path / name, rows)

    def _has_current_policies(self) -> bool:
        """They are written after the checkpoint, so a run that was killed in between has older ones."""
        policy, checkpoint = self.path / POLICY_FILE, self.path / CHECKPOINT_FILE
        try:
            read_tensor_file(policy, "policy", POLICY_VERSION)
            return policy.stat().st_mtime_ns >= checkpoint.stat().st_mtime_ns
        except (InputError, OSError):
            return False

    def _request_stop(self, number: int) -> None:
        if self._stop_signal is not None:
            self._is_impatient = True
            raise SystemExit(128 + number)
        self._stop_signal = number
