"""A training run: its budget, its logs, and saving at the right moments."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, Self

import numpy as np

from oel_envs.agents.policy import POLICY_FILE, POLICY_VERSION, save_policies
from oel_envs.errors import DamagedFileError, InputError, is_refusal, raised_by_us
from oel_envs.levels import Level
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START
from oel_envs.runs.display import ProgressBar, first_lines
from oel_envs.runs.folder import CHECKPOINT_FILE, RunFolder
from oel_envs.runs.logs import HISTORY_FILE, LEVEL_NOTE, LEVELS_FILE, METRICS_FILE, append_rows
from oel_envs.runs.provenance import Provenance
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.student_arguments import StudentArgs
from oel_envs.runs.tracking import EventFile, tracked
from oel_envs.runs.validation import Validation
from oel_envs.tensor_file import read_tensor_file
from oel_envs.workers.arithmetic import training_arithmetic
from oel_envs.workers.opening import abandon_tasks
from oel_envs.workers.rehearsal import REHEARSAL, WouldTrain
from oel_envs.workers.system import on_stop_signals, signal_main_thread

PATIENCE_SECONDS = 3.0
"""How long Ctrl-C waits for an iteration. A longer one is followed by a checkpoint, so that no more than it is lost."""


class Run:
    """The frame around a trainer's loop.

        with Run("name", args, source=train) as run:
            if run.saved_state is not None: ...  # Restore it.
            for iteration in run.iterations(state, policies):
                ...
                run.steps += steps_taken
                run.log(metrics)

    The run records the text of the file that defines `source`, and of `replacements`: what the user passed to `train`,
    by name. `plain_path` says why the learner's compiled twin does not serve. With `StudentArgs`, the main agent is
    scored on the validation suite now and then, and at the end. Ctrl-C or SIGTERM saves and exits within seconds.
    """

    def __init__(
        self,
        trainer: str,
        args: RunArgs,
        replacements: Mapping[str, Any] | None = None,
        *,
        source: Any = None,
        plain_path: str | None = None,
    ) -> None:
        assert args.run_dir is not None, "pass the arguments through resolve_args() first"
        self.trainer, self.args, self.path, self._plain_path = trainer, args, args.run_dir, plain_path
        self._provenance = Provenance(source or type(args), args, replacements or {})
        self._validation = Validation(args) if isinstance(args, StudentArgs) and args.validate_every != 0 else None
        self._stop_signal: int | None = None
        self._stop_by = math.inf
        self._is_over: bool | None = None
        self._rows: list[dict[str, float]] = []
        self._headline: set[str] = set()
        self._is_impatient = self._has_begun = self._is_iterating = False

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
        self._is_iterating = False
        if self._is_impatient:
            abandon_tasks()
        with self._cleanup:
            if error is None:
                self._write_rows()
        if self._stop_signal is not None and isinstance(error, SystemExit):
            step = self._folder.saved_step or 0
            print(f"Saved at step {step:,}. Go on with --resume --run-dir {self.path}", file=sys.stderr)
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
        """The fraction of the budget that is spent, from 0 to 1."""
        return self._progress_after(0)

    @property
    def is_over(self) -> bool:
        """Whether this iteration has spent the budget. Ask once its steps are counted: the first answer stands."""
        if self._is_over is None:
            self._is_over = self.progress == 1
        return self._is_over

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
        saved_iteration, saved_at, final_score = self.iteration, self.seconds, ""

        def save() -> tuple[int, float]:
            self._folder.write_checkpoint(self.iteration, self.steps, self.seconds, state())
            save_policies(self.path, policies())
            return self.iteration, self.seconds

        if self._folder.checkpoint is None:
            saved_iteration, saved_at = save()
        if is_over := (self.progress == 1 and self.iteration > 0) or until():
            self._say_nothing_is_left()
        while not is_over and self._stop_signal is None:
            self._begin()
            self._is_over = None
            began_at, before, self._is_iterating = self.seconds, self.progress, True
            yield self.iteration
            self.iteration += 1
            is_over, validation = self.is_over or until(), self._validation
            if validation and self._rows and (is_over or validation.is_due(self.iteration, before, self.progress)):
                metrics, final_score = validation.score(next(iter(policies().values())))
                self._rows[-1] |= metrics
            self._is_iterating = False
            self._write_rows()
            if self.seconds - saved_at >= self.args.checkpoint_seconds or self.seconds - began_at > PATIENCE_SECONDS:
                saved_iteration, saved_at = save()
        if self.iteration != saved_iteration:
            save()
        elif not self._has_begun and not self._has_current_policies():
            save_policies(self.path, policies())
        if self._has_begun:
            self._bar.close()
        if self._stop_signal is not None:
            raise SystemExit(128 + self._stop_signal)
        if final_score:
            print(final_score)

    def log(self, metrics: Mapping[str, float], headline: Iterable[str] = ()) -> None:
        """Add a line to the metrics. Those named in `headline` also show in the progress bar."""
        counters = {"step": self.steps, "seconds": round(self.seconds, 3), "iteration": self.iteration + 1}
        self._rows.append(counters | {name: value for name, value in metrics.items() if math.isfinite(value)})
        self._headline.update(headline)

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
        self._folder.begin(self._config() | {"code": code}, self._provenance.sources)
        self._events = enter(closing(EventFile(self.path, self.steps + 1)))
        print(first_lines(self.trainer, self.args, self._plain_path, code[-1]["replacements"], self.steps), flush=True)
        self._bar = enter(closing(ProgressBar(self.trainer, self.args, self._progress_after, self._end_overdue_wait)))

    def _config(self) -> dict[str, Any]:
        args, earlier = self.args.as_json(), self._folder.config or {}
        # A resumed run keeps the origins that its settings had at the start.
        layers = {name: earlier.get("layers", {}).get(name, self.args.layers[name]) for name in args}
        layers |= {
            name: self.args.layers[name]
            for name in (*self.args.budgets, *OF_THIS_START)
            if name in args and self.args.layers[name] != "stored"
        }
        budgets = list(earlier.get("budgets", ()))
        if self._has_new_budget() and self.steps:  # Its schedules were not those of a run with one budget.
            budgets.append({name: earlier["args"].get(name) for name in self.args.budgets} | {"until_step": self.steps})
        given = [name for name in args if layers[name] == "given"]
        method = earlier.get("method") or self.args.method or self.trainer
        return {
            "trainer": self.trainer,
            "method": method,
            "args": args,
            "layers": layers,
            "given": given,
            "budgets": budgets,
        }

    def _has_new_budget(self) -> bool:
        config = self._folder.config
        return config is not None and any(
            config["args"].get(name) != getattr(self.args, name) for name in self.args.budgets
        )

    def _say_nothing_is_left(self) -> None:
        spent = f"{self.path} has taken {self.steps:,} steps in {self.seconds / 60:.1f} minutes"
        if self._has_new_budget():
            raise InputError(f"{spent}. A budget counts from the start of the run, so give a larger one to go on")
        print(f"{spent}, and has nothing left to do.")

    def _progress_after(self, more_steps: float) -> float:
        by_steps = (self.steps + more_steps) / (self.args.total_steps or math.inf)
        return min(1.0, max(by_steps, self.seconds / 60 / (self.args.minutes or math.inf)))

    def _write_rows(self) -> None:
        rows, self._rows = self._rows, []
        for row in rows:
            self._append(METRICS_FILE, [row])
            self._events.log(
                {name: row[name] for name in row if name not in ("step", "seconds", "iteration")}, self.steps
            )
            if self._tracker is not None:
                self._tracker.log(row)
            self._bar.show(self.steps, {name: value for name, value in row.items() if name in self._headline})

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
        self._stop_signal, self._stop_by = number, time.monotonic() + PATIENCE_SECONDS

    def _end_overdue_wait(self) -> None:
        if self._stop_signal is not None and self._is_iterating and time.monotonic() > self._stop_by:
            self._stop_by = math.inf
            signal_main_thread(self._stop_signal)
