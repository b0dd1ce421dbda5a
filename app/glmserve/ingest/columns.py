"""From Arrow's columns to typed ones. What one column leaves open, the others may settle."""

from collections.abc import Iterator
from contextlib import suppress

from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells
from glmserve.ingest.decisions.column_types import draft_column
from glmserve.ingest.decisions.date_order import has_year_first, proven_orders
from glmserve.ingest.decisions.dates import date_column
from glmserve.ingest.decisions.draft import Draft
from glmserve.ingest.decisions.levels import label_column
from glmserve.ingest.decisions.numbers import number_column
from glmserve.ingest.formats.base import FileReader
from glmserve.ingest.names import Overrides
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.values import without_stand_ins
from glmserve.json_types import Item
from glmserve.model.cells import DateOrder, Mark
from glmserve.schemas.dataset import ReadOptions
from glmserve.table import Column, Table


def type_columns(reader: FileReader) -> Table:
    """Adds its decisions to the reader's `reading` and `warnings`."""
    options, usual = reader.file.options, reader.usual_mark
    overrides = Overrides(options, reader.names)
    raw = reader.whole(overrides.types)
    drafts = {
        one.name: draft_column(
            one, overrides.format(one.name), overrides.types.get(one.name), options
        )
        for one in raw
        if isinstance(one, Cells)
    }
    year_first = {
        name: has_year_first(draft.readings, draft.cells.codes, options.date_order)
        for name, draft in drafts.items()
        if isinstance(draft.readings, DateReadings)
    }
    # A column's type must not change how the others are read. So a column proves what it would
    # if left alone, and its given type counts only where all else is silent.
    retyped = [drafts[name] for name in overrides.types if name in drafts]
    untouched = [draft for draft in drafts.values() if not draft.is_forced]
    marks, orders = _proofs([*untouched, *_left_alone(retyped, overrides)], options)
    own_marks, own_orders = _proofs(retyped, options)
    marks |= set(reader.converted_marks)
    mark = options.mark or _sole(marks) or usual or _sole(marks | own_marks)
    order = options.date_order or _sole(orders) or _sole(orders | own_orders)

    columns = []
    for item in raw:
        if isinstance(item, Column):
            format = overrides.format(item.name, mark or ".")
            if item.format:
                format = overrides.added_to(item.name, item.format, decimal=format.decimal)
            values = without_stand_ins(item.values, item.type, format)
            columns.append(Column(item.name, item.type, values, format=format))
            continue
        draft = drafts.pop(item.name)
        if isinstance(draft.readings, NumberReadings):
            columns.append(number_column(draft, options, mark, is_usual=usual is not None))
        elif isinstance(draft.readings, DateReadings):
            columns.append(date_column(draft, options, year_first[item.name], order))
        else:
            draft.format = overrides.format(item.name, mark or ".")
            columns.append(label_column(draft, overrides.types.get(item.name)))
        reader.warnings += draft.warnings
    reading = reader.reading
    reading.decimal, reading.date_order = options.decimal or mark or ".", order
    reading.first_year, reading.duration = options.first_year, options.duration
    return Table(columns)


def _left_alone(retyped: list[Draft], overrides: Overrides) -> Iterator[Draft]:
    for draft in retyped:
        with suppress(InvalidInput):  # The type may have been given to settle just that.
            yield draft_column(draft.cells, overrides.format(draft.name), None, overrides.options)


def _proofs(drafts: list[Draft], options: ReadOptions) -> tuple[set[Mark], set[DateOrder]]:
    """The decimal marks and the orders of dates that these columns' cells prove."""
    marks: set[Mark] = set()
    orders: set[DateOrder] = set()
    for draft in drafts:
        if isinstance(draft.readings, NumberReadings):
            marks |= draft.readings.marks()
        elif isinstance(draft.readings, DateReadings):
            year_first = has_year_first(draft.readings, draft.cells.codes, options.date_order)
            orders.update(proven_orders(draft.readings, year_first))
    return marks, orders


def _sole(found: set[Item]) -> Item | None:
    return next(iter(found)) if len(found) == 1 else None
