"""The one rule of comparisons: all runs in a table play the same levels in the same environment."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oel_envs.errors import InputError
from oel_envs.evaluation.task import NamedLevels, Task
from oel_envs.reports.records import Group, RunRecord, as_text


def shared_task(
    runs: Sequence[RunRecord], given: Mapping[str, Any], levels_of: Callable[[Task], NamedLevels] | None
) -> Task:
    """The environment for all these runs, whatever their order, with `given` over their own arguments.

    They may differ in how their levels are generated, if `levels_of` still gives each the same levels.
    """
    distinct = {(run.task_name, as_text(run.args["env_kwargs"])): run for run in runs}
    first, *others = (distinct[key] for key in sorted(distinct, key=lambda key: (len(key[1]), key)))
    if stranger := next((run for run in others if run.task_name != first.task_name), None):
        raise InputError(f"{stranger.name} plays {stranger.task_name}, but {first.name} plays {first.task_name}")
    task = first.make_task(given)
    for run in others:
        own = run.make_task(given)
        values = own.settings | task.settings
        differing = {key: values[key] for key in values if _differ(own.settings.get(key), task.settings.get(key))}
        rules = {key: value for key, value in differing.items() if key not in task.generator_settings}
        if rules or (differing and (levels_of is None or levels_of(own) != levels_of(task))):
            cause = ", ".join(
                f"{key}={as_text(task.settings.get(key))} against {as_text(own.settings.get(key))}"
                for key in rules or differing
            )
            flag = f"--env-kwargs {shlex.quote(as_text({**given, **(rules or differing)}))}"
            raise InputError(
                f"{first.name} and {run.name} would play {'under different rules' if rules else 'different levels'} "
                f"({cause}). Score them apart, or choose for all, as with {flag}{'' if rules else ' or --levels'}"
            )
    return task


def comparable_sets(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """Under a title each, the methods whose validation scores may share a panel or a table."""
    sets: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: group.name):
        if home := next((own for own in sets if _validate_alike(own[0].runs[0], group.runs[0])), None):
            home.append(group)
        else:
            sets.append([group])
    names = [own[0].task_name for own in sets]
    return {
        name if names.count(name) == 1 else f"{name} {as_text(own[0].runs[0].args['env_kwargs'])}": own
        for name, own in sorted(zip(names, sets, strict=True), key=lambda item: item[0])
    }


def _differ(one: Any, other: Any) -> bool:
    """JSON has lists for tuples, and may write 1.0 as 1."""
    return json.loads(as_text([one])) != json.loads(as_text([other]))


def _validate_alike(run: RunRecord, other: RunRecord) -> bool:
    if (run.task_name, run.args["env_kwargs"]) == (other.task_name, other.args["env_kwargs"]):
        return True
    try:
        shared_task([run, other], {}, lambda task: task.suite("validation"))
    except (InputError, ModuleNotFoundError):  # Also if their environment cannot be made here, so that nobody can tell.
        return False
    return True
