"""The gradient of `PPO.loss` at a stock network's outputs, written out. Autograd would take a hundred small steps."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oel_envs.agents.distributions import Categorical, Gaussian
from oel_envs.compiled import inline, kernel

_MOST_CHOICES = 16  # With more, torch's vectorised softmax is the faster.
_POLICY_LOSS, _VALUE_LOSS, _ENTROPY, _DIVERGENCE = range(4)


class Objective(NamedTuple):
    clip: float
    value_clip: float
    """Negative for none."""
    value_scale: float
    value_weight: float
    entropy_weight: float


def has_compiled_loss(distribution: Categorical | Gaussian) -> bool:
    return isinstance(distribution, Gaussian) or (distribution.parts == 1 and distribution.size <= _MOST_CHOICES)


def compiled_loss(
    objective: Objective,
    distribution: Categorical | Gaussian,
    outputs: Tensor,
    values: Tensor,
    actions: Tensor,
    numbers: Tensor,
) -> tuple[Tensor, Tensor]:
    """A stand-in that has the loss's gradient but not its value, and the four numbers that `PPO.update` reports."""
    d_outputs, d_values, report = torch.empty(outputs.shape), torch.empty(len(values)), np.zeros(4)
    seen = (np.ascontiguousarray(part.detach().numpy()) for part in (outputs, values, actions, numbers))
    arguments: Any = objective, *seen, d_outputs.numpy(), d_values.numpy(), report
    if isinstance(distribution, Gaussian):
        arguments += (distribution.log_std.data.numpy(),)
        of_spread = distribution.log_std @ torch.from_numpy(_of_gaussian(*arguments))
        return (outputs * d_outputs).sum() + values @ d_values + of_spread, torch.from_numpy(report)
    _of_choices(*arguments)
    return (outputs * d_outputs).sum() + values @ d_values, torch.from_numpy(report)


@inline
def _of_step(
    objective: Objective, log_prob: float, value: float, numbers: np.ndarray, row: int, report: np.ndarray
) -> tuple[float, float]:
    """The gradient at one step's log-probability and at its value."""
    share, old_value, estimate, target = 1 / len(numbers), numbers[row, 2], numbers[row, 3], numbers[row, 4]
    log_ratio = log_prob - numbers[row, 1]
    ratio = np.float64(np.exp(np.float32(log_ratio)))  # As wide as its clipped twin, which it may equal.
    gain, clipped_gain = ratio * estimate, min(max(ratio, 1 - objective.clip), 1 + objective.clip) * estimate
    error = slope = (value - target) / objective.value_scale
    change = (value - old_value) / objective.value_scale
    if 0 <= objective.value_clip < abs(change):
        clipped_error = error - change + math.copysign(objective.value_clip, change)
        if abs(clipped_error) > abs(error):
            error, slope = clipped_error, 0.0
    report[_POLICY_LOSS] -= share * min(gain, clipped_gain)
    report[_VALUE_LOSS] += share * error * error / 2
    report[_DIVERGENCE] += share * (ratio - 1 - log_ratio)
    return -share * gain * (gain <= clipped_gain), share * objective.value_weight * slope / objective.value_scale


@kernel
def _of_choices(
    objective: Objective,
    logits: np.ndarray,
    values: np.ndarray,
    actions: np.ndarray,
    numbers: np.ndarray,
    d_logits: np.ndarray,
    d_values: np.ndarray,
    report: np.ndarray,
) -> None:
    rows, choices = logits.shape
    weights, bonus = np.empty(choices, np.float32), objective.entropy_weight / rows
    for row in range(rows):
        highest, total, weighted = logits[row, 0], np.float32(0), np.float32(0)
        for choice in range(choices):
            highest = max(highest, logits[row, choice])
        for choice in range(choices):
            weights[choice] = np.exp(logits[row, choice] - highest)
            total += weights[choice]
            weighted += weights[choice] * (logits[row, choice] - highest)
        log_total, action = np.log(total), actions[row, 0]
        entropy, log_prob = log_total - weighted / total, logits[row, action] - highest - log_total
        slope, d_values[row] = _of_step(objective, log_prob, values[row], numbers, row, report)
        for choice in range(choices):
            log_chance = logits[row, choice] - highest - log_total
            d_logits[row, choice] = weights[choice] / total * (bonus * (log_chance + entropy) - slope)
        d_logits[row, action] += slope
        report[_ENTROPY] += entropy / rows


@kernel
def _of_gaussian(
    objective: Objective,
    means: np.ndarray,
    values: np.ndarray,
    actions: np.ndarray,
    numbers: np.ndarray,
    d_means: np.ndarray,
    d_values: np.ndarray,
    report: np.ndarray,
    log_std: np.ndarray,
) -> np.ndarray:
    """Also return the gradient at `log_std`."""
    rows, size = means.shape
    precisions, d_log_std = np.exp(-2 * log_std), np.full(size, -objective.entropy_weight)
    log_width = log_std.sum() + size * math.log(2 * math.pi) / 2
    for row in range(rows):
        log_prob = -log_width
        for part in range(size):
            log_prob -= (actions[row, part] - means[row, part]) ** 2 * precisions[part] / 2
        slope, d_values[row] = _of_step(objective, log_prob, values[row], numbers, row, report)
        for part in range(size):
            gap = actions[row, part] - means[row, part]
            d_means[row, part] = slope * gap * precisions[part]
            d_log_std[part] += slope * (gap * gap * precisions[part] - 1)
    report[_ENTROPY] = log_width + size / 2
    return d_log_std.astype(np.float32)
