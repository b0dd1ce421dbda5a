import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

from glmserve.metrics.survival import Concordance, kaplan_meier
from glmserve.model.risk_sets import follow_up
from tests.training.studies import study


def scored(data, risks, weights=None):
    return Concordance(follow_up(data["y"], data["died"] > 0), risks, weights)


@pytest.mark.parametrize("seed", range(12))
def test_concordance_counts_every_pair(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(5, 90))
    data, weights = study(rows, seed=seed, ties=(None, 3)[seed % 2]), random.uniform(0.1, 2, rows)
    risks, times, died = data["x0"].round(seed % 3), data["y"], data["died"] > 0
    is_first = died[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~died))
    pairs = np.outer(weights, weights) * is_first
    right = (np.sign(risks[:, None] - risks) + 1) / 2
    assert scored(data, risks, weights).value == pytest.approx((pairs * right).sum() / pairs.sum())


def test_concordance_needs_an_event():
    found = scored({"y": np.arange(9.0), "died": np.zeros(9)}, np.arange(9.0))
    assert np.isnan(found.value) and found.interval() is None


@pytest.mark.parametrize("rows", [20, 150])
def test_the_interval_of_concordance_covers(rows):
    everyone = study(40_000, seed=999)
    truth = scored(everyone, everyone["x0"]).value
    found = (scored(one := study(rows, seed=seed), one["x0"]).interval() for seed in range(400))
    covers = [low <= truth <= high for low, high in filter(None, found)]
    assert len(covers) > 350 and 0.92 <= np.mean(covers) <= 0.985


def test_kaplan_meier_agrees_with_statsmodels():
    data, weights = study(200, ties=5), np.arange(200) % 3 + 1.0
    wanted = SurvfuncRight(data["y"], data["died"], freq_weights=weights)
    y = follow_up(data["y"], data["died"] > 0)
    assert kaplan_meier(y, weights, wanted.surv_times + 0.0) == pytest.approx(wanted.surv_prob)
    assert np.isnan(kaplan_meier(np.array([1.0, -2]), np.ones(2), np.array([3.0]))).all()
