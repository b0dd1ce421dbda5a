"""Which columns a model recognises its training rows by."""

from glmserve.evaluation.fingerprint import fingerprint_of
from glmserve.features.unusable import is_row_number
from glmserve.model.predictor import Predictor
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.training.plan import Plan

# So that a wide table costs no more than a narrow one.
_MOST_INPUTS, _MOST_OTHERS = 16, 100


def training_fingerprint(plan: Plan, predictor: Predictor) -> Fingerprint:
    # Texts are slow to hash, and seldom needed.
    inputs = [entry.name for entry in predictor.inputs if entry.type != "text"]
    inputs = inputs[:: len(inputs) // _MOST_INPUTS + 1]
    taken = {*inputs, plan.target}
    others = [column for column in plan.table if column.name not in taken]
    # Another export numbers its rows anew.
    kept = [one.name for one in others[:_MOST_OTHERS] if not is_row_number(one, plan.train)]
    group = plan.spec.split.group_column
    return fingerprint_of(plan.table, plan.train, inputs, [plan.target], kept, group)
