"""Cells that are merged downwards, whose value counts in each of their rows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple, TypeAlias

from glmserve.ingest.formats.workbook.block import Block
from glmserve.ingest.spool import Series, Spool

Merge: TypeAlias = tuple[int, int, int]
"""Its first row's number, its last's, and its column in the sheet."""

_ROWS_A_BAND = 1 << 10
_AT_ONCE = 1 << 14
_BYTES_A_MERGE = 160


class _Filling(NamedTuple):
    start: int
    """The position in a block of the next row to fill."""
    last: int
    column: int
    cell: Any


class Merges:
    """A file lists them in any order, and may have some for every row. So they wait by band."""

    def __init__(self, spool: Spool) -> None:
        self._bands: dict[int, Series[list[Merge]]] = defaultdict(lambda: Series(spool))

    def add(self, merges: Iterable[Merge]) -> None:
        rest = iter(merges)
        while some := sorted(islice(rest, _AT_ONCE), key=_band):
            for band, group in groupby(some, _band):
                self._bands[band].append(own := list(group), len(own) * _BYTES_A_MERGE)

    def filled(self, blocks: Iterable[Block], left: int) -> Iterator[Block]:
        """`left` is the column in the sheet of the blocks' first."""
        unfinished: list[_Filling] = []
        for block in blocks:
            unfinished = [one for one in unfinished if _fill(block, one)]
            unfinished += (
                one._replace(start=0) for one in self._starting(block, left) if _fill(block, one)
            )
            yield block

    def _starting(self, block: Block, left: int) -> Iterator[_Filling]:
        numbers, rows = block
        bands = sorted({number // _ROWS_A_BAND for number in numbers}) if self._bands else []
        for merges in (some for band in bands for some in self._bands.get(band, ())):
            for first, last, column in merges:
                at, column = bisect_left(numbers, first), column - left
                if at < len(rows) and numbers[at] == first and 0 <= column < len(rows[at]):
                    cell = rows[at][column]
                    yield _Filling(at + 1, last, column, "" if cell is None else cell)


def _band(merge: Merge) -> int:
    return merge[0] // _ROWS_A_BAND


def _fill(block: Block, filling: _Filling) -> bool:
    """Tells whether it may go on in the next block."""
    (numbers, rows), (at, last, column, cell) = block, filling
    while at < len(rows) and numbers[at] <= last and rows[at][column] is None:
        rows[at][column], at = cell, at + 1
    return at == len(rows)
