"""The actor-critic network."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, SupportsIndex

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from oel_envs.agents.convolution import channels_first, convolution_for, pictures_of
from oel_envs.agents.distributions import distribution_for
from oel_envs.agents.fast.stock import replaced_part, stock
from oel_envs.agents.features import Features, RawFeatures
from oel_envs.agents.memory import MEMORIES
from oel_envs.agents.references import class_named, name_of
from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels.trails import find_trail

MAX_WIDTH, MAX_REPEAT = 8192, 1024
_STATISTICS_MEMBERS, _STATISTICS_NUMBERS = 32, 2**22  # The most of a batch that input statistics are taken from.
VARIANCE_FLOOR = 0.02
_FARTHEST_OUTLIER, _LARGEST_INPUT = 1000, 1e15  # In spreads; and so that a square stays finite.
_PROBE_SIZE = 3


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
    """Also read the trail that the environment lends, such as the maze's record of the cells that it has entered."""
    encoder: str | None = None
    """`module:Class` of an encoder that takes the place of the convolution and the dense layer."""
    one_hot: bool = False
    """Read the numbers of a grid such as Minigrid's as categories, not as amounts."""
    action_repeat: int = 1
    """Steps of the environment for which each action is held, in training and ever after."""
    conv_strides: bool = False
    """Convolve pictures of 32x32 or more, with their channels first or last, by a few layers with strides."""
    team: bool = False
    """The agents of a team share it, so its `Policy` also takes observations with a leading axis of agents."""
    any_grid: bool = True
    """False in older policies, whose `one_hot` read only grids of three axes with codes from 0 to at most 32."""
    compiled: bool = field(default=True, compare=False)
    """False forces plain PyTorch. It is how a run is carried out, so a saved policy does not keep it."""

    def __post_init__(self) -> None:
        check_choice("memory", self.memory, MEMORIES)
        check_float("least_variance", self.least_variance, 1e-12)
        for name, low in (("memory_size", 1), ("encoder_size", 0), ("head_size", 1), ("conv_filters", 0)):
            check_int(name, getattr(self, name), low, MAX_WIDTH)
        if check_int("action_repeat", self.action_repeat, 1, MAX_REPEAT) > 1 and self.trail:
            raise InputError("a trail follows single steps, so it cannot go with repeated actions: add --no-trail")


@stock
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
        self.features = (
            RawFeatures(observation_space)
            if config.encoder
            else Features(observation_space, config.one_hot, config.any_grid)
        )
        self.distribution = distribution_for(action_space)
        self.trail_type = find_trail(observation_space, action_space) if config.trail else None
        if config.trail and self.trail_type is None:
            raise InputError("a trail needs an environment that lends one, as oel/Maze-v0 does")
        self.trail_columns = slice(self.features.size, self.features.size + getattr(self.trail_type, "size", 0))
        self.input_size = self.trail_columns.stop + config.sees_last_action * self.distribution.size

        # Of the first inputs, which are codes, and of the one-hot columns that they stand for.
        self._codes, self._hot_size = len(self.features.first_columns) - 1, int(self.features.first_columns[-1])
        width = expanded_size = self.input_size - self._codes + self._hot_size
        self._images = pictures_of(self.features, config.conv_strides) if config.conv_filters else []
        self.convolutions = nn.ModuleList()
        for part, axis in self._images:
            layers, size = convolution_for(part.space.shape, axis, config.conv_filters, config.conv_strides)
            self.convolutions.append(layers)
            width += size - part.space.low.size
        self.encoder: nn.Module | None = None
        if config.encoder:
            self.encoder = class_named(config.encoder, nn.Module, "the encoder")(observation_space)
            width += self._encoder_width() - self.features.size
        elif config.encoder_size:
            self.encoder, width = nn.Linear(width, config.encoder_size), config.encoder_size
        self.memory = MEMORIES[config.memory](width, config.memory_size)
        self.memory.is_fused = config.compiled
        self.heads = nn.Linear(config.memory_size, 2 * config.head_size)
        self.policy_head = nn.Linear(config.head_size, self.distribution.size)
        self.value_head = nn.Linear(config.head_size, 1)

        padding = self._hot_size, self.input_size - self.features.size
        is_unscaled = np.pad(self.features.unscaled[self._codes :], padding)
        self.any_unscaled, self._all_unscaled = bool(is_unscaled.any()), bool(is_unscaled.all())
        self.register_buffer("is_unscaled", torch.from_numpy(is_unscaled), persistent=False)
        self.register_buffer("input_mean", torch.zeros(expanded_size))
        self.register_buffer("input_variance", torch.ones(expanded_size))
        self.register_buffer("input_count", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("value_scale", torch.ones(1))
        self._made_as = self._layout()
        if seed is not None:
            self._initialise(torch.Generator().manual_seed(seed))

    @property
    def device(self) -> torch.device:
        return self.value_scale.device

    @property
    def is_stock(self) -> bool:
        """Whether every part is the library's own, unchanged. Only then may a fast path stand in for `forward`."""
        return self.replacement() is None

    def replacement(self) -> str | None:
        """The first part that is not stock, in a few words."""
        if self.config.encoder:
            return f"the encoder is {self.config.encoder}"
        return replaced_part(self) or (None if self._layout() == self._made_as else "a layer is replaced")

    def _layout(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(name, tuple(weight.shape)) for name, weight in self.named_parameters()]

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map `inputs` (time, batch, input_size) to the distribution's parameters, the values and the last state.

        The first two have one row per step, time-major. `keep` (time, batch, 1) is 0 on an episode's first step.
        """
        hidden = self.encode(inputs.flatten(0, 1))
        hidden, state = self.memory(hidden.unflatten(0, inputs.shape[:2]), state, keep)
        for_policy, for_value = self.heads(hidden.flatten(0, 1)).relu_().chunk(2, 1)
        return self.policy_head(for_policy), self.value_head(for_value)[:, 0] * self.value_scale, state

    def encode(self, inputs: Tensor) -> Tensor:
        """From rows of the observation, any trail and the last action, to what the memory reads."""
        if isinstance(self.features, RawFeatures):
            assert self.encoder is not None
            return torch.cat([self.encoder(self.features.observations(inputs)), inputs[:, self.features.size :]], 1)
        inputs = self._expand(self.normalise(inputs))
        if self._images:
            inputs = self._convolve(inputs)
        if self.encoder is None:
            return inputs
        if self._images:
            return self.encoder(inputs).relu()
        if type(self.encoder) is nn.Linear and self.encoder.bias is not None and not replaced_part(self.encoder):
            return nn.functional.linear(inputs, *self.folded_encoder()).relu_()
        mean, scale = self._of_bounded_inputs()
        return self.encoder((inputs - mean) * scale).relu()

    def normalise(self, inputs: Tensor) -> Tensor:
        """Standardise and clip the inputs that have no bounds to be scaled by."""
        if not self.any_unscaled:
            return inputs
        mean, scale, limit = self.scaling()
        return ((inputs - mean) * scale).clamp(-limit, limit)

    def scaling(self) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, scale and limit that `normalise` applies to each input: 0, 1 and infinity for bounded ones."""
        scale = (self.input_variance + self.config.least_variance).rsqrt()
        parts = (self.input_mean, 0.0), (scale, 1.0), (torch.full_like(scale, 10), torch.inf)
        mean, scale, limit = (
            nn.functional.pad(part.where(self.is_unscaled, plain)[self._hot_size :], (self._codes, 0), value=plain)
            for part, plain in parts
        )
        return mean, scale, limit

    def folded_encoder(self) -> tuple[Tensor, Tensor]:
        """The dense layer's weight and bias, with the standardisation of bounded inputs folded in at no cost."""
        assert isinstance(self.encoder, nn.Linear)
        if self._all_unscaled:
            return self.encoder.weight, self.encoder.bias
        mean, scale = self._of_bounded_inputs()
        return (weight := self.encoder.weight * scale), self.encoder.bias - weight @ mean

    def _of_bounded_inputs(self) -> tuple[Tensor, Tensor]:
        """They are standardised too, or constant ones such as a border would drown the rare ones."""
        scale = (self.input_variance + VARIANCE_FLOOR).rsqrt().masked_fill_(self.is_unscaled, 1)
        return self.input_mean.masked_fill(self.is_unscaled, 0), scale

    def _expand(self, inputs: Tensor) -> Tensor:
        if not self._codes:
            return inputs
        codes, ends = inputs[:, : self._codes].long(), torch.from_numpy(self.features.first_columns).to(inputs.device)
        columns = ends[:-1] + codes - 1
        is_set = (codes > 0) & (columns < ends[1:])
        expanded = inputs.new_zeros(inputs.shape[0], len(self.input_mean)).scatter_add_(
            1, columns * is_set, is_set.float()
        )
        expanded[:, self._hot_size :] = inputs[:, self._codes :]
        return expanded

    @torch.no_grad()
    def update_statistics(self, inputs: Tensor, returns: Tensor) -> None:
        """Follow the scale of the inputs (time, batch, input_size), and of returns larger than 1."""
        # One observation from a simulator that blew up must not flatten all the others for ever.
        reach = _FARTHEST_OUTLIER * (self.input_variance.sqrt() + 1) if self.input_count else _LARGEST_INPUT
        members = np.clip(_STATISTICS_NUMBERS // (len(inputs) * len(self.input_mean)), 1, _STATISTICS_MEMBERS)
        sample = self._expand(inputs[:, :members].flatten(0, 1))
        sample = sample.clamp(self.input_mean - reach, self.input_mean + reach)
        mean = sample.mean(0)
        variance = (sample - mean).square_().mean(0)
        self.input_count += len(sample)
        share, shift = len(sample) / self.input_count, mean - self.input_mean
        self.input_variance.lerp_(variance, share).add_(share * (1 - share) * shift.square())
        self.input_mean.lerp_(mean, share)
        scale = self.value_scale.lerp(returns.square().mean().sqrt().clamp(1, _LARGEST_INPUT), 0.1)
        last_layer = [part for part in self.value_head.modules() if isinstance(part, nn.Linear)][-1:]
        for parameter in nn.ModuleList(last_layer).parameters():  # Predictions stay as they were.
            parameter.mul_(self.value_scale / scale)
        self.value_scale.copy_(scale)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        try:
            self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        except RuntimeError as error:
            raise InputError(f"the stored weights do not fit this network; has its code changed? {error}") from None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if not self.is_stock:  # The outer pickler may know how to send a user's classes.
            return super().__reduce_ex__(protocol)
        # As bytes, since multiprocessing would let two processes share the tensors.
        return _rebuild, (pickle.dumps(self.__getstate__()),)

    def _encoder_width(self) -> int:
        assert isinstance(self.features, RawFeatures) and self.encoder is not None
        with torch.no_grad():
            found = self.encoder.eval()(self.features.observations(torch.zeros(_PROBE_SIZE, self.features.size)))
        if not (isinstance(found, Tensor) and found.ndim == 2 and len(found) == _PROBE_SIZE and found.shape[1]):
            raise InputError(
                f"the encoder {self.config.encoder} must give a tensor of shape (batch, width), but for a batch of "
                f"{_PROBE_SIZE} it gave {_described(found)}"
            )
        if found.dtype != torch.float32:
            raise InputError(f"the encoder {self.config.encoder} must give float32, but it gave {found.dtype}")
        return found.shape[1]

    def _convolve(self, inputs: Tensor) -> Tensor:
        pieces, done, shift = [], 0, self._hot_size - self._codes
        for convolution, (part, axis) in zip(self.convolutions, self._images, strict=True):
            start, stop = part.columns.start + shift, part.columns.stop + shift
            image = channels_first(inputs[:, start:stop], part.space.shape, axis)
            pieces += [inputs[:, done:start], convolution(image).relu().flatten(1)]
            done = stop
        return torch.cat([*pieces, inputs[:, done:]], 1)

    @torch.no_grad()
    def _initialise(self, generator: torch.Generator) -> None:
        gains = {"policy_head.weight": 0.01, "value_head.weight": 0.1}
        for name, parameter in self.named_parameters():
            if self.config.encoder and name.startswith("encoder."):  # It has initialised itself.
                continue
            if parameter.ndim > 1:
                nn.init.orthogonal_(parameter, gains.get(name, 2**0.5), generator)
            elif "bias" in name:
                parameter.zero_()


def make_network(
    observation_space: spaces.Space,
    action_space: spaces.Space,
    config: NetworkConfig,
    seed: int | None = 0,
    network: str | type[ActorCritic] | None = None,
) -> ActorCritic:
    """An `ActorCritic`, or the subclass `network`. The seed also fixes the first weights of the user's own parts."""
    name = name_of(network) if isinstance(network, type) else network
    network_type = ActorCritic if name is None else class_named(name, ActorCritic, "the network")
    if config.encoder:
        config = replace(config, encoder=name_of(class_named(config.encoder, nn.Module, "the encoder")))
    with torch_seeded(seed or 0):
        made = network_type(observation_space, action_space, config, seed).eval()
        if name is not None:
            _check_outputs(made, name)
    return made


@contextmanager
def torch_seeded(seed: int) -> Iterator[None]:
    """Make dropout and other noise in a user's parts repeatable, and leave torch's generator as it was."""
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def _check_outputs(network: ActorCritic, name: str) -> None:
    state = torch.zeros(_PROBE_SIZE, network.memory.state_size)
    with torch.no_grad():
        found = network(torch.zeros(2, _PROBE_SIZE, network.input_size), state, torch.ones(2, _PROBE_SIZE, 1))
    wanted = [(2 * _PROBE_SIZE, network.distribution.size), (2 * _PROBE_SIZE,), tuple(state.shape)]
    if not isinstance(found, tuple | list) or [getattr(part, "shape", None) for part in found] != wanted:
        raise InputError(
            f"the network {name} must give the policy's outputs, the values and the state; for 2 steps of "
            f"{_PROBE_SIZE} environments their shapes are {wanted}, but it gave {_described(found)}"
        )


def _described(found: Any) -> str:
    if isinstance(found, tuple | list):
        return f"[{', '.join(map(_described, found))}]"
    return f"shape {tuple(found.shape)}" if isinstance(found, Tensor) else f"a {type(found).__name__}"


def _rebuild(content: bytes) -> ActorCritic:
    network = ActorCritic.__new__(ActorCritic)
    network.__setstate__(pickle.loads(content))
    return network
