"""The manual's examples run, and its tables are those of the stored results."""

import importlib
import re
import shlex
import shutil

import pytest
from helpers import ROOT

from oel_envs.cli import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TINY = {
    "paired": "--total-steps 1 --levels 2 --steps-per-level 1 --validate-every 0",
    "poet": "--total-steps 1 --score-episodes 1 --validate-every 0",
    "plr": "--total-steps 1 --levels 4 --steps-per-level 1 --validate-every 0",
    "erl": "--total-steps 1 --test-episodes 1",
}
BENCHMARKS = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py") if path.stem != "common")
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@pages
def test_examples_run(page, tmp_path, monkeypatch, request):
    if page.name == "griddly.md":
        pytest.importorskip("griddly")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for words in (shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("oel ")):
            if "--cluster" in words:
                words[words.index("--cluster") + 1] = request.getfixturevalue("cluster").scheduler_address
            if words[1] == "train":
                words += [*TINY[words[2]].split(), "--no-progress", *["--workers", "1"] * ("--cluster" not in words)]
                words += ["--total-steps", "1000"] * ("--resume" in words)
            main(words[1:])
            for unnamed in tmp_path.glob("runs/*-seed0"):
                shutil.rmtree(unnamed)


@pages
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_the_results_page_shows_the_stored_results(benchmark, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    tables, text = importlib.import_module(benchmark).tables(), "".join(page.read_text() for page in PAGES)
    assert tables
    for table in tables:
        assert table.count("\n") >= 2 and table in text
