"""The agents that ship with the package are what their cards say."""

import importlib
import re

import numpy as np
import pytest
from helpers import ROOT, assert_same, refusal
from PIL import Image
from studies import printed_by

import oel_envs
from oel_envs import pretrained
from oel_envs.reports.saved import SavedRun

each_agent = pytest.mark.parametrize("name", pretrained.names())


def opened(name):
    try:
        return SavedRun(pretrained.resolve(f"pretrained:{name}"), pretrained.card(name)["agent"])
    except ModuleNotFoundError as error:
        pytest.skip(str(error))


@each_agent
def test_an_agent_replays_its_score_roughly(name):
    card, run = pretrained.card(name), opened(name)
    levels, is_slow = run.levels(suite=card.get("suite")), card["measure"] == "mean_return"
    assert list(levels) == list(card["by_level"]) and card["score"] > card["random_score"]
    assert card["seed"] == run.args["seed"] and re.fullmatch("[0-9a-f]{7,40}", card["commit"])
    assert card["command"].startswith(f"oel train {run.config['trainer']}")
    # The levels on which it did best are those on which a few episodes say the most.
    names = sorted(levels, key=card["by_level"].get, reverse=True)[: 3 if is_slow else 48]
    result = run.score({name: levels[name] for name in names}, 1, seed=0)
    if len(names) == 1:  # An agent that falls early varies the most, and costs the least.
        result = run.score(levels, int(np.clip(3000 / result["mean_length"], 3, 20)), seed=1)
    gain = np.mean([card["by_level"][name] for name in names]) - card["random_score"]
    assert result[card["measure"]] - card["random_score"] == pytest.approx(gain, rel=0.35)


def test_each_of_poets_levels_has_an_agent_of_its_own():
    levels = oel_envs.load_levels("pretrained:poet")
    weights = [oel_envs.load_policy("pretrained:poet", agent=level.id).network.arrays() for level in levels]
    assert len({str(arrays) for arrays in weights}) == len(levels) == len(pretrained.card("poet")["by_level"]) > 1


def test_all_agents_take_less_than_8_mb():
    assert 0 < sum(file.stat().st_size for file in pretrained.FOLDER.glob("*/*") if file.suffix != ".pyc") < 8e6


def test_an_unknown_name_lists_the_known_ones(capsys):
    for command in ("watch", "show", "eval", "report"):
        assert refusal(capsys, command, "pretrained:../maze").endswith(", ".join(pretrained.names()))
    for load in (oel_envs.load_policy, oel_envs.load_levels, oel_envs.load_metrics):
        with pytest.raises(oel_envs.InputError, match=r"no pretrained agent 'mase'; there are .*maze"):
            load("pretrained:mase")


def test_commands_need_no_other_flag_and_write_in_the_current_folder(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed_by(capsys, "watch", "pretrained:maze")
    with Image.open("maze.gif") as film:
        assert film.n_frames > 20
    assert oel_envs.load_levels("pretrained:maze")[0].id in printed_by(capsys, "show", "pretrained:maze")
    assert oel_envs.load_metrics("pretrained:maze")["step"][-1] == pretrained.card("maze")["steps"]


def test_an_agent_is_watched_on_the_suite_that_it_was_scored_on(tmp_path, capsys, monkeypatch):
    filmed = {}
    monkeypatch.setattr("oel_envs.commands.looking.film", lambda *given: filmed.update(given[2]) or b"")
    printed_by(capsys, "watch", "pretrained:walker", "--out", tmp_path / "walker.gif")
    assert filmed and filmed.keys() <= pretrained.card("walker")["by_level"].keys()


def test_a_packed_run_keeps_its_main_agent_and_says_what_made_it(trained_run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    packing = importlib.import_module("pretrained")
    monkeypatch.setattr("oel_envs.runs.config.SHIPPED", tmp_path)
    monkeypatch.setattr(SavedRun, "levels", lambda *_, **__: {"room": oel_envs.MazeLevel.empty(3)})
    card = packing.pack("tiny", trained_run, "oel train paired", "1a2b3c4", tmp_path)
    assert pretrained.card("tiny") == card and 0 < card["score"] == pytest.approx(card["by_level"]["room"], abs=1e-3)
    ours, original = (oel_envs.load_policy(run).network.arrays() for run in ("pretrained:tiny", trained_run))
    assert_same(ours, original)
