import numpy as np
import pytest
from scipy import stats

from glmserve.metrics.paired import jackknife_interval, paired_interval
from glmserve.model.families import FAMILIES
from glmserve.model.risk_sets import follow_up

COX = FAMILIES["cox"]


def squared_errors(random, rows, noise):
    """Two lines that miss the truth by 0.5 x and 0.3 z: their losses differ by 0.09 − 0.25."""
    x, z = random.normal(size=(2, rows))
    return (noise - 0.3 * z) ** 2 - (noise - 0.5 * x) ** 2, -0.16


def normal(random, rows):
    return *squared_errors(random, rows, random.normal(size=rows)), None, None


def long_tailed(random, rows):
    return *squared_errors(random, rows, random.lognormal(size=rows) - np.exp(0.5)), None, None


def rare_events(random, rows):
    y = random.random(rows) < 0.1
    first, second = (-np.log(np.where(y, p, 1 - p)) for p in (0.1, 0.2))
    return second - first, 0.1 * np.log(0.5) + 0.9 * np.log(0.9 / 0.8), None, None


def weighted(random, rows):
    return *normal(random, rows)[:2], random.lognormal(size=rows), None


def grouped(random, rows):
    clusters = np.append(np.arange(12), random.choice(12, rows - 12, p=np.arange(1, 13) / 78))
    differences, truth = normal(random, rows)[:2]
    return differences + random.normal(size=12)[clusters], truth, None, clusters


@pytest.mark.parametrize("rows", [50, 500])
@pytest.mark.parametrize("draw", [normal, long_tailed, rare_events, weighted, grouped])
def test_the_interval_holds_the_true_difference_19_times_in_20(draw, rows):
    random, held = np.random.default_rng(0), []
    for _ in range(1_000):
        differences, truth, weights, clusters = draw(random, rows)
        lower, upper = paired_interval(differences, weights, clusters)
        held.append(lower <= truth <= upper)
    assert 0.93 <= np.mean(held) <= (0.995 if draw is rare_events else 0.97)


def test_without_skew_it_is_students_and_whole_weights_are_copies():
    half = np.random.default_rng(0).normal(size=20)
    differences, copies = np.append(half, -half) + 1, np.tile(np.arange(1, 21), 2)
    wanted = stats.ttest_1samp(differences, 0).confidence_interval()
    assert paired_interval(differences, None, None) == pytest.approx(wanted)
    assert jackknife_interval(
        lambda kept: differences[kept].mean(), np.arange(40)
    ) == pytest.approx(wanted)
    wanted = stats.ttest_1samp(differences.repeat(copies), 0).confidence_interval()
    assert paired_interval(differences, copies * 1.0, None, True) == pytest.approx(wanted)


def test_the_jackknife_holds_the_true_difference_of_two_partial_likelihoods():
    def draw(random, rows):
        x, z = random.normal(size=(2, rows))
        times = random.exponential(np.exp(-x - z / 2))
        y, etas = follow_up(times.clip(max=1.5), times < 1.5), (x[None], z[None] / 2)

        def difference(kept):
            first, second = (COX.scored_deviance(y[kept], eta[:, kept], None) for eta in etas)
            return (second - first).mean()

        return difference

    random = np.random.default_rng(0)
    truth = np.mean([draw(random, 200)(slice(None)) for _ in range(2_000)])
    ends = np.array([jackknife_interval(draw(random, 200), np.arange(200)) for _ in range(200)])
    assert 0.92 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) <= 0.99
