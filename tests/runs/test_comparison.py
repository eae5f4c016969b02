import json
import shutil

import numpy as np
import pytest
from helpers import BLOCKED, CORRIDOR, TINY_RUN, refusal

import oel_envs
from oel_envs.cli import main
from oel_envs.runs.comparison import pooled


@pytest.fixture(scope="module")
def runs(tmp_path_factory, trained_run):
    folder = tmp_path_factory.mktemp("compared")
    for name, flags in {"seed": "--seed 1 --total-steps 3000", "short": "--total-steps 300"}.items():
        main(["train", "paired", "--run-dir", str(folder / name), *TINY_RUN, "--validate-every", "40", *flags.split()])
    (folder / "levels").mkdir()
    oel_envs.save_levels(folder / "levels/<b>open.txt", [CORRIDOR])
    oel_envs.save_levels(folder / "levels/shut.txt", [BLOCKED])
    return [str(trained_run), str(folder / "seed"), str(folder / "short"), "--levels", str(folder / "levels")]


def test_the_iqm_and_its_interval_match_a_hand_calculation():
    result = pooled(np.array([[0, 1, 2, 3], [4, 5, 6, 99]]))
    assert (result["iqm"], result["iqm_interval"], result["mean_interval"]) == (3.5, [1.5, 5.5], [1.5, 28.5])
    assert "iqm_interval" not in pooled(np.ones((1, 4)))


def test_seeds_are_pooled_with_a_row_for_each_level_and_episode(runs, tmp_path, capsys):
    main(["eval", *runs[:2], *runs[3:], "--episodes", "5", "--json", "--rows", str(tmp_path / "rows.jsonl")])
    printed = capsys.readouterr()
    (group,), rows = (
        json.loads(printed.out)["groups"],
        list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())),
    )
    assert len({(row["run"], row["level"], row["episode"]) for row in rows}) == len(rows) == 2 * 2 * 5
    rates = [np.mean([row["is_success"] for row in rows if row["level"] == name]) for name in ("<b>open", "shut")]
    assert [level["solve_rate"] for level in group["levels"]] == pytest.approx(rates) and rates[0] > 0 == rates[1]
    assert "warning" not in printed.err


def test_other_budgets_are_kept_apart_and_warned_of_in_the_terminal_and_the_report(runs, tmp_path, capsys):
    main(["eval", *runs, "--episodes", "2"])
    printed = capsys.readouterr()
    assert "budgets differ" in printed.err and all(part in printed.out for part in ("(n=2)", "(n=1)", "IQM", "95%"))
    main(["report", *runs, "--out", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text()
    assert "budgets differ" in page and "<td>&lt;b&gt;open</td>" in page and "<td>IQM</td>" in page


def test_a_run_that_was_cut_short_is_warned_of_and_none_may_count_twice(runs, tmp_path, capsys):
    cut = shutil.copytree(runs[1], tmp_path / "cut")
    (cut / "metrics.jsonl").write_text((cut / "metrics.jsonl").read_text().splitlines(keepends=True)[0])
    main(["eval", runs[0], str(cut), *runs[3:], "--episodes", "1"])
    assert "budgets differ" in capsys.readouterr().err
    assert "twice" in refusal(capsys, "eval", runs[0], *runs)
