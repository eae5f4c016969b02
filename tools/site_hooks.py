"""MkDocs hooks: what the site has beyond the pages in docs/, which also read well without it."""

import ast
import dataclasses
import importlib
import inspect
import json
import posixpath
import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from mkdocs.structure.files import File, Files

from oel_envs import pretrained
from oel_envs.reports.curves import curves_figure
from oel_envs.reports.records import RunRecord, group_runs
from oel_envs.reports.style import figure_bytes

ROOT = Path(__file__).parents[1]
TRAINERS = ("plr", "paired", "poet", "erl")
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}
NOTEBOOK = "examples/tour.ipynb"
_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)([^)#]+)")
_LANGUAGES = {".py": "python", ".cff": "yaml", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}


def on_files(files: Files, config: Any) -> Files:
    """Add the README as the first page, a page for each file outside docs/ that is linked to, and the curves."""
    for trainer in TRAINERS:
        if runs := _pretrained_runs(trainer):
            drawing = figure_bytes(curves_figure(group_runs(runs)[0]), "svg")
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
        "\n\n## Learning curves\n\nThe runs that made the [pretrained agents](pretrained.md), one seed each. "
        f"[Results](results.md) has the baselines.\n\n![Learning curves](curves/{trainer}.svg)"
    )


def flags_section(trainer: str) -> str:
    """A table of a trainer's `Args`, its own flags first."""
    args_type = importlib.import_module(f"oel_trainers.{trainer}").Args
    hints, defaults = (
        get_type_hints(args_type, include_extras=True),
        {f.name: f.default for f in dataclasses.fields(args_type)},
    )
    meanings: dict[str, str] = {}
    for owner in filter(dataclasses.is_dataclass, args_type.__mro__):
        for name, meaning in _attribute_docstrings(owner).items():
            meanings[name] = meanings.get(name) or meaning
    rows = []
    for name, meaning in meanings.items():
        if name in defaults and name != "given":
            flags = "<br>".join(f"`{flag}`" for flag in _spellings(name, hints[name], defaults[name]))
            choices = ", ".join(f"`{choice}`" for choice in _choices(hints[name]))
            default = "" if defaults[name] is None else f"`{defaults[name]}`"
            text = " ".join([*meaning.split(), f"One of {choices}." * bool(choices)])
            rows.append(f"| {flags} | {default} | {text.replace('|', '&#124;')} |")
    heading = f"\n\n## All flags\n\n`oel train {trainer} --help` prints the same.\n\n"
    return heading + "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *rows]) + "\n"


def _pretrained_runs(trainer: str) -> list[RunRecord]:
    runs = (RunRecord(pretrained.FOLDER / name) for name in pretrained.names())
    return [run for run in runs if run.method.trainer == trainer]


def _attribute_docstrings(owner: Any) -> dict[str, str]:
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    assert isinstance(definition, ast.ClassDef)
    docstrings = {}
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[name] = text
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                docstrings[name] = ""
    return docstrings


def _spellings(name: str, hint: Any, default: Any) -> list[str]:
    flag = name.replace("_", "-")
    aliases = [alias for note in getattr(hint, "__metadata__", ()) for alias in getattr(note, "aliases", None) or ()]
    return [f"--{flag}", *[f"--no-{flag}"] * (default is True), *aliases]


def _choices(hint: Any) -> list[Any]:
    return (
        list(get_args(hint)) if get_origin(hint) is Literal else [c for part in get_args(hint) for c in _choices(part)]
    )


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
