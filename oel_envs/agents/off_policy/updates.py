"""Small parts of off-policy learners, in plain PyTorch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from oel_envs.agents.fast.learner import NOT_FINITE
from oel_envs.errors import InputError


def step(optimiser: Optimizer, loss: Tensor, max_grad_norm: float) -> None:
    """One step down a loss. Only the optimiser's own parameters get a gradient."""
    parameters = [one for group in optimiser.param_groups for one in group["params"] if one.requires_grad]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    if not nn.utils.clip_grad_norm_(parameters, max_grad_norm).isfinite():
        raise InputError(NOT_FINITE)
    optimiser.step()


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move a target network's parameters the share `tau` of the way to its source's, and copy the buffers."""
    for ours, theirs in zip(target.parameters(), source.parameters(), strict=True):
        ours.lerp_(theirs, tau)
    for buffer, new in zip(target.buffers(), source.buffers(), strict=True):
        buffer.copy_(new)


def optimiser_state(optimiser: Optimizer) -> dict[str, Any]:
    """What it remembers of each parameter, as a checkpoint holds it."""
    return {
        str(number): {name: value.cpu().numpy() if isinstance(value, Tensor) else value for name, value in own.items()}
        for number, own in optimiser.state_dict()["state"].items()
    }


def load_optimiser_state(optimiser: Optimizer, state: dict[str, Any]) -> None:
    tensors = {
        int(number): {
            name: torch.tensor(value) if isinstance(value, np.ndarray) else value for name, value in own.items()
        }
        for number, own in state.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": tensors})
