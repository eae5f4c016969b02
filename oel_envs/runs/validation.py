"""Scoring a run's agent on levels that it never learns from."""

import math

from oel_envs.agents.policy import Network, Policy
from oel_envs.evaluation import evaluate
from oel_envs.evaluation.task import Task, without_training_arguments
from oel_envs.levels import inspect_env
from oel_envs.runs.settings.speed import has_native_batch, steps_per_second
from oel_envs.runs.settings.student_arguments import StudentArgs

MOST_SCORES = 20
SHARE_OF_BUDGET = 0.1
"""The most that scoring may cost beside training, if every episode should last to the time limit."""


class Validation:
    """Its steps are not counted, and change nothing."""

    def __init__(self, args: StudentArgs) -> None:
        self._args, self._kwargs = args, without_training_arguments(args.env_id, args.env_arguments())
        self._levels = list(Task(args.env_id, self._kwargs).suite("validation").values())
        self._is_whole = True
        limit = inspect_env(args.env_id, **args.training_arguments()).max_steps
        self._count, self._what = MOST_SCORES, f"{len(self._levels)} validation levels"
        if args.minutes is not None:
            steps = max(SHARE_OF_BUDGET * 60 * args.minutes, 1) * steps_per_second(args)
            self._count = min(int(steps / limit / len(self._levels)), MOST_SCORES)
            if not self._count:  # The run must end on time, so it plays what fits.
                self._levels = self._levels[: max(1, int(steps / limit))]
                self._what, self._is_whole = f"{len(self._levels)} of {self._what}", False
            if steps < limit:
                self._kwargs["max_episode_steps"] = math.ceil(steps)
                self._what = f"the first {math.ceil(steps)} steps of {self._what}"
        elif args.total_steps is not None and not has_native_batch(args.env_id):
            self._count = min(int(SHARE_OF_BUDGET * args.total_steps / limit / len(self._levels)), MOST_SCORES)

    def is_due(self, iteration: int, before: float, after: float) -> bool:
        """After this many iterations, of which the last took the run's progress from `before` to `after`."""
        if every := self._args.validate_every:
            return iteration % every == 0
        return int(after * self._count) > int(before * self._count)

    def score(self, network: Network) -> tuple[dict[str, float], str]:
        """The metrics, and the same in words. Only a score of the whole suite is a metric."""
        means = evaluate(Policy(network), self._args.env_id, self._levels, env_kwargs=self._kwargs).means()
        text = f"On {self._what}: solve rate {means['solve_rate']:.2f}, return {means['return']:.2f}"
        return {f"validation/{name}": value for name, value in means.items() if self._is_whole}, text
