"""Columns with a role, such as the weight, and the rows that are in use."""

import numpy as np

from glmserve import spill
from glmserve.arrays import Ints
from glmserve.errors import InvalidInput
from glmserve.features.unusable import find_unusable
from glmserve.json_types import Notice
from glmserve.model.labels import has_target
from glmserve.refusals import column_named, conflict, refuse_values, wrong_type
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.wording import counted, quoted

_NUMBER = ("number",)
_ANY = ("number", "category", "date", "text")
_DROP_FIX = "Fill the gaps, or set features.on_missing to drop_rows."


def role_columns(table: Table, spec: Spec) -> dict[str, Column]:
    """The columns that have a role, by the field that names them."""
    split = spec.split
    roles = {}
    for field, name, types in (
        ("weight_column", spec.weight_column, _NUMBER),
        ("offset_column", spec.offset_column, _NUMBER),
        ("exposure_column", spec.exposure_column, _NUMBER),
        ("event_column", spec.event_column, ("number", "category")),
        ("split.test_column", split.test_column.column if split.test_column else None, _ANY),
        ("split.group_column", split.group_column, _ANY),
        ("split.time_column", split.time_column, ("date", "number")),
        ("cv.fold_column", spec.cv.fold_column, _ANY),
    ):
        if name is None:
            continue
        column = roles[field] = column_named(table, name, field)
        if name == spec.target:
            raise conflict(
                f"{field}: {quoted(name)} is the target. Name another column.", field=field
            )
        if column.type not in types:
            raise wrong_type(field, name, column.type, types)
    return roles


def rows_in_use(
    target: Column, roles: dict[str, Column], complete: list[Column] | None
) -> tuple[Ints, list[Notice]]:
    """Drop the rows with no target or no weight, then those with a gap in `complete` or a role.

    With `complete` None, a gap in a role's column is refused: it can't be filled.
    """
    rows = spill.places(has_target(target))
    dropped = {f"no value for {quoted(target.name)}": len(target) - len(rows)}
    if weight := roles.get("weight_column"):
        weighted = rows[weight.gather(rows) != 0]
        dropped["a weight of 0"] = len(rows) - len(weighted)
        rows = weighted

    # A gap in the test flag means a training row, and only training rows need a fold.
    required = {
        field: column
        for field, column in roles.items()
        if field not in ("split.test_column", "cv.fold_column")
    }
    if complete is None:
        for field, column in required.items():
            need = f"{field} needs a value in every row"
            refuse_values(column, rows, column.gaps()[rows], need, _DROP_FIX, field)
    else:
        has_gap = np.zeros(len(target), bool)
        for column in (*complete, *required.values()):
            has_gap |= column.gaps()
        whole = rows[~has_gap[rows]]
        dropped["a gap, under features.on_missing drop_rows"] = len(rows) - len(whole)
        rows = whole

    causes = "; ".join(f"{counted(n, 'row')} with {cause}" for cause, n in dropped.items() if n)
    if len(rows) < 2:
        raise InvalidInput(
            "too_few_rows",
            f"Training needs at least 2 rows, but the dataset gives {len(rows)}"
            + (f", after dropping {causes}" if causes else "")
            + ". Add rows, or exclude the columns with the most gaps.",
        )
    return rows, [Notice(code="rows_dropped", detail=f"Dropped {causes}.")] if causes else []


def unusable_with_gaps(columns: list[Column], target: Column) -> dict[str, str]:
    """Columns whose gaps must not cost rows, since they are left out anyway."""
    labelled = spill.places(has_target(target))
    with_gaps = [column for column in columns if column.gaps().any()]
    return find_unusable(with_gaps, labelled, target) if len(labelled) else {}
