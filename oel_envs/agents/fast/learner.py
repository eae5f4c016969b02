"""`TD3.update` with its gradients written out. At these sizes autograd costs more than the sums."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oel_envs.agents.fast.blocks import NO, YES, Block, backward, blocks_of, forward, summing_kernel, table_of
from oel_envs.agents.fast.embeddings import embedded, embedding_gradient, of_state, side_by_side, through_embedding
from oel_envs.compiled import kernel
from oel_envs.errors import InputError

NOT_FINITE = "the learner's gradient is NaN or infinite: lower its learning rates or --reward-scale"
LARGEST_EXPONENT = 40  # Beyond any value, and short of an overflow.
_PLAIN_ADAM = {"betas": (0.9, 0.999), "eps": 1e-8, "amsgrad": False, "maximize": False}


def update_compiled(td3: Any, batches: Iterable[Sequence[Tensor]], chains: Sequence[Sequence[Block]]) -> None:
    """What `td3.update` does with each batch. `chains` are the actor's blocks, and a critic's three parts'."""
    of_actor, of_observation, of_action, head = chains
    table, whole = table_of(of_actor), table_of([*of_observation, *of_action, *head])
    tables = tuple(np.split(whole, [len(of_observation), -len(head)]))
    actor = _Vectors(td3.actor, td3.target_actor, td3.actor_optimiser)
    critic = _Vectors(td3.critics, td3.target_critics, td3.critic_optimiser)
    weights, targets, gradients = (
        vector.reshape(len(td3.critics), -1) for vector in (critic.weights, critic.target, critic.gradient)
    )
    embedder = _Embedder(td3)
    for batch in batches:
        observations, actions, rewards, later, discounts, following = (part.contiguous().numpy() for part in batch)
        td3.watch_for_penalties(rewards)
        embedder.learn(observations, actions, following, td3.max_grad_norm)
        next_actions = _act(actor.target, table, later)
        if td3.policy_noise:
            noise = torch.randn(next_actions.shape).numpy() * td3.policy_noise
            next_actions = (next_actions + noise.clip(-td3.noise_clip, td3.noise_clip)).clip(-1, 1)
        next_actions = _with_embedding(embedder.dynamics_at(later), next_actions)
        next_values = [_values(own, tables, later, next_actions) for own in targets]
        mean = sum(next_values) / len(next_values)
        next_value = mean + td3.pessimism * (np.minimum.reduce(next_values) - mean)
        target = rewards + discounts * (_unscaled(next_value) if td3.is_rescaled else next_value)
        target = _rescaled(target) if td3.is_rescaled else target
        taken = _with_embedding(dynamics := embedder.dynamics_at(observations), actions)
        for own, gradient in zip(weights, gradients, strict=True):
            _critic_gradient(own, tables, observations, taken, target, gradient)
        critic.descend(td3.max_grad_norm)
        td3.updates += 1
        if td3.updates % td3.policy_frequency == 0:
            judge = weights[0], tables, dynamics, float(td3.saturation_penalty)
            _actor_gradient(actor.weights, table, judge, observations, actor.gradient)
            actor.descend(td3.max_grad_norm)
            for network in (actor, critic, *embedder.networks):
                _follow(network.target, network.weights, td3.tau)
    for network in (actor, critic, *embedder.networks):
        network.write_back()


def _rescaled(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, -1) - np.log(np.maximum(-values, 1))


def _unscaled(outputs: np.ndarray) -> np.ndarray:
    return np.maximum(outputs, -1) - np.expm1((-1 - outputs).clip(0, LARGEST_EXPONENT))


def is_plain_adam(optimiser: Any, module: nn.Module) -> bool:
    """Whether it is the AdamW that `_adam` stands for, on the CPU and over all the module's weights."""
    group, *others = optimiser.param_groups
    return (
        type(optimiser) is torch.optim.AdamW
        and all(group[name] == value for name, value in _PLAIN_ADAM.items())
        and not (others or "step" in vars(optimiser))
        and not (optimiser._optimizer_step_pre_hooks or optimiser._optimizer_step_post_hooks)
        and list(map(id, group["params"])) == list(map(id, module.parameters()))
        and all(one.is_cpu and one.requires_grad for one in group["params"])
    )


class _Vectors:
    """A network's weights, its target's, and Adam's moments, each gathered into one vector."""

    def __init__(self, module: nn.Module, target: nn.Module, optimiser: torch.optim.AdamW) -> None:
        parameters, (group,) = list(module.parameters()), optimiser.param_groups
        self._states = [optimiser.state[one] for one in parameters]
        self._rate, self._decay = float(group["lr"]), float(group["weight_decay"])
        for one, state in zip(parameters, self._states, strict=True):
            if not state:
                state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(one), exp_avg_sq=torch.zeros_like(one))
        moments = ([state[name] for state in self._states] for name in ("exp_avg", "exp_avg_sq"))
        self._parts = [[one.detach().numpy() for one in group] for group in (parameters, target.parameters(), *moments)]
        self._vectors = [np.concatenate(group, None) for group in self._parts]
        self.weights, self.target, self._mean, self._square = self._vectors
        self.gradient, self._steps = np.zeros_like(self.weights), int(self._states[0]["step"])

    def descend(self, max_norm: float) -> None:
        self._steps += 1
        settings = self._steps, self._rate, self._decay, float(max_norm)
        if not _adam(self.weights, self.gradient, self._mean, self._square, settings):
            raise InputError(NOT_FINITE)

    def write_back(self) -> None:
        for group, vector in zip(self._parts, self._vectors, strict=True):
            for part in group:
                part[:], vector = vector[: part.size].reshape(part.shape), vector[part.size :]
        for state in self._states:
            state["step"].fill_(self._steps)


class _Embedder:
    """The learner's embeddings. If it has none, the tables are empty, and actions pass as they are."""

    def __init__(self, td3: Any) -> None:
        self.networks, self._tables = [], (table_of([]), table_of([]))
        if td3.embeddings is not None:
            self.networks = [_Vectors(td3.embeddings, td3.target_embeddings, td3.embedding_optimiser)]
            encoder, dynamics = (blocks_of(chain) or [] for chain in td3.embeddings.children())
            whole = table_of([*encoder, *dynamics])
            self._tables = whole[: len(encoder)], whole[len(encoder) :]

    def learn(self, observations: np.ndarray, actions: np.ndarray, following: np.ndarray, max_norm: float) -> None:
        for own in self.networks:
            wanted = of_state(own.target, self._tables[0], following)
            embedding_gradient(own.weights, self._tables, observations, actions, wanted, own.gradient)
            own.descend(max_norm)

    def dynamics_at(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `embedded` needs beside the actions: the target's weights, their table, and the embedded states."""
        for own in self.networks:
            return own.target, self._tables[1], of_state(own.target, self._tables[0], observations)
        return np.zeros(0, np.float32), self._tables[1], observations


@kernel
def _with_embedding(dynamics: Any, actions: np.ndarray) -> np.ndarray:
    return embedded(dynamics, actions)[0]


@kernel
def _act(weights: np.ndarray, table: np.ndarray, observations: np.ndarray) -> np.ndarray:
    return forward(weights, table, observations)[0]


@kernel
def _judge(critic: np.ndarray, tables: Any, observations: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, Any]:
    """A critic's values, and what the way back needs. `tables` are of the observation's, the action's and the head."""
    left, of_left = forward(critic, tables[0], observations)
    right, of_right = forward(critic, tables[1], actions)
    values, of_both = forward(critic, tables[2], side_by_side(left, right))
    return values, (of_left, of_right, of_both, left.shape[1])


@kernel
def _values(critic: np.ndarray, tables: Any, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return _judge(critic, tables, observations, actions)[0]


@kernel
def _critic_gradient(
    critic: np.ndarray, tables: Any, observations: np.ndarray, actions: np.ndarray, target: np.ndarray, out: np.ndarray
) -> None:
    values, (of_left, of_right, of_both, middle) = _judge(critic, tables, observations, actions)
    has_branches = len(tables[0]) + len(tables[1]) > 0
    both = backward(critic, tables[2], of_both, (values - target) * np.float32(2 / len(target)), out, has_branches)
    if has_branches:
        backward(critic, tables[0], of_left, both[:, :middle].copy(), out, NO)
        backward(critic, tables[1], of_right, both[:, middle:].copy(), out, NO)


@kernel
def _actor_gradient(
    actor: np.ndarray, table: np.ndarray, judge: Any, observations: np.ndarray, out: np.ndarray
) -> None:
    (critic, tables, dynamics, penalty), none = judge, out[:0]
    actions, remembered = forward(actor, table, observations)
    judged, of_dynamics = embedded(dynamics, actions)
    values, (_, of_right, of_both, middle) = _judge(critic, tables, observations, judged)
    both = backward(critic, tables[2], of_both, np.full(values.shape, -1 / len(values), np.float32), none, YES)
    of_judged = backward(critic, tables[1], of_right, both[:, middle:].copy(), none, YES)
    of_actions = through_embedding(dynamics, of_dynamics, of_judged)
    for row in range(len(actions)):
        for part in range(actions.shape[1]):
            action = actions[row, part]
            if abs(action) <= 1:
                of_actions[row, part] += penalty * 2 * action / (1.001 - action * action) / len(actions)
    backward(actor, table, remembered, of_actions, out, NO)


@summing_kernel
def _adam(weights: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, settings: Any) -> bool:
    """With the gradient clipped, and then cleared. Nothing is done if it is not finite."""
    steps, rate, decay, max_norm = settings
    total = np.float32(0)
    for n in range(len(gradient)):
        total += gradient[n] * gradient[n]
    if not math.isfinite(total):
        return False
    scale = np.float32(min(1.0, max_norm / (math.sqrt(total) + 1e-6)))
    size, correction = np.float32(rate / (1 - 0.9**steps)), np.float32(1 / math.sqrt(1 - 0.999**steps))
    kept = np.float32(1 - rate * decay)
    for n in range(len(gradient)):
        own, gradient[n] = gradient[n] * scale, 0
        mean[n] += np.float32(0.1) * (own - mean[n])
        square[n] += np.float32(0.001) * (own * own - square[n])
        weights[n] = kept * weights[n] - size * mean[n] / (np.sqrt(square[n]) * correction + np.float32(1e-8))
    return True


@kernel
def _follow(target: np.ndarray, weights: np.ndarray, tau: float) -> None:
    for n in range(len(target)):
        target[n] += np.float32(tau) * (weights[n] - target[n])
