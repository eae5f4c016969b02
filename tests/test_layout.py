"""The rules of docs/architecture.md, checked on every import statement, lazy ones too."""

import ast
import graphlib
import importlib
import re
from collections import Counter

import pytest
from helpers import ROOT

DOMAINS = {"maze", "minigrid", "walker", "griddly", "sparse", "wrapped", "sokoban", "navigation"}
LAYERS = [
    {"levels", "mujoco_batch"},
    {"grids"},
    DOMAINS,
    {"game"},
    {"interop"},
    {"curricula"},
    {"evaluation"},
    {"agents"},
    {"workers"},
    {"runs"},
    {"population"},
    {"reports"},
    {"pretrained"},
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "oel_envs").rglob("*.py")
}


def imports_of(module):
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in names}
    return found


def part_of(module):
    return [*module.split("."), ""][1] if module.startswith("oel_envs") else "outside " + module.split(".")[0]


IMPORTS = {module: imports_of(module) for module in FILES}
CROSSINGS = {(module, part_of(module), part_of(other)) for module, others in IMPORTS.items() for other in others}


def test_a_part_imports_only_those_above_it_and_domains_not_each_other():
    ranked = [(module, own, other) for module, own, other in CROSSINGS if own != other and {own, other} <= RANK.keys()]
    assert len(ranked) > 50 and not [(module, other) for module, own, other in ranked if RANK[other] >= RANK[own]]


def test_agents_know_no_domain_and_nothing_above_them_needs_torch():
    assert not [module for module, own, other in CROSSINGS if own == "agents" and other in DOMAINS]
    assert not [
        module for module, own, other in CROSSINGS if other == "outside torch" and RANK.get(own, 99) < RANK["agents"]
    ]


def test_no_files_import_each_other():
    graph = {module: others & FILES.keys() for module, others in IMPORTS.items() if module != "oel_envs"}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


TRAINERS = sorted((ROOT / "trainers").glob("[a-z]*.py"))
each_trainer = pytest.mark.parametrize("path", TRAINERS, ids=lambda path: path.name)


@each_trainer
def test_a_trainer_is_short(path):
    assert path.read_text("utf-8").count("\n") <= (400 if path.stem in ("poet", "erl") else 300)


@each_trainer
def test_a_trainer_imports_only_documented_names_and_no_domain(path):
    documented = {"oel_envs", *re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)}
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("oel_envs"):
            module = importlib.import_module(node.module)
            assert node.module in documented and {alias.name for alias in node.names} <= set(module.__all__)
            homes = {part_of(getattr(getattr(module, alias.name, None), "__module__", "")) for alias in node.names}
            assert not homes & DOMAINS


@each_trainer
def test_a_trainer_compares_no_id(path):
    comparisons = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Compare)]
    assert not [text for text in map(ast.unparse, comparisons) if "env_id" in text or "oel/" in text]


def test_no_folder_has_over_15_files():
    folders = Counter(path.parent.name for path in FILES.values() if path.name != "__init__.py")
    assert not {name: count for name, count in folders.items() if count > 15}
