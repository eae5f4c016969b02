"""Pieces of HTML. Titles and descriptions are taken as text."""

import base64
from html import escape

from matplotlib.figure import Figure

from oel_envs.evaluation.table import Table
from oel_envs.reports.drawing.style import figure_bytes


def folded(title: str, content: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{content}</details>"


def scrolling(table: Table) -> str:
    return f'<div class="table">{table.html()}</div>'


def image(content: bytes, kind: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def svg(figure: Figure, description: str, style: str = "large") -> str:
    return f'<figure class="{style}">{inline_svg(figure, description)}</figure>'


def inline_svg(figure: Figure, description: str) -> str:
    drawing = figure_bytes(figure, "svg").decode().partition("<svg")[2]  # What comes before is for a file of its own.
    return f'<svg role="img" aria-label="{escape(description)}"{drawing}'
