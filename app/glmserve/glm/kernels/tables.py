"""Passes over the rows of an additive model, whose terms are tables over one or two margins.

A row's position on a margin is a slot or, where the margin interpolates, lies between two slots.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Bools, Floats, Ints
from glmserve.glm.kernels.compiler import fortran, inlined, kernel, subroutine
from glmserve.glm.kernels.vectors import add_scaled, fill

dgemm = fortran("blas", "dgemm")
PLAIN, TRANSPOSED = ord("N"), ord("T")
_COPIES = 4


class Tables(NamedTuple):
    positions: Floats
    """(lines, rows), in single precision."""
    lines: Ints
    """By margin. Margins that place the rows alike share one."""
    rows: NDArray[np.uint32]
    """The rows of `positions` that a pass takes. With none, it takes them all."""
    slots: Ints
    interpolates: Bools
    ranks: Ints
    function_starts: Ints
    """By margin: where its (rank, slots) functions begin. With none, each slot is a feature."""
    margins: Ints
    """(terms, 2). The second is -1 for a term of one margin."""
    feature_starts: Ints
    cell_starts: Ints
    """By term, and one more."""


@inlined
def between(position: float, last: int) -> tuple[np.uint64, float]:
    """The slot below, which is at most `last`, and the share of the one above."""
    slot = min(np.int32(position), np.int32(last))
    return np.uint64(np.uint32(slot)), float(position - np.float32(slot))


@inlined
def _slot(position: float) -> np.uint64:
    return np.uint64(np.uint32(np.int32(position)))


@subroutine
def pick(line: Floats, rows: NDArray[np.uint32], out: Floats) -> None:
    for row in range(len(out)):
        out[row] = line[rows[row]]


@inlined
def _room(tables: Tables, count: int) -> int:
    """For the positions that `pick` gives."""
    return count if len(tables.rows) else 0


@subroutine
def _add_term(
    tables: Tables, a: int, b: int, table: Floats, start: int, picked: Floats, out: Floats
) -> None:
    one, last, stop = np.uint64(1), tables.slots[a] - 2, start + len(out)
    pick(tables.positions[tables.lines[a]], tables.rows[start:], picked[0])
    first = picked[0] if len(tables.rows) else tables.positions[tables.lines[a], start:stop]
    if b < 0:
        for row in range(len(out)):
            if tables.interpolates[a]:
                i, up = between(first[row], last)
                out[row] += table[i] + up * (table[i + one] - table[i])
            else:
                out[row] += table[_slot(first[row])]
        return
    pick(tables.positions[tables.lines[b]], tables.rows[start:], picked[1])
    second = picked[1] if len(tables.rows) else tables.positions[tables.lines[b], start:stop]
    width, end = np.uint64(tables.slots[b]), tables.slots[b] - 2
    if tables.interpolates[a]:
        for row in range(len(out)):
            i, up = between(first[row], last)
            j, right = between(second[row], end)
            j += i * width
            low = table[j] + right * (table[j + one] - table[j])
            high = table[j + width] + right * (table[j + width + one] - table[j + width])
            out[row] += low + up * (high - low)
    elif tables.interpolates[b]:
        for row in range(len(out)):
            j, right = between(second[row], end)
            j += _slot(first[row]) * width
            out[row] += table[j] + right * (table[j + one] - table[j])
    else:
        for row in range(len(out)):
            out[row] += table[_slot(first[row]) * width + _slot(second[row])]


@kernel
def add_terms(tables: Tables, cells: Floats, first: int, last: int, row: int, out: Floats) -> None:
    """Add some terms' values to `out`, whose first entry is for `row`."""
    picked = np.empty((2, _room(tables, len(out))), np.float32)
    for term in range(first, last):
        table = cells[tables.cell_starts[term] :]
        _add_term(tables, tables.margins[term, 0], tables.margins[term, 1], table, row, picked, out)


@subroutine
def _sum_term(
    tables: Tables,
    a: int,
    b: int,
    values: Floats,
    start: int,
    picked: Floats,
    stride: int,
    table: Floats,
) -> None:
    """Rows take turns at `_COPIES` copies of the table, which lie `stride` apart."""
    one, last, stop = np.uint64(1), tables.slots[a] - 2, start + len(values)
    pick(tables.positions[tables.lines[a]], tables.rows[start:], picked[0])
    first = picked[0] if len(tables.rows) else tables.positions[tables.lines[a], start:stop]
    if b < 0:
        for row in range(len(values)):
            copy = np.uint64((row & _COPIES - 1) * stride)
            if tables.interpolates[a]:
                i, up = between(first[row], last)
                high = up * values[row]
                table[copy + i] += values[row] - high
                table[copy + i + one] += high
            else:
                table[copy + _slot(first[row])] += values[row]
        return
    pick(tables.positions[tables.lines[b]], tables.rows[start:], picked[1])
    second = picked[1] if len(tables.rows) else tables.positions[tables.lines[b], start:stop]
    width, end = np.uint64(tables.slots[b]), tables.slots[b] - 2
    if tables.interpolates[a]:
        for row in range(len(values)):
            i, up = between(first[row], last)
            j, right = between(second[row], end)
            j += i * width + np.uint64((row & _COPIES - 1) * stride)
            high = up * values[row]
            low = values[row] - high
            table[j] += low - low * right
            table[j + one] += low * right
            table[j + width] += high - high * right
            table[j + width + one] += high * right
    elif tables.interpolates[b]:
        for row in range(len(values)):
            j, right = between(second[row], end)
            j += _slot(first[row]) * width + np.uint64((row & _COPIES - 1) * stride)
            high = right * values[row]
            table[j] += values[row] - high
            table[j + one] += high
    else:
        for row in range(len(values)):
            j = _slot(second[row]) + np.uint64((row & _COPIES - 1) * stride)
            table[_slot(first[row]) * width + j] += values[row]


@kernel
def sum_by_cell(
    tables: Tables, values: Floats, first: int, last: int, row: int, cells: Floats
) -> None:
    """The transpose of `add_terms`."""
    copies = np.empty(_COPIES * len(values))
    picked = np.empty((2, _room(tables, len(values))), np.float32)
    for term in range(first, last):
        table = cells[tables.cell_starts[term] : tables.cell_starts[term + 1]]
        # Most rows of a skewed column fall in one cell, where each sum would wait for the last.
        stride = len(table) if _COPIES * len(table) < len(values) else 0
        fill(copies[: _COPIES * stride], 0.0)
        a, b = tables.margins[term, 0], tables.margins[term, 1]
        _sum_term(tables, a, b, values, row, picked, stride, copies[0:] if stride else table)
        for copy in range(_COPIES if stride else 0):
            add_scaled(table, 1.0, copies[copy * stride :])


@kernel
def map_terms(
    tables: Tables, functions: Floats, to_cells: bool, size: int, given: Floats, out: Floats
) -> None:
    """Turn features' weights into the tables' cells or, transposed, sums by cell into products.

    Each feature and each cell has `size` values, side by side.
    """
    starts, slots, ranks = tables.function_starts, tables.slots, tables.ranks
    have, want = (ranks, slots) if to_cells else (slots, ranks)
    # To Fortran, which reads arrays by columns, each matrix is its own transpose.
    on_left, on_right = (PLAIN, TRANSPOSED) if to_cells else (TRANSPOSED, PLAIN)
    half = np.empty(0)
    for term in range(len(tables.margins)):
        a, b = tables.margins[term, 0], tables.margins[term, 1]
        cell, feature = size * tables.cell_starts[term], size * tables.feature_starts[term]
        source, target = (
            given[feature if to_cells else cell :],
            out[cell if to_cells else feature :],
        )
        run = size * (want[b] if b >= 0 else 1)
        if b >= 0 and starts[b] < starts[b + 1]:
            half = half if len(half) >= run * have[a] else np.empty(run * have[a])
            if size == 1:
                dgemm((on_left, PLAIN, run, have[a], have[b], 1.0, functions[starts[b] :], slots[b],
                       source, have[b], 0.0, half, run))  # fmt: skip
            for i in range(have[a] if size > 1 else 0):
                dgemm((PLAIN, on_right, size, want[b], have[b], 1.0, source[i * have[b] * size :],
                       size, functions[starts[b] :], slots[b], 0.0, half[i * run :],
                       size))  # fmt: skip
            source = half[0:]
        if starts[a] < starts[a + 1]:
            dgemm((PLAIN, on_right, run, want[a], have[a], 1.0, source, run,
                   functions[starts[a] :], slots[a], 0.0, target, run))  # fmt: skip
        else:
            for i in range(run * slots[a]):
                target[i] = source[i]


@kernel
def write_features(tables: Tables, functions: Floats, factors: Ints, row: int, out: Floats) -> None:
    """Multiply each line of `out` by the functions that factors[line] lists as (margin, rank)."""
    picked = np.empty(_room(tables, out.shape[1]), np.float32)
    for line in range(len(out)):
        values = out[line]
        for side in range(2):
            margin, rank = factors[line, side, 0], factors[line, side, 1]
            if margin < 0:
                continue
            whole = tables.positions[tables.lines[margin]]
            pick(whole, tables.rows[row:], picked)
            positions = picked if len(tables.rows) else whole[row : row + len(values)]
            start, slots = tables.function_starts[margin], tables.slots[margin]
            if start == tables.function_starts[margin + 1]:
                for i in range(len(values)):
                    values[i] *= max(1.0 - abs(positions[i] - np.float32(rank)), 0.0)
                continue
            table = functions[start + rank * slots :]
            for i in range(len(values)):
                slot, up = between(positions[i], slots - 2)
                values[i] *= table[slot] + up * (table[slot + np.uint64(1)] - table[slot])
