"""Kernels for an `nn.Sequential` of torch's own linear layers, layer norms and activations, and how to recognise one.

The weights are one vector, in the order of the module's `state_dict`. Activations are within 1e-4 of torch's.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from oel_envs.agents.fast.mlp import NORM_EPSILON, fast_tanh, rectify
from oel_envs.agents.fast.products import product
from oel_envs.agents.fast.stock import replaced_part, stock
from oel_envs.compiled import kernel

ACTIVATION_TYPES: dict[str, type[nn.Module]] = {"tanh": nn.Tanh, "elu": stock(nn.ELU), "relu": nn.ReLU}
_ACTIVATION_NAMES = {kind: name for name, kind in ACTIVATION_TYPES.items()}
_TANH, _ELU, _RELU = 1, 2, 3  # In the order above.
_ONE, _ZERO, _HALF = np.float32(1), np.float32(0), np.float32(0.5)
NO: Any = np.False_  # For each of Python's own that it is given, Numba compiles a kernel anew.
YES: Any = np.True_
summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})  # Sums vectorise only if they may be reordered.


class Block(NamedTuple):
    """A linear layer, then perhaps a layer norm, then perhaps an activation."""

    inputs: int
    outputs: int
    has_norm: bool = False
    activation: str = "none"

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(self.outputs, self.inputs), *[(self.outputs,)] * (1 + 2 * self.has_norm)]


def only_runs(module: Any, kind: type[nn.Module]) -> bool:
    """Whether calling it runs the `forward` of this class and nothing else. A subclass may build it as it likes."""
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks, module._backward_pre_hooks
    is_its_own = getattr(module.forward, "__func__", None) is kind.forward
    return is_its_own and not any(hooks) and type(module).__call__ is nn.Module.__call__


def blocks_of(module: Any) -> list[Block] | None:
    """What a module computes, if it is nothing but a chain of blocks."""
    if not only_runs(module, nn.Sequential) or replaced_part(*module):
        return None
    blocks: list[Block] = []
    for layer in module:
        is_open = bool(blocks) and blocks[-1].activation == "none"
        if type(layer) is nn.Linear and (not blocks or blocks[-1].outputs == layer.in_features):
            blocks.append(Block(layer.in_features, layer.out_features))
        elif type(layer) is nn.LayerNorm and is_open and not blocks[-1].has_norm and layer.eps == NORM_EPSILON:
            blocks[-1] = blocks[-1]._replace(has_norm=True)
        elif type(layer) in _ACTIVATION_NAMES and is_open and getattr(layer, "alpha", 1) == 1:
            blocks[-1] = blocks[-1]._replace(activation=_ACTIVATION_NAMES[type(layer)])
        else:
            return None
    # This also rules out a missing bias, shared weights, and anything else that the module holds.
    held = [*module.parameters(), *module.buffers()]
    is_plain = [tensor.shape for tensor in held] == [shape for block in blocks for shape in block.shapes]
    return blocks if is_plain and all(tensor.dtype == torch.float32 for tensor in held) else None


def table_of(blocks: Sequence[Block]) -> np.ndarray:
    """The blocks as the kernels take them."""
    rows, start, activations = [], 0, ["none", *ACTIVATION_TYPES]
    for block in blocks:
        rows.append((start, block.inputs, block.outputs, block.has_norm, activations.index(block.activation)))
        start += block.outputs * (block.inputs + 1 + 2 * block.has_norm)
    return np.array(rows, np.int64).reshape(-1, 5)


@kernel
def _views(weights: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The matrix, the biases, and the layer norm's gains and shifts, which may be empty."""
    start, inputs, width, has_norm = block[0], block[1], block[2], block[3]
    biases = start + width * inputs
    gains, shifts = biases + width, biases + width + has_norm * width
    matrix = weights[start:biases].reshape(width, inputs)
    return matrix, weights[biases:gains], weights[gains:shifts], weights[shifts : shifts + has_norm * width]


@kernel
def forward(weights: np.ndarray, table: np.ndarray, signals: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """The outputs for a batch, and what `backward` needs."""
    remembered = []
    for number in range(len(table)):
        matrix, biases, gains, shifts = _views(weights, table[number])
        inputs, signals = signals, np.empty((len(signals), len(biases)), np.float32)
        product(inputs, matrix.T, signals)
        normalised, scales = activate(signals, table[number, 4], biases, gains, shifts)
        remembered.append((inputs, signals, normalised, scales))
    return signals, remembered


@kernel
def backward(
    weights: np.ndarray,
    table: np.ndarray,
    remembered: list[Any],
    of_outputs: np.ndarray,
    gradient: np.ndarray,
    to_inputs: bool,
) -> np.ndarray:
    """From the gradient at the outputs, which is overwritten, to that at the inputs if it is wanted.

    `gradient` must hold zeros, and gets that of the weights; unless it is empty.
    """
    learn = len(gradient) > 0
    for number in range(len(table) - 1, -1, -1):
        inputs = remembered[number][0]
        matrix, _, gains, _ = _views(weights, table[number])
        gradients = _views(gradient if learn else weights, table[number])
        pass_back(of_outputs, table[number, 4], gains, remembered[number], learn, gradients)
        if learn:
            product(of_outputs.T, inputs, gradients[0])
        if number or to_inputs:
            of_sums, of_outputs = of_outputs, np.empty_like(inputs)
            product(of_sums, matrix, of_outputs)
    return of_outputs


@summing_kernel
def forward_each(members: np.ndarray, table: np.ndarray, inputs: np.ndarray, playing: np.ndarray) -> np.ndarray:
    """Each row of `members` is a set of weights, with its own row of inputs. Those outside `playing` cost nothing."""
    outputs = np.zeros((len(members), table[-1, 2]), np.float32)
    for member in range(len(members)):
        if not playing[member]:
            continue
        signals = inputs[member]
        for number in range(len(table)):
            matrix, biases, gains, shifts = _views(members[member], table[number])
            sums = np.empty((1, len(biases)), np.float32)
            for unit in range(len(biases)):
                total = np.float32(0)
                for source in range(len(signals)):
                    total += matrix[unit, source] * signals[source]
                sums[0, unit] = total
            activate(sums, table[number, 4], biases, gains, shifts)
            signals = sums[0]
        for unit in range(len(signals)):
            outputs[member, unit] = signals[unit]
    return outputs


@summing_kernel
def activate(
    sums: np.ndarray, kind: int, biases: np.ndarray, gains: np.ndarray, shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn products into outputs in place. Return the normalised sums and each row's factor, for the way back."""
    rows, width = sums.shape
    normalised, scales = np.empty((rows, len(gains)), np.float32), np.empty(rows, np.float32)
    for row in range(rows):
        total = _ZERO
        for unit in range(width):
            sums[row, unit] += biases[unit]
            total += sums[row, unit]
        if len(gains):
            mean, squares = total / np.float32(width), _ZERO
            for unit in range(width):
                squares += (sums[row, unit] - mean) * (sums[row, unit] - mean)
            scale = scales[row] = np.float32(1 / np.sqrt(squares / width + NORM_EPSILON))
            for unit in range(width):
                standard = normalised[row, unit] = (sums[row, unit] - mean) * scale
                sums[row, unit] = standard * gains[unit] + shifts[unit]
    flat = sums.reshape(-1)
    if kind == _TANH:
        for entry in range(len(flat)):
            flat[entry] = fast_tanh(flat[entry])
    elif kind == _ELU:
        for entry in range(len(flat)):
            half = fast_tanh(_HALF * min(flat[entry], _ZERO))  # exp(x) - 1 is 2t / (1 - t), with t = tanh(x / 2).
            flat[entry] = max(flat[entry], _ZERO) + (half + half) / (_ONE - half)
    elif kind == _RELU:
        rectify(flat)
    return normalised, scales


@summing_kernel
def pass_back(slopes: np.ndarray, kind: int, gains: np.ndarray, remembered: Any, learn: bool, gradients: Any) -> None:
    """Turn the gradients at the outputs into those at the products, in place. With `learn`, add to the vectors' own."""
    _, outputs, normalised, scales = remembered
    _, of_biases, of_gains, of_shifts = gradients
    rows, width = slopes.shape
    for row in range(rows):
        if kind == _TANH:
            for unit in range(width):
                slopes[row, unit] *= _ONE - outputs[row, unit] * outputs[row, unit]
        elif kind == _ELU:
            for unit in range(width):
                slopes[row, unit] *= _ONE + min(outputs[row, unit], _ZERO)
        elif kind == _RELU:
            for unit in range(width):
                slopes[row, unit] *= np.float32(outputs[row, unit] > 0)
        if len(gains):
            for unit in range(width if learn else 0):
                of_gains[unit] += slopes[row, unit] * normalised[row, unit]
                of_shifts[unit] += slopes[row, unit]
            total, along = _ZERO, _ZERO
            for unit in range(width):
                slopes[row, unit] *= gains[unit]
                total += slopes[row, unit]
                along += slopes[row, unit] * normalised[row, unit]
            mean, tilt, scale = total / np.float32(width), along / np.float32(width), scales[row]
            for unit in range(width):
                slopes[row, unit] = (slopes[row, unit] - mean - tilt * normalised[row, unit]) * scale
        for unit in range(width if learn else 0):
            of_biases[unit] += slopes[row, unit]
