"""Recurrent layers that forget at episode boundaries, anywhere in a sequence.

Each maps `inputs` (time, batch, size), a starting `state` (batch, state_size) and `keep` (time, batch, 1), which is 0
on an episode's first step, to the outputs and the last state.
"""

import torch
from torch import Tensor, nn

from oel_envs.agents.fast.gru import gru_sequence
from oel_envs.agents.fast.stock import replaced_part, stock


@stock
class GRU(nn.Module):
    """A GRU. Torch's own cannot reset in mid-sequence, and is slower on a CPU."""

    is_fused = True
    """Whether `gru_sequence` may stand in for the loop over `cell`."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.state_size = size
        self.from_input = nn.Linear(input_size, 3 * size)
        self.recurrent = nn.Parameter(torch.empty(size, 3 * size).uniform_(-(size**-0.5), size**-0.5))

    def cell(self, from_input: Tensor, state: Tensor) -> Tensor:
        (reset, update, candidate), recalled = from_input.chunk(3, 1), (state @ self.recurrent).chunk(3, 1)
        reset, update = torch.sigmoid(reset + recalled[0]), torch.sigmoid(update + recalled[1])
        return torch.lerp(torch.tanh((candidate + reset * recalled[2]) / 2), state, update)

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.from_input(inputs)
        if self.is_fused and not (state.requires_grad or keep.requires_grad or replaced_part(self)):
            outputs = gru_sequence(gates, state, keep, self.recurrent)
            return outputs, outputs[-1]
        steps = [state := self.cell(step, state * kept) for step, kept in zip(gates, keep, strict=True)]
        return torch.stack(steps), state


@stock
class LSTM(nn.Module):
    """The published agents' memory. Its state is the hidden vector followed by the cell."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.state_size = 2 * size
        self.cell = nn.LSTMCell(input_size, size)

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = state.chunk(2, 1)
        outputs = []
        for step_input, kept in zip(inputs, keep, strict=True):
            hidden, cell = self.cell(step_input, (hidden * kept, cell * kept))
            outputs.append(hidden)
        return torch.stack(outputs), torch.cat([hidden, cell], 1)


@stock
class NoMemory(nn.Module):
    """A plain hidden layer in the same place."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.state_size = 0
        self.layer = nn.Linear(input_size, size)

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        return self.layer(inputs).relu_(), state


MEMORIES: dict[str, type[GRU | LSTM | NoMemory]] = {"gru": GRU, "lstm": LSTM, "none": NoMemory}
