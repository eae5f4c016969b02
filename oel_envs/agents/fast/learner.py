"""The update of `trainers/erl.py` with its gradients written out. At these sizes autograd costs more than the sums.

It stands in for a learner only while that is, instruction for instruction, the code that `_Stock` quotes, with chains
of torch's own layers and plain AdamW on the CPU. After any other edit, the learner's own `update` runs.
"""

import dis
import math
from collections.abc import Iterable
from functools import cache, reduce
from types import CodeType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from oel_envs.agents.fast.blocks import NO, YES, backward, blocks_of, forward, is_untouched, table_of
from oel_envs.agents.fast.dense import summing_kernel
from oel_envs.agents.off_policy.replay import Batch
from oel_envs.agents.off_policy.updates import NOT_FINITE, soft_update, step
from oel_envs.compiled import kernel
from oel_envs.errors import InputError

_PLAIN_ADAM = {"betas": (0.9, 0.999), "eps": 1e-8, "amsgrad": False, "maximize": False}
_FIRST: Any = np.intp(0)  # A literal would have its callee compiled once more.
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]  # A critic's chains: for the observation, the action, and both.


class _Stock:
    """What the kernels were written for. It is compared, and never run."""

    def update(self: Any, batch: Batch) -> None:
        args = self.args
        with torch.no_grad():
            next_actions = self.target_actor(batch.next_observations)
            if args.learner == "td3":
                noise = (torch.randn(next_actions.shape) * args.policy_noise).clamp(-args.noise_clip, args.noise_clip)
                next_actions = (next_actions + noise.to(args.device)).clamp(-1, 1)
            next_values = [critic(batch.next_observations, next_actions) for critic in self.target_critics]
            target = batch.rewards + batch.discounts * reduce(torch.minimum, next_values)
        values = [critic(batch.observations, batch.actions) for critic in self.critics]
        critic_loss = torch.stack([mse_loss(value, target) for value in values]).sum()
        step(self.critic_optimiser, critic_loss, args.max_grad_norm)
        self.updates += 1

        if self.updates % self.policy_frequency == 0:
            actions = self.actor(batch.observations)
            saturation = -torch.log(1.001 - actions.square().clamp(max=1)).sum(1).mean()
            actor_loss = -self.critics[0](batch.observations, actions).mean() + args.saturation_penalty * saturation
            step(self.actor_optimiser, actor_loss, args.max_grad_norm)
            soft_update(self.target_actor, self.actor, args.tau)
            soft_update(self.target_critics, self.critics, args.tau)

    def joint(self: Any, observations: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([observations, actions], 1))

    def branched(self: Any, observations: Tensor, actions: Tensor) -> Tensor:
        return self.head(torch.cat([self.of_observation(observations), self.of_action(actions)], 1))


def update_if_stock(learner: Any, batches: Iterable[Batch]) -> bool:
    """Do what `learner.update` would do with each batch, or else nothing. Return whether it was done."""
    if not _is_same(getattr(learner.update, "__func__", None), _Stock.update):
        return False
    actors, critics = [learner.actor, learner.target_actor], [*learner.critics, *learner.target_critics]
    actor_blocks, critic_blocks = list(map(blocks_of, actors)), list(map(_chains_of, critics))
    parameters = [one for network in (*actors, *critics) for one in network.parameters()]
    if not (
        all(
            blocks[0] is not None and all(one == blocks[0] for one in blocks)
            for blocks in (actor_blocks, critic_blocks)
        )
        and len(learner.critics) == len(learner.target_critics)
        and len(set(map(id, parameters))) == len(parameters)
        and _is_plain_adam(learner.actor_optimiser, learner.actor)
        and _is_plain_adam(learner.critic_optimiser, learner.critics)
    ):
        return False

    args, actor_table, critic_tables = learner.args, table_of(actor_blocks[0] or ()), _tables_of(critic_blocks[0])
    actor = _Vectors(learner.actor, learner.target_actor, learner.actor_optimiser)
    critic = _Vectors(learner.critics, learner.target_critics, learner.critic_optimiser)
    weights, targets, gradients = (
        v.reshape(len(learner.critics), -1) for v in (critic.weights, critic.target, critic.gradient)
    )
    for batch in batches:
        observations, actions, rewards, following, discounts = (
            getattr(batch, name).contiguous().numpy() for name in Batch._fields
        )
        next_actions = _act(actor.target, actor_table, following)
        if args.learner == "td3":
            _add_noise(next_actions, torch.randn(next_actions.shape).numpy(), args.policy_noise, args.noise_clip)
        target = _target(targets, critic_tables, following, next_actions, rewards, discounts)
        _critic_gradients(weights, critic_tables, observations, actions, target, gradients)
        critic.descend(args.max_grad_norm)
        learner.updates += 1
        if learner.updates % learner.policy_frequency == 0:
            judge = weights[0], critic_tables, float(args.saturation_penalty)
            _actor_gradient(actor.weights, actor_table, *judge, observations, actor.gradient)
            actor.descend(args.max_grad_norm)
            _follow(actor.target, actor.weights, args.tau)
            _follow(critic.target, critic.weights, args.tau)
    actor.write_back()
    critic.write_back()
    return True


# ---- Recognising the stock parts ----


def _is_same(function: Any, stock: Any) -> bool:
    """Whether two functions have the same instructions, and their global names mean the same."""
    if not hasattr(function, "__code__") or _instructions(function.__code__) != _instructions(stock.__code__):
        return False
    return all(function.__globals__.get(name) is globals().get(name) for name in _global_names(stock.__code__))


def _instructions(code: CodeType) -> tuple[Any, ...]:
    constants = [_instructions(one) if isinstance(one, CodeType) else repr(one) for one in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, constants


@cache
def _global_names(code: CodeType) -> set[str]:
    names = {one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _chains_of(critic: Any) -> Any:
    """The blocks for the observation, the action and both."""
    if _is_same(type(critic).forward, _Stock.joint):
        parts = [critic.layers]
    elif _is_same(type(critic).forward, _Stock.branched):
        parts = [critic.of_observation, critic.of_action, critic.head]
    else:
        return None
    chains: list[Any] = [[], [], *map(blocks_of, parts)][-3:]
    holds_only_those = _are_same_tensors(critic.parameters(), [one for part in parts for one in part.parameters()])
    return chains if None not in chains and holds_only_those and is_untouched(critic) else None


def _is_plain_adam(optimiser: Any, module: nn.Module) -> bool:
    if type(optimiser) is not torch.optim.AdamW or len(optimiser.param_groups) != 1 or "step" in vars(optimiser):
        return False
    (group,) = optimiser.param_groups
    return (
        all(group[name] == value for name, value in _PLAIN_ADAM.items())
        and not (optimiser._optimizer_step_pre_hooks or optimiser._optimizer_step_post_hooks)
        and _are_same_tensors(group["params"], module.parameters())
        and all(one.is_cpu and one.requires_grad and not one._backward_hooks for one in group["params"])
    )


def _are_same_tensors(ours: Iterable[Tensor], theirs: Iterable[Tensor]) -> bool:
    return list(map(id, ours)) == list(map(id, theirs))


def _tables_of(chains: Any) -> Tables:
    whole = table_of([block for chain in chains for block in chain])
    first, second = len(chains[0]), len(chains[0]) + len(chains[1])
    return whole[:first], whole[first:second], whole[second:]


# ---- The update ----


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
        if not _adam(self.weights, self.gradient, self._mean, self._square, *settings):
            raise InputError(NOT_FINITE)

    def write_back(self) -> None:
        for group, vector in zip(self._parts, self._vectors, strict=True):
            for part in group:
                part[:], vector = vector[: part.size].reshape(part.shape), vector[part.size :]
        for state in self._states:
            state["step"].fill_(self._steps)


@kernel
def _act(weights: np.ndarray, table: np.ndarray, observations: np.ndarray) -> np.ndarray:
    return forward(weights, table, observations)[0]


@kernel
def _add_noise(actions: np.ndarray, noise: np.ndarray, spread: float, clip: float) -> None:
    for row in range(len(actions)):
        for part in range(actions.shape[1]):
            actions[row, part] = min(max(actions[row, part] + min(max(noise[row, part] * spread, -clip), clip), -1), 1)


@kernel
def _copy(source: np.ndarray, start: int, target: np.ndarray, offset: int, count: int) -> None:
    """Columns, from `start` in one matrix to `offset` in another."""
    for row in range(len(source)):
        ours, theirs = source[row, start:], target[row, offset:]
        for column in range(count):
            theirs[column] = ours[column]


@kernel
def _value(
    weights: np.ndarray, tables: Tables, observations: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, Any]:
    left, of_left = forward(weights, tables[0], observations)
    right, of_right = forward(weights, tables[1], actions)
    middle, both = left.shape[1], np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    _copy(left, _FIRST, both, _FIRST, middle)
    _copy(right, _FIRST, both, middle, right.shape[1])
    values, of_both = forward(weights, tables[2], both)
    return values, (of_left, of_right, of_both, middle)


@kernel
def _columns(matrix: np.ndarray, start: int, end: int) -> np.ndarray:
    part = np.empty((len(matrix), end - start), np.float32)
    _copy(matrix, start, part, _FIRST, end - start)
    return part


@kernel
def _target(
    critics: np.ndarray,
    tables: Tables,
    following: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
) -> np.ndarray:
    target = np.full(len(rewards), np.inf, np.float32)
    for number in range(len(critics)):
        values, _ = _value(critics[number], tables, following, actions)
        for row in range(len(target)):
            target[row] = np.minimum(target[row], rewards[row, 0] + discounts[row, 0] * values[row, 0])
    return target


@kernel
def _critic_gradients(
    critics: np.ndarray,
    tables: Tables,
    observations: np.ndarray,
    actions: np.ndarray,
    target: np.ndarray,
    gradients: np.ndarray,
) -> None:
    has_branches = len(tables[0]) > 0
    for number in range(len(critics)):
        weights, gradient = critics[number], gradients[number]
        of_values, (of_left, of_right, of_both, middle) = _value(weights, tables, observations, actions)
        of_values = of_values.copy()
        for row in range(len(target)):
            of_values[row, 0] = 2 * (of_values[row, 0] - target[row]) / len(target)
        both = backward(weights, tables[2], of_both, of_values, gradient, has_branches)
        if has_branches:
            backward(weights, tables[0], of_left, _columns(both, _FIRST, middle), gradient, NO)
            backward(weights, tables[1], of_right, _columns(both, middle, both.shape[1]), gradient, NO)


@kernel
def _actor_gradient(
    actor: np.ndarray,
    table: np.ndarray,
    critic: np.ndarray,
    tables: Tables,
    penalty: float,
    observations: np.ndarray,
    gradient: np.ndarray,
) -> None:
    none = gradient[:0]
    actions, remembered = forward(actor, table, observations)
    values, (_, of_right, of_both, middle) = _value(critic, tables, observations, actions)
    both = backward(critic, tables[2], of_both, np.full(values.shape, -1 / len(values), np.float32), none, YES)
    of_actions = backward(critic, tables[1], of_right, _columns(both, middle, both.shape[1]), none, YES)
    for row in range(len(actions)):
        for part in range(actions.shape[1]):
            action = actions[row, part]
            if abs(action) <= 1:
                of_actions[row, part] += penalty * 2 * action / (1.001 - action * action) / len(actions)
    backward(actor, table, remembered, of_actions, gradient, NO)


@summing_kernel
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    steps: int,
    rate: float,
    decay: float,
    max_norm: float,
) -> bool:
    """With the gradient clipped, and then cleared. Nothing is done if it is not finite."""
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
