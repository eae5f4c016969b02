"""The stock `ActorCritic` as one compiled call. Its activations are within 1e-4 of torch's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from oel_envs.agents.fast import passes
from oel_envs.agents.fast.products import LANES
from oel_envs.agents.network import ActorCritic

Forward = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


def unserved_reason(network: ActorCritic) -> str | None:
    """Why `compiled_forward` cannot stand in for this network, or None if it can."""
    config = network.config
    widths = config.encoder_size, config.memory_size, 2 * config.head_size
    reasons = {
        "compiling is turned off": not config.compiled,
        f"the network is on {network.device}": network.device.type != "cpu",
        "an LSTM has no compiled twin": config.memory == "lstm",
        "a convolution has no compiled twin": len(network.convolutions),
        "a width does not fill the vector registers": not all(w and w % LANES == 0 for w in widths),
    }
    return network.replacement() or next((reason for reason, holds in reasons.items() if holds), None)


def fastest_forward(network: ActorCritic) -> Forward:
    return network if unserved_reason(network) else compiled_forward(network)


def compiled_forward(network: ActorCritic) -> Forward:
    """What `network.forward` does with its present weights, gradients included. It must be served."""
    memory, size = network.memory, network.config.memory_size
    layer: Any = memory.from_input if memory.state_size else memory.layer
    recurrent: Any = memory.recurrent if memory.state_size else torch.zeros(size, 0)
    encoder, encoder_bias = network.folded_encoder()
    padding = 0, -(network.distribution.size + 1) % LANES
    last = torch.block_diag(network.policy_head.weight, network.value_head.weight * network.value_scale).T
    last_bias = torch.cat([network.policy_head.bias, network.value_head.bias * network.value_scale])

    def by_gate(matrix: Tensor) -> Tensor:
        return matrix.unflatten(1, (matrix.shape[1] // size, size)).transpose(0, 1)

    weights = [
        *(encoder.T, encoder_bias[None]),
        *(by_gate(layer.weight.T), by_gate(layer.bias[None]), by_gate(recurrent)),
        *(network.heads.weight.T, network.heads.bias[None]),
        *(pad(last, padding), pad(last_bias[None], padding)),
    ]
    arrays = passes.Weights(*(np.ascontiguousarray(weight.detach().numpy()) for weight in weights))
    return partial(_forward, network, weights, arrays)


def _forward(
    network: ActorCritic, weights: list[Tensor], arrays: passes.Weights, inputs: Tensor, state: Tensor, keep: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    rows, kept = network.normalise(inputs).contiguous().numpy(), np.ascontiguousarray(keep.numpy()[..., 0])
    seen = passes.empty_activations(arrays, *kept.shape)
    passes.forward(arrays, network.features.first_columns, rows, state.contiguous().numpy(), kept, seen)
    outputs = torch.from_numpy(seen.outputs.reshape(kept.size, -1))
    if torch.is_grad_enabled():
        outputs = _Gradients.apply(outputs, arrays, (network.features.first_columns, rows, kept, seen), *weights)
    actions = network.distribution.size
    return outputs[:, :actions], outputs[:, actions], torch.from_numpy(seen.hidden[-1]) if state.shape[1] else state


class _Gradients(torch.autograd.Function):
    """Ties the kernel's outputs to the weights."""

    @staticmethod
    def forward(ctx: Any, outputs: Tensor, arrays: passes.Weights, record: tuple[Any, ...], *weights: Tensor) -> Tensor:
        ctx.arrays, ctx.record = arrays, record
        return outputs.view_as(outputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        first_columns, rows, kept, seen = ctx.record
        arrays: passes.Weights = ctx.arrays
        matrices = ("gates", "recurrent", "heads", "last")
        transposed = arrays._replace(**{name: getattr(arrays, name).swapaxes(-1, -2).copy() for name in matrices})
        gradients = passes.Weights(*map(np.zeros_like, arrays))
        d_steps = d_outputs.contiguous().numpy().reshape(seen.outputs.shape)
        passes.backward(transposed, first_columns, rows, kept, seen, d_steps, gradients)
        return None, None, None, *map(torch.from_numpy, gradients)
