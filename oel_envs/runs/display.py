"""What a run shows while it lasts."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping

from tqdm import tqdm

from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.speed import steps_per_second

_TICK_SECONDS = 0.5


def first_lines(trainer: str, args: RunArgs, plain_path: str | None, replaced: Iterable[str], steps: int) -> str:
    """What the run is. `plain_path` is why the learner's compiled twin does not serve."""
    units = {name: name.removeprefix("total_") for name in args.budgets if getattr(args, name) is not None}
    kwargs = args.env_arguments()
    lines = {
        "environment": f"{args.env_id} {args.env_kwargs if kwargs else ''}",
        "method": ", ".join([args.method or trainer, *(f"your own {role}" for role in replaced)]),
        "budget": " or ".join(f"{getattr(args, name):,} {unit}" for name, unit in units.items()),
        "folder": f"{args.run_dir}{f', going on from step {steps:,}' * bool(steps)}",
        "learner": f"plain PyTorch ({plain_path})" if plain_path else "compiled",
    }
    return "\n".join(f"{name:<12} {text}".rstrip() for name, text in lines.items())


class ProgressBar:
    """Moves within an iteration too: by the clock, or by the steps that the rate so far suggests."""

    def __init__(
        self, name: str, args: RunArgs, progress: Callable[[float], float], on_tick: Callable[[], None]
    ) -> None:
        """`progress` gives the spent fraction of the budget, had so many more steps been taken."""
        self._progress, self._on_tick, self._headline = progress, on_tick, dict[str, str]()
        self._rate = steps_per_second(args) / 4 if args.progress else 0.0  # Learning takes time too.
        self._iteration_steps = (args.total_steps or 1) / 20
        self._last: tuple[float, int | None] = time.monotonic(), None
        layout = "{desc} {percentage:5.1f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = tqdm(
            desc=name, total=1, initial=progress(0), bar_format=layout, disable=not args.progress, smoothing=0
        )
        self._closed = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._ticker.start()

    def show(self, steps: int, metrics: Mapping[str, float]) -> None:
        """At the end of an iteration."""
        (then, before), now = self._last, time.monotonic()
        if before is not None and steps > before and now > then:
            self._iteration_steps, self._rate = steps - before, (steps - before) / (now - then)
        self._last = now, steps
        self._headline |= {name: f"{value:.2f}" for name, value in metrics.items()}
        self._bar.set_postfix({"steps": tqdm.format_sizeof(steps), **self._headline}, refresh=False)
        self._bar.n = self._progress(0)

    def close(self) -> None:
        self._closed.set()
        self._ticker.join()
        self._bar.n = self._progress(0)
        self._bar.close()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            # It slows as it nears the iteration's likely end, so that it seldom has to step back.
            likely = self._rate * (time.monotonic() - self._last[0]) / self._iteration_steps
            self._bar.n = self._progress(self._iteration_steps * likely / (1 + likely))
            self._bar.refresh()
            self._on_tick()
