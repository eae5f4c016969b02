"""Adam and Muon over all of a network's weights as one vector, which spares a dozen small calls for each tensor."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from oel_envs.agents.fast.muon import newton_schulz
from oel_envs.errors import InputError

OPTIMISERS = ("muon", "adam")
_MOMENTUM = 0.9
_THINNEST_MUON_MATRIX = 16
_NEWTON_STEPS, _COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)
_LARGEST_COMPILED_SIDE = 128  # Beyond it, torch's BLAS is the faster.


class Optimiser:
    """Holds plain arrays and no reference to the weights, so it pickles and saves as it is."""

    def __init__(self, kind: str, size: int, max_norm: float, weight_decay: float, compiled: bool = True) -> None:
        self.kind, self.max_norm, self.weight_decay, self.compiled = kind, max_norm, weight_decay, compiled
        self.moments = np.zeros((2, size), np.float32)
        self.steps = 0

    def descend(self, parameters: Sequence[Tensor], loss: Tensor, learning_rate: float) -> None:
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, parameters, materialize_grads=True)])
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            raise InputError("the gradient is NaN or infinite: lower the learning rate")
        gradient *= min(1.0, self.max_norm / (norm + 1e-6))
        moments, change = torch.tensor(self.moments, device=gradient.device), torch.zeros_like(gradient)
        adam(
            [change], [gradient], [moments[0]], [moments[1]], [], [torch.tensor(float(self.steps))], foreach=False,
            amsgrad=False, beta1=_MOMENTUM, beta2=0.999, lr=learning_rate, weight_decay=0, eps=1e-5, maximize=False,
        )  # fmt: skip
        self.moments, self.steps = moments.cpu().numpy(), self.steps + 1

        sizes = [parameter.numel() for parameter in parameters]
        directions = gradient.lerp_(moments[0], _MOMENTUM)  # Nesterov's look ahead.
        with torch.no_grad():
            for parameter, step, direction in zip(
                parameters, change.split(sizes), directions.split(sizes), strict=True
            ):
                if parameter.ndim > 1:
                    parameter *= 1 - learning_rate * self.weight_decay
                if self.kind == "muon" and parameter.ndim == 2 and min(parameter.shape) >= _THINNEST_MUON_MATRIX:
                    # Scaled to the usual size of Adam's steps, so that one learning rate serves both.
                    size = 0.2 * math.sqrt(max(parameter.shape))
                    parameter.sub_(
                        orthogonalised(direction.view_as(parameter), self.compiled), alpha=learning_rate * size
                    )
                else:
                    parameter += step.view_as(parameter)


def orthogonalised(matrix: Tensor, compiled: bool = True) -> Tensor:
    """Bring the singular values near 1 by Muon's Newton-Schulz iteration.

    `torch.optim.Muon` does this in bfloat16, for which many laptop CPUs have no instructions.
    """
    if compiled and matrix.is_cpu and matrix.dtype == torch.float32 and min(matrix.shape) <= _LARGEST_COMPILED_SIDE:
        return torch.from_numpy(newton_schulz(matrix.detach().contiguous().numpy(), _NEWTON_STEPS, _COEFFICIENTS))
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, False).T
    matrix, (first, third, fifth) = matrix / (matrix.norm() + 1e-12), _COEFFICIENTS
    for _ in range(_NEWTON_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
