"""The arguments that all trainers take."""

import dataclasses
import json
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import torch
import tyro

from oel_envs.agents.policy import Policy, load_policy
from oel_envs.errors import InputError, require_extra
from oel_envs.levels.making import parse_env_kwargs
from oel_envs.runs.config import resolve_run
from oel_envs.runs.folder import CHECKPOINT_FILE
from oel_envs.runs.settings.fields import Range, When, also, flag_of
from oel_envs.workers import open_workers

DEFAULT_MINUTES = 10.0


class _HoldsOnlyWhatIsGiven(type):
    """A new `Args` leaves its defaults on the class, so all that it holds itself was passed or assigned."""

    def __call__(cls, **keywords: Any) -> Any:
        args = super().__call__(**keywords)
        # `dataclasses.replace` and tyro pass every field, `given` among them, so their keywords say nothing.
        given = keywords["given"] or () if "given" in keywords else keywords
        for item in dataclasses.fields(args):
            if item.name not in (*given, "given") and vars(args).get(item.name, object()) == item.default:
                del vars(args)[item.name]
        return args


@dataclass(kw_only=True)
class RunArgs(metaclass=_HoldsOnlyWhatIsGiven):
    """The run."""

    __slots__ = ("__dict__", "__weakref__", "_layers", "_memo")  # So that `vars(args)` holds only arguments.

    if TYPE_CHECKING:
        _layers: dict[str, str] = field(init=False)
        _memo: dict[str, Any] = field(init=False)

    budgets: ClassVar[tuple[str, ...]] = ("total_steps", "minutes")
    """A run needs one of these. Any that the user gives take the place of all those of a preset or a resumed run."""
    limits: ClassVar[tuple[str, ...]] = ()
    """A trainer's own reasons to stop, which a resumed run may change."""

    env_id: str = "oel/Maze-v0"
    """The environment. `my_module:MyEnv-v0` imports the module first."""
    env_kwargs: str = "{}"
    """The environment's arguments, as a JSON object. They are added to the preset's."""
    preset: str = "laptop"
    """`laptop`, or `paper` for the published settings. Other flags override it."""
    exp_name: str | None = None
    """The method's label in tables and figures. Runs with different labels are never pooled."""
    seed: Annotated[int, Range(0)] = 0
    """With --total-steps, a seed gives one result, whatever the workers and however often the run is killed."""
    total_steps: Annotated[int | None, Range(1), also("--total-timesteps")] = None
    """Stop after the iteration that reaches this many environment steps, all agents counted."""
    minutes: Annotated[float | None, Range(1e-9)] = None
    """Stop after this long; 10 if no budget is given. Schedules then follow the clock."""
    init_from: str | None = None
    """Start from the agent of this run folder or `pretrained:NAME`, with its shape and a small learning rate."""
    run_dir: Path | None = None
    """Where to write the run; by default a new folder under runs/."""
    resume: bool = False
    """Go on with the run in --run-dir. Flags that are left out keep their values."""
    modules: Annotated[tuple[str, ...], tyro.conf.arg(name="import"), tyro.conf.UseAppendAction] = ()
    """A module of yours to import first. One that only a stored run names is never imported."""
    checkpoint_seconds: Annotated[float, Range(0)] = 30.0
    """Time between checkpoints."""
    workers: Annotated[int | None, Range(1), When(lambda args: args.cluster is None, "without --cluster")] = None
    """Worker processes; by default as many as can be kept busy, up to one a core."""
    cluster: str | None = None
    """The address of a Dask scheduler, such as tcp://127.0.0.1:8786, whose workers replace the local ones."""
    device: str = "cpu"
    """The torch device of the networks."""
    compiled: bool = True
    """Let the learner's compiled twin serve, unless a part of it is replaced. Otherwise it is plain PyTorch."""
    progress: bool = True
    """Show a progress bar."""
    track: bool = False
    """Also log to Weights & Biases. Its WANDB_* environment variables choose the project, the entity and the mode."""
    given: Annotated[Any, tyro.conf.Suppress] = field(default=None, repr=False, compare=False)
    """The names of the arguments that the user chose: by a flag, a keyword or an assignment."""

    # ---- What a trainer may extend. `env` is its environment, unwrapped and closed. ----

    def defaults(self, env: Any) -> dict[str, Any]:
        """Defaults that follow from the other settings. They are worked out again until nothing changes."""
        has_other_budget = any(getattr(self, name) is not None for name in self.budgets if name != "minutes")
        return {} if has_other_budget else {"minutes": DEFAULT_MINUTES}

    def recommended(self, env: Any) -> dict[str, Any]:
        """What suits the environment, whatever the method."""
        return {}

    def inherited(self, policy: Policy) -> dict[str, Any]:
        """The settings that the agent of --init-from fixes, such as its shape. `self` has them as for a new agent."""
        return {}

    def unused(self, env: Any) -> dict[str, str]:
        """Settings that have no effect here, beyond those with a `When`. Each text completes "has no effect"."""
        return {}

    def check(self, env: Any) -> None:
        """Refuse settings that do not go together."""
        if self.exp_name is not None and not (isinstance(self.exp_name, str) and 0 < len(self.exp_name.strip()) <= 200):
            raise InputError(f"--exp-name must be text of 1 to 200 characters, got {self.exp_name!r:.60}")
        if self.track:
            require_extra("track")
        try:
            torch.zeros(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:  # Which one depends on the backend.
            raise InputError(f"--device {self.device} is not available: {str(error).splitlines()[0]}") from None

    @property
    def method(self) -> str | None:
        """The method's name in tables, with all help that is on. `None` stands for the trainer's name."""
        return None

    # ---- What a trainer may use ----

    @property
    def layers(self) -> Mapping[str, str]:
        """Where each value comes from: `default`, `environment`, `preset`, `stored` or `given`."""
        if not hasattr(self, "_layers"):  # They are not resolved yet.
            return {item.name: "given" if item.name in vars(self) else "default" for item in dataclasses.fields(self)}
        return self._layers

    def env_arguments(self) -> dict[str, Any]:
        kwargs: Any = self.env_kwargs
        return parse_env_kwargs(json.dumps(dict(kwargs)) if isinstance(kwargs, Mapping) else kwargs)

    def training_arguments(self) -> dict[str, Any]:
        """The environment's arguments for training: the user's, over the environment's own `training_kwargs`."""
        return getattr(self, "_memo", {}).get("training_kwargs", {}) | self.env_arguments()

    def imports(self) -> list[str]:
        """The user's own `module:Name` references, which every worker needs."""
        return [name for name in (self.env_id, str(self.env_arguments().get("base"))) if ":" in name]

    def open_workers(self, useful: int, busy_trainer: bool = False) -> AbstractContextManager[Executor]:
        """The run's workers, but no more than are `useful`. A `busy_trainer` works too, so it counts as one."""
        where: dict[str, Any] = {"cluster": self.cluster, "env_id": self.env_id, "imports": self.imports()}
        return open_workers(self.workers, useful, busy_trainer=busy_trainer, **where)

    def initial_policy(self) -> Policy | None:
        """The agent of --init-from, unless the run goes on from a checkpoint of its own."""
        if self.init_from is None or (self.resume and Path(self.run_dir or "", CHECKPOINT_FILE).exists()):
            return None
        return load_policy(resolve_run(self.init_from))

    def flag(self, name: str) -> tuple[str, Any]:
        """An argument's flag and value, as the checks of `oel_envs.errors` take them."""
        return flag_of(name), getattr(self, name)

    def as_json(self) -> dict[str, Any]:
        """What `config.json` holds. Paths and addresses of this start are left out, so that it can be shared."""
        left_out = ("given", "run_dir", "resume", "cluster", "modules")
        names = [item.name for item in dataclasses.fields(self) if item.name not in left_out]
        return {name: getattr(self, name) for name in names} | {"env_kwargs": self.env_arguments()}


def _given(args: RunArgs) -> frozenset[str]:
    """A field with a `default_factory` is always held, and so counts only if it differs."""
    return frozenset(
        item.name
        for item in dataclasses.fields(args)
        if args.layers.get(item.name) == "given"
        and (item.default_factory is dataclasses.MISSING or getattr(args, item.name) != item.default_factory())
    )


RunArgs.given = property(_given, lambda args, names: None)
