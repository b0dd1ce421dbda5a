"""Whether a fit's rows fit its memory; and refusing one whose other parts don't."""

from contextlib import AbstractContextManager
from pathlib import Path

from glmserve import spill
from glmserve.errors import InvalidInput
from glmserve.features.blocks import count_columns
from glmserve.glm.shape import has_many_weights, is_wide, wide_room
from glmserve.schemas.spec import Spec
from glmserve.table import Table
from glmserve.training.plan import Plan
from glmserve.training.plan.target import MAX_CLASSES

# In memory a job takes up to about so many bytes: a row, a row of an output, a cell, and a date.
_A_ROW, _AN_OUTPUT, _A_CELL, _A_DATE = 200, 100, 24, 150
# And so many more a row for the risk sets of all folds.
_RISK_SETS = 300
# What a job that spills still holds at once, in bytes a row: to shuffle, or to sort a column.
_A_SPILLED_ROW = 24
# The rest is for the process itself, and for what doesn't grow with the rows.
_SHARE_FOR_ROWS = 0.6


def within_memory(
    table: Table, spec: Spec, limit_bytes: int, folder: Path
) -> AbstractContextManager[None]:
    """For planning and training. Rows that don't fit the limit go to files in the folder."""
    target = table.columns.get(spec.target or "")
    outputs = min(len(target.levels), MAX_CLASSES) if target else 0
    outputs = outputs if outputs > 2 else 10 if spec.family == "multinomial" else 1
    by_row = sum(_A_DATE if column.type == "date" else _A_CELL for column in table)
    needed = table.n_rows * (by_row + _A_ROW + _AN_OUTPUT * outputs)
    needed += table.n_rows * _RISK_SETS * (spec.family == "cox")
    return spill.within(limit_bytes, folder, needed > _SHARE_FOR_ROWS * limit_bytes)


def _row_bytes(plan: Plan, in_memory: float) -> float:
    """Of the arrays by row, given what a row takes if they are all in memory."""
    return len(plan.train) * min(in_memory, _A_SPILLED_ROW)


def _additive_bytes(plan: Plan) -> tuple[int, float]:
    """Its columns, and about what they take: each row's place on each margin, twice, and the
    values by row and by feature of each output."""
    dates = sum(plan.table[name].type == "date" for name in plan.features)
    margins = 3 * len(plan.features) + 15 * dates
    by_row = _row_bytes(plan, 8 * margins + 80 * plan.outputs)
    return len(plan.features), by_row + plan.outputs * 1e4 * margins


def _classical_bytes(plan: Plan) -> tuple[int, float]:
    dense, indicators = count_columns(plan.training_rows())
    rows, width = len(plan.train), 1 + dense + indicators
    outputs = plan.outputs
    fits = 1 + (len(plan.folds[0].validates_on) if plan.folds else 0)
    coordinates = outputs * width
    penalty = plan.spec.penalty
    has_l1 = not (plan.spec.penalty.is_zero or penalty.kind == "ridge" or penalty.l1_ratio == 0)
    if is_wide(rows, width) or (has_l1 and has_many_weights(rows, width, outputs)):
        numbers = 2 * rows * width + fits * (
            wide_room(rows, width, outputs) ** 2 + 250 * coordinates
        )
        numbers += fits * (rows * outputs**2 + (0 if is_wide(rows, width) else width**2))
    else:
        # Each fit has its moments, its Hessian and that one's factor.
        numbers = fits * (width**2 + 2 * coordinates**2)
        numbers += int(_row_bytes(plan, 8 * (dense + 2 * outputs**2))) // 8
    if plan.folds and not is_wide(rows, width):
        # Folds by group and time have more segments than fits, each with its moments.
        numbers += max(plan.folds[0].trains_on.shape[1] - fits, 0) * width**2
    if plan.spec.features.max_pair_correlation is not None:
        numbers += 2 * width**2
    return width - 1, 8 * numbers


def refuse_if_too_large(plan: Plan, limit_bytes: float) -> None:
    plan = plan.refit or plan
    features, needed = (_additive_bytes if plan.spec.is_additive else _classical_bytes)(plan)
    if needed > limit_bytes:
        classes = f", for each of {plan.outputs} classes," if plan.outputs > 1 else ""
        raise InvalidInput(
            "design_too_large",
            f"{features:,} features{classes} on {len(plan.train):,} rows would need about "
            f"{needed / 2**20:,.0f} MiB, and a job may have {limit_bytes / 2**20:,.0f} MiB "
            "(GLMSERVE_MAX_JOB_MEMORY_BYTES). "
            "Use fewer columns, interactions or cv.folds, or a higher features.min_level_count.",
        )
