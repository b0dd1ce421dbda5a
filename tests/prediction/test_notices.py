import pytest

from glmserve.model.factors import Lookup
from glmserve.model.terms import Term
from glmserve.prediction.notices import NoticeTally, TrainingRanges
from glmserve.prediction.scorer import Scorer
from tests.prediction.reference import INPUTS, as_table, indicator, linear, model

CODES = [indicator("code", 0, 1), indicator("code", 3, 2)]
GAP = Term(factors=[Lookup(column="code", keys=[], values=[], gap=1)], weight=1)


def notices(terms, values):
    predictor = model(terms, inputs=INPUTS[2:3])
    tally, table = NoticeTally(TrainingRanges(predictor)), as_table([{"code": x} for x in values])
    for batch in Scorer(predictor).layout.batches(table, 2):
        tally.add(batch)
    return {notice.code: notice.detail for notice in tally.notices()}


def test_an_unknown_number_in_a_column_of_codes_is_an_unseen_level():
    found = notices([*CODES, GAP], [0, 3, None, 2, 9, -1, -0.0])
    assert list(found) == ["unseen_level", "missing_value"]
    assert "row 4 and 2 more: '2'" in found["unseen_level"]
    assert not notices(CODES, [0, 3])


@pytest.mark.parametrize("terms", [[*CODES, linear("code", 1)], [GAP], []])
def test_a_number_that_is_not_read_by_keys_alone_has_a_range(terms):
    assert not notices(terms, [2])
    assert list(notices(terms, [9])) == ["out_of_range"]


def test_batches_that_are_read_together_give_the_same_notices(monkeypatch):
    values = [0, 3, 0, None, 0, 9, 3, 2, None]
    expected = notices([*CODES, GAP], values)
    monkeypatch.setattr("glmserve.prediction.batch._MANY_COLUMNS", 1)
    monkeypatch.setattr("glmserve.prediction.batch._CELLS_READ_AT_ONCE", 6)
    assert notices([*CODES, GAP], values) == expected
    assert "row 6 and 1 more: '9'" in expected["unseen_level"]
