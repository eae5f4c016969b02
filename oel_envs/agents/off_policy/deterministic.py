"""Any `nn.Module` from features to actions as a policy, whose weights are one vector so that they can evolve."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from oel_envs.agents.distributions import distribution_for
from oel_envs.agents.fast.blocks import ACTIVATION_TYPES, Block, blocks_of, forward_each, table_of
from oel_envs.agents.features import Features
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.references import class_named, name_of
from oel_envs.errors import InputError

Shapes = Sequence[tuple[int, ...]]
CLIP = 10.0  # In standard deviations.
LARGEST_WEIGHT = 1000.0
_MIRRORED = 0.8


def weights_of(module: nn.Module) -> np.ndarray:
    """A copy of a module's `state_dict` as one vector."""
    return torch.cat([tensor.flatten().float() for tensor in module.state_dict().values()]).cpu().numpy()


def load_weights(module: nn.Module, weights: np.ndarray) -> None:
    tensors = list(module.state_dict().values())
    if weights.shape != (size := sum(tensor.numel() for tensor in tensors),):
        raise InputError(f"{type(module).__name__} has {size:,} weights, but {weights.size:,} were saved")
    for tensor, values in zip(tensors, parts(weights, [tuple(tensor.shape) for tensor in tensors]), strict=True):
        tensor.copy_(torch.tensor(values))


def parts(weights: np.ndarray, shapes: Shapes) -> Iterator[np.ndarray]:
    """Views into a vector of weights, one of each shape."""
    end = 0
    for shape in shapes:
        start, end = end, end + math.prod(shape)
        yield weights[start:end].reshape(shape)


@dataclass(frozen=True)
class Normaliser:
    """The running mean and variance of observations. Until it has seen any, it changes nothing."""

    mean: np.ndarray
    variance: np.ndarray
    count: int = 0

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        if not self.count:
            return observations
        scaled = (observations - self.mean) * self.scale
        return np.maximum(np.minimum(scaled, CLIP, out=scaled), -CLIP, out=scaled)

    @cached_property
    def scale(self) -> np.ndarray:
        return 1 / np.sqrt(self.variance + np.float32(1e-8))

    def updated(self, observations: np.ndarray) -> "Normaliser":
        # One wild reading must not flatten its feature for the rest of the run.
        centre, spread = self.mean, np.sqrt(self.variance)
        if not self.count:
            centre = np.median(observations, 0)
            spread = np.median(np.abs(observations - centre), 0)
        new = observations.clip(centre - 1e3 * (spread + 1), centre + 1e3 * (spread + 1)).astype(np.float64)
        share, shift = len(new) / (self.count + len(new)), new.mean(0) - self.mean
        # A number that is mostly 0, like a contact force, is scaled by its peak, or its spikes would drown the rest.
        of_new = np.where((new == 0).mean(0) > 0.5, np.square(new).max(0), new.var(0))
        variance = (1 - share) * (self.variance + share * shift**2) + share * of_new
        mean = self.mean + share * shift
        return Normaliser(mean.astype(np.float32), variance.astype(np.float32), self.count + len(new))


@dataclass(frozen=True)
class DeterministicConfig:
    """How to build the module again: from its layers if they are all torch's own, else by calling its class."""

    blocks: Sequence[Sequence[Any]] | None = None
    name: str | None = None
    arguments: Sequence[Any] = ()
    keywords: dict[str, Any] | None = None

    def build(self) -> nn.Module:
        if self.blocks is None:
            return class_named(str(self.name), nn.Module, "the actor")(*self.arguments, **self.keywords or {})
        module = nn.Sequential()
        for block in (Block(*block) for block in self.blocks):
            module.append(nn.Linear(block.inputs, block.outputs))
            module.extend([nn.LayerNorm(block.outputs)] if block.has_norm else [])
            module.extend([] if block.activation == "none" else [ACTIVATION_TYPES[block.activation]()])
        return module


class DeterministicPolicy:
    """`module` takes a batch of normalised features, and gives actions in which -1 and 1 stand for the bounds."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, config: DeterministicConfig):
        self.observation_space, self.action_space, self.config = observation_space, action_space, config
        self.features, self.distribution = Features(observation_space), distribution_for(action_space)
        with torch_seeded(0):
            self._template = config.build().eval()
        self.shapes: Shapes = [tuple(tensor.shape) for tensor in self._template.state_dict().values()]
        self.weights = weights_of(self._template)
        self.normaliser = Normaliser(*np.zeros((2, self.features.size), np.float32))

    @classmethod
    def of(cls, observation_space: spaces.Space, action_space: spaces.Space, make_actor: partial[nn.Module]) -> Self:
        """`make_actor` is a module's class with its arguments, which must be JSON data."""
        with torch_seeded(0):
            blocks = blocks_of(make_actor())
        if not blocks:
            kind: Any = make_actor.func
            config = DeterministicConfig(None, name_of(kind), make_actor.args, make_actor.keywords)
        else:
            config = DeterministicConfig([tuple(block) for block in blocks])
        policy = cls(observation_space, action_space, config)
        with torch.no_grad():
            found = getattr(policy.module()(torch.zeros(2, policy.features.size)), "shape", None)
        if found != (wanted := (2, policy.distribution.size)):
            raise InputError(f"the actor must give shape {wanted} for 2 observations, got {found and tuple(found)}")
        return policy

    def module(self, weights: np.ndarray | None = None) -> nn.Module:
        """A new module with the policy's weights, or with others."""
        module = copy.deepcopy(self._template)
        load_weights(module, self.weights if weights is None else weights)
        return module

    def having(self, weights: np.ndarray) -> Self:
        """A policy with other weights, and with the normaliser as it is now."""
        other = copy.copy(self)
        other.weights = weights.copy()
        return other

    def update_normaliser(self, features: np.ndarray, members: np.ndarray) -> None:
        """Count in new observations, and change the first layer of `members` so that they act as before.

        Only a chain of torch's own layers is known to begin with a linear one. Other actors stay as they are.
        """
        old, new = self.normaliser, self.normaliser.updated(features)
        self.normaliser = new
        if not old.count or self.config.blocks is None:
            return
        had_a_scale = old.scale < CLIP * new.scale  # A number that has only now begun to move would get huge weights.
        shift = np.where(had_a_scale, (new.mean - old.mean) * old.scale, 0)
        stretch = np.where(had_a_scale, old.scale / new.scale, 1)
        for member in members:
            matrix, biases, *_ = parts(member, self.shapes)
            biases += (matrix * shift).sum(1)
            matrix *= stretch

    def mirror(self, weights: np.ndarray) -> None:
        """Pair each ReLU with its opposite, in place. As relu(x) - relu(-x) is x, the pair acts as a linear unit.

        This is Balduzzi et al.'s (2017) "looks linear" start. It needs a chain of torch's own layers.
        """
        matrices = [part for part in parts(weights, self.shapes) if part.ndim == 2]
        for block, into, out_of in zip(self.config.blocks or (), matrices, matrices[1:], strict=False):
            if Block(*block).activation == "relu":
                into[1::2], out_of[:, 1::2] = -into[:-1:2], -out_of[:, :-1:2]

    def perturb(self, weights: np.ndarray, change: float, features: np.ndarray, rng: np.random.Generator) -> None:
        """Add noise to all matrices, scaled to move the actions on `features` by `change` (Lehman et al., 2018)."""
        noise = np.zeros_like(weights)
        for own, matrix in zip(parts(noise, self.shapes), parts(weights, self.shapes), strict=True):
            if matrix.ndim > 1:
                own[:] = rng.standard_normal(matrix.shape, np.float32) * matrix.std()
        if rng.random() < _MIRRORED:  # Near-linear actors evolve much faster, and this keeps them so.
            self.mirror(noise)
        before, size = self.outputs(weights, features), change
        for _ in range(2):
            moved = float(np.sqrt(np.mean((self.outputs(weights + size * noise, features) - before) ** 2)))
            size = min(size * change / (moved + 1e-6), 1.0)
        weights += size * noise
        # No noise moves a saturated actor, and the noise grows with the weights, which would overflow in the end.
        for matrix in parts(weights, self.shapes):
            if matrix.ndim > 1:
                matrix /= max(np.abs(matrix).max(initial=0) / LARGEST_WEIGHT, 1)

    @torch.no_grad()
    def outputs(self, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Of one set of weights, for many rows of features."""
        load_weights(self._template, weights)
        with torch_seeded(0):
            return self._template(torch.tensor(self.normaliser(features))).numpy()

    def population(self, members: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """A function from a row of features for each member, and a mask of those that play, to their outputs."""
        if self.config.blocks is not None:
            table = table_of([Block(*block) for block in self.config.blocks])
            return lambda features, playing: forward_each(members, table, self.normaliser(features), playing)
        modules = [self.module(weights) for weights in members]

        @torch.no_grad()
        def outputs(features: np.ndarray, playing: np.ndarray) -> np.ndarray:
            inputs, found = torch.tensor(self.normaliser(features)), torch.zeros(len(members), self.distribution.size)
            for member in playing.nonzero()[0].tolist():
                found[member] = modules[member](inputs[member : member + 1])[0]
            return found.numpy()

        return outputs

    def arrays(self) -> dict[str, np.ndarray]:
        seen = self.normaliser
        return {"weights": self.weights, "mean": seen.mean, "variance": seen.variance, "count": np.array([seen.count])}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.weights = weights_of(self.module(arrays["weights"]))
        self.normaliser = Normaliser(arrays["mean"], arrays["variance"], int(arrays["count"][0]))


class DeterministicActor:
    """Acts for a batch of environments."""

    def __init__(self, policy: DeterministicPolicy, count: int) -> None:
        self._policy, self._outputs = policy, policy.population(np.tile(policy.weights, (count, 1)))
        self._features, self._everyone = np.zeros((count, policy.features.size), np.float32), np.ones(count, bool)

    def act(self, observations: Any, playing: np.ndarray | None = None) -> np.ndarray:
        self._policy.features.write(observations, self._features)
        outputs = self._outputs(self._features, self._everyone if playing is None else playing)
        return self._policy.distribution.for_env(outputs)
