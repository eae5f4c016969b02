"""What every trainer shares: arguments, the run folder, checkpoints and evaluation."""

import importlib
from typing import TYPE_CHECKING, Any

from oel_envs.errors import require_extra

if TYPE_CHECKING:
    from oel_envs.runs.arguments import RunArgs, also, resolve_args, run_script
    from oel_envs.runs.evaluation import evaluate, play_episodes
    from oel_envs.runs.ppo_arguments import NetworkArgs, PPOArgs
    from oel_envs.runs.run import Run

__all__ = [
    "NetworkArgs",
    "PPOArgs",
    "Run",
    "RunArgs",
    "also",
    "evaluate",
    "play_episodes",
    "resolve_args",
    "run_script",
]
_EXPORTS = {
    "arguments": ("RunArgs", "also", "resolve_args", "run_script"),
    "evaluation": ("evaluate", "play_episodes"),
    "ppo_arguments": ("NetworkArgs", "PPOArgs"),
    "run": ("Run",),
}


def __getattr__(name: str) -> Any:
    """Imported when first used, so that reading a run's configuration and logs needs no torch."""
    for module, names in _EXPORTS.items():
        if name in names:
            require_extra("train")
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
