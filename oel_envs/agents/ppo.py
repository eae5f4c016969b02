"""Proximal policy optimisation (Schulman et al., 2017), with or without memory."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from oel_envs.agents.acting import Rollout
from oel_envs.agents.fast.network import Forward, compiled_forward, unserved_reason
from oel_envs.agents.fast.objective import Objective, compiled_loss, has_compiled_loss
from oel_envs.agents.fast.stock import replaced_part, stock
from oel_envs.agents.network import ActorCritic, torch_seeded
from oel_envs.agents.optimiser import OPTIMISERS, Optimiser
from oel_envs.errors import InputError, check_choice, check_float, check_int

_STATISTICS_STEPS = 2048


@dataclass(frozen=True)
class PPOConfig:
    learning_rate: float = 2e-3
    optimiser: Literal["muon", "adam"] = "muon"
    weight_decay: float = 0.0
    discount: float = 0.995
    gae_lambda: float = 0.95
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    clip: float = 0.2
    clip_values: bool = False
    max_gradient_norm: float = 0.5
    epochs: int = 1
    minibatches: int = 8
    sequence_length: int = 32
    """Steps that gradients flow back through the memory, or the longest that divides the rollout."""
    reward_floor: float | None = None
    """Learn as if no reward were lower. A large penalty for failing teaches an agent to stand still."""

    def __post_init__(self) -> None:
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        for name in ("learning_rate", "weight_decay", "entropy_weight", "value_weight", "clip", "max_gradient_norm"):
            check_float(name, getattr(self, name), 0)
        for name in ("discount", "gae_lambda"):
            check_float(name, getattr(self, name), 0, 1)
        if self.reward_floor is not None:
            check_float("reward_floor", self.reward_floor, -np.inf)
        for name in ("epochs", "minibatches", "sequence_length"):
            check_int(name, getattr(self, name), 1)


def annealed(progress: float, share: float) -> float:
    """A factor on the learning rate: 1, then falling to 0 over the last `share` of the way."""
    return min(1.0, (1 - progress) / share) if share else 1.0


def td_errors(rollout: Rollout, discount: float, reward_floor: float | None = None) -> np.ndarray:
    next_values = rollout.final_values.copy()
    next_values[:-1] += rollout.values[1:] * ~rollout.ended[:-1]
    rewards = rollout.rewards if reward_floor is None else rollout.rewards.clip(min=reward_floor)
    return rewards + np.float32(discount) * next_values - rollout.values


def advantages(rollout: Rollout, discount: float, gae_lambda: float, reward_floor: float | None = None) -> np.ndarray:
    """Generalised advantage estimates, not normalised."""
    estimates = td_errors(rollout, discount, reward_floor)
    carried = np.float32(discount * gae_lambda) * ~rollout.ended
    for step in reversed(range(len(estimates) - 1)):
        estimates[step] += carried[step] * estimates[step + 1]
    return estimates


@stock
class PPO:
    """A network and its optimiser. It pickles small and fast, so it can travel to a worker and back."""

    def __init__(self, network: ActorCritic, config: PPOConfig) -> None:
        self.network, self.config = network, config
        size = sum(parameter.numel() for parameter in network.parameters() if parameter.requires_grad)
        self._optimiser = Optimiser(
            config.optimiser, size, config.max_gradient_norm, config.weight_decay, network.config.compiled
        )

    @property
    def updates(self) -> int:
        """Gradient steps so far."""
        return self._optimiser.steps

    def advantages(self, rollout: Rollout) -> np.ndarray:
        estimates = advantages(rollout, self.config.discount, self.config.gae_lambda, self.config.reward_floor)
        if not (np.isfinite(estimates).all() and np.isfinite(rollout.rewards).all()):
            raise InputError("a reward or a value is NaN or infinite; the policy was not updated")
        return estimates

    def update(self, rollout: Rollout, rng: np.random.Generator, rate_factor: float = 1.0) -> dict[str, float]:
        """Learn from a rollout at `rate_factor` times the learning rate. Return mean losses and diagnostics."""
        network, is_own = self.network, replaced_part(self) is not None
        with torch_seeded(0 if network.is_stock and not is_own else int(rng.spawn(1)[0].integers(2**63))):
            network.train().memory.is_fused = network.config.compiled and not is_own
            try:
                return self._update(rollout, rng, rate_factor)
            finally:
                network.eval().memory.is_fused = network.config.compiled

    def _update(self, rollout: Rollout, rng: np.random.Generator, rate_factor: float) -> dict[str, float]:
        config, network = self.config, self.network
        estimates = self.advantages(rollout)
        returns = estimates + rollout.values
        played = estimates[rollout.playing]
        normalised = (estimates - played.mean()) / (played.std() + 1e-8)
        steps, count = estimates.shape
        longest = config.sequence_length if network.memory.state_size else 1
        length = max(length for length in range(1, min(longest, steps) + 1) if steps % length == 0)

        # One row per step and member. A sequence is named by its first row, and its next rows lie `count` apart.
        has_gaps = played.size < estimates.size
        columns = [~rollout.first, rollout.log_probs, rollout.values, normalised, returns]
        numbers = np.stack([*columns, rollout.playing] if has_gaps and length > 1 else columns, -1)
        tables = [rollout.inputs, torch.from_numpy(np.stack(rollout.actions)), torch.from_numpy(numbers)]
        tables = [table.flatten(0, 1).to(network.device) for table in tables]
        states = torch.cat(rollout.states[::length])
        first_rows = (np.arange(0, steps, length)[:, None] * count + np.arange(count)).ravel()
        sequences = np.flatnonzero(rollout.playing.reshape(-1, length, count).any(1))

        parameters, reports = [parameter for parameter in network.parameters() if parameter.requires_grad], []
        is_fast = plain_path_reason(self) is None
        loss_of = self._fast_loss if is_fast and has_compiled_loss(network.distribution) else self.loss
        for _ in range(config.epochs):
            for chosen in np.array_split(rng.permutation(sequences), min(config.minibatches, len(sequences))):
                rows = torch.from_numpy((first_rows[chosen] + count * np.arange(length)[:, None]).ravel())
                minibatch = [table.index_select(0, rows.to(network.device)) for table in tables]
                forward = compiled_forward(network) if is_fast else network
                loss, report = loss_of(forward, states[torch.from_numpy(chosen)], *minibatch)
                self._optimiser.descend(parameters, loss, config.learning_rate * rate_factor)
                reports.append(report)
        seen = tables[0].unflatten(0, (steps, count))
        if has_gaps:
            seen = tables[0][np.flatnonzero(rollout.playing)[:: max(played.size // _STATISTICS_STEPS, 1)], None]
        network.update_statistics(seen, torch.from_numpy(returns[rollout.playing]).to(network.device))
        means = torch.stack(reports).mean(0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy", "approx_kl"), means, strict=True))

    def copy(self) -> "PPO":
        return deepcopy(self)

    def state(self) -> dict[str, Any]:
        return {"network": self.network.arrays(), "moments": self._optimiser.moments.copy(), "updates": self.updates}

    def load_state(self, state: dict[str, Any]) -> None:
        self.network.load_arrays(state["network"])
        self._optimiser.moments, self._optimiser.steps = state["moments"].copy(), state["updates"]

    def loss(
        self, forward: Forward, states: Tensor, inputs: Tensor, actions: Tensor, numbers: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The loss on a minibatch of whole sequences, time-major, and the four numbers that `update` reports."""
        config, network = self.config, self.network
        outputs, values, actions, numbers = _of_steps_played(forward, states, inputs, actions, numbers)
        _, old_log_probs, old_values, estimates, returns = numbers.T.contiguous()
        log_probs, entropies = network.distribution.assess(outputs, actions)
        log_ratios = log_probs - old_log_probs
        ratios = log_ratios.exp()
        policy_loss = -torch.min(ratios * estimates, ratios.clamp(1 - config.clip, 1 + config.clip) * estimates).mean()
        errors = ((values - returns) / network.value_scale).square()
        if config.clip_values:
            change = ((values - old_values) / network.value_scale).clamp(-config.clip, config.clip)
            errors = torch.max(errors, (change + (old_values - returns) / network.value_scale).square())
        value_loss, entropy = errors.mean() / 2, entropies.mean()
        loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        with torch.no_grad():
            return loss, torch.stack([policy_loss, value_loss, entropy, (ratios - 1 - log_ratios).mean()])

    def _fast_loss(
        self, forward: Forward, states: Tensor, inputs: Tensor, actions: Tensor, numbers: Tensor
    ) -> tuple[Tensor, Tensor]:
        config, network = self.config, self.network
        clips = config.clip, config.clip if config.clip_values else -1
        objective = Objective(*map(float, (*clips, network.value_scale, config.value_weight, config.entropy_weight)))
        return compiled_loss(
            objective, network.distribution, *_of_steps_played(forward, states, inputs, actions, numbers)
        )


def _of_steps_played(
    forward: Forward, states: Tensor, inputs: Tensor, actions: Tensor, numbers: Tensor
) -> list[Tensor]:
    """Outputs, values, actions and numbers. A sixth column of numbers is 0 where an agent waited for its team."""
    keep = numbers[:, 0].reshape(-1, len(states), 1).contiguous()
    outputs, values, _ = forward(inputs.unflatten(0, (-1, len(states))), states, keep)
    parts = [outputs, values, actions, numbers[:, :5]]
    if numbers.shape[1] == 5:
        return parts
    rows = numbers[:, 5].nonzero()[:, 0]
    return [part.index_select(0, rows) for part in parts]


def plain_path_reason(student: PPO) -> str | None:
    """Why this student learns in plain PyTorch, in a few words; None if its compiled twin serves."""
    return replaced_part(student) or unserved_reason(student.network)
