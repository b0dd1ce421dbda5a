"""The intervals of scores hold the true score, or are withheld with the reason."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit

from glmserve.evaluation.classification import Classified
from glmserve.evaluation.evidence import gather_evidence
from glmserve.evaluation.regression import regression_scores
from glmserve.evaluation.sample import Sample
from tests.prediction.reference import model

TRIALS = 300
RARE = model(family="binomial", classes=[0, 1], positive_class=1, threshold=0.15)


def report_on(sample):
    return gather_evidence(sample, None, "test", [0.0], None).report


def rare_class(intercept, slope):
    """One row in twenty is positive."""

    def draw(random, rows):
        eta = random.normal(intercept, slope, rows)
        return Sample(RARE, 1.0 * (random.random(rows) < expit(eta)), eta[None], None)

    return draw


def lognormal(signal, noise):
    def draw(random, rows):
        mean = random.lognormal(0, signal, rows)
        return Sample(
            model(), mean * random.lognormal(-(noise**2) / 2, noise, rows), mean[None], None
        )

    return draw


@pytest.mark.parametrize(
    ("draw", "rows"),
    [
        (rare_class(-3.3, 0.8), 150),
        (rare_class(-4, 1.6), 100),
        (rare_class(-4, 1.6), 300),
        (rare_class(-7, 3.8), 600),
        (lognormal(0.7, 0.5), 100),
        (lognormal(0.7, 0.5), 400),
        (lognormal(0.5, 1), 60),
        (lognormal(0.5, 1), 300),
        (lognormal(0.5, 1), 2000),
    ],
)
def test_the_intervals_that_are_given_cover(draw, rows):
    random = np.random.default_rng(0)
    everyone = draw(random, 1_000_000)
    is_binary = everyone.predictor is RARE
    truth = Classified(everyone).scores() if is_binary else regression_scores(everyone)
    hits = defaultdict(list)
    for _ in range(TRIALS):
        report = report_on(draw(random, rows))
        given = report.metrics.model_dump(exclude_none=True)
        assert sorted([*report.intervals, *report.intervals_withheld]) == sorted(given)
        for name, ends in report.intervals.items():
            hits[name].append(ends.lower <= getattr(truth, name) <= ends.upper)
    print(rows, {name: f"{np.mean(own):.1%} of {len(own)}" for name, own in hits.items()})
    assert len(hits["roc_auc" if is_binary else "mae"]) > 0.8 * TRIALS
    for own in hits.values():
        assert np.mean(own) >= 0.92 or len(own) < 0.05 * TRIALS


def test_two_positives_give_no_interval_for_the_ranking():
    y, eta = 1.0 * (np.arange(80) < 2), np.random.default_rng(0).normal(size=(1, 80))
    withheld = report_on(Sample(RARE, y, eta, None)).intervals_withheld
    assert set(withheld) == {"roc_auc", "average_precision", "log_loss"}
    assert "3 scored rows" in withheld["roc_auc"]


def test_a_perfect_ranking_of_five_positives_claims_no_certainty():
    y = 1.0 * (np.arange(100) < 5)
    interval = report_on(Sample(RARE, y, y[None] - 2, None)).intervals["roc_auc"]
    assert interval.upper == 1 and 0.7 < interval.lower < 0.9


@pytest.mark.parametrize(("family", "rate", "rows"), [("poisson", 1, 200), ("tweedie", 0.2, 1_000)])
def test_the_interval_of_the_deviance_saved_covers(family, rate, rows):
    random = np.random.default_rng(0)
    predictor = model(family=family, tweedie_power=1.5 if family == "tweedie" else None)

    def draw(rows):
        eta = random.normal(np.log(rate), 0.4, rows)
        counts = random.poisson(np.exp(eta)).astype(float)
        y = random.gamma(counts) if family == "tweedie" else counts
        return Sample(predictor, y, eta[None], None)

    everyone, baseline = draw(1_000_000), [float(np.log(rate))]
    truth = regression_scores(everyone, everyone.with_baseline(baseline, None)).pseudo_r2
    reports = (
        gather_evidence(draw(rows), None, "test", baseline, None).report for _ in range(TRIALS)
    )
    given = [ends for report in reports if (ends := report.intervals.get("pseudo_r2"))]
    assert len(given) > 0.8 * TRIALS
    covered = np.mean([ends.lower <= truth <= ends.upper for ends in given])
    assert 0.92 <= covered <= 0.99
