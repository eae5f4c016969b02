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
    reasons = {
        "compiling is turned off": not config.compiled,
        f"the network is on {network.device}": network.device.type != "cpu",
        "an LSTM has no compiled twin": config.memory == "lstm",
        "a convolution has no compiled twin": len(network.convolutions),
        "the compiled twin needs a dense layer before the memory": not config.encoder_size,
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
    last = torch.block_diag(network.policy_head.weight, network.value_head.weight * network.value_scale).T
    last_bias = torch.cat([network.policy_head.bias, network.value_head.bias * network.value_scale])

    def by_gate(matrix: Tensor) -> Tensor:
        return matrix.unflatten(1, (matrix.shape[1] // size, size)).transpose(0, 1)

    matrices = by_gate(layer.weight.T), by_gate(recurrent), network.heads.weight.T, last
    gates, recurrent, heads, last = (_padded(matrix, -matrix.shape[-2] % LANES) for matrix in matrices)
    weights = [
        *(_padded(encoder.T), _padded(encoder_bias[None])),
        *(gates, _padded(by_gate(layer.bias[None])), recurrent),
        *(heads, _padded(network.heads.bias[None])),
        *(last, _padded(last_bias[None])),
    ]
    arrays = passes.Weights(*(np.ascontiguousarray(weight.detach().numpy()) for weight in weights))
    scaling = [part.numpy() for part in network.scaling()] if network.any_unscaled else None
    return partial(_forward, network, weights, arrays, scaling)


def _padded(matrix: Tensor, rows: int = 0) -> Tensor:
    """With units that are always 0, up to a width that fills the vector registers."""
    columns = -matrix.shape[-1] % LANES
    return pad(matrix, (0, columns, 0, rows)) if rows or columns else matrix


def _forward(
    network: ActorCritic,
    weights: list[Tensor],
    arrays: passes.Weights,
    scaling: Any,
    inputs: Tensor,
    state: Tensor,
    keep: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    rows, kept = np.ascontiguousarray(inputs.numpy()), np.ascontiguousarray(keep.numpy()[..., 0])
    if scaling is not None:
        rows = passes.normalised(rows.reshape(kept.size, -1), *scaling).reshape(rows.shape)
    seen = passes.empty_activations(arrays, *kept.shape)
    passes.forward(
        arrays, network.features.first_columns, rows, np.ascontiguousarray(_padded(state).numpy()), kept, seen
    )
    outputs = torch.from_numpy(seen.outputs.reshape(kept.size, -1))
    if torch.is_grad_enabled():
        outputs = _Gradients.apply(outputs, arrays, (network.features.first_columns, rows, kept, seen), *weights)
    actions = network.distribution.size
    return outputs[:, :actions], outputs[:, actions], torch.from_numpy(seen.hidden[-1, :, : state.shape[1]])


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
