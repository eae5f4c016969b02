"""ALP-GMM (Portelas et al., 2019): a teacher for levels that are numbers."""

import numpy as np

from oel_envs.curricula.curriculum import Teacher
from oel_envs.curricula.mixture import Mixture, fit_mixture
from oel_envs.errors import InputError, check_float, check_int
from oel_envs.levels import Level, LevelSpace, NumberBuilder

GAUSSIANS = range(2, 11)
MEMORY = 20_000  # Episodes among which a level's nearest earlier one is sought.


class AlpGmm(Teacher):
    """Samples where returns have been changing most.

    A level's absolute learning progress (ALP) is how far its return lies from that of the nearest earlier level. Every
    `fit_every` episodes, Gaussians are fitted to the latest levels and their ALP, and are then drawn from by their ALP.
    """

    def __init__(
        self, level_space: LevelSpace, *, fit_every: int = 250, random_share: float = 0.2, seed: int | None = None
    ) -> None:
        self.fit_every = check_int("fit_every", fit_every, 2 * GAUSSIANS[-1], MEMORY)
        self.random_share = check_float("random_share", random_share, 0, 1)
        if not (isinstance(level_space, LevelSpace) and isinstance(rules := level_space.builder(), NumberBuilder)):
            raise InputError(
                f"ALP-GMM needs levels that are numbers, as those of a ParameterSpace; got {level_space!r}"
            )
        super().__init__(level_space, seed)
        self.mixture: Mixture | None = None
        self._rules, self._episodes = rules, 0
        self._in_play: dict[Level, np.ndarray] = {}
        self._history = np.zeros((MEMORY, rules.n_steps + 2))  # Numbers as shares of their ranges, ALP, and return.

    def _next_level(self) -> Level:
        shares = self._rng.random(self._rules.n_steps)
        if self.mixture is not None and self._rng.random() >= self.random_share:
            means, covariances, _ = self.mixture
            progress = means[:, -1] + 1e-12
            chosen = self._rng.choice(len(means), p=progress / progress.sum())
            shares = self._rng.multivariate_normal(means[chosen], covariances[chosen])[:-1].clip(0, 1)
        self._rules.reset(1, self._rng)
        for share in shares:
            self._rules.step([[2 * share - 1]])
        (level,) = self._rules.levels()
        self._in_play[level] = shares
        if len(self._in_play) > MEMORY:
            del self._in_play[next(iter(self._in_play))]
        return level

    def _learn(self, level: Level, episode_return: float, is_success: bool) -> None:
        if (shares := self._in_play.get(level)) is None:  # The learner chose this one itself.
            return
        earlier, progress = self._history[: self._episodes], 0.0
        if len(earlier):
            progress = abs(episode_return - earlier[np.square(earlier[:, :-2] - shares).sum(1).argmin(), -1])
        self._history[self._episodes % MEMORY] = *shares, progress, episode_return
        self._episodes += 1
        if self._episodes % self.fit_every == 0:
            points = self._history[np.arange(self._episodes - self.fit_every, self._episodes) % MEMORY, :-1]
            points[:, -1] /= points[:, -1].max() or 1
            fits = (fit_mixture(points, count, self._rng) for count in GAUSSIANS)
            self.mixture = min(fits, key=lambda mixture: mixture.akaike)
