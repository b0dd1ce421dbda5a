"""A binomial target that holds shares, with their totals in the weight column."""

from dataclasses import replace

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.json_types import ValueFormat
from glmserve.table import Column
from glmserve.wording import quoted

_FIRST_ROWS, _MOST_DECIMALS = 50, 9


def as_fractions(target: Column) -> Column:
    """With 12% as 0.12, here and in the files that the model is evaluated on."""
    written = target.format or ValueFormat()
    if written.symbol == "%" and not written.fractions:
        target = replace(target, source=target.values / 100)
    return replace(target, format=written.model_copy(update={"version": 2, "fractions": True}))


def totals_of(target: Column, weights: Floats | None) -> Floats:
    if weights is None:
        raise InvalidInput(
            "totals_required",
            f"family binomial reads {quoted(target.name)} as shares, and needs the number of "
            "trials behind each. Name that column in weight_column. If there is none, use family "
            "gaussian.",
            field="weight_column",
        )
    return weights


def outcome_counts(
    columns: list[Column], target: Column, totals: Floats, rows: Ints
) -> dict[str, str]:
    """The columns that the shares were worked out from, which would give them away."""
    shares = target.gather(rows)
    exact = (d for d in range(2, _MOST_DECIMALS) if np.abs(shares.round(d) - shares).max() < 1e-15)
    rounding = 0.501 * 10.0 ** -next(exact, _MOST_DECIMALS)

    def gives_shares(column: Column, of_failures: bool, some: Ints) -> bool:
        own = column.gather(some) / totals[some]
        column.release()
        return np.allclose(1 - own if of_failures else own, target.gather(some), 1e-6, rounding)

    return {
        column.name: f"it counts the {outcome} behind {quoted(target.name)}"
        for column in columns
        for outcome in ("successes", "failures")
        if column.type == "number"
        and all(gives_shares(column, outcome == "failures", s) for s in (rows[:_FIRST_ROWS], rows))
    }
