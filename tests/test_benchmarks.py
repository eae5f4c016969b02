"""Long studies can be run in parts."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pytest
from helpers import ROOT


@pytest.fixture
def common(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    module = importlib.import_module("common")
    monkeypatch.setattr(module, "RESULTS", tmp_path)
    return module


def test_a_part_of_a_study_replaces_only_its_own_rows(common):
    key = itemgetter("task", "seed")
    common.add_rows("study", [{"task": "b", "seed": 1, "score": 0}, {"task": "b", "seed": 2, "score": 1}], key)
    common.add_rows("study", [{"task": "b", "seed": 1, "score": 2}, {"task": "a", "seed": 1, "score": 3}], key)
    assert [row["score"] for row in common.read_rows("study")] == [3, 2, 1]


def test_parts_that_end_together_lose_no_row(common):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: common.add_rows("study", [{"seed": seed}], itemgetter("seed")), range(16)))
    assert [row["seed"] for row in common.read_rows("study")] == list(range(16))
