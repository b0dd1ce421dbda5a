from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from glmserve.errors import InvalidInput
from glmserve.evaluation.many_rows import evaluate_blocks
from glmserve.evaluation.other_rows import evaluate, evaluation_inputs
from glmserve.ingest.conform import conform, conformed_blocks, conformed_rows
from glmserve.table import Table

SAMPLED = {"roc_auc", "average_precision"}


def reports(case, table, monkeypatch, kept):
    model = case.result.predictor, case.result.evidence
    inputs = evaluation_inputs(*model, table)
    monkeypatch.setattr("glmserve.sampling.SAMPLE_ROWS", kept)
    blocks, some = conformed_blocks(table, inputs, 37), partial(conformed_rows, table, inputs)
    in_blocks = evaluate_blocks(*model, blocks, some, None)
    return in_blocks, evaluate(*model, conform(table, inputs), None)


def changed(table, name, rows, value):
    values = table[name].values.copy()
    values[rows] = value
    return Table([*table, replace(table[name], source=values)])


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "binomial", "multinomial"])
def test_what_adds_up_is_of_every_row(assessed, monkeypatch, family):
    exposure = "exposure" if family in ("poisson", "gamma") else None
    case = assessed(family, weight_column="w", exposure_column=exposure)
    table = changed(case.table, "y", slice(30, 80), -1 if case.table["y"].is_coded else np.nan)
    number = next(one.name for one in case.result.predictor.inputs if one.type == "number")
    table = changed(table, number, [150, 200], np.nan)
    found, whole = reports(case, table, monkeypatch, kept=120)
    assert found.rows == whole.rows
    for part in ("metrics", "baseline"):
        own, expected = (getattr(one, part).model_dump(exclude=SAMPLED) for one in (found, whole))
        assert own == pytest.approx(expected)
    if whole.confusion_matrix:
        np.testing.assert_allclose(found.confusion_matrix.counts, whole.confusion_matrix.counts)
    if whole.balance:
        assert dict(found.balance.total) == pytest.approx(dict(whole.balance.total))
        assert sum(band.rows for band in found.balance.deciles) == 120
    for name, interval in found.intervals.items():
        assert interval.lower <= getattr(found.metrics, name) <= interval.upper
    assert found.warnings[:-1] == whole.warnings
    assert found.warnings[-1].code == "scored_on_sample"


def test_a_few_labelled_rows_among_many_are_all_scored(assessed, monkeypatch):
    case = assessed("binomial")
    found, whole = reports(case, changed(case.table, "y", slice(-100), -1), monkeypatch, kept=120)
    assert found == whole


def test_a_refusal_names_the_row_of_the_table(assessed, monkeypatch):
    case = assessed("gamma")
    with pytest.raises(InvalidInput, match="has -1 in row 201"):
        reports(case, changed(case.table, "y", 200, -1), monkeypatch, kept=120)
