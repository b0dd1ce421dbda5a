"""Some rows of a sheet."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

Rows: TypeAlias = list[list[Any]]
"""Their cells, from the sheet's first column that has any. None or "" is an empty one."""

_CELLS, _MOST_CELLS = 1 << 18, 1 << 20
_FEW_ROWS = 500


class Block(NamedTuple):
    """Of filled rows."""

    numbers: list[int]
    """From 1."""
    rows: Rows


def rows_a_block(width: int) -> int:
    """A block costs something for each column, so a wide sheet's have more cells."""
    return max(_CELLS // width, min(_FEW_ROWS, _MOST_CELLS // width), 1)


def with_empty_rows(blocks: Iterable[Block]) -> Iterator[Rows]:
    """The rows from the first filled one to the last."""
    done = 0
    for numbers, rows in blocks:
        empty, most = [None] * len(rows[0]), rows_a_block(len(rows[0]))
        first, done = done or numbers[0], numbers[-1] + 1
        if done - first == len(rows):
            yield rows
            continue
        for start in range(first, done, most):
            stop = min(start + most, done)
            filled = slice(bisect_left(numbers, start), bisect_left(numbers, stop))
            by_number = dict(zip(numbers[filled], rows[filled], strict=True))
            yield [by_number.get(number, empty) for number in range(start, stop)]
