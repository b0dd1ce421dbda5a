"""The weight and the offset of each row, from the columns that have those roles."""

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.model.families import Family
from glmserve.refusals import refuse_values
from glmserve.table import Column


def row_weights(roles: dict[str, Column], rows: Ints) -> Floats | None:
    column = roles.get("weight_column")
    if column is None:
        return None
    need = "weight_column needs values of 0 or more"
    refuse_values(
        column, rows, column.gather(rows) < 0, need, "Correct or remove such rows.", "weight_column"
    )
    return column.values


def row_offsets(roles: dict[str, Column], rows: Ints) -> Floats | None:
    offset = roles["offset_column"].values if "offset_column" in roles else None
    exposure = roles.get("exposure_column")
    if exposure is None:
        return offset
    need = "exposure_column needs values above 0"
    refuse_values(
        exposure,
        rows,
        exposure.gather(rows) <= 0,
        need,
        "Correct or remove such rows.",
        "exposure_column",
    )
    log_exposure = np.zeros(len(exposure))
    log_exposure[rows] = np.log(exposure.gather(rows))
    return log_exposure if offset is None else offset + log_exposure


def exposure_weights(family: Family, exposure: Column | None, rows: Ints) -> Floats | None:
    """What each row's deviance is multiplied by, so that its exposure is a variance weight.

    The deviance of the rate, times the exposure, is that of the total times exposure^(p − 1).
    The weights of `rows` average 1, whatever the exposure's unit.
    """
    if exposure is None or family.variance_power == 1:
        return None
    weights = np.ones(len(exposure))
    weights[rows] = exposure.gather(rows) ** (family.variance_power - 1)
    weights[rows] /= weights[rows].mean()
    return weights
