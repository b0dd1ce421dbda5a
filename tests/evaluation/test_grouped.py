"""The coverage of scores' intervals when rows are alike within their groups."""

import numpy as np
import pytest

from glmserve.evaluation.evidence import gather_evidence, scores_of
from glmserve.evaluation.grouped import allow_for_groups
from glmserve.evaluation.sample import Sample
from glmserve.model.predictor import LinearPredictor, Predictor
from tests.training.fits import NO_PENALTY, fit


def scored(family, groups, seed):
    """Twelve rows a group, which share most of their signal and of their noise."""
    random, group = np.random.default_rng(seed), np.arange(12 * groups) // 12
    eta, noise = random.normal(size=(2, groups))[:, group] + random.normal(0, 0.4, (2, len(group)))
    classes = {"classes": [0, 1], "positive_class": 1} if family == "binomial" else {}
    outputs = [LinearPredictor(intercept=0, terms=[])]
    predictor = Predictor(target="y", family=family, inputs=[], outputs=outputs, **classes)
    sample = Sample(predictor, 1.0 * (eta + noise > 0) if classes else eta + noise, eta[None], None)
    return sample, sample.with_baseline([0.0], None), group


@pytest.mark.parametrize(
    ("family", "names"), [("gaussian", ["r2", "rmse"]), ("binomial", ["roc_auc", "accuracy"])]
)
def test_intervals_cover_only_once_they_allow_for_the_groups(family, names):
    truth, before, after = scores_of(*scored(family, 4_000, 999)[:2]), [], []
    for seed in range(60):
        sample, baseline, group = scored(family, 20, seed)
        evidence = gather_evidence(sample, None, "test", [0.0], None)
        for found in (before, after):
            ends = evidence.report.intervals
            found += [
                ends[n].lower <= getattr(truth, n) <= ends[n].upper for n in names if n in ends
            ]
            if found is before:
                allow_for_groups(evidence, sample, baseline, group)
    assert np.mean(before) < 0.75 and len(after) > 110 and 0.91 <= np.mean(after) <= 0.995


@pytest.mark.parametrize(("groups", "has_intervals"), [(10, False), (50, True)])
def test_a_split_by_few_groups_gives_no_intervals(groups, has_intervals):
    sample, _, group = scored("gaussian", groups, 0)
    data = {"x": sample.eta[0], "y": sample.y, "g": group * 1.0}
    metrics = fit(
        data, penalty=NO_PENALTY, split={"group_column": "g", "test_size": 0.2}
    ).facts.metrics
    assert ("r2" in metrics.intervals) == has_intervals
    assert has_intervals or "groups" in metrics.intervals_withheld["r2"]
