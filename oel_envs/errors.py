"""The errors that bad input raises, and the checks that several modules share."""

import importlib.util
import math
import numbers
import platform
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

OUR_PACKAGES = ("oel_envs", "oel_trainers")
_EXTRA_MODULES = {
    "train": ("torch", "tyro", "safetensors", "tensorboardX", "tqdm", "filelock", "cloudpickle", "matplotlib"),
    "box2d": ("Box2D",),
    "minigrid": ("minigrid",),
    "mujoco": ("mujoco",),
    "griddly": ("griddly", "yaml"),
    "cluster": ("distributed",),
    "window": ("pygame",),
    "track": ("wandb",),
    "onnx": ("onnx", "onnxscript"),
}
# They open files and sockets on our behalf, so what the system refuses them, it has refused us.
_PLUMBING = {*sys.stdlib_module_names, "PIL", "filelock", "matplotlib", "safetensors", "tensorboardX"}


class InputError(ValueError):
    """An argument or file is wrong. The message names the cause, and nothing was changed."""


class LevelError(InputError):
    """A level or level file is malformed."""


class DamagedFileError(InputError):
    """A file is cut off, changed, or not of the kind that its name says."""


class WorkerTraceback(Exception):
    """The cause of a fault that happened in another process: its traceback there, as text."""


def warn(message: str) -> None:
    """Tell the user something that does not stop the work."""
    print("warning:", *message.split(), file=sys.stderr)


def require_extra(extra: str) -> None:
    """Raise an error with the install command unless the extra's packages are there."""
    for module in _EXTRA_MODULES[extra]:
        if importlib.util.find_spec(module) is not None:
            continue
        if module == "Box2D" and platform.machine() == "aarch64":
            message = 'Box2D has no wheel for Linux on Arm; the walker runs there with backend="batched"'
        else:
            message = f'{module} is not installed; in the oel-envs folder, run: pip install ".[{extra}]"'
        raise ModuleNotFoundError(message, name=module)


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """For commands: report a refusal in one line, and exit with code 2. Any other fault keeps its traceback."""
    try:
        yield
    except Exception as error:
        if not is_refusal(error):
            raise
        print("error:", *str(error).split(), file=sys.stderr)
        raise SystemExit(2) from None


def is_refusal(error: BaseException) -> bool:
    """Whether the input or the system is at fault, and not somebody's code."""
    if isinstance(error, InputError):
        return True
    return isinstance(error, OSError | ModuleNotFoundError | NotImplementedError) and raised_by_us(error)


def raised_by_us(error: BaseException, on_our_behalf: Collection[str] = _PLUMBING) -> bool:
    """Whether the last frame, apart from those of the packages `on_our_behalf`, is in this project."""
    if isinstance(error.__cause__, WorkerTraceback):
        return False
    namespaces = [frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [(names.get("__package__") or names.get("__name__", "")).partition(".")[0] for names in namespaces]
    return next((name for name in reversed(packages) if name not in on_our_behalf), None) in OUR_PACKAGES


def check_int(name: str, value: Any, low: int, high: float = math.inf, error: type[InputError] = InputError) -> int:
    """Return `value` as an int, if it is a whole number from `low` to `high`."""
    if type(value) is int and low <= value <= high:  # The usual case is spared the slow abstract classes.
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise error(f"{name} must be a whole number {_range_text(low, high)}, got {value!r}")
    return int(value)


def check_float(
    name: str, value: Any, low: float, high: float = math.inf, error: type[InputError] = InputError
) -> float:
    """Return `value` as a float, if it is a finite number from `low` to `high`."""
    number, is_number = value, type(value) is float  # The usual case is spared the slow abstract classes.
    if not is_number:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        # A float32 cannot be compared with the limit, and a huge int cannot become a float.
        number = float(value) if is_number and not isinstance(value, numbers.Rational) else value
    if not (is_number and low <= number <= high and abs(number) < 1e300):  # NaN fails too.
        raise error(f"{name} must be a number {_range_text(low, high)}, got {value!r}")
    return float(value) + 0.0  # Turns -0.0 into 0.0, which is equal but would be written differently.


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless `value` is one of `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_suffix(path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix:
        raise InputError(f"{path}: the name must end in {suffix}")


def _range_text(low: float, high: float) -> str:
    if (low, high) == (-math.inf, math.inf):
        return "that is finite"
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"
