"""What every trainer shares: arguments, the run folder, checkpoints and validation."""

import importlib
from typing import TYPE_CHECKING, Any

from oel_envs.errors import require_extra

if TYPE_CHECKING:
    from oel_envs.runs.migrations.erl import upgraded_erl_state
    from oel_envs.runs.run import Run
    from oel_envs.runs.settings.arguments import RunArgs
    from oel_envs.runs.settings.builder_arguments import BuilderArgs
    from oel_envs.runs.settings.command_line import parse_args, run_script, spellings
    from oel_envs.runs.settings.fields import Range, When, also
    from oel_envs.runs.settings.off_policy_arguments import OffPolicyArgs
    from oel_envs.runs.settings.resolving import UnusedFlagsError, load_presets, resolve_args
    from oel_envs.runs.settings.speed import steps_per_second
    from oel_envs.runs.settings.student_arguments import Memory, PPOArgs, StudentArgs
    from oel_envs.workers import open_workers

__all__ = [
    "BuilderArgs",
    "Memory",
    "OffPolicyArgs",
    "PPOArgs",
    "Range",
    "Run",
    "RunArgs",
    "StudentArgs",
    "UnusedFlagsError",
    "When",
    "also",
    "load_presets",
    "open_workers",
    "parse_args",
    "resolve_args",
    "run_script",
    "spellings",
    "steps_per_second",
    "upgraded_erl_state",
]
_EXPORTS = {
    "runs.settings.arguments": ("RunArgs",),
    "runs.settings.builder_arguments": ("BuilderArgs",),
    "runs.settings.command_line": ("parse_args", "run_script", "spellings"),
    "runs.settings.fields": ("Range", "When", "also"),
    "runs.migrations.erl": ("upgraded_erl_state",),
    "runs.settings.off_policy_arguments": ("OffPolicyArgs",),
    "runs.run": ("Run",),
    "runs.settings.resolving": ("UnusedFlagsError", "load_presets", "resolve_args"),
    "runs.settings.speed": ("steps_per_second",),
    "runs.settings.student_arguments": ("Memory", "PPOArgs", "StudentArgs"),
    "workers": ("open_workers",),
}


def __getattr__(name: str) -> Any:
    """Imported when first used, so that reading a run's configuration and logs needs no torch."""
    for module, names in _EXPORTS.items():
        if name in names:
            require_extra("train")
            return getattr(importlib.import_module(f"oel_envs.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
