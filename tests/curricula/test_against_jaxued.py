"""On the same arrays, our scores and buffer equal JaxUED's. `record_jaxued.py` stored its numbers."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from oel_envs import ParameterLevel
from oel_envs.curricula import SCORES, LevelBuffer, Outcome, episode_means

RECORD = json.loads(Path(__file__).with_name("jaxued.json").read_text())


@pytest.mark.parametrize("name", ["pvl", "maxmc"])
def test_scores(name):
    arrays = {key: np.array(value) for key, value in RECORD["scores"].items()}
    dones = arrays["dones"]
    values, gains = (episode_means(part, dones) for part in (arrays["values"], arrays["advantages"].clip(min=0)))
    ours = []
    for member, (rewards, ends) in enumerate(zip(arrays["rewards"].T, dones.T, strict=True)):
        returns = [episode.sum() for episode in np.split(rewards, np.flatnonzero(ends) + 1)[:-1]]
        ours.append(
            SCORES[name](Outcome(0, len(returns), np.mean(returns), max(returns), values[member], gains[member]))
        )
    assert ours == pytest.approx(arrays[name], abs=1e-5)


def drawing(buffer, slot):
    """A generator whose next number makes the buffer draw this slot by rank."""
    by_rank = LevelBuffer.from_state(buffer.state() | {"staleness": 0}).probabilities()
    middle = by_rank[:slot].sum() + by_rank[slot] / 2
    return SimpleNamespace(random=lambda count: np.array([buffer.staleness + (1 - buffer.staleness) * middle]))


@pytest.mark.parametrize("history", RECORD["histories"], ids=lambda history: f"staleness {history['staleness']}")
def test_replay_probabilities_and_evictions(history):
    buffer = LevelBuffer(history["capacity"], history["temperature"], history["staleness"])
    for step in history["rounds"]:
        buffer.update([ParameterLevel(values={"n": number}) for number in step["levels"]], step["offered"])
        assert [level.n for level in buffer.levels] == step["stored"]
        assert buffer.probabilities() == pytest.approx(step["chances"], rel=1e-5)
        drawn = [buffer.sample(1, drawing(buffer, slot))[0] for slot in step["drawn"]]
        buffer.update(drawn, step["rescored"])
        assert buffer.probabilities() == pytest.approx(step["chances_after"], rel=1e-5)
    assert max(history["rounds"][-1]["stored"]) > 2 * history["capacity"]  # Levels were evicted.
