"""Return decomposition: models of the reward of a step, learned from nothing but the returns of whole episodes."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oel_envs.agents.off_policy.deterministic import Normaliser, load_weights, weights_of
from oel_envs.agents.off_policy.replay import CONTINUES, REWARD, Episode, ReplayBuffer
from oel_envs.agents.off_policy.updates import load_optimiser_state, optimiser_state, step
from oel_envs.errors import InputError

MAX_LINEAR_INPUTS = 2000
"""The fit takes time in the cube of the numbers in a transition."""
_REFIT_STEPS, _REFIT_GROWTH = 5000, 0.1  # A fit is due after so many new steps, or such a share of them.
_ERROR_MEMORY = 0.95


class LinearRewards:
    """A weighted sum of a transition's numbers and their squares, fitted to the returns by ridge regression.

    Each weight has a penalty of its own, set by the evidence (MacKay, 1992), which switches most of them off.
    """

    ROUNDS = 12

    def __init__(self, replay: ReplayBuffer) -> None:
        self._replay = replay
        self._weights = np.zeros(2 * (replay.table.rows.shape[1] + REWARD + 1) + 1, np.float32)
        self._sums: dict[Episode, np.ndarray] = {}

    @staticmethod
    def _numbers(rows: np.ndarray) -> np.ndarray:
        return np.concatenate([rows[:, :REWARD], 1 - rows[:, CONTINUES, None]], 1)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        numbers, weights = torch.from_numpy(self._numbers(rows)), torch.from_numpy(self._weights)
        linear, square = weights[:-1].chunk(2)
        return (numbers @ linear + numbers.square_() @ square + weights[-1]).numpy()

    def _sums_of(self, episode: Episode) -> np.ndarray:
        """Of the features, and of their squares."""
        numbers = self._numbers(self._replay.rows(episode.start + np.arange(episode.length))).astype(np.float64)
        features = np.concatenate([numbers, numbers**2], 1)
        return np.stack([features.sum(0), (features**2).sum(0)])

    def fit(self, new_steps: int, normaliser: Normaliser, rng: np.random.Generator) -> None:
        episodes = self._replay.episodes
        self._sums = {one: self._sums[one] if one in self._sums else self._sums_of(one) for one in episodes}
        sums, squares = torch.from_numpy(np.stack(list(self._sums.values()), 1))
        _, lengths, returns = torch.tensor(episodes, dtype=torch.float64).T
        means, mean_reward = sums.sum(0) / lengths.sum(), returns.sum() / lengths.sum()
        variances = squares.sum(0) / lengths.sum() - means**2
        scales = torch.where(variances > 1e-10 * means**2 + 1e-12, variances.rsqrt(), 0)

        # A return's error grows with its length. With the means taken out, the constant needs no weight of its own.
        trust = lengths.rsqrt()
        design = (sums - lengths[:, None] * means) * scales * trust[:, None]
        weights = scales * self._regress(design, (returns - lengths * mean_reward) * trust)
        self._weights = torch.cat([weights, (mean_reward - weights @ means)[None]]).float().numpy()

    def _regress(self, design: Tensor, targets: Tensor) -> Tensor:
        weights, size = design.new_zeros(design.shape[1]), targets.square().mean().sqrt()
        if not size > 0:
            return weights
        targets, gram = targets / size, design.T @ design
        used = gram.diagonal().nonzero()[:, 0]
        # At first a tenth of the variance is put down to noise, and the rest is shared out evenly.
        noise, priors = 0.1, (len(targets) / gram.trace()).expand(len(used))
        for _ in range(self.ROUNDS):
            spreads = priors.sqrt()
            precision = gram[used][:, used] * spreads * spreads[:, None] / noise + torch.eye(len(used))
            covariance = torch.cholesky_inverse(torch.linalg.cholesky(precision))
            weights.zero_()[used] = spreads * (covariance @ (spreads * (targets @ design[:, used]))) / noise
            determined = 1 - covariance.diagonal()  # How far the data, and not the penalty, fix each weight.
            squared_error = float((targets - design @ weights).square().sum())
            noise = max(squared_error / max(len(targets) - 1 - float(determined.sum()), 1), 1e-6)
            is_kept = determined > 1e-4
            used, priors = used[is_kept], (weights[used].square() / determined)[is_kept]
        return weights * size

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights}

    def load_state(self, state: dict[str, Any]) -> None:
        self._weights = state["weights"]


class NetworkRewards:
    """Randomised return decomposition (Ren et al., 2022): its mean over some steps should be return / length."""

    EPISODES, STEPS, WIDTH, LEARNING_RATE, STEPS_PER_UPDATE, FEWEST_UPDATES = 32, 16, 64, 3e-3, 16, 2

    def __init__(self, replay: ReplayBuffer) -> None:
        inputs, width = replay.table.rows.shape[1] + REWARD + 1, self.WIDTH
        layers = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        self._replay, self._network = replay, nn.Sequential(*layers)
        self._optimiser = torch.optim.Adam(self._network.parameters(), self.LEARNING_RATE, fused=True)
        self._normaliser, self._scale = Normaliser(*np.zeros((2, 1), np.float32)), 1.0

    def _predict(self, rows: np.ndarray) -> Tensor:
        replay = self._replay
        now, then = (self._normaliser(rows[:, part]) for part in (replay.observation, replay.next_observation))
        inputs = np.concatenate([then, then - now, rows[:, replay.action], 1 - rows[:, CONTINUES, None]], 1)
        return self._network(torch.from_numpy(inputs))[:, 0]

    @torch.no_grad()
    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._predict(rows).numpy() * self._scale

    def fit(self, new_steps: int, normaliser: Normaliser, rng: np.random.Generator) -> None:
        starts, lengths, returns = map(np.array, zip(*self._replay.episodes, strict=True))
        self._normaliser, self._scale = normaliser, math.sqrt(np.mean((returns / lengths) ** 2))
        targets = torch.tensor(returns / lengths / self._scale, dtype=torch.float32)
        for _ in range(max(new_steps // self.STEPS_PER_UPDATE, self.FEWEST_UPDATES)):
            chosen = rng.integers(len(starts), size=self.EPISODES)
            steps = starts[chosen, None] + rng.integers(lengths[chosen, None], size=(self.EPISODES, self.STEPS))
            rewards = self._predict(self._replay.rows(steps.ravel())).view(steps.shape)
            # Without the second term, the loss would favour paying every step of an episode alike.
            errors = (rewards.mean(1) - targets[chosen]).square() - rewards.var(1) / self.STEPS
            step(self._optimiser, errors.mean(), max_grad_norm=10)

    def state(self) -> dict[str, Any]:
        learned = {"weights": weights_of(self._network), "optimiser": optimiser_state(self._optimiser)}
        return learned | {"normaliser": asdict(self._normaliser), "scale": self._scale}

    def load_state(self, state: dict[str, Any]) -> None:
        load_weights(self._network, state["weights"])
        load_optimiser_state(self._optimiser, state["optimiser"])
        self._normaliser, self._scale = Normaliser(**state["normaliser"]), state["scale"]


class Redistribution:
    """The rewards that a learner sees: a model's, or the environment's own while there is nothing to fit.

    Of several models it uses the one that has best predicted the returns of episodes before it was fitted to them.
    """

    def __init__(self, replay: ReplayBuffer, kind: str) -> None:
        """`kind` is `none`, `linear`, `network`, or `auto` for both models unless most steps pay."""
        self._replay, self._is_automatic = replay, kind == "auto"
        self._models: dict[str, LinearRewards | NetworkRewards] = {}
        if (inputs := replay.table.rows.shape[1] + REWARD) > MAX_LINEAR_INPUTS and kind == "linear":
            raise InputError(f"a linear fit takes transitions of up to {MAX_LINEAR_INPUTS:,} numbers, got {inputs:,}")
        if kind in ("auto", "linear") and inputs <= MAX_LINEAR_INPUTS:
            self._models["linear"] = LinearRewards(replay)
        if kind in ("auto", "network"):
            self._models["network"] = NetworkRewards(replay)
        self._errors = dict.fromkeys(self._models, 0.0)
        self.chosen: str | None = None
        self._fitted_at = self._paying_steps = 0
        self._reward_sum = self._largest_reward = 0.0  # Of their sizes.

    @property
    def scale(self) -> float:
        """The factor by which a step pays 0.1 on average, dense or delayed; but no rare reward exceeds 100."""
        total = self._reward_sum
        return min(0.1 * self._replay.table.added / total, 100 / self._largest_reward) if total else 1.0

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, REWARD] if self.chosen is None else self._models[self.chosen](rows)

    def update(
        self, episodes: Sequence[np.ndarray], normaliser: Normaliser, rng: np.random.Generator
    ) -> dict[str, float]:
        """Call this once the new `episodes` are in the buffer. It gives metrics."""
        steps, sizes = self._replay.table.added, np.abs(np.concatenate([rows[:, REWARD] for rows in episodes]))
        self._paying_steps += int(np.count_nonzero(sizes))
        self._reward_sum += float(sizes.sum())
        self._largest_reward = max(self._largest_reward, float(sizes.max()))
        if not self._models or (self._is_automatic and self._paying_steps > steps / 2):
            self.chosen = None
            return {}
        for kind, model in self._models.items() if self._fitted_at else ():
            for rows in episodes:
                error = float((model(rows) - rows[:, REWARD]).sum(dtype=np.float64)) ** 2 / len(rows)
                self._errors[kind] = _ERROR_MEMORY * self._errors[kind] + (1 - _ERROR_MEMORY) * error
        if steps - self._fitted_at >= min(_REFIT_STEPS, _REFIT_GROWTH * steps):
            self._fit(steps, normaliser, rng)
        errors = {f"rewards/{kind}_error": math.sqrt(error) for kind, error in self._errors.items()}
        return errors | {f"rewards/{kind}_in_use": int(kind == self.chosen) for kind in self._models}

    def _fit(self, steps: int, normaliser: Normaliser, rng: np.random.Generator) -> None:
        if len({episode.total for episode in self._replay.episodes}) < 2:
            self.chosen = None
            return
        new_steps, least = min(steps - self._fitted_at, 10 * _REFIT_STEPS), min(self._errors.values())
        for kind, model in self._models.items():  # One that is far behind gets less time.
            model.fit(new_steps if self._errors[kind] <= 4 * least else new_steps // 8, normaliser, rng)
        self._fitted_at, self.chosen = steps, min(self._errors, key=self._errors.__getitem__)

    def state(self) -> dict[str, Any]:
        counts = {"errors": self._errors, "fitted_at": self._fitted_at, "paying_steps": self._paying_steps}
        counts |= {"reward_sum": self._reward_sum, "largest_reward": self._largest_reward}
        return counts | {"chosen": self.chosen, "models": {kind: model.state() for kind, model in self._models.items()}}

    def load_state(self, state: dict[str, Any]) -> None:
        for kind, model in self._models.items():
            model.load_state(state["models"][kind])
        self._errors, self.chosen = state["errors"], state["chosen"]
        self._fitted_at, self._paying_steps = state["fitted_at"], state["paying_steps"]
        self._reward_sum, self._largest_reward = state["reward_sum"], state["largest_reward"]
