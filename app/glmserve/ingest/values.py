"""Values from Arrow's types, what a cell looks like by itself, and the messages about cells."""

import math
import re
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Floats
from glmserve.errors import InvalidInput
from glmserve.json_types import ValueFormat
from glmserve.model.cells import (
    SECONDS_A_DAY,
    UnreadableCell,
    is_missing_token,
    number_readings,
    read_number,
)
from glmserve.model.cells.dates import date_readings
from glmserve.model.cells.numbers import FLAGGED_GAP
from glmserve.model.inputs import cell_reader
from glmserve.wording import quoted

_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?<!to.)(?:date|datetime|datum|fecha)$|_at$|^date[ _]|^dte|^day$)"
    r"|[a-z](?<!To)Date$"
)
MEASURE = (
    r"°[cfk]?|years?|yrs?|months?|days?|hours?|hrs?|min|sec|ppm|ppb|mph|mpg|rpm|psi|lbs?|oz|ft"
    r"|sq ?ft|miles?|b?hp|cc|k?cal|[kmgt]b|deg ?[cf]?"
    r"|[kcmµμunh]?(?:m|g|l|s|h|w|wh|pa|hz|mol)\^?[23²³]?(?:/[a-z]{1,3}\^?[23²³]?)?"
)


def is_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


def float_values(numbers: pa.Array | pa.ChunkedArray) -> Floats:
    """NaN for a null. A single block without nulls is not copied."""
    if not pa.types.is_float64(numbers.type):
        numbers = numbers.cast(pa.float64(), safe=False)
    values: Floats = numbers.to_numpy(zero_copy_only=False)
    return values


def timestamp_days(stamps: pa.Array | pa.ChunkedArray, local_time: bool = False) -> Floats:
    """Arrow's dates or timestamps as days since 1970: by the clock of their zone, or in UTC."""
    if local_time and getattr(stamps.type, "tz", None):
        stamps = pc.local_timestamp(stamps)
    micros = stamps.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return float_values(micros) / 1e6 / SECONDS_A_DAY


def iso_dates(days: Floats) -> list[str]:
    """With the time of day if any of them has one; "" for a gap."""
    gaps = np.isnan(days)
    seconds = np.rint(np.where(gaps, 0, days) * SECONDS_A_DAY).astype(np.int64)
    unit: Literal["s", "D"] = "s" if (seconds % SECONDS_A_DAY).any() else "D"
    texts = np.datetime_as_string(seconds.astype("datetime64[s]"), unit)
    return [str(text) for text in np.where(gaps, "", texts)]


@lru_cache(maxsize=256)
def cell_kind(text: str) -> Literal["gap", "number", "date", "word"]:
    """What trimmed text looks like by itself."""
    if is_missing_token(text) or FLAGGED_GAP.fullmatch(text):
        return "gap"
    if not math.isnan(read_number(text, ".")):
        return "number"
    return "word" if all(map(math.isnan, date_readings(text, local_time=True))) else "date"


def without_stand_ins(values: Floats, type: str, format: ValueFormat) -> Floats:
    if not format.missing_tokens:
        return values
    return np.where(np.isin(values, cell_reader(type, format).gap_values), np.nan, values)


def ambiguous_number(column: str, text: str) -> InvalidInput:
    point, comma = number_readings(text)
    return InvalidInput(
        "ambiguous_number",
        f"In column {quoted(column)}, {quoted(text)} could be {point:g} or {comma:g}. "
        "Set the decimal option to '.' for the first or to ',' for the second.",
        field="decimal",
    )


def refused_cell(error: UnreadableCell, row_number: int, column: str) -> InvalidInput:
    detail = f"{cell_place(row_number, column)}: {quoted(error.text)} {error.fault}"
    return InvalidInput(error.code, detail)


def cell_place(row_number: int, column: str) -> str:
    return f"Row {row_number:,}, column {quoted(column)}"
