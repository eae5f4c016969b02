"""Scores pooled over seeds, with the summaries that Agarwal et al. (2021) advise.

A seed's scores rise and fall together, so an interval counts each seed once. It is Student's, widened for skew: the
bootstrap's "95%" holds the truth only half of the time with two seeds, and three times in four with three.
"""

from functools import cache
from typing import Any

import numpy as np

_CONFIDENCE = 0.97  # The margin that keeps skewed scores above 92%.


def pooled(scores: np.ndarray, is_rate: bool = False) -> dict[str, Any]:
    """The `mean` and `iqm` of scores indexed [seed, level] and, from two seeds on, their 95% intervals."""
    cut = scores.size // 4
    middle = np.sort(scores, axis=None)[cut : scores.size - cut]
    result: dict[str, Any] = {"mean": float(scores.mean()), "iqm": float(middle.mean())}
    if len(scores) > 1:
        # A trimmed mean varies as the winsorised scores do (Tukey and McLaughlin, 1963). Few seeds may all but vanish
        # from those, so its interval is never less than the mean's, moved onto it.
        means, winsorised = scores.mean(1), scores.clip(middle[0], middle[-1]).mean(1)
        spreads = np.stack([means, winsorised * scores.size / len(middle)], 1)
        low, high = mean_band(spreads - spreads.mean(0) + result["iqm"], is_rate)
        result["mean_interval"] = mean_band(means, is_rate).tolist()
        result["iqm_interval"] = [float(low.min()), float(high.max())]
    return result


def mean_band(values: np.ndarray, is_rate: bool = False) -> np.ndarray:
    """The low and the high end of the 95% interval of the mean along the first axis, which has two or more seeds."""
    seeds, mean, deviation = len(values), values.mean(0), values.std(0, ddof=1)
    t, error = _student_quantile(seeds - 1), deviation / np.sqrt(seeds)
    skew = np.mean(((values - mean) / np.maximum(deviation, 1e-12)) ** 3, 0)
    lean = skew * (2 * t**2 + 1) / (6 * np.sqrt(seeds))  # Johnson (1978), on the side of the long tail alone.
    low, high = mean - error * (t - np.minimum(lean, 0)), mean + error * (t + np.maximum(lean, 0))
    # Near 0 or 1 a rate varies less than it may, so Wilson's interval widens that. All 0s or 1s count as coin tosses.
    variance = mean * (1 - mean)
    share = np.where(variance > 1e-9, (t * error) ** 2 / np.maximum(variance, 1e-9), 1.96**2 / seeds)
    centre, reach = mean + share / 2, np.sqrt(np.abs(share * variance + share**2 / 4))
    may_be_rate = is_rate | ((values >= 0) & (values <= 1)).all(0)
    low = np.where(may_be_rate, np.minimum(low, (centre - reach) / (1 + share)), low)
    high = np.where(may_be_rate, np.maximum(high, (centre + reach) / (1 + share)), high)
    return np.clip([low, high], 0, 1) if is_rate else np.array([low, high])


def probability_of_improvement(scores: np.ndarray, others: np.ndarray) -> float:
    """The chance that, on a random level, a random seed of `scores` beats one of `others`. A tie counts as a half.

    Both are indexed [seed, level], with the same levels.
    """
    return float(_wins(scores, others).mean())


def improvement_interval(scores: np.ndarray, others: np.ndarray) -> list[float] | None:
    """Its 95% interval, if both sides have two or more seeds. The errors of the two sides are independent."""
    if min((wins := _wins(scores, others)).shape) < 2:
        return None
    reaches = np.hypot(*(mean_band(wins.mean(side), is_rate=True) - wins.mean() for side in (0, 1)))
    return np.clip(wins.mean() + reaches * (-1, 1), 0, 1).tolist()


def _wins(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (np.sign(scores[:, None] - others[None]).mean(2) + 1) / 2


@cache
def _student_quantile(freedom: int) -> float:
    """With t = sqrt(freedom) tan(angle), Student's density is a power of the cosine."""
    angles = np.linspace(0, np.pi / 2, 100_000)
    mass = np.cumsum(np.cos(angles) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(_CONFIDENCE * mass[-1], mass, angles)))
