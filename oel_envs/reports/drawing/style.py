"""How every figure looks, and writing one to a file."""

import io
import math
import textwrap
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from oel_envs.evaluation.table import printable
from oel_envs.reports.files import write_file

PANEL_WIDTH, PANEL_HEIGHT = 3.4, 2.4
"""In inches. One panel is as wide as a column of a two-column paper."""
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "savefig.dpi": 200,
    "text.parse_math": False,  # A label with dollar signs stays text.
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "oel",
}
# Petroff's (2021) ten colours, which the colour-blind can tell apart, with the pale ones last.
_COLOURS = (
    "#3f90da",
    "#e76300",
    "#832db6",
    "#bd1f01",
    "#717581",
    "#ffa90e",
    "#a96b59",
    "#b9ac70",
    "#92dadd",
    "#94a4a2",
)
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}

P = ParamSpec("P")
T = TypeVar("T")


def styled(function: Callable[P, T]) -> Callable[P, T]:
    """Run under our Matplotlib settings, and leave the user's as they were."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.rc_context(_SETTINGS):
            return function(*args, **kwargs)

    return wrapper


def line_style(number: int) -> dict[str, Any]:
    """A look that no other number has: each round of the colours has a dash and one more dot."""
    round_, place = divmod(number, len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": (0, (4, 1.2, *(1, 1.2) * (round_ - 1))) if round_ else "-"}


def panels(count: int, columns: int = 3, height: float = PANEL_HEIGHT, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = Figure((PANEL_WIDTH * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def steps_axis(axes: Axes, label: str = "Environment steps") -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(label)


def wrapped(text: str, width: int = 40) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False)


@styled
def figure_bytes(figure: Figure, file_format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=file_format, metadata=_NO_DATE.get(file_format))
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    write_file(path, figure_bytes(figure, path.suffix.lower()[1:]))
