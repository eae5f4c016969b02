"""One self-contained HTML page about runs: their learning curves and, where they have one, their family tree."""

import base64
import io
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image

from oel_envs.atomic import write_atomically
from oel_envs.levels import Level, level_from_dict
from oel_envs.levels.making import find_spec
from oel_envs.runs import comparison
from oel_envs.runs.charts import colour, line_chart
from oel_envs.runs.folder import HISTORY_FILE, METRICS_FILE, read_config, read_log

_MAX_INDENT, _MAX_LEVEL_ROWS = 12, 40
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #222 }
main { display: flex; flex-wrap: wrap; gap: 2em } main > * { flex: 1 1 40em; min-width: 0 }
svg { width: 300px; font-size: 11px } pre { white-space: pre-wrap }
figure { margin: .6em 0; padding-left: .6em; border-left: 4px solid #ccc } .solved { border-color: #2eaa60 }
img { display: block; max-width: 100%; max-height: 14em } small { color: #666 }
table { border-collapse: collapse } td, th { padding: .15em .7em; text-align: left; border-bottom: 1px solid #ddd }
"""


def write_report(run_dirs: Sequence[Path], out: Path, scores: dict[str, Any] | None = None) -> None:
    """`scores` is a result of `comparison.compare`."""
    configs = [read_config(run_dir) for run_dir in run_dirs]
    legend, trees = [], []
    for number, (run_dir, config) in enumerate(zip(run_dirs, configs, strict=True)):
        title = f'<b style="color: {colour(number)}">{escape(str(run_dir))}</b>'
        about = escape(f"{config['trainer']} on {config['args']['env_id']}")
        legend.append(
            f"<details><summary>{title}: {about}</summary><pre>{escape(json.dumps(config, indent=2))}</pre></details>"
        )
        if history := read_log(run_dir, HISTORY_FILE):
            find_spec(config["args"]["env_id"])  # A user's own kind of level is known once its module is imported.
            trees.append(f"<h2>Family tree of {title}</h2>{_family_tree(history)}")

    logs = [read_log(run_dir, METRICS_FILE) for run_dir in run_dirs]
    names = sorted({name for log in logs for row in log for name in row} - {"step", "seconds", "iteration"})
    names.sort(key=lambda name: not name.startswith(("validation/", "score/", "pairs/")))  # Outcomes first.
    charts = [
        line_chart(name, [[(row["step"], row[name]) for row in log if name in row] for log in logs]) for name in names
    ]
    sections = [
        *(["".join(trees)] if trees else []),
        f"<h2>Learning curves, by environment steps</h2>{''.join(charts)}",
    ]
    warnings = "".join(f"<p><mark>Warning: {escape(text)}</mark></p>" for text in comparison.budget_warnings(run_dirs))
    table = _table(scores) if scores else ""
    columns = "".join(f"<section>{section}</section>" for section in sections)
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>oel-envs report</title><style>{_STYLE}</style>'
        f"<h1>oel-envs report</h1>{''.join(legend)}{warnings}{table}<main>{columns}</main></html>"
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, page.encode(errors="replace"))


def _table(scores: dict[str, Any]) -> str:
    header, *rows = comparison.table(scores, by_family=len(scores["runs"][0]["levels"]) > _MAX_LEVEL_ROWS)
    lines = [(header, "th"), *((row, "td") for row in rows)]
    cells = "".join("<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>" for row, tag in lines)
    return f"<h2>Scores over {scores['runs'][0]['episodes']} episodes a level</h2><table>{cells}</table>"


def _family_tree(history: list[dict[str, Any]]) -> str:
    children, events = defaultdict(list), defaultdict(list)
    for event in history:
        events[event.get("pair")].append(event)
        if event["event"] == "birth":
            children[event["parent"]].append(event)
    reasons = Counter(event["reason"] for event in history if event["event"] == "rejection")
    rejected = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "none"
    figures, waiting = [], [(birth, 0) for birth in reversed(children[None])]
    while waiting:
        birth, depth = waiting.pop()
        figures.append(_figure(birth, events[birth["pair"]], depth))
        waiting += [(child, depth + 1) for child in reversed(children[birth["pair"]])]
    return f"<p>Green marks a solved level. Children rejected: {escape(rejected)}.</p>{''.join(figures)}"


def _figure(birth: dict[str, Any], events: list[dict[str, Any]], depth: int) -> str:
    notes = [f"Pair {birth['pair']}" + ("" if birth["parent"] is None else f", child of {birth['parent']}")]
    if scores := [event["score"] for event in events if event["event"] == "best"]:
        notes.append(f"best score {max(scores):.4g}")
    notes += [
        f"{event['event']} at iteration {event['iteration']}"
        for event in events
        if event["event"] in ("birth", "solved", "retirement", "revival")
    ]
    if sources := [str(event["source"]) for event in events if event["event"] == "transfer"]:
        notes.append(f"agents from {', '.join(sources)}")
    numbers = ", ".join(f"{name} {value:.3g}" for name, value in birth["description"].items() if value)
    picture = _picture(level_from_dict(birth["level"]))
    style = "solved" if any(event["event"] == "solved" for event in events) else "open"
    return (
        f'<figure class="{style}" style="margin-left: {min(depth, _MAX_INDENT)}em">{picture}'
        f"<figcaption>{escape('; '.join(notes))}<br><small>{escape(numbers)}</small></figcaption></figure>"
    )


def _picture(level: Level) -> str:
    try:
        picture = Image.fromarray(level.draw())
    except NotImplementedError:
        return ""
    content = io.BytesIO()
    picture.quantize(32).save(content, "png")
    return f'<img alt="Level {level.id}" src="data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}">'
