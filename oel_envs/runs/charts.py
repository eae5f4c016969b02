"""Small line charts as inline SVG."""

from collections.abc import Sequence
from html import escape

import numpy as np

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 290, 24, 150
_MAX_POINTS = 200


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def line_chart(title: str, curves: Sequence[Sequence[tuple[float, float]]]) -> str:
    """Curves of (x, y), coloured by their place in the list. A long curve is shown as means of its stretches."""
    lines = {
        number: np.array(
            [part.mean(0) for part in np.array_split(np.array(curve, float), min(len(curve), _MAX_POINTS))]
        )
        for number, curve in enumerate(curves)
        if curve
    }
    everything = np.concatenate(list(lines.values()))
    low, (last, high) = everything[:, 1].min(), everything.max(0)
    shapes = [f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#999"/>']
    for number, line in lines.items():
        xs, ys = np.interp(line[:, 0], (0, last), (_LEFT, _RIGHT)), np.interp(line[:, 1], (low, high), (_BOTTOM, _TOP))
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        shapes.append(f'<polyline points="{points}" fill="none" stroke="{colour(number)}" stroke-width="1.5"/>')
        shapes.append(f'<circle cx="{xs[-1]:.1f}" cy="{ys[-1]:.1f}" r="2" fill="{colour(number)}"/>')
    labels = [
        (_LEFT - 4, _TOP + 6, f"{high:.3g}"),
        (_LEFT - 4, _BOTTOM, f"{low:.3g}"),
        (_RIGHT, _BOTTOM + 14, f"{last:,.0f}"),
    ]
    shapes += [f'<text x="{x}" y="{y}" text-anchor="end">{text}</text>' for x, y, text in labels]
    heading = f'<text x="{_LEFT}" y="14" font-weight="bold">{escape(title)}</text>'
    return f'<svg viewBox="0 0 300 175" role="img" aria-label="{escape(title)}">{heading}{"".join(shapes)}</svg>'
