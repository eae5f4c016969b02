"""TD3 (Fujimoto et al., 2018), with or without TD7's embeddings. DDPG (Lillicrap et al., 2016) is a special case."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.optim import Optimizer

from oel_envs.agents.fast.blocks import blocks_of, only_runs
from oel_envs.agents.fast.learner import LARGEST_EXPONENT, is_plain_adam, update_compiled
from oel_envs.agents.fast.stock import replaced_part, stock
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.off_policy.deterministic import load_weights, weights_of
from oel_envs.agents.off_policy.embeddings import Embeddings
from oel_envs.agents.off_policy.replay import Batch
from oel_envs.agents.off_policy.updates import load_optimiser_state, optimiser_state, soft_update, step
from oel_envs.errors import InputError

LARGE_PENALTY = 10.0
"""A hundred usual rewards, since ERL scales those to 0.1."""


class QNetwork(nn.Module):
    """A critic whose `head` sees the outputs of two branches side by side. An empty branch passes its input on."""

    def __init__(self, of_observation: nn.Module, of_action: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.of_observation, self.of_action, self.head = of_observation, of_action, head

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.head(torch.cat([self.of_observation(observations), self.of_action(actions)], 1))


@stock
@dataclass(eq=False)
class TD3:
    """With one critic, no `policy_noise` and a `policy_frequency` of 1, it is DDPG."""

    actor: nn.Module
    critics: nn.ModuleList
    actor_learning_rate: float = 1e-3
    critic_learning_rate: float = 1e-3
    weight_decay: float = 0.0
    max_grad_norm: float = 10.0
    tau: float = 0.005
    policy_frequency: int = 2
    policy_noise: float = 0.2
    noise_clip: float = 0.5
    saturation_penalty: float = 0.0
    actor_learning_starts: int = 0
    compiled: bool = True
    embeddings: Embeddings | None = None
    """With these, the critics' actions are longer by the embedding: see `embedded`."""
    embedding_learning_rate: float = 3e-4
    pessimism: float = 1.0
    rescale: bool = False
    """Whether the critics give values below -1 on a log scale, once an update has met a `LARGE_PENALTY`."""

    def __post_init__(self) -> None:
        self.updates, self.is_rescaled = 0, False
        self.target_actor, self.target_critics = copy.deepcopy(self.actor).eval(), copy.deepcopy(self.critics).eval()
        adam = partial(torch.optim.AdamW, weight_decay=self.weight_decay, fused=True)
        self.actor_optimiser = adam(self.actor.parameters(), self.actor_learning_rate)
        self.critic_optimiser = adam(self.critics.parameters(), self.critic_learning_rate)
        if self.embeddings is not None:
            self.target_embeddings = copy.deepcopy(self.embeddings).eval()
            self.embedding_optimiser = adam(self.embeddings.parameters(), self.embedding_learning_rate, weight_decay=0)

    def embedded(self, observations: Tensor, actions: Tensor) -> Tensor:
        """What a critic takes as its actions. It reads the target's embeddings, since those change slowly."""
        if self.embeddings is None:
            return actions
        return torch.cat([actions, self.target_embeddings(observations, actions)], 1)

    def watch_for_penalties(self, rewards: Tensor | np.ndarray) -> None:
        """A large penalty would drown all other rewards. Without one, the log scale would only hide steady costs."""
        self.is_rescaled = self.is_rescaled or (self.rescale and float(rewards.min()) < -LARGE_PENALTY)

    def update(self, batch: Batch) -> None:
        self.watch_for_penalties(batch.rewards)
        if self.embeddings is not None:
            with torch.no_grad():
                following = self.target_embeddings.of_state(batch.following_observations)
            embedding_loss = mse_loss(self.embeddings(batch.observations, batch.actions), following)
            step(self.embedding_optimiser, embedding_loss, self.max_grad_norm)

        with torch.no_grad():  # The Bellman target.
            next_actions = self.target_actor(batch.next_observations)
            if self.policy_noise:
                noise = (torch.randn(next_actions.shape) * self.policy_noise).clamp(-self.noise_clip, self.noise_clip)
                next_actions = (next_actions + noise.to(next_actions.device)).clamp(-1, 1)
            next_actions = self.embedded(batch.next_observations, next_actions)
            next_values = torch.stack([critic(batch.next_observations, next_actions) for critic in self.target_critics])
            next_value = next_values.mean(0).lerp(next_values.amin(0), self.pessimism)
            target = batch.rewards + batch.discounts * (unscaled(next_value) if self.is_rescaled else next_value)
            target = rescaled(target) if self.is_rescaled else target
            taken = self.embedded(batch.observations, batch.actions)
        values = [critic(batch.observations, taken) for critic in self.critics]
        critic_loss = torch.stack([mse_loss(value, target) for value in values]).sum()
        step(self.critic_optimiser, critic_loss, self.max_grad_norm)
        self.updates += 1

        if self.updates % self.policy_frequency == 0:
            actions = self.actor(batch.observations)
            saturation = -torch.log(1.001 - actions.square().clamp(max=1)).sum(1).mean()
            value = self.critics[0](batch.observations, self.embedded(batch.observations, actions)).mean()
            step(self.actor_optimiser, self.saturation_penalty * saturation - value, self.max_grad_norm)
            soft_update(self.target_actor, self.actor, self.tau)
            soft_update(self.target_critics, self.critics, self.tau)
            if self.embeddings is not None:
                soft_update(self.target_embeddings, self.embeddings, self.tau)

    def learn(self, batches: Iterable[Batch], annealing: float, rng: np.random.Generator) -> None:
        """An update with each batch, at the fraction `annealing` of the learning rates."""
        for optimiser, module in self._optimised:
            fraction = annealing * (module is not self.actor or self.updates >= self.actor_learning_starts)
            for group in optimiser.param_groups:
                group["lr"] = fraction * group.setdefault("initial_lr", group["lr"])
        with torch_seeded(int(rng.integers(2**63))):
            if self.plain_path is None:
                update_compiled(self, batches, _chains(self.actor, self.critics[0]))
            else:
                for batch in batches:
                    self.update(batch)

    @property
    def plain_path(self) -> str | None:
        """Why the twin does not serve. It does for this very class, with AdamW, on chains of torch's layers."""
        if reason := replaced_part(self) if self.compiled else "--no-compiled, or a part of your own":
            return reason
        first, *others = [
            *(_chains(self.actor, critic) for critic in self.critics),
            *(_chains(self.target_actor, critic) for critic in self.target_critics),
        ]
        has_own_targets = self.target_actor is not self.actor and self.target_critics is not self.critics
        if None in first or any(chains != first for chains in others) or not has_own_targets:
            return "a network has no compiled twin"
        if self.embeddings is not None:
            ours, targets = ([*map(blocks_of, one.children())] for one in (self.embeddings, self.target_embeddings))
            if replaced_part(self.embeddings, self.target_embeddings) or None in ours or ours != targets:
                return "the embeddings have no compiled twin"
        return None if all(is_plain_adam(*pair) for pair in self._optimised) else "it takes plain AdamW on the CPU"

    @property
    def _optimised(self) -> list[tuple[Optimizer, nn.Module]]:
        always: Any = [(self.actor_optimiser, self.actor), (self.critic_optimiser, self.critics)]
        return always if self.embeddings is None else [*always, (self.embedding_optimiser, self.embeddings)]

    @property
    def is_trained(self) -> bool:
        return self.updates >= self.policy_frequency

    def state(self) -> dict[str, Any]:
        networks = {name: weights_of(part) for name, part in vars(self).items() if isinstance(part, nn.Module)}
        optimisers = {name: optimiser_state(part) for name, part in vars(self).items() if isinstance(part, Optimizer)}
        return {"networks": networks, "optimisers": optimisers, "updates": self.updates, "rescaled": self.is_rescaled}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, weights in state["networks"].items():
            load_weights(getattr(self, name), weights)
        for name, moments in state["optimisers"].items():
            load_optimiser_state(getattr(self, name), moments)
        self.updates, self.is_rescaled = state["updates"], state["rescaled"]


def rescaled(values: Tensor) -> Tensor:
    """After Pohlen et al. (2018), but only below -1. Unlike a cap on rewards, it keeps the order of values."""
    return values.clamp(min=-1) - (-values).clamp(min=1).log()


def unscaled(outputs: Tensor) -> Tensor:
    return outputs.clamp(min=-1) - (-1 - outputs).clamp(0, LARGEST_EXPONENT).expm1()


def _chains(actor: nn.Module, critic: Any) -> list[Any]:
    """The blocks of the actor and of the critic's three parts, with `None` for what is something else."""
    parts = [critic.of_observation, critic.of_action, critic.head] if only_runs(critic, QNetwork) else []
    holds_only_those = list(map(id, critic.parameters())) == [id(one) for part in parts for one in part.parameters()]
    return [blocks_of(actor), *map(blocks_of, parts)] if parts and holds_only_those else [None]


def check_critic(critic: nn.Module, observation_size: int, action_size: int, device: str) -> None:
    with torch.no_grad(), torch_seeded(0):
        values = copy.deepcopy(critic)(
            *(torch.zeros(2, size, device=device) for size in (observation_size, action_size))
        )
    if values.shape != (2, 1):  # Any other would be broadcast against the targets in silence.
        raise InputError(f"the critic must give shape (2, 1) for 2 transitions, got {tuple(values.shape)}")
