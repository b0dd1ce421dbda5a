"""Deciding a column that an earlier file had too."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.errors import InvalidInput
from glmserve.ingest.decisions.column_types import draft_column
from glmserve.ingest.decisions.dates import is_birth_name
from glmserve.ingest.decisions.draft import MOST_STRAYS_KEPT, Draft
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.readings.patterns import matching
from glmserve.ingest.spool import Spool, spooled
from glmserve.ingest.text_column import ColumnCells
from glmserve.ingest.values import ambiguous_number
from glmserve.json_types import ValueFormat
from glmserve.model.cells import Mark, is_missing_token
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.precedent import KnownColumn
from glmserve.table import Column
from glmserve.wording import listed, quoted

Decided = TypeVar("Decided")

_READINGS = {"number": NumberReadings, "date": DateReadings}
_MOST_STRAYS = 0.2


def options_for(
    name: str, known: KnownColumn, own: ReadOptions, earlier: ReadOptions
) -> ReadOptions:
    """With what the cells of one file often can't prove."""
    format, first_year = known.format, earlier.first_year
    # The hundred years of a birth date move on with the calendar.
    if format.version > 1 and not is_birth_name(name):
        first_year = format.first_year
    fields = {
        "first_year": own.first_year or first_year,
        "duration": own.duration or (format.duration if format.duration != "h:mm:ss" else None),
        "decimal": own.decimal or ("both" if format.both_marks else None),
    }
    return own.model_copy(update=fields)


def or_as_stated(
    decide: Callable[[ReadOptions], Decided], own: ReadOptions, earlier: ReadOptions
) -> Decided:
    """Where the cells leave a doubt, the earlier file's options answer it."""
    try:
        return decide(own)
    except InvalidInput:
        fields = {
            key: getattr(own, key) or getattr(earlier, key) for key in ("decimal", "date_order")
        }
        if (stated := own.model_copy(update=fields)) == own:
            raise
    return decide(stated)


def draft_known(
    cells: ColumnCells,
    format: ValueFormat,
    known: KnownColumn,
    options: ReadOptions,
    is_forced: bool,
) -> Draft:
    """In the known type. It is forced if it was before, or the cells don't come to it unaided."""
    if known.type not in _READINGS:
        return draft_column(cells, format, known.type, options)
    if not is_forced:
        draft = draft_column(cells, format, None, options)
        if isinstance(draft.readings, _READINGS[known.type]):
            return draft
    try:
        draft = draft_column(cells, format, known.type, options)
    except InvalidInput as error:
        if error.code != "invalid_option":
            raise
        strays = [text for text in cells.spellings[:100].to_pylist() if not is_missing_token(text)]
        raise _other_type(cells.name, known, strays) from None
    strays = draft.strays
    rows = draft.counts[
        np.array(pc.is_in(draft.cells.spellings, pa.array(strays, pa.string())))
    ].sum()
    # Beyond so many, the earlier file's own stray words were not all kept.
    is_listed = len(known.format.missing_tokens) < MOST_STRAYS_KEPT
    if is_listed and rows > _MOST_STRAYS * (rows + draft.counts[draft.valid()].sum()):
        raise _other_type(cells.name, known, strays)
    return draft


def _other_type(name: str, known: KnownColumn, strays: list[str]) -> InvalidInput:
    return InvalidInput(
        "column_changed",
        f"Column {quoted(name)} held {known.type}s in the model's file, but here it holds "
        f"{listed(strays)}. Correct the file, or upload it with column_missing for words that "
        "mean a gap, or with this column's column_type.",
    )


def known_mark(
    draft: Draft, known: KnownColumn, usual: Mark | None, is_stated: bool
) -> Mark | None:
    """For a file that proves none. Between commas, 1.250 is usually 1.25, whatever it once was."""
    assert isinstance(draft.readings, NumberReadings)
    if known.format.decimal == "," and usual == "." and not is_stated:
        doubtful = draft.readings.ambiguous() & matching(draft.cells.spellings, r"\.")
        return None if doubtful.any() else ","
    return known.format.decimal


def refuse_rival_marks(draft: Draft, stated: Mark | None, proven: Mark | None) -> None:
    """The earlier file's mark may have been stated against just such proof from other columns."""
    readings = draft.readings
    if stated and proven and stated != proven and isinstance(readings, NumberReadings):
        doubtful = readings.ambiguous() & (draft.counts > 0)
        if doubtful.any() and not readings.marks():
            raise ambiguous_number(draft.name, draft.example(doubtful))


def in_known_notation(column: Column, known: KnownColumn, spool: Spool) -> Column:
    """So that a model of it takes the cells that the earlier model took, and in the same scale."""
    own, earlier, values = column.format or ValueFormat(version=2), known.format, column.source
    if column.type != known.type or column.is_coded:
        return column
    fields: dict[str, object] = {}
    if column.type == "date":
        fields["date_order"] = own.date_order or earlier.date_order
    elif own.symbol == earlier.symbol == "%":
        if own.fractions and not earlier.fractions:
            values = spooled(spool, (block * 100 for block in column.blocks()))
            fields["fractions"] = False
    elif not (own.symbol or own.duration) and own.unit in (None, earlier.unit):
        # Bare numbers up to 1 may be fractions, and must not pass for percentages.
        is_doubtful = earlier.symbol == "%" and not earlier.fractions
        is_doubtful = is_doubtful and not any(abs(end) > 1 for end in column.extremes())
        fields = {"symbol": None if is_doubtful else earlier.symbol, "duration": earlier.duration}
    return replace(column, source=values, format=own.model_copy(update=fields))
