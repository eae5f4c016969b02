"""Action distributions. They sample with NumPy's generators, so one seed serves a whole rollout on any device."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from oel_envs.agents.fast.stock import stock
from oel_envs.errors import InputError


@stock
class Categorical(nn.Module):
    """One independent choice for each part of an action that is made of whole numbers."""

    def __init__(self, space: Any) -> None:
        super().__init__()
        self._space = space
        if isinstance(space, spaces.MultiBinary):
            self.start, sizes = np.int8(0), np.full(space.shape, 2)
        else:
            self.start, sizes = space.start, space.n if isinstance(space, spaces.Discrete) else space.nvec
        self.sizes = np.ravel(sizes).tolist()
        self._first_columns = np.cumsum(self.sizes) - self.sizes
        self.parts, self.size = len(self.sizes), sum(self.sizes)

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return actions of shape (count, parts) and their log-probabilities."""
        logits, members = outputs.cpu().numpy().T.copy(), np.arange(len(outputs))  # NumPy is quick along the batch.
        actions, log_probs = np.empty((len(members), self.parts), np.int64), np.zeros(len(members), np.float32)
        for part, (first, size) in enumerate(zip(self._first_columns.tolist(), self.sizes, strict=True)):
            own = logits[first : first + size]
            own -= own.max(0)
            sums = np.exp(own).cumsum(0)
            choices = actions[:, part] = (sums[:-1] <= rng.random(len(members), np.float32) * sums[-1]).sum(0)
            log_probs += own[choices, members] - np.log(sums[-1])
        return actions, log_probs

    def assess(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the actions' log-probabilities and the entropies."""
        log_probs = entropies = outputs.new_zeros(())
        for part, logits in enumerate(outputs.split(self.sizes, -1)):
            logits, axis = _along_fastest_axis(logits)
            log_chances = logits.log_softmax(axis)
            log_probs = log_probs + log_chances.gather(axis, actions[:, part].unsqueeze(axis)).squeeze(axis)
            entropies = entropies - (logits.softmax(axis) * log_chances).sum(axis)
        return log_probs, entropies

    def likeliest(self, outputs: np.ndarray) -> np.ndarray:
        return np.stack([part.argmax(1) for part in np.split(outputs, self._first_columns[1:], 1)], 1)

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        return (actions.reshape(len(actions), *self._space.shape) + self.start).astype(self._space.dtype, copy=False)

    def as_features(self, actions: np.ndarray) -> np.ndarray:
        features = np.zeros((len(actions), self.size), np.float32)
        features[np.arange(len(actions))[:, None], actions + self._first_columns] = 1
        return features


@stock
class Gaussian(nn.Module):
    """A `Box` action with a learned spread. -1 and 1 stand for the bounds, where there are any."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self._space = space
        bounded, self.is_whole = space.bounded_below & space.bounded_above, space.low.dtype.kind != "f"
        low, high = space.low, space.high
        if self.is_whole:  # Each whole number gets an equal stretch.
            low, high = low.astype(float) - 0.5, high.astype(float) + 0.5
        middle = np.select([space.low >= 1, space.high <= -1], [low + 1, high - 1])  # Within a lone bound.
        low, high = np.where(bounded, low, middle - 1), np.where(bounded, high, middle + 1)
        self.centre, self.radius = high / 2 + low / 2, high / 2 - low / 2
        self.size = low.size
        self.log_std = nn.Parameter(torch.full((self.size,), -0.5))

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        means, log_std = outputs.cpu().numpy(), self.log_std.detach().cpu().numpy()
        actions = means + rng.standard_normal(means.shape, np.float32) * (std := np.exp(log_std))
        log_width = log_std.sum() + self.size * math.log(2 * math.pi) / 2
        return actions, -0.5 * np.square((actions - means) / std).sum(-1) - log_width

    def assess(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_width = self.log_std.sum() + self.size * math.log(2 * math.pi) / 2
        log_probs = -0.5 * ((actions - outputs) / self.log_std.exp()).square().sum(-1) - log_width
        return log_probs, (log_width + self.size / 2).expand(len(outputs))

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        scaled = self.centre + self.radius * actions.reshape(len(actions), *self._space.shape)
        scaled = scaled.round() if self.is_whole else scaled
        return scaled.clip(self._space.low, self._space.high).astype(self._space.dtype)

    def as_features(self, actions: np.ndarray) -> np.ndarray:
        return actions.clip(-1, 1)


def distribution_for(space: spaces.Space) -> Categorical | Gaussian:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return Categorical(space)
    if isinstance(space, spaces.Box):
        return Gaussian(space)
    raise InputError(f"a policy's actions must be Discrete, MultiDiscrete, MultiBinary or Box, got {space}")


def _along_fastest_axis(logits: Tensor) -> tuple[Tensor, int]:
    """The logits and their axis of choices. With only a few, torch vectorises well only along the batch."""
    return (logits, 1) if logits.shape[1] >= 16 else (logits.T.contiguous(), 0)
