"""What the profile would suggest for the target, where a default job did without it."""

import numpy as np

from glmserve import spill
from glmserve.features.censoring import censored_target
from glmserve.features.target_traits import for_quantity, for_two_classes
from glmserve.json_types import Notice
from glmserve.schemas.report import Report
from glmserve.schemas.spec import Spec, Threshold
from glmserve.training.plan import Plan
from glmserve.wording import quoted

_BYTES_A_ROW = 60


def advice_warnings(asked: Spec, plan: Plan, report: Report) -> list[Notice]:
    """`asked` is the spec as it was sent."""
    is_plain = asked.family in ("auto", "gaussian") and plan.classes is None
    if is_plain and (censored := censored_target(plan.table[plan.target], plan.table)):
        return censored
    if not asked.is_additive:
        return []
    rows = np.concatenate([plan.train, plan.test])
    y, advice = plan.y[rows[spill.sample(len(rows), _BYTES_A_ROW)]], None
    if plan.classes is None:
        if asked.family == "auto" and not asked.target_transform:
            advice = for_quantity(y)
        code, outcome = "zero_heavy_target", "The fit was chosen by its squared error."
    elif plan.positive_class is not None and (matrix := report.confusion_matrix):
        sizes = [int(np.sum(y == (label == plan.positive_class))) for label in plan.classes]
        rare = int(np.argmin(sizes))
        found, scored = matrix.counts[rare][rare], sum(matrix.counts[rare])
        if asked.threshold == Threshold() and not asked.class_weight and 2 * found < scored:
            advice = for_two_classes(plan.classes, sizes, plan.positive_class)
        code, outcome = "rare_class", f"The model finds {found / (scored or 1):.0%} of it."
    if advice is None:
        return []
    options = " and ".join(f"{path} to {quoted(value)}" for path, value in advice.options.items())
    detail = f"{advice.reason} {outcome} To allow for that, set {options}."
    return [Notice(code=code, detail=detail, column=plan.target)]
