"""TD7's state-action embeddings (Fujimoto et al., 2023). They learn what an action does, and need no reward."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from oel_envs.agents.fast.stock import stock


@stock
class Embeddings(nn.Module):
    """The embedding of a state and an action is a prediction of the next state's."""

    def __init__(self, observation_size: int, action_size: int, size: int) -> None:
        super().__init__()
        self.size, width = size, 2 * size
        self.encoder = nn.Sequential(*_hidden(observation_size, width), nn.Linear(width, size))
        self.dynamics = nn.Sequential(
            *_hidden(size + action_size, width), *_hidden(width, width), nn.Linear(width, size)
        )

    def of_state(self, observations: Tensor) -> Tensor:
        """Standardised, with no gain to learn, or shrinking to 0 would make every prediction right."""
        return layer_norm(self.encoder(observations), (self.size,))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.dynamics(torch.cat([self.of_state(observations), actions], 1))


def _hidden(inputs: int, width: int) -> list[nn.Module]:
    return [nn.Linear(inputs, width), nn.LayerNorm(width), nn.ELU()]
