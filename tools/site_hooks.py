"""MkDocs hooks: what the site has beyond the pages in docs/, which also read well without it."""

import importlib
import json
import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

from oel_envs import pretrained
from oel_envs.reports.drawing.curves import curves_figure
from oel_envs.reports.drawing.style import figure_bytes
from oel_envs.reports.records import RunRecord, group_runs
from oel_envs.runs.settings.command_line import flag_groups

ROOT = Path(__file__).parents[1]
TRAINERS = ("plr", "paired", "poet", "erl")
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
NOTEBOOK = "examples/tour.ipynb"
_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)([^)#]+)")
_LANGUAGES = {".py": "python", ".cff": "yaml", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}


def on_files(files: Files, config: Any) -> Files:
    """Add the README as the first page, a page for each file outside docs/ that is linked to, and the curves."""
    for trainer in TRAINERS:
        if runs := _pretrained_runs(trainer):
            drawing = figure_bytes(
                curves_figure(group_runs(runs), metrics=["pairs/solved"] if trainer == "poet" else ()), "svg"
            )
            files.append(File.generated(config, f"curves/{trainer}.svg", content=drawing))
    waiting = [*(f"docs/{file.src_uri}" for file in files.documentation_pages()), *TOP_PAGES, NOTEBOOK]
    seen = set(waiting)
    while waiting:
        source = waiting.pop()
        if not source.startswith("docs/"):
            files.append(File.generated(config, _site_path(source), content=_as_page(source)))
        if source.endswith(".md"):
            links = {_resolved(source, link) for link in _LINK.findall((ROOT / source).read_text("utf-8"))}
            found = [link for link in links - seen if not link.startswith("docs/") and (ROOT / link).is_file()]
            waiting += found
            seen.update(found)
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Point links at the site's own paths, and end each trainer's page with its curves and its flags."""
    place = page.file.src_uri
    if place.startswith("source/"):
        return markdown
    source = next((name for name, top in TOP_PAGES.items() if top == place), f"docs/{place}")
    markdown = _LINK.sub(
        lambda link: posixpath.relpath(_site_path(_resolved(source, link[0])), posixpath.dirname(place) or "."),
        markdown,
    )
    if (trainer := place.removesuffix(".md")) in TRAINERS:
        markdown += curves_section(trainer) + flags_section(trainer)
    return markdown


def curves_section(trainer: str) -> str:
    if not _pretrained_runs(trainer):
        return ""
    return (
        "\n\n## Learning curves\n\nRuns that made [pretrained agents](pretrained.md), one seed each. "
        f"[Results](results.md) has the baselines.\n\n![Learning curves](curves/{trainer}.svg)"
    )


def flags_section(trainer: str) -> str:
    """A table for each group of a trainer's flags, its own first."""
    lines = ["", "", "## All flags", "", f"`oel train {trainer} --help` prints the same."]
    for title, rows in flag_groups(importlib.import_module(f"oel_trainers.{trainer}").Args).items():
        lines += ["", f"**{title}**", "", "| Flag | Default | Meaning |", "|---|---|---|"]
        for setting, meaning in rows:
            flags, choices = ([f"`{word}`" for word in words] for words in (setting.flags, setting.choices))
            default = "" if setting.default in (None, ()) else f"`{setting.default}`"
            text = f"{meaning} One of {', '.join(choices)}." if choices else meaning
            lines.append(f"| {'<br>'.join(flags)} | {default} | {text.replace('|', '&#124;')} |")
    return "\n".join(lines) + "\n"


def _pretrained_runs(trainer: str) -> list[RunRecord]:
    runs = (RunRecord(pretrained.FOLDER / name) for name in pretrained.names())
    own = [run for run in runs if run.config["trainer"] == trainer]
    return [
        run for run in own if trainer != "plr" or "validation/return" in run.curves
    ]  # Only held-out scores are drawn.


def _resolved(source: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def _site_path(source: str) -> str:
    return source.removeprefix("docs/") if source.startswith("docs/") else TOP_PAGES.get(source, f"source/{source}.md")


def _as_page(source: str) -> str:
    text = (ROOT / source).read_text("utf-8")
    if source in TOP_PAGES:
        return text
    if source.endswith(".ipynb"):
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
        return "\n\n".join(f"```python\n{code}\n```" if kind == "code" else code for kind, code in cells)
    return f"# {source}\n\n````{_LANGUAGES.get(Path(source).suffix, 'text')}\n{text}````\n"
