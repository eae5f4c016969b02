import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import CORRIDOR, ROOT
from PIL import Image
from studies import copy_run, printed_by

import oel_envs
from oel_envs.evaluation.statistics import mean_band
from oel_envs.reports.drawing.curves import aligned, curves_figure
from oel_envs.reports.drawing.level_figures import levels_figure
from oel_envs.reports.drawing.style import line_style
from oel_envs.reports.drawing.tree import in_tree_order, tree_figure
from oel_envs.reports.family import read_family
from oel_envs.reports.records import RunRecord, find_runs, group_runs

POET = ROOT / "tests/released/poet-v1"
LABEL = '_<img src=x onerror="alert(1)"> $a_{$'


@pytest.fixture(scope="module")
def study(tmp_path_factory, trained_run):
    folder = tmp_path_factory.mktemp("study")
    copy_run(trained_run, folder / "a0", [(100, 0.0), (300, 0.4)], seed=0, exp_name=LABEL, total_steps=300)
    copy_run(trained_run, folder / "a1", [(100, 0.2), (200, 0.6), (300, 1.0)], seed=1, exp_name=LABEL, total_steps=300)
    copy_run(trained_run, folder / "b", [(100, 0.1), (300, 0.1)], total_steps=300)
    oel_envs.save_levels(folder / "levels/<b>open.txt", [CORRIDOR])
    return folder


def texts_of(svg):
    return " ".join(element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text"))


def test_a_curve_is_the_mean_of_its_seeds_within_a_band(study):
    (axes,) = curves_figure(group_runs(find_runs(study))).axes
    (band,) = axes.collections
    assert np.allclose(axes.lines[0].get_xydata(), [(100, 0.1), (200, 0.4), (300, 0.7)])
    ends = mean_band(np.array([[0, 0.4, 0.4], [0.2, 0.6, 1]]), is_rate=True)
    assert {*map(tuple, band.get_paths()[0].vertices)} >= {(100, ends[0, 0]), (100, ends[1, 0]), (300, ends[1, 2])}


def test_a_curve_ends_with_a_seed_that_has_logged_only_once():
    steps = np.arange(32.0, 32_000, 32)
    places, values = aligned([(steps, steps), (steps[:1], steps[:1])])
    assert places.tolist() == [32] and values.tolist() == [[32], [32]]


def test_a_run_that_logged_only_training_return_is_drawn_by_its_validation_score(trained_run, tmp_path, capsys):
    run = copy_run(trained_run, tmp_path / "run")
    (run / "metrics.jsonl").write_text('{"step": 1, "seconds": 1, "student/return": 1}\n')
    printed_by(capsys, "plot", run, "--out", run / "a.svg")
    assert "(validation)" in texts_of(run / "a.svg") and "training" not in texts_of(run / "a.svg")


@pytest.mark.parametrize(("change", "panels"), [({"n_walls": 9}, 1), ({"see_through_walls": False}, 2)])
def test_curves_share_a_panel_only_under_the_same_rules(change, panels, study, tmp_path):
    other = copy_run(study / "b", tmp_path / "other", env_kwargs=change)
    assert len(curves_figure(group_runs([RunRecord(study / "b"), RunRecord(other)])).axes) == panels


def test_long_curves_are_averaged_and_end_with_the_shortest_seed():
    long, short = np.arange(1000.0), np.arange(0.0, 500, 50)
    places, values = aligned([(long, long + (-1) ** long), (short, short)])
    assert len(places) <= 100 and places[-1] == pytest.approx(450, abs=3) and np.allclose(values, places, atol=0.5)


def test_no_two_methods_look_alike():
    assert len({str(line_style(number)) for number in range(60)}) == 60


def test_different_environments_get_a_panel_each(study, tmp_path):
    walker = copy_run(POET, tmp_path / "walker", [(100, 0)])
    figure = curves_figure(group_runs([RunRecord(study / "b"), RunRecord(walker)]))
    assert [(axes.get_title(), len(axes.lines)) for axes in figure.axes] == [("oel/Maze-v0", 1), ("oel/Walker-v0", 1)]


@pytest.mark.parametrize("kind", ["curves", "iqm", "by-level"])
def test_a_label_is_in_every_figure_as_plain_text(kind, study, tmp_path, capsys):
    scoring = ["--levels", study / "levels", "--episodes", 1] * (kind != "curves")
    printed_by(capsys, "plot", study, "--kind", kind, *scoring, "--out", tmp_path / "new/figure.svg")
    assert f"{LABEL} (n=2)" in texts_of(tmp_path / "new/figure.svg")


def test_a_pdf_has_fonts_that_publishers_accept(study, tmp_path, capsys):
    printed_by(capsys, "plot", study, "--out", tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content


def test_the_tree_branches_each_pair_off_its_parent_at_its_birth(trained_run, tmp_path):
    births = [(0, None, 0), (1, 0, 10), (2, 0, 20), (3, 1, 30)]
    events = [
        {"event": "birth", "pair": n, "parent": parent, "step": step, "level": CORRIDOR.to_dict()}
        for n, parent, step in births
    ]
    events += [{"event": "solved", "pair": 1, "step": 15}, {"event": "retirement", "pair": 1, "step": 35}]
    run = copy_run(trained_run, tmp_path / "run")
    (run / "history.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    family = read_family(run)
    assert [(pair.number, depth) for pair, depth in in_tree_order(family.pairs)] == [(0, 0), (2, 1), (1, 1), (3, 2)]
    _, solved, _, branches = tree_figure(family, 50).axes[0].collections
    assert np.array_equal(solved.get_segments(), [[(15, 2), (35, 2)]])
    assert np.array_equal(branches.get_segments(), [[(20, 0), (20, 1)], [(10, 0), (10, 2)], [(30, 2), (30, 3)]])


def test_levels_that_are_numbers_are_plotted_over_training(trained_run, tmp_path, capsys):
    run = copy_run(trained_run, tmp_path / "run")
    rows = [
        oel_envs.ParameterLevel(values={"wind": n}).to_dict() | {"_run": {"step": 10 * n, "score": -n}}
        for n in (1, 2, 3)
    ]
    (run / "levels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    dots = levels_figure(run).axes[0].collections[-1]
    assert dots.get_offsets().tolist() == [[10, 1], [20, 2], [30, 3]] and dots.get_array().tolist() == [-1, -2, -3]
    printed_by(capsys, "show", run, "--out", tmp_path / "levels.svg")
    assert "wind" in texts_of(tmp_path / "levels.svg")
    printed_by(capsys, "plot", trained_run, "--kind", "levels", "--out", tmp_path / "levels.png")
    with Image.open(tmp_path / "levels.png") as picture:
        assert tuple(CORRIDOR.draw()[36, 84]) in {colour for _, colour in picture.convert("RGB").getcolors(10**6)}


def parsed(page):
    parser, tags, text = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, found: tags.append((tag, dict(found))), text.append
    parser.feed(page.read_text("utf-8"))
    return tags, set(text)


def test_the_report_has_scores_and_curves_and_keeps_a_users_text_as_text(study, capsys):
    printed_by(capsys, "report", study, "--levels", study / "levels", "--episodes", 1)
    tags, text = parsed(study / "report.html")
    assert {f"{LABEL} (n=2)", "<b>open", "IQM", "validation/solve_rate", str(study / "b")} <= text
    assert not {"img", "b", "script", "link"} & {tag for tag, _ in tags}


def test_the_report_shows_poets_tree_and_says_what_it_cannot_read(study, tmp_path, capsys):
    runs = [copy_run(POET, tmp_path / name, [(100, 0)], exp_name=name) for name in ("whole", "damaged")]
    (runs[1] / "history.jsonl").write_text('{"event": "birth", "pair": 0, "parent": null, "step": 0, "level": 3}\n')
    printed_by(capsys, "report", *runs, "--episodes", 0, "--out", tmp_path / "report.html")
    tags, text = parsed(tmp_path / "report.html")
    assert [found["src"][:14] for tag, found in tags if tag == "img"] == ["data:image/png"] * 2
    assert "Birth from a parent" in text and any("history.jsonl: the birth of pair 0" in line for line in text)


def test_a_transfer_mattered_if_it_was_the_last_before_the_level_was_solved(tmp_path):
    births = [(0, None, None, 0), (1, 0, 0, 5), (2, 1, 0, 0), (3, 0, 0, 0)]
    events = [
        {"event": "birth", "pair": pair, "parent": parent, "source": source, "step": 0}
        | {"level": oel_envs.WalkerLevel(roughness=roughness).to_dict()}
        for pair, parent, source, roughness in births
    ]
    transfers = [(1, 0, 10), (1, 2, 20), (1, 0, 40), (3, 1, 10)]
    events += [
        {"event": "transfer", "pair": pair, "source": source, "step": step, "before": 1.0, "score": 2.0}
        for pair, source, step in transfers
    ]
    events += [{"event": "solved", "pair": pair, "step": 30} for pair in range(3)]
    run = copy_run(POET, tmp_path / "run", [(100, 0)])
    (run / "history.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    family = read_family(run)
    assert [pair.decisive_transfer for pair in family.pairs] == [None, (20, 2, 1, 2), (0, 0, None, None), None]
    assert [pair.number for pair in family.hardest_solved(oel_envs.WalkerSpace())] == [1, 2, 0]
    assert [pair.number for pair in family.hardest_solved(None)] == [2, 1, 0]


def test_the_report_films_the_hardest_levels_solved(tmp_path, capsys):
    pytest.importorskip("Box2D")
    printed_by(capsys, "report", "pretrained:poet", "--out", tmp_path / "report.html")
    tags, text = parsed(tmp_path / "report.html")
    assert sum(tag == "img" and found["src"].startswith("data:image/gif") for tag, found in tags) == 3
    assert {"Transfers that mattered", "agent of"} <= text
