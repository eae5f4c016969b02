import numpy as np
import pytest

from oel_envs.evaluation.statistics import improvement_interval, mean_band, pooled, probability_of_improvement

SEEDS = [2, 3, 5, 10]
# Each draws scores indexed [seed, level].
RETURNS = {
    "normal": lambda rng, n: rng.normal(size=(n, 1)),
    "exponential": lambda rng, n: 100 * rng.exponential(size=(n, 1)),
    "log-normal": lambda rng, n: 100 * rng.lognormal(0, 0.5, (n, 1)),
    "good and bad seeds": lambda rng, n: rng.normal(size=(n, 1)) + rng.normal(0, 0.3, (n, 8)),
    "easy and hard levels": lambda rng, n: np.arange(8) ** 2 + rng.normal(size=(n, 1)) + rng.normal(size=(n, 8)),
}
RATES = {
    "nearly solved": lambda rng, n: rng.beta(8, 0.5, (n, 1)),
    "at both ends": lambda rng, n: rng.beta(0.5, 0.5, (n, 1)),
    "all or nothing": lambda rng, n: rng.binomial(1, 0.8, (n, 1)).astype(float),
    "a suite": lambda rng, n: rng.binomial(10, rng.beta(5, 2, (n, 1)) ** np.linspace(0.1, 3, 8)) / 10,
}
DRAWS = RETURNS | RATES


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("name", DRAWS)
def test_the_band_and_the_interval_of_the_mean_hold_the_truth(name):
    rng, draw = np.random.default_rng(0), DRAWS[name]
    for seeds in SEEDS:
        curves = draw(rng, seeds * 20_000).mean(1).reshape(seeds, -1)  # Each point is a study.
        band = mean_band(curves, name in RATES)
        assert coverage(band.T, curves.mean()) >= 0.92, seeds
        assert pooled(curves[:, :1], name in RATES)["mean_interval"] == pytest.approx(band[:, 0])


@pytest.mark.parametrize("name", DRAWS)
def test_the_interval_of_the_iqm_holds_the_truth(name):
    rng, draw = np.random.default_rng(0), DRAWS[name]
    truth = pooled(draw(rng, 50_000))["iqm"]
    for seeds in SEEDS:
        intervals = [pooled(draw(rng, seeds), name in RATES)["iqm_interval"] for _ in range(300)]
        assert coverage(intervals, truth) >= 0.92, seeds


@pytest.mark.parametrize("name", ["normal", "exponential", "good and bad seeds", "a suite"])
def test_the_interval_of_the_probability_of_improvement_holds_the_truth(name):
    rng, draw = np.random.default_rng(0), DRAWS[name]
    lead = draw(rng, 1000).mean(1).std()
    truth = np.mean(draw(rng, 50_000) + lead > draw(rng, 50_000))
    for seeds in SEEDS:
        intervals = [improvement_interval(draw(rng, seeds) + lead, draw(rng, seeds)) for _ in range(300)]
        assert coverage(intervals, truth) >= 0.92, seeds


@pytest.mark.parametrize(("seeds", "tabled"), [(2, 21.205), (3, 5.643), (5, 3.298), (11, 2.527)])
def test_symmetric_scores_get_students_interval(seeds, tabled):
    scores = np.linspace(-5, 5, seeds)[:, None]
    reach = tabled * scores.std(ddof=1) / np.sqrt(seeds)
    assert pooled(scores)["mean_interval"] == pytest.approx([-reach, reach], rel=1e-3)


def test_the_interval_of_a_rate_stays_between_0_and_1():
    assert pooled(np.array([[0.2], [0.9]]), is_rate=True)["mean_interval"] == [0, 1]


def test_the_iqm_is_the_mean_of_the_middle_half():
    assert pooled(np.array([[0, 1, 2, 3], [4, 5, 6, 99]]))["iqm"] == 3.5


def test_one_seed_gets_no_interval():
    assert pooled(np.ones((1, 4))).keys() == {"mean", "iqm"}
    assert improvement_interval(np.ones((1, 4)), np.ones((3, 4))) is None


def test_improvement_compares_seeds_level_by_level_and_halves_ties():
    ours, theirs = np.array([[1, 50], [3, 60]]), np.array([[1, 70], [2, 80], [0, 90]])
    assert probability_of_improvement(ours, theirs) == (4.5 / 6 + 0) / 2 == 1 - probability_of_improvement(theirs, ours)
