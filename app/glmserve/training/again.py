"""A model's resolved spec on another table, whose columns may have come or gone."""

from collections.abc import Collection

from glmserve.errors import InvalidInput
from glmserve.json_types import Notice
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.spec import Spec
from glmserve.table import Table
from glmserve.training.plan.columns import USED_AS
from glmserve.wording import listed


def for_table(spec: Spec, table: Table) -> Spec:
    """A column that was left out of the earlier file need not be in this one."""
    if spec.precedent is None or not spec.features.exclude:
        return spec
    known = spec.precedent.by_name()
    return _excluding(spec, [n for n in spec.features.exclude if n in table or n not in known])


def for_retraining(spec: Spec, table: Table, inputs: Collection[str]) -> Spec:
    """With the columns that the model could have had, since its clients send no others."""
    assert spec.precedent
    if absent := [name for name in inputs if name not in table]:
        raise InvalidInput(
            "missing_column",
            f"The dataset lacks {listed(absent, 10)}, which the live version reads. Add what is "
            "missing, or train a model without it under this name.",
        )
    if spec.features.include is not None:
        return spec
    known, spec = spec.precedent.by_name(), for_table(spec, table)
    return _excluding(spec, spec.features.exclude + [n for n in table.columns if n not in known])


def _excluding(spec: Spec, names: list[str]) -> Spec:
    features = spec.features.model_copy(update={"exclude": list(dict.fromkeys(names))})
    return spec.model_copy(update={"features": features})


def unused_columns(facts: ModelFacts) -> list[str]:
    """Those that are neither features nor have a role, such as the weight."""
    return [one.name for one in facts.excluded if not one.reason.startswith(USED_AS)]


def column_warnings(spec: Spec, table: Table, facts: ModelFacts) -> list[Notice]:
    """How the table's columns differ from those of the spec's earlier file."""
    if spec.precedent is None:
        return []
    known, reasons = spec.precedent.by_name(), {one.name: one.reason for one in facts.excluded}
    unwanted = set(spec.features.exclude)
    new = [name for name in table.columns if name not in known]
    empty = (name for name in reasons if name in known and name not in unwanted)
    found = {
        "new_columns": (
            [name for name in new if name not in reasons],
            "The earlier file didn't have {}, which this model uses.",
        ),
        "new_columns_left_out": (
            [name for name in new if name in unwanted],
            "The earlier file didn't have {}, which this model leaves out.",
        ),
        "columns_gone": (
            [name for name in known if name not in table and name not in unwanted],
            "The earlier file had {}, and this one doesn't.",
        ),
        "empty_columns": (
            [name for name in empty if table[name].gaps().all()],
            "This file has no values for {}, so this model does without.",
        ),
    }
    return [
        Notice(code=code, detail=detail.format(listed(names)))
        for code, (names, detail) in found.items()
        if names
    ]
