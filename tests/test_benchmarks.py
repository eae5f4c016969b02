"""Long studies can be run in parts."""

import importlib
from operator import itemgetter

from helpers import ROOT


def test_a_part_of_a_study_replaces_only_its_own_rows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    common = importlib.import_module("common")
    monkeypatch.setattr(common, "RESULTS", tmp_path)
    key = itemgetter("task", "seed")
    common.add_rows("study", [{"task": "b", "seed": 1, "score": 0}, {"task": "b", "seed": 2, "score": 1}], key)
    common.add_rows("study", [{"task": "b", "seed": 1, "score": 2}, {"task": "a", "seed": 1, "score": 3}], key)
    assert [row["score"] for row in common.read_rows("study")] == [3, 2, 1]
