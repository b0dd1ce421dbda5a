"""Simulated studies, and Cox's partial likelihood written out as its definition."""

import numpy as np

from tests.training.fits import fit


def study(rows=300, columns=3, seed=0, ties=None, strength=1.0, signal=None):
    """Hazards follow 0.8 x0 − 0.6 x1. With `ties`, times are rounded down to so many a unit."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(columns, rows))
    eta = strength * (0.8 * x[0] - 0.6 * x[1]) if signal is None else signal(x)
    ends, stops = random.exponential(np.exp(-eta)), random.exponential(2, rows)
    times = np.minimum(ends, stops)
    data = {f"x{j}": values for j, values in enumerate(x)}
    return data | {"y": np.floor(times * ties) if ties else times, "died": 1.0 * (ends <= stops)}


def cox(data, **options):
    return fit(data, family="cox", event_column="died", **options)


def matrix(data):
    return np.column_stack([values for name, values in data.items() if name[0] == "x"])


def partial_loss(times, events, eta, weights=None):
    """Minus Efron's log likelihood, and its gradient in eta. Ties share their mean weight."""
    weights = np.ones(len(times)) if weights is None else weights
    tied = (times[events > 0, None] == times) & (events > 0)
    gone = np.tril(tied[:, events > 0], -1).sum(axis=1) / tied.sum(axis=1)
    # A line an event: how much of each row is at risk.
    present = weights * ((times >= times[events > 0, None]) - tied * gone[:, None])
    totals, sizes = present @ np.exp(eta), tied @ weights / tied.sum(axis=1)
    loss = sizes @ np.log(totals) - (weights * events) @ eta
    return loss, sizes / totals @ present * np.exp(eta) - weights * events
