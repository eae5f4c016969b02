"""A small policy whose weights are one vector, for evolution: a whole population acts in one call."""

import copy
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from oel_envs.agents.distributions import Gaussian, distribution_for
from oel_envs.agents.features import Features
from oel_envs.agents.network import MAX_WIDTH
from oel_envs.compiled import kernel
from oel_envs.errors import InputError, check_float, check_int

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class MLPConfig:
    hidden_size: int = 40
    """Width of both hidden layers."""
    action_noise: float = 0.0
    """Spread of the noise on the outputs, which lie from -1 to 1. With 0 the policy is deterministic."""
    layer_norm: bool = False
    """Normalise the hidden layers before their tanh, with a learned gain and shift."""
    team: bool = False
    """The agents of a team share it."""

    def __post_init__(self) -> None:
        check_int("hidden_size", self.hidden_size, 1, MAX_WIDTH)
        check_float("action_noise", self.action_noise, 0)


class MLP:
    """Three tanh layers. The outputs span a `Box` of actions; of discrete ones, the highest is chosen."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, config: MLPConfig) -> None:
        self.observation_space, self.action_space, self.config = observation_space, action_space, config
        self.features, self.distribution = Features(observation_space), distribution_for(action_space)
        self.widths = np.array([self.features.size, config.hidden_size, config.hidden_size, self.distribution.size])
        self.shapes = [
            [(outputs,), (inputs, outputs), *[(outputs,)] * (2 if config.layer_norm and layer < 2 else 0)]
            for layer, (inputs, outputs) in enumerate(pairwise(self.widths.tolist()))
        ]
        """The order of the weights. For each layer: biases, a row for each input, then any gains and shifts."""
        self.weights = np.zeros(sum(math.prod(shape) for layer in self.shapes for shape in layer), np.float32)

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, playing: np.ndarray) -> np.ndarray:
        """From -1 to 1, for each row of `weights` on its row of features. Rows outside `playing` cost nothing."""
        return _forward(weights, self.widths, self.config.layer_norm, inputs, playing)

    def with_weights(self, weights: np.ndarray) -> Self:
        other = copy.copy(self)
        other.load_arrays({"weights": weights})
        return other

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        if arrays["weights"].shape != self.weights.shape:
            raise InputError(f"this network has {len(self.weights)} weights, got shape {arrays['weights'].shape}")
        self.weights = arrays["weights"].astype(np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.observation_space, self.action_space, self.config), {"weights": self.weights}


class MLPActor:
    """Acts for a batch of environments, each with its own row of `weights`."""

    def __init__(self, network: MLP, weights: np.ndarray, rng: np.random.Generator) -> None:
        if weights.shape[1:] != network.weights.shape:
            raise InputError(f"each row needs {len(network.weights)} weights, got shape {weights.shape}")
        self._network, self._weights, self._rng = network, np.ascontiguousarray(weights, np.float32), rng
        self._inputs = np.zeros((len(weights), network.features.size), np.float32)
        self._everyone = np.ones(len(weights), bool)

    def act(self, observations: Any, playing: np.ndarray | None = None) -> np.ndarray:
        """Members outside the mask `playing` cost nothing, and get an arbitrary action."""
        network, distribution = self._network, self._network.distribution
        network.features.write(observations, self._inputs)
        playing = self._everyone if playing is None else playing
        if not (np.isfinite(self._inputs).all() or np.isfinite(self._inputs[playing]).all()):
            raise InputError("an observation is NaN or infinite")
        outputs = network.outputs(self._weights, self._inputs, playing)
        if network.config.action_noise:
            outputs += network.config.action_noise * self._rng.standard_normal(outputs.shape, np.float32)
        return distribution.for_env(outputs if isinstance(distribution, Gaussian) else distribution.likeliest(outputs))


@kernel
def fast_tanh(x: Any) -> Any:
    """Lambert's continued fraction, within 1e-4. The C library's would take longer than the layers themselves."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    xx = x * x
    above = x * (np.float32(135135) + xx * (np.float32(17325) + xx * (np.float32(378) + xx)))
    return above / (np.float32(135135) + xx * (np.float32(62370) + xx * (np.float32(3150) + xx * np.float32(28))))


@kernel
def rectify(sums: np.ndarray) -> None:
    flat = sums.ravel()
    for entry in range(len(flat)):
        flat[entry] *= np.float32(flat[entry] > 0)  # Several times as fast as `max`, and a NaN stays.


@kernel
def _forward(
    weights: np.ndarray, widths: np.ndarray, layer_norm: bool, inputs: np.ndarray, playing: np.ndarray
) -> np.ndarray:
    outputs = np.zeros((len(weights), widths[-1]), np.float32)
    signals, sums = np.empty(widths.max(), np.float32), np.empty(widths.max(), np.float32)
    for member in playing.nonzero()[0]:
        for unit in range(widths[0]):
            signals[unit] = inputs[member, unit]
        start = np.uint64(0)  # Unsigned, or the check for a negative index would keep the loops from vectorising.
        for layer in range(len(widths) - 1):
            width = np.uint64(widths[layer + 1])
            for unit in range(width):
                sums[unit] = weights[member, start + unit]
            start += width
            for source in range(widths[layer]):
                signal = signals[source]
                for unit in range(width):
                    sums[unit] += signal * weights[member, start + unit]
                start += width
            if layer_norm and layer < len(widths) - 2:
                mean, scale = sums[:width].mean(), 1 / np.sqrt(sums[:width].var() + NORM_EPSILON)
                for unit in range(width):
                    gain, shift = weights[member, start + unit], weights[member, start + width + unit]
                    sums[unit] = (sums[unit] - mean) * scale * gain + shift
                start += width + width
            for unit in range(width):
                signals[unit] = fast_tanh(sums[unit])
        for unit in range(widths[-1]):
            outputs[member, unit] = signals[unit]
    return outputs
