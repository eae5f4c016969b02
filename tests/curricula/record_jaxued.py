"""Record JaxUED's scores, replay probabilities and evictions in `jaxued.json`, with the arrays that gave them.

Run it in a venv of its own, with `pip install jaxued`. It does not import this project.
"""

import importlib.metadata
import json
from pathlib import Path

import jax
import numpy as np
from jaxued.level_sampler import LevelSampler
from jaxued.utils import compute_max_returns, max_mc, positive_value_loss

jax.tree_map = jax.tree.map  # JaxUED still uses the old name.


def scores(rng):
    """Episodes of unequal lengths, and an unfinished one at the end. Arrays are indexed [step, level]."""
    dones = rng.random((24, 6)) < 0.2
    dones[5] |= ~dones.any(0)
    rewards, values, advantages = rng.normal(size=(3, *dones.shape)).round(2).astype(np.float32)
    rewards = abs(rewards)  # JaxUED's best return is never below 0.
    found = {
        "pvl": positive_value_loss(dones, advantages),
        "maxmc": max_mc(dones, values, compute_max_returns(dones, rewards)),
    }
    return {"dones": dones, "rewards": rewards, "values": values, "advantages": advantages} | found


def history(rng, capacity, temperature, staleness):
    """Rounds of new levels, which are numbers, each followed by replays. Scores are coarse, so many are tied."""
    sampler = LevelSampler(capacity, staleness_coeff=staleness, prioritization_params={"temperature": temperature})
    state, rounds = sampler.initialize(0), []
    for number in range(8):
        levels, offered = 1 + 5 * number + np.arange(5), rng.integers(8, size=5) / 4
        state, _ = sampler.insert_batch(state, levels, offered)
        size = int(state["size"])
        after_offer = {"stored": state["levels"][:size], "chances": sampler.level_weights(state)[:size]}
        state, (slots, _) = sampler.sample_replay_levels(state, jax.random.PRNGKey(number), 3)
        rescored = rng.integers(8, size=3) / 4
        state = sampler.update_batch(state, slots, rescored)
        replay = {"drawn": slots, "rescored": rescored, "chances_after": sampler.level_weights(state)[:size]}
        rounds.append({"levels": levels, "offered": offered} | after_offer | replay)
    return {"capacity": capacity, "temperature": temperature, "staleness": staleness, "rounds": rounds}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    record = {
        "jaxued": importlib.metadata.version("jaxued"),
        "scores": scores(rng),
        "histories": [history(rng, *settings) for settings in ((12, 0.3, 0.3), (7, 1.0, 0.5), (9, 0.5, 0.0))],
    }
    text = json.dumps(
        record,
        default=lambda array: json.loads(
            json.dumps(np.asarray(array).tolist()), parse_float=lambda x: float(f"{float(x):.7g}")
        ),
    )
    Path(__file__).with_name("jaxued.json").write_text(text + "\n")
