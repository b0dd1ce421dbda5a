"""Whether a table's weights count observations."""

import numpy as np

from glmserve.arrays import Ints
from glmserve.training.plan import Plan

_MOST_ROWS = 200_000
# Outside a tally, rows that repeat more often than this on average are taken for a survey's.
MOST_COPIES = 10


def weights_are_counts(plan: Plan, rows: Ints) -> bool:
    """Whether a weight stands for so many observations, or only says how much its row matters."""
    name = plan.spec.weight_column
    if name is None:
        return True
    weights = plan.table[name].gather(rows)
    if (weights != np.floor(weights)).any():
        return False
    # A tally is still one when the model uses only some of its columns.
    others = [column for column in plan.table.columns if column not in (name, plan.target)]
    return bool(weights.mean() <= MOST_COPIES) or any(
        tally_cells(plan, rows, columns) is not None for columns in (plan.features, others)
    )


def tally_cells(plan: Plan, rows: Ints, columns: list[str]) -> Ints | None:
    """If the table is a tally, with a row for each outcome of each cell and its count as the
    weight: for each row, the first row of its cell."""
    if plan.spec.weight_column is None or plan.family.has_totals or len(rows) > _MOST_ROWS:
        return None
    counts = plan.table[plan.spec.weight_column].gather(rows)
    if (counts != np.floor(counts)).any():
        return None
    cells = np.zeros(len(rows), np.int64)
    for name in columns:
        codes = np.unique(plan.table[name].gather(rows), return_inverse=True)[1]
        _, first, cells = np.unique(cells * len(rows) + codes, True, True)
        if len(first) == len(rows):
            return None
    outcomes = np.unique(np.column_stack([cells, plan.y[rows]]), axis=0)
    is_shared = np.bincount(cells)[cells] > 1
    return (
        first[cells]
        if len(outcomes) == len(rows) and counts @ is_shared > counts.sum() / 2
        else None
    )
