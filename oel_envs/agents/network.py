"""The actor-critic network."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from oel_envs.agents.distributions import distribution_for
from oel_envs.agents.features import Features
from oel_envs.agents.memory import MEMORIES
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.maze.trail import Trail

MAX_WIDTH = 8192
STATISTICS_MEMBERS = 32  # Members of a batch that input statistics are taken from.
VARIANCE_FLOOR = 0.02


@dataclass(frozen=True)
class NetworkConfig:
    """Observation, then encoder, then memory, then one hidden layer each for the policy and the value."""

    memory: Literal["gru", "lstm", "none"] = "gru"
    memory_size: int = 128
    encoder_size: int = 64
    """Width of the dense layer before the memory; 0 for none."""
    head_size: int = 32
    conv_filters: int = 0
    """Filters of a 3x3 convolution over image observations; 0 reads them as flat vectors."""
    sees_last_action: bool = True
    least_variance: float = 1e-6
    """Added to the variance of unbounded inputs. Raise it if one that was constant may vary on later levels."""
    trail: bool = False
    """Also read a `Trail` of the cells that it has entered. Only for the maze's observations and actions."""

    def __post_init__(self) -> None:
        check_choice("memory", self.memory, MEMORIES)
        check_float("least_variance", self.least_variance, 1e-12)
        for name, low in (("memory_size", 1), ("encoder_size", 0), ("head_size", 1), ("conv_filters", 0)):
            check_int(name, getattr(self, name), low, MAX_WIDTH)


class ActorCritic(nn.Module):
    """A policy and its value function. Everything that acting depends on, statistics included, is in `arrays()`."""

    input_mean: Tensor
    input_variance: Tensor
    input_count: Tensor
    is_unscaled: Tensor
    value_scale: Tensor

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, config: NetworkConfig, seed: int | None = 0
    ) -> None:
        """With `seed=None` the weights are left for `load_arrays` to fill."""
        super().__init__()
        self.observation_space, self.action_space, self.config = observation_space, action_space, config
        self.features = Features(observation_space)
        self.distribution = distribution_for(action_space)
        if config.trail and not Trail.fits(observation_space, action_space):
            raise InputError("a trail needs the observations and actions of oel/Maze-v0")
        self.trail_columns = slice(self.features.size, self.features.size + config.trail * Trail.size)
        self.input_size = self.trail_columns.stop + config.sees_last_action * self.distribution.size

        self._images = self.features.images if config.conv_filters else []
        self.convolutions = nn.ModuleList(nn.Conv2d(shape[2], config.conv_filters, 3) for _, shape in self._images)
        width = self.input_size
        for _, (rows, columns, channels) in self._images:
            if min(rows, columns) < 3:
                raise InputError(f"a convolution needs an image of at least 3x3, got {rows}x{columns}")
            width += (rows - 2) * (columns - 2) * config.conv_filters - rows * columns * channels
        self.encoder = nn.Linear(width, config.encoder_size) if config.encoder_size else None
        self.memory = MEMORIES[config.memory](config.encoder_size or width, config.memory_size)
        self.heads = nn.Linear(config.memory_size, 2 * config.head_size)
        self.policy_head = nn.Linear(config.head_size, self.distribution.size)
        self.value_head = nn.Linear(config.head_size, 1)

        is_unscaled = np.pad(self.features.unscaled, (0, self.input_size - self.features.size))
        self._any_unscaled, self._all_unscaled = bool(is_unscaled.any()), bool(is_unscaled.all())
        self.register_buffer("is_unscaled", torch.from_numpy(is_unscaled), persistent=False)
        self.register_buffer("input_mean", torch.zeros(self.input_size))
        self.register_buffer("input_variance", torch.ones(self.input_size))
        self.register_buffer("input_count", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("value_scale", torch.ones(1))
        if seed is not None:
            self._initialise(torch.Generator().manual_seed(seed))

    @property
    def device(self) -> torch.device:
        return self.value_scale.device

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map `inputs` (time, batch, input_size) to the distribution's parameters, the values and the last state.

        The first two have one row per step, time-major.
        """
        hidden = inputs.flatten(0, 1)
        if self._any_unscaled:
            scale = (self.input_variance + self.config.least_variance).rsqrt()
            normalised = ((hidden - self.input_mean) * scale).clamp_(-10, 10)
            hidden = normalised if self._all_unscaled else torch.where(self.is_unscaled, normalised, hidden)
        if self._images:
            hidden = self._convolve(hidden)
        if self.encoder is not None:
            weight: Tensor = self.encoder.weight
            bias: Tensor = self.encoder.bias
            if not (self._images or self._all_unscaled):
                # Standardise the bounded inputs too, or constant ones such as a border drown the rare ones.
                # Folded into the layer, this costs nothing per observation.
                weight = weight * (self.input_variance + VARIANCE_FLOOR).rsqrt().masked_fill_(self.is_unscaled, 1)
                bias = bias - weight @ self.input_mean.masked_fill(self.is_unscaled, 0)
            hidden = nn.functional.linear(hidden, weight, bias).relu_()
        hidden, state = self.memory(hidden.unflatten(0, inputs.shape[:2]), state, keep)
        for_policy, for_value = self.heads(hidden.flatten(0, 1)).relu_().chunk(2, 1)
        return self.policy_head(for_policy), self.value_head(for_value)[:, 0] * self.value_scale, state

    @torch.no_grad()
    def update_statistics(self, inputs: Tensor, returns: Tensor) -> None:
        """Follow the scale of the inputs (time, batch, input_size), and of returns larger than 1."""
        sample = inputs[:, :STATISTICS_MEMBERS].flatten(0, 1)
        mean = sample.mean(0)
        variance = (sample - mean).square_().mean(0)
        self.input_count += len(sample)
        share, shift = len(sample) / self.input_count, mean - self.input_mean
        self.input_variance.lerp_(variance, share).add_(share * (1 - share) * shift.square())
        self.input_mean.lerp_(mean, share)
        scale = self.value_scale.lerp(returns.square().mean().sqrt().clamp(min=1), 0.1)
        for parameter in self.value_head.parameters():  # Predictions stay as they were.
            parameter.mul_(self.value_scale / scale)
        self.value_scale.copy_(scale)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrays, since multiprocessing would put tensors in shared memory, which no cluster can reach.
        return _rebuild, (self.observation_space, self.action_space, self.config, self.arrays(), str(self.device))

    def _convolve(self, inputs: Tensor) -> Tensor:
        pieces, done = [], 0
        for convolution, (columns, shape) in zip(self.convolutions, self._images, strict=True):
            image = inputs[:, columns].unflatten(1, shape).permute(0, 3, 1, 2)
            pieces += [inputs[:, done : columns.start], convolution(image).relu().flatten(1)]
            done = columns.stop
        return torch.cat([*pieces, inputs[:, done:]], 1)

    @torch.no_grad()
    def _initialise(self, generator: torch.Generator) -> None:
        gains = {"policy_head.weight": 0.01, "value_head.weight": 0.1}
        for name, parameter in self.named_parameters():
            if parameter.ndim > 1:
                nn.init.orthogonal_(parameter, gains.get(name, 2**0.5), generator)
            elif "bias" in name:
                parameter.zero_()


def _rebuild(
    observation_space: spaces.Space,
    action_space: spaces.Space,
    config: NetworkConfig,
    arrays: dict[str, np.ndarray],
    device: str,
) -> ActorCritic:
    network = ActorCritic(observation_space, action_space, config, seed=None)
    network.load_arrays(arrays)
    return network.to(device)
