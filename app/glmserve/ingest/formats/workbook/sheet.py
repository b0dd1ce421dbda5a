"""A sheet's filled rows, which wait in a spool and are read a block at a time."""

import pickle
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glmserve.ingest.formats.workbook.block import Block, Rows, rows_a_block
from glmserve.ingest.formats.workbook.merges import Merges
from glmserve.ingest.spool import Series, Spool
from glmserve.settings import MIB

_TEXT_A_BLOCK = 3 * MIB
_BYTES_A_NUMBER = 9


class _Run(NamedTuple):
    above: int
    """How many filled rows come before it."""
    left: int
    numbers: Sequence[int]
    pickled_rows: bytes


class Sheet:
    def __init__(self, name: str, spool: Spool) -> None:
        self.name, self.spool, self.merges = name, spool, Merges(spool)
        self.left = sys.maxsize
        """How many empty columns come before its first."""
        self.height = 0
        """How many rows are filled."""
        self.spans_rows: bool | None = None
        """Whether an ods sheet merges cells downwards. None if the unpacker didn't look."""
        self._right = 0
        self._runs = Series[_Run](spool)

    @property
    def width(self) -> int:
        return self._right - self.left

    def widen(self, left: int, right: int) -> None:
        self.left, self._right = min(self.left, left), max(self._right, right)

    def add(self, left: int, numbers: Sequence[int], pickled_rows: bytes) -> None:
        run = _Run(self.height, left, array("q", numbers), pickled_rows)
        self._runs.append(run, len(pickled_rows) + sys.getsizeof(run.numbers))
        self.height += len(numbers)

    def rows_above(self, number: int) -> int:
        """How many filled rows have a lower number."""
        runs = (run for run in self._runs if run.numbers[-1] >= number)
        return next((run.above + bisect_left(run.numbers, number) for run in runs), self.height)

    def number(self, position: int) -> int:
        """That of the filled row at this position."""
        run = next(run for run in self._runs if position < run.above + len(run.numbers))
        return run.numbers[position - run.above]

    def blocks(self, positions: range) -> Iterator[Block]:
        """The filled rows at these positions. They are fresh copies each time."""
        block, size, most = Block([], []), 0, rows_a_block(self.width)
        for run in self._runs:
            if run.above >= positions.stop:
                break
            at = max(positions.start - run.above, 0)
            end = min(positions.stop - run.above, len(run.numbers))
            if at >= end:
                continue
            rows: Rows = pickle.loads(run.pickled_rows)
            text = max(len(run.pickled_rows) // len(rows) - _BYTES_A_NUMBER * len(rows[0]), 0)
            while at < end:
                stop = min(end, at + most - len(block.rows))
                block.numbers.extend(run.numbers[at:stop])
                block.rows.extend(self._widened(rows[at:stop], run.left))
                size, at = size + text * (stop - at), stop
                if len(block.rows) == most or size >= _TEXT_A_BLOCK:
                    yield block
                    block, size = Block([], []), 0
        if block.rows:
            yield block

    def _widened(self, rows: Rows, left: int) -> Rows:
        before, after = [None] * (left - self.left), [None] * (self._right - left - len(rows[0]))
        return [before + row + after for row in rows] if before or after else rows
