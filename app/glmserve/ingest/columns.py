"""From Arrow's columns to typed ones. What one column leaves open, the others may settle."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from glmserve.errors import InvalidInput
from glmserve.ingest.decisions.column_types import draft_column
from glmserve.ingest.decisions.date_order import has_year_first, proven_orders
from glmserve.ingest.decisions.dates import date_column
from glmserve.ingest.decisions.draft import Draft
from glmserve.ingest.decisions.known_columns import (
    draft_known,
    in_known_notation,
    known_mark,
    options_for,
    or_as_stated,
    refuse_rival_marks,
)
from glmserve.ingest.decisions.levels import label_column
from glmserve.ingest.decisions.numbers import number_column
from glmserve.ingest.formats.base import FileReader
from glmserve.ingest.names import Overrides
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.spool import Series, spooled
from glmserve.ingest.text_column import ColumnCells, TextColumn
from glmserve.ingest.values import without_stand_ins
from glmserve.json_types import Item
from glmserve.model.cells import DateOrder, Mark
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.precedent import Precedent
from glmserve.table import Column, Table

_BYTES_A_SPELLING = 50


@dataclass
class _Proofs:
    """The decimal marks and the orders of dates that some columns' cells prove."""

    marks: set[Mark] = field(default_factory=set)
    orders: set[DateOrder] = field(default_factory=set)

    def add(self, draft: Draft, told: DateOrder | None) -> None:
        if isinstance(draft.readings, NumberReadings):
            self.marks |= draft.readings.marks()
        elif isinstance(draft.readings, DateReadings):
            year_first = has_year_first(draft.readings, draft.cells, told)
            self.orders.update(proven_orders(draft.readings, year_first))


def type_columns(reader: FileReader, precedent: Precedent | None = None) -> Table:
    """Adds its decisions to the reader's `reading` and `warnings`."""
    options, usual, spool = reader.file.options, reader.usual_mark, reader.file.spool
    overrides = Overrides(options, reader.names, precedent)
    known = overrides.known
    # A reader may convert plain numbers by itself, unless an earlier file makes them less plain.
    unplain = {
        name: type
        for name, (type, format) in known.items()
        if type and (type != "number" or format.decimal != ".")
    }
    raw = reader.whole(unplain | overrides.types)
    texts = [one for one in raw if isinstance(one, TextColumn)]
    for text in texts:
        text.check_length()
    drafts, year_first, changed_orders = Series[Draft](spool), {}, False
    proofs, retyped = _Proofs(set(reader.converted_marks)), _Proofs()
    for text in texts:
        name, draft = text.name, _draft(cells := text.cells(), overrides)
        if isinstance(draft.readings, DateReadings):
            before = known[name].format.date_order if name in known else None
            told = options.date_order or before
            year_first[name] = has_year_first(draft.readings, draft.cells, told)
            if before and set(proven_orders(draft.readings, year_first[name])) - {before}:
                changed_orders = True
        # A column's type must not change how the others are read. So a column proves what it would
        # if left alone, and its given type counts only where all else is silent.
        (retyped if draft.is_forced else proofs).add(draft, options.date_order)
        if draft.is_forced:
            with suppress(InvalidInput):  # The type may have been given to settle just that.
                alone = draft_column(cells, overrides.format(name), None, options)
                proofs.add(alone, options.date_order)
        spellings = draft.cells.spellings
        drafts.append(draft, 2 * spellings.nbytes + _BYTES_A_SPELLING * len(spellings))
    marks, orders = proofs.marks, proofs.orders
    proven_mark = options.mark or _sole(marks)
    mark = proven_mark or usual or _sole(marks | retyped.marks)
    order = options.date_order or _sole(orders) or _sole(orders | retyped.orders)

    def mark_of(name: str) -> Mark:
        return proven_mark or (known[name].format.decimal if name in known else usual) or "."

    def decided(draft: Draft, own: ReadOptions) -> Column:
        name, earlier = draft.name, known.get(draft.name)
        if isinstance(draft.readings, NumberReadings):
            if earlier and not proven_mark:
                is_stated = overrides.earlier.decimal is not None and reader.reading.format == "csv"
                its_mark = own.mark or known_mark(draft, earlier, usual, is_stated)
                return number_column(draft, own, its_mark, is_usual=True)
            return number_column(draft, own, own.mark or mark, is_usual=usual is not None)
        if isinstance(draft.readings, DateReadings):
            # A column keeps its order, unless another shows that the source has changed its own.
            before = earlier.format.date_order if earlier and not changed_orders else None
            return date_column(draft, own, year_first[name], own.date_order or before or order)
        draft.format = overrides.format(name, mark_of(name))
        return label_column(draft, overrides.types.get(name), earlier)

    columns, waiting = [], iter(drafts)
    for item in raw:
        if isinstance(item, Column):
            its_mark, converted = mark_of(item.name), _sole(set(reader.converted_marks))
            if converted and converted != its_mark and _has_fractions(item):
                its_mark = converted  # As for text, a column's own mark comes first.
            format = overrides.format(item.name, its_mark)
            if item.format:
                format = overrides.added_to(item.name, item.format, decimal=format.decimal)
            values = item.source
            if format.missing_tokens:
                blocks = (without_stand_ins(one, item.type, format) for one in item.blocks())
                values = spooled(spool, blocks)
            column = Column(item.name, item.type, values, format=format)
        else:
            draft, own = next(waiting), _options_of(item.name, overrides)
            if item.name in known and not options.mark:
                refuse_rival_marks(draft, overrides.earlier.mark, proven_mark)
            column = or_as_stated(partial(decided, draft), own, overrides.earlier)
            reader.warnings += draft.warnings
        columns.append(
            in_known_notation(column, known[item.name], spool) if item.name in known else column
        )
    reading = reader.reading
    reading.decimal, reading.date_order = options.decimal or mark or ".", order
    reading.first_year, reading.duration = options.first_year, options.duration
    return Table(columns)


def _has_fractions(column: Column) -> bool:
    return any((block % 1 > 0).any() for block in column.blocks())


def _sole(found: set[Item]) -> Item | None:
    return next(iter(found)) if len(found) == 1 else None


def _options_of(name: str, overrides: Overrides) -> ReadOptions:
    if known := overrides.known.get(name):
        return options_for(name, known, overrides.options, overrides.earlier)
    return overrides.options


def _draft(cells: ColumnCells, overrides: Overrides) -> Draft:
    name = cells.name
    format, options = overrides.format(name), _options_of(name, overrides)
    known, forced = overrides.known.get(name), overrides.types.get(name)
    if known is None or name in overrides.stated_types:
        return draft_column(cells, format, forced, options)
    try:
        return draft_known(cells, format, known, options, is_forced=forced is not None)
    except InvalidInput:
        if name not in overrides.unused:
            raise
    del overrides.known[name]
    overrides.types.pop(name, None)
    return draft_column(cells, overrides.format(name), None, overrides.options)
