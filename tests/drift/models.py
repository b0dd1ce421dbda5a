"""Models and their drift, without a server."""

from glmserve.drift.counting import RowCounter
from glmserve.drift.report import drift_of, table_totals
from glmserve.prediction.answers import Answerer
from glmserve.prediction.notices import TrainingRanges
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.drift import Distributions
from glmserve.schemas.prediction import PredictOptions
from tests.training.fits import table_of

DEFAULT = {"features": {"expand": "auto"}}
PLAIN = {"penalty": {"kind": "none"}}


def counter_of(model):
    """By way of its JSON, as a server has it."""
    record = Distributions.model_validate_json(model.distributions.model_dump_json())
    return RowCounter(Scorer(model.predictor), record)


def compared(model, data):
    counter = counter_of(model)
    answerer = Answerer(counter.scorer, TrainingRanges(model.predictor), PredictOptions())
    return drift_of("m", counter, table_totals(counter, answerer, table_of(data)))


def by_name(drift):
    return {column.name: column for column in drift.columns}


def drifted(drift):
    return {column.name for column in drift.columns if column.drifted}


def shares(column):
    return {one.label: (one.training_share, one.share) for one in column.bins}
