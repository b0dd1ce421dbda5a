"""Many spellings, read by a column's stored format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Bools, Floats
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.durations import seconds_of
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.model.cells import CellReader, UnreadableCell


def read_spellings(
    spellings: pa.Array,
    reader: CellReader,
    dates: DateReadings | None = None,
    numbers: NumberReadings | None = None,
) -> tuple[Floats, Bools]:
    """`reader.read` of many trimmed numbers or dates: their values, and which it refuses.

    `dates` or `numbers` spare a second reading of them.
    """
    if reader.type == "date":
        values = (dates or DateReadings.of(spellings, reader)).values(reader.date_order).copy()
    elif reader.duration:
        values = seconds_of(spellings, reader.duration)
    else:
        readings = numbers or numbers_of(spellings, reader)
        values = readings.values(reader.decimal, reader.both_marks)
    unread = np.flatnonzero(np.isnan(values) | declared_gaps(spellings, reader))
    values[np.isin(values, reader.gap_values)] = np.nan
    refused = np.zeros(len(values), bool)
    for at, text in zip(unread, spellings.take(unread).to_pylist(), strict=True):
        try:
            values[at] = reader.read(text)
        except UnreadableCell:
            refused[at] = True
    return values, refused


def numbers_of(spellings: pa.Array, reader: CellReader) -> NumberReadings:
    return NumberReadings.of(_without_unit(spellings, reader.unit)).fitting(reader)


def declared_gaps(spellings: pa.Array, reader: CellReader) -> Bools:
    """Those spelled as one of the column's own gap words, which may look like a value: <5."""
    if reader.gap_words == {""}:
        return np.zeros(len(spellings), bool)
    found = pc.is_in(pc.utf8_lower(spellings), pa.array(reader.gap_words - {""}, spellings.type))
    return np.array(found)


def _without_unit(spellings: pa.Array, unit: str | None) -> pa.Array:
    if not unit:
        return spellings
    bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(spellings, 0, -len(unit)))
    has_unit = pc.and_(pc.ends_with(spellings, unit), pc.match_substring_regex(bare, "[0-9]$"))
    return pc.if_else(has_unit, bare, spellings)
