"""Kernels for the off-policy learner's `Embeddings`. `dynamics` is their weights, a table, and the embedded states."""

from typing import Any

import numpy as np

from oel_envs.agents.fast.blocks import NO, YES, activate, backward, forward, pass_back
from oel_envs.compiled import kernel

_LINEAR: Any = np.int64(0)  # No activation.


@kernel
def side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`np.concatenate` is slow to compile, and to run."""
    both = np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    for row in range(len(both)):
        _copy(left[row], both[row, : left.shape[1]])
        _copy(right[row], both[row, left.shape[1] :])
    return both


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for n in range(len(source)):
        target[n] = source[n]


@kernel
def _standardise(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A layer norm with gains of 1 and no shifts, in place."""
    zeros = np.zeros(sums.shape[1], np.float32)
    return activate(sums, _LINEAR, zeros, np.ones_like(zeros), zeros)


@kernel
def of_state(weights: np.ndarray, encoder: np.ndarray, observations: np.ndarray) -> np.ndarray:
    return _standardise(forward(weights, encoder, observations)[0])[0]


@kernel
def embedded(dynamics: Any, actions: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """The actions followed by their embeddings, and what `through_embedding` needs."""
    weights, table, states = dynamics
    predicted, remembered = forward(weights, table, side_by_side(states, actions) if len(table) else actions)
    return side_by_side(actions, predicted) if len(table) else actions, remembered


@kernel
def through_embedding(dynamics: Any, remembered: list[Any], slopes: np.ndarray) -> np.ndarray:
    """From the gradient at what `embedded` gave to that at the actions."""
    weights, table, states = dynamics
    if not len(table):
        return slopes
    size = states.shape[1]
    of_inputs = backward(weights, table, remembered, slopes[:, -size:].copy(), weights[:0], YES)
    return slopes[:, :-size] + of_inputs[:, size:]


@kernel
def embedding_gradient(
    weights: np.ndarray, tables: Any, observations: np.ndarray, actions: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    sums, of_encoder = forward(weights, tables[0], observations)
    states, scales = _standardise(sums)
    predicted, of_dynamics = forward(weights, tables[1], side_by_side(states, actions))
    errors = (predicted - wanted) * np.float32(2 / wanted.size)
    slopes = backward(weights, tables[1], of_dynamics, errors, out, YES)[:, : states.shape[1]].copy()
    ones = np.ones(states.shape[1], np.float32)
    pass_back(slopes, _LINEAR, ones, (sums, sums, states, scales), NO, (sums, ones, ones, ones))
    backward(weights, tables[0], of_encoder, slopes, out, NO)
