"""Spellings that stand for a column of more than fit in memory, such as timestamps or prices.

Every cell is sorted into a kind: cells of one kind differ only in digits that change nothing about
how they can be read. A kind is shown by its first spellings, its lowest and highest, and those in a
sample of the rows. They share its rows, so even one odd cell in the last row is seen and counted.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Bools, Ints
from glmserve.ingest.cells import encoded
from glmserve.ingest.decisions.date_order import calendar_parts
from glmserve.ingest.decisions.dates import OFFSET
from glmserve.ingest.decisions.durations import is_duration
from glmserve.ingest.readings.dates import DateReadings, differ
from glmserve.ingest.readings.durations import seconds_of
from glmserve.ingest.readings.formatted import declared_gaps
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.readings.patterns import matching, probes
from glmserve.ingest.text_column import ColumnCells, TextPiece, shortened, utf8_bytes
from glmserve.json_types import ValueFormat
from glmserve.model.cells import MISSING_TOKENS
from glmserve.model.inputs import cell_reader

_MOST_SHAPES = 500
_FIRST_OF_A_SHAPE, _FIRST_OF_THE_REST = 200, 10_000
_AS_NINES = np.frombuffer(bytes.maketrans(b"012345678", b"9" * 9), np.uint8)
_TRAITS = 16


@dataclass
class _Kind:
    rows: int = 0
    first: dict[str, int] = field(default_factory=dict)
    """Its first spellings, with their first rows."""
    has_more: bool = False
    others: dict[str, int] = field(default_factory=dict)
    extremes: tuple[str, ...] = ()


def with_witnesses(sample: ColumnCells, format: ValueFormat, may_be_dates: bool) -> ColumnCells:
    census = _Census(sample, format, may_be_dates)
    for piece in sample.text.pieces():
        census.add(piece)
    found = []
    for kind in census.kinds.values():
        first_rows = dict.fromkeys(kind.extremes, sample.text.rows) | kind.others | kind.first
        each, spare = divmod(kind.rows, len(first_rows))
        ordered = enumerate(sorted((row, text) for text, row in first_rows.items()))
        found += [(row, text, each + (at < spare), kind.has_more) for at, (row, text) in ordered]
    _, texts, rows, stand_ins = zip(*sorted(found), strict=True)
    spellings = pa.array(texts, pa.string())
    codes = pc.index_in(sample.spellings, spellings).to_numpy()[sample.codes[:]]
    return ColumnCells.of(sample.text, spellings, np.array(rows), codes, np.array(stand_ins))


class _Census:
    def __init__(self, sample: ColumnCells, format: ValueFormat, may_be_dates: bool) -> None:
        self.kinds: dict[int, _Kind] = {}
        self._sampled, self._rows = sample.text.sampled_rows(), 0
        self._shapes: dict[str, int] = {}
        self._years: set[tuple[int, int]] = set()
        self._numbers = cell_reader("number", format)
        self._dates = cell_reader("date", format.model_copy(update={"local_time": True}))
        texts = probes(sample.spellings)
        some = pa.array(texts, pa.string())
        self._has_dates = may_be_dates and DateReadings.of(some, self._dates).valid().any()
        self._has_durations = any(map(is_duration, texts))
        self._notations = {one: at for at, one in enumerate(NumberReadings.of(some).notations)}

    def add(self, piece: TextPiece) -> None:
        spellings, places = encoded(shortened(piece.written))
        codes = places[piece.codes]
        first_rows = self._rows + np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        dates = DateReadings.of(spellings, self._dates) if self._has_dates else None
        kinds = self._shape_numbers(spellings) << _TRAITS
        for bit, trait in enumerate(self._traits(spellings, dates)):
            kinds |= trait.astype(np.int64) << bit

        rows, order = np.bincount(codes), np.argsort(kinds, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            number, texts = int(kinds[members[0]]), spellings.take(members)
            kind = self.kinds.setdefault(number, _Kind())
            kind.rows += int(rows[members].sum())
            ends = (*kind.extremes, *pc.min_max(texts).as_py().values())
            kind.extremes = min(ends), max(ends)
            most = _FIRST_OF_A_SHAPE if number >> _TRAITS < _MOST_SHAPES else _FIRST_OF_THE_REST
            if not kind.has_more:
                for text, row in zip(
                    texts[: most + 1].to_pylist(), first_rows[members], strict=False
                ):
                    if len(kind.first) < most:
                        kind.first.setdefault(text, int(row))
                    kind.has_more |= text not in kind.first

        low, high = self._sampled.searchsorted([self._rows, self._rows + len(codes)])
        shown = self._sampled[low:high]
        if dates:
            shown = np.union1d(shown, first_rows[list(self._in_new_years(dates))])
        at = codes[shown - self._rows]
        for number, text, row in zip(kinds[at], spellings.take(at).to_pylist(), shown, strict=True):
            self.kinds[number].others.setdefault(text, int(row))
        self._rows += len(codes)

    def _shape_numbers(self, spellings: pa.Array) -> Ints:
        """A shape is a spelling with a 9 for each digit. Past the first ones, readings stand in."""
        bounds, content = utf8_bytes(spellings)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(_AS_NINES[content])]
        shapes, shape_at = encoded(pa.Array.from_buffers(pa.string(), len(spellings), buffers))
        for shape in shapes[:_MOST_SHAPES].to_pylist():
            if len(self._shapes) < _MOST_SHAPES:
                self._shapes.setdefault(shape, len(self._shapes))
        known = pc.index_in(shapes, pa.array(list(self._shapes), pa.string()))
        numbers: Ints = known.fill_null(-1).to_numpy().astype(np.int64)[shape_at]
        if len(rest := np.flatnonzero(numbers < 0)):
            texts = spellings.take(rest)
            readings = NumberReadings.of(texts)
            notations = np.array([self._notations.get(one, -1) + 1 for one in readings.notations])
            is_gap = np.array(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_TOKENS)))
            found = notations[readings.notation_at]
            for trait in (np.isnan(readings.point), np.isnan(readings.comma), readings.ambiguous()):
                found = 2 * found + trait
            numbers[rest] = _MOST_SHAPES + 2 * found + is_gap
        return numbers

    def _traits(self, spellings: pa.Array, dates: DateReadings | None) -> Iterator[Bools]:
        """What its digits decide about a spelling."""
        yield matching(spellings, r"^\D*0")
        yield declared_gaps(spellings, self._numbers)
        if self._has_durations:
            yield np.isnan(seconds_of(spellings, "h:mm"))
        if dates:
            yield from map(np.isnan, (dates.dmy, dates.mdy, dates.ymd))
            yield from (dates.ambiguous(), differ(dates.ymd, dates.year_last()))
            yield matching(spellings, OFFSET)

    def _in_new_years(self, dates: DateReadings) -> Iterator[int]:
        """The first spelling of each year, since the years decide the century."""
        for reading, days in enumerate((dates.year_last(), dates.ymd)):
            valid = np.flatnonzero(~np.isnan(days))
            years, firsts = np.unique(calendar_parts(days[valid])[0], return_index=True)
            for year, at in zip(years.tolist(), valid[firsts].tolist(), strict=True):
                if (reading, year) not in self._years:
                    self._years.add((reading, year))
                    yield at
