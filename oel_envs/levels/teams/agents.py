"""The spaces of a team, and each agent's part in a step."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError

MAX_TEAM = 1024


class Agents(NamedTuple):
    """What the last call did to each agent. The arrays are indexed [agent], or in a batch [member, agent]."""

    rewards: np.ndarray
    """Summed over held steps. An agent that had finished gets none."""
    terminated: np.ndarray
    truncated: np.ndarray
    """Whether time ran out on the agent. Like `terminated`, it is set only by the call in which that happened."""
    successes: np.ndarray
    """Whether the agent has succeeded so far in the episode."""
    playing: np.ndarray
    """Whether the agent is to act next."""

    @classmethod
    def starting(cls, *shape: int) -> "Agents":
        terminated, truncated, successes = np.zeros((3, *shape), bool)
        return cls(np.zeros(shape), terminated, truncated, successes, np.ones(shape, bool))

    def restarted(self, members: np.ndarray) -> "Agents":
        """With new episodes for the members in a mask."""
        kept = ~members[:, None]
        *results, playing = self
        rewards, terminated, truncated, successes = (array * kept for array in results)
        return Agents(rewards, terminated, truncated, successes, playing | ~kept)

    def waiting(self) -> "Agents":
        """The same episodes before a further call, in new arrays."""
        terminated, truncated = np.zeros((2, *self.playing.shape), bool)
        return Agents(np.zeros(self.playing.shape), terminated, truncated, self.successes.copy(), self.playing.copy())

    def after(self, rewards: np.ndarray, terminated: np.ndarray, successes: np.ndarray) -> "Agents":
        """After one step, whose results count only for those that were playing."""
        playing = self.playing
        paid, won = np.where(playing, rewards, 0.0), self.successes | (successes & playing)
        return Agents(paid, terminated & playing, np.zeros_like(playing), won, playing & ~terminated)

    def timed_out(self) -> "Agents":
        return self._replace(truncated=self.truncated | self.playing, playing=np.zeros_like(self.playing))


def team_space(space: spaces.Space, size: int) -> spaces.Space:
    """One agent's space with a leading axis of agents."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(name, team_space(part, size)) for name, part in space.items()])
    if isinstance(space, spaces.MultiDiscrete):  # Gymnasium would make a Box of it, which has no choices.
        sizes, starts = (np.stack([array] * size) for array in (space.nvec, space.start))
        return spaces.MultiDiscrete(sizes, space.dtype, start=starts)
    if isinstance(space, spaces.MultiBinary):
        return spaces.MultiBinary((size, *space.shape))
    if not isinstance(space, spaces.Box | spaces.Discrete):
        raise InputError(f"an agent's space must be made of Box, Discrete, MultiDiscrete or MultiBinary, got {space}")
    return batch_space(space, size)


def idle_action(space: Any) -> np.ndarray:
    """What the rules get as the action of an agent that has finished: the first choice, or the nearest to 0."""
    nearest = np.clip(0, space.low, space.high) if isinstance(space, spaces.Box) else getattr(space, "start", 0)
    return np.broadcast_to(nearest, space.shape).astype(space.dtype)
