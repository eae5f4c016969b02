"""Many stock actor-critics in one compiled call. In a small batch, torch's overhead outweighs the arithmetic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oel_envs.agents.distributions import Gaussian
from oel_envs.agents.fast.mlp import fast_tanh
from oel_envs.agents.network import VARIANCE_FLOOR, ActorCritic
from oel_envs.compiled import kernel
from oel_envs.errors import InputError

_HALF, _TEN = np.float32(0.5), np.float32(10)


class CompiledNetworks:
    """The policies of stock networks, where member `i` of a batch uses `networks[owners[i]]`."""

    def __init__(self, networks: Sequence[ActorCritic], owners: Sequence[int], rng: np.random.Generator) -> None:
        first = self._first = networks[0]
        self._owners, self._rng, self._steps = np.array(owners), rng, 0
        self._tables = tuple(np.ascontiguousarray(np.stack(part)) for part in zip(*map(_tables, networks), strict=True))
        self._inputs = np.zeros((len(owners), first.input_size), np.float32)
        self._states = np.zeros((len(owners), first.memory.state_size), np.float32)
        if isinstance(first.distribution, Gaussian):
            self._spreads = np.exp([network.arrays()["distribution.log_std"] for network in networks])[self._owners]

    @staticmethod
    def fits(network: ActorCritic) -> bool:
        """The kernel knows a dense encoder, then a GRU or no memory."""
        config = network.config
        is_dense = config.encoder_size and not (config.conv_filters or config.one_hot or config.trail)
        return bool(config.compiled and is_dense and config.memory != "lstm" and network.is_stock)

    def act(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        if self._steps % self._first.config.action_repeat == 0:
            self._held = self._choose(observations, playing)
        self._steps += 1
        return self._held

    def _choose(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        features, distribution = self._first.features, self._first.distribution
        features.write(observations, self._inputs)
        outputs = _forward(self._tables, self._owners, self._inputs, self._states, playing)
        if not (np.isfinite(self._inputs).all() and np.isfinite(outputs).all()):
            raise InputError("an observation or a policy's output is NaN or infinite")
        if isinstance(distribution, Gaussian):
            actions = outputs + self._spreads * self._rng.standard_normal(outputs.shape, np.float32)
        else:
            actions = distribution.likeliest(outputs + self._rng.gumbel(size=outputs.shape))
        if self._first.config.sees_last_action:
            self._inputs[:, features.size :] = distribution.as_features(actions)
        return distribution.for_env(actions)


def _tables(network: ActorCritic) -> list[np.ndarray]:
    """Each layer as its biases, then a row for each input."""
    arrays, config = network.arrays(), network.config
    floors = np.where(network.is_unscaled.cpu(), config.least_variance, VARIANCE_FLOOR)
    scaling = np.stack([arrays["input_mean"], (arrays["input_variance"] + floors) ** -0.5]).astype(np.float32)
    memory = "memory.from_input" if config.memory == "gru" else "memory.layer"
    encoder, middle, heads, last = (
        np.vstack([arrays[f"{name}.bias"], arrays[f"{name}.weight"].T])
        for name in ("encoder", memory, "heads", "policy_head")
    )
    recurrent = np.pad(arrays.get("memory.recurrent", np.zeros((0, 0), np.float32)), ((1, 0), (0, 0)))
    return [scaling, encoder, middle, recurrent, heads[:, : config.head_size], last]


@kernel
def _dense(table: np.ndarray, owner: int, inputs: np.ndarray, sums: np.ndarray, floor: float) -> None:
    width = np.uint64(table.shape[2])  # Unsigned, or the check for a negative index would keep loops from vectorising.
    for unit in range(width):
        sums[unit] = table[owner, 0, unit]
    for source in range(table.shape[1] - 1):
        signal = inputs[source]
        if signal:
            for unit in range(width):
                sums[unit] += signal * table[owner, source + 1, unit]
    for unit in range(width):
        sums[unit] = max(sums[unit], np.float32(floor))


@kernel
def _forward(
    tables: tuple[np.ndarray, ...],
    owners: np.ndarray,
    inputs: np.ndarray,
    states: np.ndarray,
    playing: np.ndarray,
) -> np.ndarray:
    scaling, encoder, middle, recurrent, head, last = tables
    outputs, size = np.zeros((len(owners), last.shape[2]), np.float32), states.shape[1]
    widest = max(inputs.shape[1], encoder.shape[2], middle.shape[2], head.shape[2])
    one, other = np.empty(widest, np.float32), np.empty(widest, np.float32)
    for member in playing.nonzero()[0]:
        owner = owners[member]
        for unit in range(inputs.shape[1]):
            one[unit] = min(
                max((inputs[member, unit] - scaling[owner, 0, unit]) * scaling[owner, 1, unit], -_TEN), _TEN
            )
        _dense(encoder, owner, one, other, 0.0)
        _dense(middle, owner, other, one, -np.inf if size else 0.0)
        if size:
            _dense(recurrent, owner, states[member], other, -np.inf)
            for unit in range(size):  # The gates of `memory.GRU`, with each sigmoid as a tanh.
                reset = _HALF + _HALF * fast_tanh(_HALF * (one[unit] + other[unit]))
                update = _HALF + _HALF * fast_tanh(_HALF * (one[size + unit] + other[size + unit]))
                candidate = fast_tanh(_HALF * (one[2 * size + unit] + reset * other[2 * size + unit]))
                one[unit] = states[member, unit] = candidate + update * (states[member, unit] - candidate)
        _dense(head, owner, one, other, 0.0)
        _dense(last, owner, other, outputs[member], -np.inf)
    return outputs
