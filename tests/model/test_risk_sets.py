"""The running sums, beside the partial likelihood's definition."""

import numpy as np
import pytest

from glmserve.model.risk_sets import RiskSets, Timeline, events_of, follow_up
from tests.training.studies import partial_loss, study

KINDS = [(ties, weighted) for ties in (None, 4, 0.5) for weighted in (False, True)]


def drawn(ties, weighted):
    data, random = study(60, ties=ties), np.random.default_rng(1)
    weights = random.uniform(0.2, 3, 60) if weighted else np.ones(60)
    eta = random.normal(size=60)
    eta -= np.average(eta, weights=weights)
    return data["y"], data["died"], weights, eta, random.normal(size=60)


def test_a_time_of_zero_keeps_its_event():
    y = follow_up(np.array([0.0, 0.0, 2, 2]), np.array([True, False, True, False]))
    assert events_of(y).tolist() == [True, False, True, False]


@pytest.mark.parametrize(("ties", "weighted"), KINDS)
def test_loss_slopes_and_curvature_follow_the_definition(ties, weighted):
    times, events, weights, eta, change = drawn(ties, weighted)
    sets = RiskSets.of(follow_up(times, events > 0), weights)
    loss, gradient = partial_loss(times, events, eta, weights)
    gain = sets.excess_deviance(eta) @ weights / 2
    assert gain == pytest.approx(loss - partial_loss(times, events, 0 * eta, weights)[0])
    assert sets.at(eta).slopes() * weights == pytest.approx(gradient)
    ahead, behind = sets.at(eta + 1 + 1e-6 * change), sets.at(eta + 1 - 1e-6 * change)
    slope = sets.mean(sets.at(eta + 1).slopes() * change).item()
    assert (ahead.loss() - behind.loss()) / 2e-6 == pytest.approx(slope, abs=1e-7)
    bent = (ahead.slopes() - behind.slopes()) / 2e-6
    assert sets.at(eta + 1).bent(change) == pytest.approx(bent, abs=1e-7)


@pytest.mark.parametrize(("ties", "weighted"), KINDS)
def test_rows_without_weight_take_no_part(ties, weighted):
    times, events, weights, eta, _ = drawn(ties, weighted)
    y, kept = follow_up(times, events > 0), (np.arange(60) % 3 > 0) & (times < times.max())
    line = Timeline.of(y, weights)
    both = RiskSets.stack([line.risk_sets(weights), line.risk_sets(weights * kept)])
    alone = RiskSets.of(y[kept], weights[kept]).at(eta[kept])
    found = both.at(np.array([eta, eta]))
    assert found.slopes()[1, kept] == pytest.approx(alone.slopes())
    assert found.loss()[1] == pytest.approx(alone.loss())


@pytest.mark.parametrize(("most", "tolerance"), [(4, 1e-12), (500, 1e-10), (5000, 1e-4)])
def test_whole_weights_are_copies(most, tolerance):
    times, events, _, eta, _ = drawn(4, False)
    y, copies = follow_up(times, events > 0), np.random.default_rng(0).integers(1, most, 60)
    repeated = RiskSets.of(y.repeat(copies), None).at(eta.repeat(copies))
    weighted = RiskSets.of(y, copies.astype(float)).at(eta)
    assert weighted.loss() == pytest.approx(repeated.loss(), rel=tolerance)


def test_a_wild_row_that_dies_first_leaves_the_others_as_they_are():
    times, events, _, eta, _ = drawn(None, False)
    y = follow_up(times, events > 0)
    wild = RiskSets.of(np.append(0.0, y), None).at(np.append(1e6, eta))
    assert wild.expected[1:] == pytest.approx(RiskSets.of(y, None).at(eta).expected)
