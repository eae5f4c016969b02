"""What every trainer shares: arguments, the run folder, checkpoints, workers and evaluation."""

from oel_envs.errors import require_extra

require_extra("train")

from oel_envs.runs.arguments import RunArgs, run_script, settle  # noqa: E402
from oel_envs.runs.evaluation import evaluate, play_episodes  # noqa: E402
from oel_envs.runs.run import Run  # noqa: E402
from oel_envs.runs.workers import open_workers  # noqa: E402

__all__ = ["Run", "RunArgs", "evaluate", "open_workers", "play_episodes", "run_script", "settle"]
