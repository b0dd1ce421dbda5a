import pytest

from glmserve.model.compatibility import breaking_changes
from glmserve.model.predictor import Predictor

WEIGHT = {"name": "weight", "type": "number", "format": {"unit": "kg"}}
SOLD = {"name": "sold", "type": "date", "format": {"date_order": "dmy"}}
MAKE = {"name": "make", "type": "category", "levels": ["a", "b"]}
YES_NO = {"family": "binomial", "classes": ["no", "yes"], "positive_class": "yes"}


def model(**fields):
    plain = {"target": "cost", "family": "gaussian", "inputs": [WEIGHT, SOLD, MAKE]}
    return Predictor(**plain | fields, outputs=[{"intercept": 0, "terms": []}])


def priced(**format):
    return {"target_format": format}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ({}, {"target": "mpg"}, "predicts 'mpg', not 'cost'"),
        ({}, YES_NO, "the class of 'cost', not the mean"),
        (YES_NO, {"family": "binomial", "total_column": "n"}, "the share of 'cost', not the class"),
        ({}, {"family": "quantile", "quantile": 0.9}, "the 0.9 quantile of 'cost', not the mean"),
        (YES_NO, YES_NO | {"positive_class": "no"}, "positive class 'no', not 'yes'"),
        (YES_NO, {"family": "multinomial", "classes": ["maybe", "no", "yes"]}, "classes 'maybe'"),
        (priced(symbol="$"), priced(symbol="€"), "in €, not $"),
        (priced(symbol="%"), priced(symbol="%", fractions=True), "in fractions, not percent"),
        (priced(version=2), priced(version=2, symbol="%"), "in percent, not plain numbers"),
        ({"exposure_column": "weight"}, {}, "not a total over 'weight'"),
        ({"inputs": [WEIGHT]}, {}, "needs the columns 'sold', 'make'"),
        ({}, {"inputs": [MAKE | {"type": "number"}]}, "'make' as a number, not a label"),
        ({}, {"inputs": [WEIGHT | {"format": {"unit": "lb"}}]}, "'weight' in lb, not kg"),
        ({}, {"inputs": [SOLD | {"format": {"date_order": "mdy"}}]}, "order mdy, not dmy"),
        ({}, {"inputs": [MAKE, SOLD, WEIGHT]}, "'make', 'weight' in another order"),
    ],
)
def test_what_clients_would_notice_is_named(old, new, said):
    (change,) = breaking_changes(model(**old), model(**new))
    assert said in change


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"family": "gamma", "target": "Cost"}),
        ({}, {"inputs": [MAKE | {"name": "Make", "levels": ["c"]}, WEIGHT | {"format": {}}]}),
        ({}, {"inputs": [SOLD | {"format": {}}, MAKE | {"type": "text"}]}),
        ({}, {"inputs": [WEIGHT | {"name": "Weight"}, SOLD, MAKE]}),
        (priced(symbol="$"), priced(symbol="USD")),
        (YES_NO, YES_NO | {"threshold": 0.2}),
    ],
)
def test_another_way_to_the_same_answer_breaks_nothing(old, new):
    assert breaking_changes(model(**old), model(**new)) == []
