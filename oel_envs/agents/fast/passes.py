"""The kernels of the stock `ActorCritic`: its whole forward pass, and the backward one written out.

Matrices have a row for each input, and biases are single rows. A GRU has three gates, and the layer in its place one.
"""

from typing import NamedTuple

import numpy as np

from oel_envs.agents.fast.mlp import fast_tanh, rectify
from oel_envs.agents.fast.products import add_rows, multiply
from oel_envs.compiled import inline, kernel

_HALF, _ONE = np.float32(0.5), np.float32(1)


class Weights(NamedTuple):
    encoder: np.ndarray
    encoder_bias: np.ndarray
    gates: np.ndarray
    gate_biases: np.ndarray
    recurrent: np.ndarray
    heads: np.ndarray
    heads_bias: np.ndarray
    last: np.ndarray
    last_bias: np.ndarray


class Activations(NamedTuple):
    """Indexed by step first, and by member and unit last."""

    encoded: np.ndarray
    gates: np.ndarray
    before: np.ndarray
    recalled: np.ndarray
    hidden: np.ndarray
    heads: np.ndarray
    outputs: np.ndarray


def empty_activations(weights: Weights, steps: int, count: int) -> Activations:
    gates, width, size = weights.gates.shape
    widths = weights.heads.shape[1], weights.last.shape[1]
    shapes = [(count, width), (gates, count, size), *[(count, size)] * 3, *((count, units) for units in widths)]
    return Activations(*(np.empty((steps, *shape), np.float32) for shape in shapes))


@kernel
def forward(
    weights: Weights, first_rows: np.ndarray, inputs: np.ndarray, state: np.ndarray, keep: np.ndarray, out: Activations
) -> None:
    """The first inputs are codes. Code `c` at place `p` stands for row `first_rows[p] + c - 1`, and 0 for none."""
    codes, size = len(first_rows) - 1, weights.gates.shape[2]
    zeros, products = np.zeros((1, size), np.float32), np.empty((2, inputs.shape[1], size), np.float32)
    rows = np.empty(codes + 1, np.intp)
    for step in range(len(inputs)):
        encoded, gates, hidden = out.encoded[step], out.gates[step], out.hidden[step]
        multiply(inputs[step, :, codes:], weights.encoder[first_rows[codes] :], weights.encoder_bias, encoded)
        for member in range(len(encoded) if codes else 0):
            add_rows(weights.encoder, rows, _find_rows(inputs, step, member, first_rows, rows), encoded, member, False)
        rectify(encoded)
        if len(weights.recurrent):
            for gate in range(3):
                multiply(encoded, weights.gates[gate], weights.gate_biases[gate], gates[gate])
            before = out.before[step]
            _scale_rows(out.hidden[step - 1] if step else state, keep[step], before)
            multiply(before, weights.recurrent[0], gates[0], products[0])
            multiply(before, weights.recurrent[1], gates[1], products[1])
            multiply(before, weights.recurrent[2], zeros, out.recalled[step])
            _gru(
                products.reshape(2, -1),
                gates.reshape(3, -1),
                out.recalled[step].ravel(),
                before.ravel(),
                hidden.ravel(),
            )
        else:
            multiply(encoded, weights.gates[0], weights.gate_biases[0], hidden)
            rectify(hidden)
        multiply(hidden, weights.heads, weights.heads_bias, out.heads[step])
        rectify(out.heads[step])
        multiply(out.heads[step], weights.last, weights.last_bias, out.outputs[step])


@kernel
def backward(
    transposed: Weights,
    first_rows: np.ndarray,
    inputs: np.ndarray,
    keep: np.ndarray,
    seen: Activations,
    d_outputs: np.ndarray,
    gradients: Weights,
) -> None:
    """Add to `gradients`. Each `d_` is the loss's gradient by that activation, at one step."""
    codes, ones = len(first_rows) - 1, np.ones((1, inputs.shape[1]), np.float32)
    d_encoded, d_gates, d_heads = (
        np.empty_like(seen.encoded[0]),
        np.empty_like(seen.gates[0]),
        np.empty_like(seen.heads[0]),
    )
    d_hidden, d_recalled, d_later = (
        np.empty_like(seen.hidden[0]),
        np.empty_like(seen.hidden[0]),
        np.zeros_like(seen.hidden[0]),
    )
    zeros = np.zeros((1, max(d_encoded.shape[1], d_heads.shape[1])), np.float32)
    rows, of_numbers = np.empty(codes + 1, np.intp), gradients.encoder[first_rows[codes] :]
    for step in range(len(inputs) - 1, -1, -1):
        _accumulate(seen.heads[step].T, d_outputs[step], ones, gradients.last, gradients.last_bias)
        multiply(d_outputs[step], transposed.last, zeros, d_heads)
        _mask(d_heads, seen.heads[step])
        _accumulate(seen.hidden[step].T, d_heads, ones, gradients.heads, gradients.heads_bias)
        multiply(d_heads, transposed.heads, d_later, d_hidden if len(transposed.recurrent) else d_gates[0])
        if len(transposed.recurrent):
            gates, before, recalled = seen.gates[step].reshape(3, -1), seen.before[step], seen.recalled[step].ravel()
            _gru_backward(gates, recalled, before.ravel(), d_hidden.ravel(), d_gates.reshape(3, -1), d_recalled.ravel())
            for gate in range(3):
                d_product = d_gates[gate] if gate < 2 else d_recalled
                multiply(before.T, d_product, gradients.recurrent[gate], gradients.recurrent[gate])
                multiply(d_product, transposed.recurrent[gate], d_hidden, d_hidden)
            _scale_rows(d_hidden, keep[step], d_later)
        else:
            _mask(d_gates[0], seen.hidden[step])
        for gate in range(len(d_gates)):
            _accumulate(seen.encoded[step].T, d_gates[gate], ones, gradients.gates[gate], gradients.gate_biases[gate])
            multiply(d_gates[gate], transposed.gates[gate], d_encoded if gate else zeros, d_encoded)
        _mask(d_encoded, seen.encoded[step])
        _accumulate(inputs[step, :, codes:].T, d_encoded, ones, of_numbers, gradients.encoder_bias)
        for member in range(len(d_encoded) if codes else 0):
            count = _find_rows(inputs, step, member, first_rows, rows)
            add_rows(gradients.encoder, rows, count, d_encoded, member, True)


@kernel
def normalised(rows: np.ndarray, means: np.ndarray, scales: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """`ActorCritic.normalise` in one pass. A NaN stays."""
    out = np.empty_like(rows)
    for row in range(np.uint64(len(rows))):
        for column in range(np.uint64(len(means))):
            value, limit = (rows[row, column] - means[column]) * scales[column], limits[column]
            out[row, column] = limit if value > limit else -limit if value < -limit else value
    return out


@kernel
def _accumulate(inputs: np.ndarray, d_sums: np.ndarray, ones: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> None:
    multiply(inputs, d_sums, matrix, matrix)
    multiply(ones, d_sums, bias, bias)


@kernel
def _mask(d_outputs: np.ndarray, outputs: np.ndarray) -> None:
    flat, seen = d_outputs.ravel(), outputs.ravel()
    for entry in range(len(flat)):
        flat[entry] *= np.float32(seen[entry] > 0)


@kernel
def _scale_rows(rows: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        factor = factors[row]
        for unit in range(rows.shape[1]):
            out[row, unit] = rows[row, unit] * factor


@kernel
def _gru(switches: np.ndarray, gates: np.ndarray, recalled: np.ndarray, before: np.ndarray, out: np.ndarray) -> None:
    """Leave reset, update and candidate in `gates`."""
    reset, update, candidate = gates[0], gates[1], gates[2]
    for gate in range(2):
        sums, opened = switches[gate], gates[gate]
        for entry in range(len(out)):
            opened[entry] = _HALF + _HALF * fast_tanh(_HALF * sums[entry])
    for entry in range(len(out)):
        new = candidate[entry] = fast_tanh(_HALF * (candidate[entry] + reset[entry] * recalled[entry]))
        out[entry] = new + update[entry] * (before[entry] - new)


@kernel
def _gru_backward(
    gates: np.ndarray,
    recalled: np.ndarray,
    before: np.ndarray,
    d_state: np.ndarray,
    d_gates: np.ndarray,
    d_recalled: np.ndarray,
) -> None:
    """`d_state` goes from the new state to the part of the old one that bypasses the gates."""
    reset, update, candidate = gates[0], gates[1], gates[2]
    d_reset, d_update, d_candidate = d_gates[0], d_gates[1], d_gates[2]
    for entry in range(len(d_state)):  # Two loops, since one over so many arrays would not vectorise.
        d_new, new = d_state[entry] * (_ONE - update[entry]), candidate[entry]
        d_update[entry] = d_new * (before[entry] - new) * update[entry]
        d_candidate[entry] = d_new * _HALF * (_ONE - new * new)
        d_state[entry] -= d_new
    for entry in range(len(d_state)):
        d_product = d_recalled[entry] = d_candidate[entry] * reset[entry]
        d_reset[entry] = d_product * recalled[entry] * (_ONE - reset[entry])


@inline
def _find_rows(inputs: np.ndarray, step: int, member: int, first_rows: np.ndarray, rows: np.ndarray) -> int:
    """List the rows that a member's codes stand for, without a branch. A code out of range stands for none."""
    count = np.uint64(0)
    for place in range(np.uint64(len(first_rows) - 1)):
        code = np.int64(inputs[step, member, place])
        row = rows[count] = first_rows[place] + code - 1
        count += np.uint64((code > 0) & (row < first_rows[place + np.uint64(1)]))
    return np.intp(count)  # type: ignore[return-value]
